"""`.stacktool.toml`, the team's settings."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from stacktool.errors import ConfigError, UsageError
from stacktool.model import limits
from stacktool.model.patterns import pattern
from stacktool.model.settings.globs import Globs

if TYPE_CHECKING:
    from stacktool.model.settings.lanes import CiPolicy, Lane

CONFIG_FILE = ".stacktool.toml"
CONFIG_VERSION = 1
_LOGIN = "[A-Za-z0-9][A-Za-z0-9_-]{0,38}"
# tomllib's time and memory grow with the square of the number of dots in a key.
_ENDLESS_KEY = pattern(r"""(?:\.[ \t]*+(?:[\w-]++|"(?:\\.|[^"\\\n])*+"|'[^'\n]*+')[ \t]*+){64}""")


# For each platform, the condition that is true on it in each syntax.
_PLATFORMS = {
    "rocm": {
        "cpp": "defined(USE_ROCM)",
        "jinja": "is_rocm",
        "python": "torch.version.hip is not None",
    },
    "cuda": {
        "cpp": "!defined(USE_ROCM)",
        "jinja": "not is_rocm",
        "python": "torch.version.cuda is not None",
    },
    "tpu": {
        "cpp": "defined(LIBTPU_ON_GCE)",
        "jinja": "is_tpu",
        "python": 'xr.device_type() == "TPU"',
    },
}


class PathRule(NamedTuple):
    """A change to any of `paths` needs one of `approvers`, and all of `checks`."""

    name: str
    paths: Globs
    approvers: tuple[str, ...]
    checks: tuple[str, ...]


class Handoff(NamedTuple):
    """How to ask the importer or bot that owns the trunk to land a PR."""

    comment: str | None = None
    label: str | None = None


@dataclass(frozen=True)
class Config:
    revision_source: str = "external"
    phabricator_url: str | None = None
    approvals: int = 1
    keep_stale_approvals: bool = False
    code_owners: bool = False
    via: str = "auto"
    message_style: str = "plain"
    path_rules: tuple[PathRule, ...] = ()
    handoff: Handoff = field(default_factory=Handoff)
    platforms: Mapping[str, Mapping[str, str]] = field(default_factory=_PLATFORMS.copy)
    trim_blocks: bool = False
    bot_name: str = "stackbot"
    declares_bot: bool = False
    # Read on first use, so that only the commands that deal with lanes load their code.
    ci_table: Mapping[str, Any] = field(default_factory=dict, compare=False)
    origin: str = field(default=CONFIG_FILE, compare=False)

    @property
    def has_lanes(self) -> bool:
        return bool(self.ci_table.get("lanes"))

    @property
    def triggers_on_submit(self) -> bool:
        return bool(self.ci_table.get("on_submit"))

    @cached_property
    def ci(self) -> "CiPolicy":
        """Raises `ConfigError` if the lanes make no sense."""
        from stacktool.model.settings.lanes import read_ci

        return read_ci(self.ci_table, self.origin)

    @property
    def lanes(self) -> Mapping[str, "Lane"]:
        return self.ci.lanes

    @property
    def numbers_revisions(self) -> bool:
        """Whether a change's id is D and the number of its PR."""
        return self.revision_source == "pull-request"

    @property
    def uses_phabricator(self) -> bool:
        return self.revision_source == "phabricator"


class _Value(NamedTuple):
    expected: str
    accepts: Callable[[Any], bool]


class _Named(NamedTuple):
    """A table of tables whose names the team chooses."""

    entry: Mapping[str, "_Shape"]


class _Repeated(NamedTuple):
    entry: Mapping[str, "_Shape"]


_Shape = _Value | _Named | _Repeated | Mapping[str, "_Shape"]


def _one_of(*choices: str) -> _Value:
    return _Value(" or ".join(f'"{choice}"' for choice in choices), lambda value: value in choices)


_TEXT = _Value("a string", lambda value: isinstance(value, str))
_SWITCH = _Value("true or false", lambda value: isinstance(value, bool))
_COUNT = _Value("a whole number, 0 or more", lambda value: type(value) is int and value >= 0)
_TEXTS = _Value(
    "a list of strings", lambda value: isinstance(value, list) and all(map(_TEXT.accepts, value))
)
_FROM_ONE = _Value("a whole number, 1 or more", lambda value: _COUNT.accepts(value) and value > 0)
_POSITIVE = _Value("a number above 0", lambda value: type(value) in (int, float) and value > 0)
_AGE = _Value(
    'a number of hours, or a time such as "90m" or "3d"',
    lambda value: (
        re.fullmatch("[1-9][0-9]{0,8}[smhd]", value) is not None
        if isinstance(value, str)
        else _POSITIVE.accepts(value)
    ),
)


def _table_of(expected: str, accepts: Callable[[Any], bool]) -> _Value:
    return _Value(
        f"a table of {expected}",
        lambda table: isinstance(table, dict) and all(map(accepts, table.values())),
    )


def _is_axis(values: object) -> bool:
    return isinstance(values, list) and all(type(v) in (str, int) for v in values or [None])


_LANE: Mapping[str, _Shape] = {
    "accelerator": _one_of("cuda", "rocm", "tpu", "cpu"),
    "devices": _FROM_ONE,
    "executor": _one_of("local", "actions", "slurm"),
    "run": _TEXT,
    "emulate": _TEXT,
    "timeout_minutes": _POSITIVE,
    "paths": _TEXTS,
    "inputs": _TEXTS,
    "fingerprint": _TEXT,
    "max_age": _AGE,
    "needs": _TEXTS,
    "matrix": _table_of('lists of strings, such as { python = ["3.10", "3.13"] }', _is_axis),
    "required": _SWITCH,
    "unstable": _SWITCH,
    "on_demand": _SWITCH,
    "accept_emulated": _SWITCH,
    "stack": _one_of("each", "top"),
    "max_parallel": _FROM_ONE,
    "retries": _Value("a whole number from 0 to 5", lambda n: _COUNT.accepts(n) and n <= 5),
    "retest_on_land": _SWITCH,
    "workflow": _TEXT,
    "trigger": _one_of("dispatch", "tag"),
    "repository": _TEXT,
    "ref": _TEXT,
    "runs_on": _TEXTS,
    "with": _table_of("strings", _TEXT.accepts),
    "partition": _TEXT,
    "gres": _TEXT,
}
_SCHEMA: _Shape = {
    "version": _Value(
        f"{CONFIG_VERSION} (a higher version needs a newer stacktool)",
        lambda value: type(value) is int and value == CONFIG_VERSION,
    ),
    "revisions": {
        "source": _one_of("external", "pull-request", "phabricator"),
        "url": _Value(
            "an http or https URL",
            lambda value: isinstance(value, str) and value.startswith(("https://", "http://")),
        ),
    },
    "land": {
        "approvals": _COUNT,
        "stale_approvals": _one_of("dismiss", "keep"),
        "code_owners": _SWITCH,
        "via": _one_of("auto", "push", "merge", "external"),
        "message": _one_of("plain", "phabricator"),
        "rules": _Repeated({"name": _TEXT, "paths": _TEXTS, "approvers": _TEXTS, "checks": _TEXTS}),
        "external": {"comment": _TEXT, "label": _TEXT},
    },
    "revert": {"trim_blocks": _SWITCH},
    "bot": {
        "name": _Value(
            'a login without the "@", such as "stackbot"',
            lambda name: isinstance(name, str) and re.fullmatch(_LOGIN, name) is not None,
        )
    },
    "platforms": _Named({"cpp": _TEXT, "jinja": _TEXT, "python": _TEXT}),
    "ci": {
        "lanes": _Named(_LANE),
        "reporters": _TEXTS,
        "max_age": _AGE,
        "accept_emulated": _SWITCH,
        "on_submit": _SWITCH,
        "no_comment_label": _TEXT,
    },
}


class _InvalidError(Exception):
    pass


def parse_config(raw: bytes, origin: str) -> Config:
    """`origin` says in errors which copy of the file this is."""
    import tomllib

    hint = f"Correct {CONFIG_FILE}; docs/configuration.md lists its settings."
    if len(raw) > limits.CONFIG_BYTES:
        raise ConfigError(f"{origin} is larger than the limit of 1 MiB.", hint)
    try:
        is_utf16 = raw.startswith((b"\xff\xfe", b"\xfe\xff"))
        text = raw.decode("utf-16" if is_utf16 else "utf-8-sig")
        if _ENDLESS_KEY.search(text):
            raise _InvalidError("a key has more than 64 parts.")
        table = tomllib.loads(text)
        _check(table, _SCHEMA, "")
    except UnicodeDecodeError as error:
        raise ConfigError(f"{origin} is not UTF-8 text.", "Save the file as UTF-8.") from error
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{origin} is not valid TOML: {error}", hint) from error
    except _InvalidError as error:
        raise ConfigError(f"{origin}: {error}", hint) from error
    revisions, land = table.get("revisions", {}), table.get("land", {})
    ci = table.get("ci", {})
    config = Config(
        revision_source=revisions.get("source", Config.revision_source),
        phabricator_url=revisions.get("url"),
        approvals=land.get("approvals", Config.approvals),
        keep_stale_approvals=land.get("stale_approvals") == "keep",
        code_owners=land.get("code_owners", False),
        via=land.get("via", Config.via),
        message_style=land.get("message", Config.message_style),
        path_rules=tuple(_path_rule(origin, *each) for each in enumerate(land.get("rules", ()), 1)),
        handoff=Handoff(**land.get("external", {})),
        platforms=_PLATFORMS
        | {
            name: _PLATFORMS.get(name, {}) | own for name, own in table.get("platforms", {}).items()
        },
        trim_blocks=table.get("revert", {}).get("trim_blocks", False),
        bot_name=table.get("bot", {}).get("name", Config.bot_name),
        declares_bot="bot" in table,
        ci_table=ci,
        origin=origin,
    )
    if any("needs" in lane for lane in ci.get("lanes", {}).values()):
        _ = config.ci  # A slip between two lanes should not wait until it is on the trunk.
    return config


def _path_rule(origin: str, place: int, rule: Mapping[str, Any]) -> PathRule:
    name = rule.get("name", f"number {place}")
    try:
        paths = Globs(rule.get("paths", ["**"]))
    except UsageError as error:
        raise ConfigError(f"{origin}, rule {name}: {error.message}", error.hint) from None
    return PathRule(
        name,
        paths,
        tuple(name.removeprefix("@") for name in rule.get("approvers", ())),
        tuple(rule.get("checks", ())),
    )


def _check(value: object, shape: _Shape, path: str) -> None:
    if isinstance(shape, _Value):
        if not shape.accepts(value):
            raise _InvalidError(f"{path} must be {shape.expected}, not {value!r:.60}.")
    elif isinstance(shape, _Repeated):
        if not isinstance(value, list):
            raise _InvalidError(f"{path} must be written as [[{path}]].")
        for entry in value:
            _check(entry, shape.entry, path)
    elif not isinstance(value, dict):
        raise _InvalidError(f"{path} must be a table.")
    else:
        prefix = f"{path}." if path else ""
        for key, entry in value.items():
            if isinstance(shape, _Named):
                _check(entry, shape.entry, prefix + key)
            elif key in shape:
                _check(entry, shape[key], prefix + key)
            else:
                raise _InvalidError(f"unknown key {prefix}{key}. {_suggestion(key, shape, prefix)}")


def _suggestion(key: str, shape: Mapping[str, _Shape], prefix: str) -> str:
    from difflib import get_close_matches

    nested = {
        inner: f"{outer}.{inner}"
        for outer, table in shape.items()
        if isinstance(table, Mapping)
        for inner in table
    }
    paths = nested | {name: name for name in shape}
    if close := get_close_matches(key.lower()[:100], list(paths), n=1):
        return f"Did you mean {prefix}{paths[close[0]]}?"
    return f"Known keys here: {', '.join(shape)}."
