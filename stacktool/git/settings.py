"""One section of git's configuration, in or outside a repository."""

from typing import NamedTuple

from stacktool.errors import GitError
from stacktool.git.runner import Runner, decode

LOCAL, GLOBAL = "local", "global"


class ConfigValue(NamedTuple):
    """One entry of git's configuration, with the scope that set it."""

    key: str  # in lower case
    value: str
    scope: str


def read_section(runner: Runner, section: str) -> list[ConfigValue]:
    """In git's order, so the last value of a key wins."""
    fields = decode(runner.run("config", "--list", "--show-scope", "-z").stdout).split("\0")
    stored = []
    for scope, entry in zip(fields[::2], fields[1::2], strict=False):
        key, has_value, value = entry.partition("\n")
        if key.startswith(f"{section}."):
            stored.append(ConfigValue(key, value if has_value else "true", scope))
    return stored


def store(runner: Runner, scope: str, key: str, value: str) -> None:
    runner.run("config", f"--{scope}", "--replace-all", "--", key, value)


def remove(runner: Runner, scope: str, key: str) -> None:
    removed = runner.attempt("config", f"--{scope}", "--unset-all", "--", key)
    if removed.status == 5:
        raise GitError(
            f"{key} is set in a file that git's {scope} configuration includes.",
            f"Find it with `git config --show-origin {key}`, and remove it there.",
        )
    if not removed.ok:
        raise GitError(f"git config failed:\n{removed.stderr}")
