"""PR code runs as another user, who must not be able to reach the bot's secrets."""

import os
import pwd
import stat
from collections.abc import Iterable
from pathlib import Path

from stacktool.errors import ConfigError

_ENTER, _ANYTHING = 0o1, 0o7


def check_separate(name: str, private: Iterable[Path]) -> None:
    """Judges by owners and modes, and does not see access control lists."""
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

    for path in map(Path.resolve, private):
        if path.exists() and rights(path) and all(rights(each) & _ENTER for each in path.parents):
            raise ConfigError(
                f"{name} has access to {path}, and so would PR code.",
                f"Make it the bot's own, and run `chmod go= {path}`.",
            )
