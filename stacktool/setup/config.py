"""`config`: read and write personal settings. They live in git; `.ghstackrc` is only read."""

from dataclasses import dataclass
from typing import NamedTuple

from stacktool.errors import StacktoolError, UsageError
from stacktool.git import settings
from stacktool.git.clone import Clone
from stacktool.git.runner import Runner, without_credentials
from stacktool.git.settings import GLOBAL, LOCAL
from stacktool.github.ghstackrc import GhstackSettings
from stacktool.model.settings import personal
from stacktool.model.settings.personal import Setting

_UNKNOWN = "not a setting of this stacktool"


class NotSetError(StacktoolError):
    """The setting that was asked for has no value."""

    kind = "unset"


class SettingValue(NamedTuple):
    """A setting's value and where it comes from. The field names are the keys of the JSON."""

    key: str
    value: str | None
    source: str | None  # a scope of git's, or the path of `.ghstackrc`
    about: str


class SettingEdit(NamedTuple):
    """What setting or unsetting a key did. The field names are the keys of the JSON."""

    action: str  # set, unset or unchanged
    scope: str
    key: str
    value: str | None
    notes: tuple[str, ...]


@dataclass(frozen=True)
class PersonalSettings:
    """The user's `stacktool.*` keys in git, over the values in `.ghstackrc`."""

    runner: Runner
    clone: Clone | None
    ghstack: GhstackSettings | None  # if it is for this clone's host
    everywhere: bool = False  # leave the clone's own settings aside
    dry_run: bool = False  # here, since `config` also runs outside a clone, with no context

    def listing(self) -> list[SettingValue]:
        """Every setting, set or not, and then the keys that have no effect."""
        stored = self._stored()
        values = [self._effective(setting, stored) for setting in personal.SETTINGS]
        unknown = {s.key: s for s in stored if personal.find_setting(s.key) is None}
        # What an unknown key holds could be anything, a token too.
        values += [SettingValue(key, "***", each.scope, _UNKNOWN) for key, each in unknown.items()]
        return [v._replace(value=v.value and masked(v.value)) for v in values]

    def get(self, words: str) -> SettingValue:
        name, setting = personal.bare_name(words), personal.find_setting(words)
        if name in personal.GHSTACK_SECRETS:
            raise UsageError(
                f"{name} is a secret, and stacktool prints none.",
                "`stacktool auth` says where your token comes from.",
            )
        found = setting and self._effective(setting, self._stored())
        if found and found.value is not None:
            return found
        # Scripts written for ghstack also ask for keys that have no effect here.
        is_known = setting is not None or name in personal.GHSTACK_ONLY
        if is_known and self.ghstack and name in self.ghstack.values:
            path = str(self.ghstack.path)
            return SettingValue(name, self.ghstack.values[name], path, "read only by ghstack")
        if setting is None:
            raise personal.no_such_setting(words)
        raise NotSetError(
            f"{setting.key} is not set.", f"Set it with `stacktool config {setting.name} VALUE`."
        )

    def set(self, words: str, value: str) -> SettingEdit:
        if (setting := personal.find_setting(words)) is None:
            raise personal.no_such_setting(words)
        setting.checked(value)
        scope = GLOBAL if self.everywhere or self.clone is None else LOCAL
        if setting is personal.REMOTE and scope == LOCAL and self.clone:
            _check_remote(self.clone, value)
        own = self._of(setting.key)
        is_unchanged = [each.value for each in own if each.scope == scope] == [value]
        if not (is_unchanged or self.dry_run):
            settings.store(self.runner, scope, setting.key, value)
        outranking = {LOCAL, "worktree", "command"} - {scope}
        notes = [
            f"git's {each.scope} configuration has its own value, which wins here."
            for each in own[-1:]
            if each.scope in outranking
        ]
        return SettingEdit(
            "unchanged" if is_unchanged else "set", scope, setting.key, masked(value), tuple(notes)
        )

    def unset(self, words: str) -> SettingEdit:
        """From the clone if it has the key, or else from the user's own configuration."""
        setting = personal.find_setting(words)
        key = setting.key if setting else f"{personal.SECTION}.{personal.bare_name(words)}"
        own = self._of(key)
        if setting is None and not own:
            raise personal.no_such_setting(words)
        scopes = {each.scope for each in own}
        scope = LOCAL if LOCAL in scopes and not self.everywhere else GLOBAL
        if scope in scopes and not self.dry_run:
            settings.remove(self.runner, scope, key)
        left = setting and self._effective(setting, [s for s in own if s.scope != scope])
        notes = [_still_set(setting, left)] if setting and left and left.value else []
        return SettingEdit(
            "unset" if scope in scopes else "unchanged", scope, key, None, tuple(notes)
        )

    def _stored(self) -> list[settings.ConfigValue]:
        stored = settings.read_section(self.runner, personal.SECTION)
        return [each for each in stored if each.scope == GLOBAL or not self.everywhere]

    def _of(self, key: str) -> list[settings.ConfigValue]:
        stored = settings.read_section(self.runner, personal.SECTION)
        return [each for each in stored if each.key == key.lower()]

    def _effective(self, setting: Setting, stored: list[settings.ConfigValue]) -> SettingValue:
        if own := [each for each in stored if each.key == setting.key.lower()]:
            return SettingValue(setting.key, own[-1].value, own[-1].scope, setting.about)
        if self.ghstack and (value := self.ghstack.value_of(setting)) is not None:
            return SettingValue(setting.key, value, str(self.ghstack.path), setting.about)
        if self.ghstack and setting.kind is personal.COMMAND and "automsg" in self.ghstack.values:
            return SettingValue(
                setting.key, None, None, f"{setting.about}; automsg is not run for it"
            )
        return SettingValue(setting.key, None, None, setting.about)


def masked(value: str) -> str:
    """A proxy can be given with a password, with or without a scheme."""
    if ":" in value.rpartition("@")[0] and len(value.split()) == 1:
        scheme, joint, _ = value.rpartition("@")[0].partition("://")
        return f"{scheme + joint if joint else ''}***@{value.rpartition('@')[2]}"
    return without_credentials(value)


def _check_remote(clone: Clone, name: str) -> None:
    if name not in clone.remotes():
        raise UsageError(
            f"This clone has no remote named {name}.", f"Add it with `git remote add {name} URL`."
        )


def _still_set(setting: Setting, left: SettingValue) -> str:
    if left.source and "/" not in left.source:
        return f"It is still set in git's {left.source} configuration."
    way = f"`stacktool config {setting.name} ''`" if setting.kind.accepts("") else "another value"
    return (
        f"{setting.ghstack_name} in {left.source} still applies, and stacktool never edits that "
        f"file. Remove it there, or override it with {way}."
    )
