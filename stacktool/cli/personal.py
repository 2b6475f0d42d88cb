"""The personal settings that apply to this run: git's, or else those of `.ghstackrc`."""

from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from stacktool.errors import UsageError
from stacktool.git.clone import Clone
from stacktool.git.runner import Runner
from stacktool.git.settings import read_section
from stacktool.model.settings import personal
from stacktool.model.settings.personal import Setting

if TYPE_CHECKING:
    from stacktool.cli.invocation import Invocation
    from stacktool.github.connection import Preferences
    from stacktool.setup.config import PersonalSettings


def connection_preferences(
    invocation: "Invocation", host: str, clone: Clone | None
) -> "Preferences":
    from stacktool.github.connection import Preferences

    value_of, usual = _reader(invocation, host, clone), Preferences()
    return Preferences(
        value_of(personal.PROXY),
        int(value_of(personal.MAX_RETRIES) or usual.rate_limit_waits),
        int(value_of(personal.BACKOFF) or usual.first_wait_seconds),
    )


def usual_names(invocation: "Invocation", setting: Setting) -> str:
    """The standing reviewers or labels, as their flag would take them."""
    return _reader(invocation, invocation.context.remote.repo.host, invocation.clone)(setting) or ""


def open_settings(
    invocation: "Invocation", *, everywhere: bool = False, despite_errors: bool = False
) -> "PersonalSettings":
    from stacktool.setup.config import PersonalSettings

    clone = ghstack = None
    with suppress(UsageError):
        clone = invocation.clone
    with suppress(*([UsageError] if despite_errors else [])):
        ghstack = invocation.ghstack_settings(clone)
    with suppress(UsageError):  # A setting may be what will make the remote usable.
        if clone and ghstack and not ghstack.is_for(invocation.context.remote.repo.host):
            ghstack = ghstack.for_any_host()
    runner = clone.runner if clone else Runner(invocation.directory, invocation.env)
    return PersonalSettings(runner, clone, ghstack, everywhere)


def _reader(
    invocation: "Invocation", host: str, clone: Clone | None
) -> Callable[[Setting], str | None]:
    stored = clone.settings if clone else _stored_without_clone(invocation)
    ghstack = invocation.ghstack_settings(clone)

    def value_of(setting: Setting) -> str | None:
        if (value := stored.get(setting.key.lower())) is not None:
            return setting.checked(value)
        if ghstack and ghstack.is_for(host) and (value := ghstack.value_of(setting)):
            return setting.checked(" ".join(value.split()), str(ghstack.path))
        return None

    return value_of


def _stored_without_clone(invocation: "Invocation") -> dict[str, str]:
    with suppress(UsageError):  # `auth` and `doctor` work without git.
        runner = Runner(invocation.directory, invocation.env)
        return {each.key: each.value for each in read_section(runner, personal.SECTION)}
    return {}
