"""`rage`: what a bug report needs. Only chosen facts go in: no code, and no secret."""

import platform
import re
import textwrap
import time
from collections.abc import Callable, Iterator, Mapping
from importlib import metadata
from typing import NamedTuple

from stacktool import __version__
from stacktool.changes.local_stack import read_offline
from stacktool.context import Context
from stacktool.model.secrets import HIDDEN, scrubber
from stacktool.model.settings.personal import COMMAND, GHSTACK_ONLY, find_setting
from stacktool.setup.config import PersonalSettings
from stacktool.setup.doctor.checks import DoctorEnvironment, diagnose
from stacktool.state.error_text import error_line
from stacktool.state.journal import Journal
from stacktool.state.run_log import LoggedRun, read_runs

_RUNS_SHOWN = 10
_LINE_WIDTH = 90
_LIBRARIES = ("click", "GitPython", "PyGithub", "requests", "rich")
_VARIABLE_PREFIXES = ("GH_", "GITHUB_", "GIT_", "GHSTACK", "STACKTOOL_", "SSL_CERT")
_VARIABLE_SUFFIXES = ("_PROXY", "_CA_BUNDLE")

# The lines under each heading.
Sections = dict[str, list[str]]


class BugReport(NamedTuple):
    """The facts that `rage` gathered, and the clone's last commands."""

    sections: Sections
    runs: list[LoggedRun]  # oldest first


def gather(
    environment: DoctorEnvironment,
    settings: PersonalSettings,
    secrets: Callable[[], list[str]],
    *,
    latest: bool,
) -> BugReport:
    """It uses no network, and a part that cannot be read says so in place of its lines."""
    parts = {
        "Versions": _versions(settings),
        "Set-up": _findings(environment),
        "Settings": _settings(settings),
        "Variables that are set": _variable_names(environment.env),
    }
    if settings.clone:
        parts["Stack, top first"] = _stack(environment.open_repository())
        parts["Journal"] = _journal(environment.open_repository())
    read = {name: list(_until_error(lines)) for name, lines in parts.items()}
    scrub = scrubber(secrets())  # Only now has the token been found.
    sections = {name: list(map(scrub, lines)) for name, lines in read.items()}
    runs = read_runs(settings.clone)[-(1 if latest else _RUNS_SHOWN) :] if settings.clone else []
    # Again, since more may be known to be secret now than when they were recorded.
    return BugReport(sections, [run.with_text(scrub) for run in runs])


def utc(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime(seconds))


def _until_error(lines: Iterator[str]) -> Iterator[str]:
    try:
        yield from lines
    except Exception as error:  # This may be the very bug that is being reported.
        yield f"unreadable: {error_line(error)}"


def _versions(settings: PersonalSettings) -> Iterator[str]:
    yield f"stacktool {__version__}"
    yield f"Python {platform.python_version()} on {platform.platform()}"
    yield ", ".join(f"{name} {metadata.version(name)}" for name in _LIBRARIES)
    yield settings.runner.run("--version").text


def _findings(environment: DoctorEnvironment) -> Iterator[str]:
    for name, findings in diagnose(environment, None, local=True).items():
        yield from (f"{name}: {each.state}: {each.message}" for each in findings)


def _settings(settings: PersonalSettings) -> Iterator[str]:
    for key, value, source, _ in settings.listing():
        # A command line can hold a key in any shape.
        is_command = (setting := find_setting(key)) is not None and setting.kind is COMMAND
        if value is not None:
            # What follows could be an indented line of `.ghstackrc`, or a variable's value.
            value = re.sub(r"(?s)([=\n]).+", rf"\1{HIDDEN}", value)
            yield f"{key} = {'(a command)' if is_command else value} ({source})"
    if ghstack := settings.ghstack:
        keys = (key for key in ghstack.values if key in GHSTACK_ONLY or find_setting(key))
        yield f"keys in {ghstack.path}: {', '.join(keys)}"


def _variable_names(env: Mapping[str, str]) -> Iterator[str]:
    names = (
        name
        for name in sorted(env)
        if name.startswith(_VARIABLE_PREFIXES) or name.upper().endswith(_VARIABLE_SUFFIXES)
    )
    yield from textwrap.wrap(" ".join(names), _LINE_WIDTH)


def _stack(context: Context) -> Iterator[str]:
    stack = read_offline(context, None)
    for commit in reversed(stack.commits):
        yield f"{commit.short} with tree {commit.tree[:10]}"
        yield from (
            f"  {line}"
            for tracking in commit.message.tracking_groups
            for line in tracking.trailers()
        )
    yield f"{stack.trunk.tip[:10]} is {stack.trunk.name}, as last fetched"


def _journal(context: Context) -> Iterator[str]:
    journal = Journal(context)
    for entry in journal.entries[-_RUNS_SHOWN:]:
        move = f": {entry.old[:10]} to {(entry.new or '?')[:10]}" if entry.old else ""
        yield f"{utc(entry.time)} {entry.command} on {entry.ref}{move}"
    for attempt in journal.attempts:
        yield f"unsettled: tree {attempt.tree[:10]} for {attempt.slot}"
