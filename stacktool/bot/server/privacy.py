"""PR code runs as another user, who must not be able to reach the bot's secrets."""

import os
import pwd
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from stacktool.ci.executors.run_as import JobAccount
from stacktool.errors import ConfigError

_ENTER, _ANYTHING = 0o1, 0o7


def check_separate(name: str, private: Iterable[Path]) -> None:
    """Refuse an account that may use any of these paths, by their modes or by an access list."""
    try:
        user = pwd.getpwnam(name)
    except KeyError:
        raise ConfigError(f"There is no user {name}.", "Create one for lanes alone.") from None
    if user.pw_uid in (0, os.getuid(), os.geteuid()):
        raise ConfigError(
            f"PR code must not run as {name}, who can read the bot's token.",
            "Give --run-as a user that is neither root nor the bot's own.",
        )
    groups = set(os.getgrouplist(name, user.pw_gid))

    def rights(path: Path) -> int:
        found = path.stat()
        if found.st_uid == user.pw_uid:
            return _ANYTHING  # An owner can change the mode.
        return stat.S_IMODE(found.st_mode) >> (3 if found.st_gid in groups else 0) & _ANYTHING

    for path in filter(Path.exists, map(Path.resolve, private)):
        by_modes = rights(path) and all(rights(each) & _ENTER for each in path.parents)
        if by_modes or _can_use(name, path):
            raise ConfigError(
                f"{name} has access to {path}, and so would PR code.",
                f"Make it the bot's own, and run `chmod go= {path}`.",
            )


def _can_use(name: str, path: Path) -> bool:
    """Only the account itself can tell, where the file system has rules of its own."""
    with suppress(OSError):
        JobAccount.named(name, {}).run('[ -r "$1" ] || [ -w "$1" ] || [ -x "$1" ]', path)
        return True
    return False
