"""Keeping lasting clones usable and small."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

from stacktool.bot.server import logs
from stacktool.git.runner import Runner

_LOCK_SECONDS = 60
# What was fetched by id has no ref. It goes all at once, so that no commit stays without its
# history, and is fetched again when needed. The clone's lock makes that safe.
_GC_SETTINGS = ("auto=2000", "autoPackLimit=30", "autoDetach=false", "pruneExpire=now")


def clear_stale_locks(home: Path) -> None:
    """Those that git leaves when it is killed, and that would fail every later job."""
    for clone in home.glob("*/*.git"):
        with suppress(Timeout), FileLock(f"{clone}.lock", timeout=0):
            for lock in (*clone.glob("*.lock"), *clone.glob("refs/**/*.lock")):
                lock.unlink(missing_ok=True)


def collect_garbage(home: Path, env: Mapping[str, str]) -> None:
    options = [word for setting in _GC_SETTINGS for word in ("-c", f"gc.{setting}")]
    for clone in home.glob("*/*.git"):
        with suppress(Timeout), FileLock(f"{clone}.lock", timeout=_LOCK_SECONDS):
            git = Runner(clone, {**env, "GIT_DIR": str(clone)})
            if not (finished := git.attempt(*options, "gc", "--auto", "--quiet")).ok:
                logs.warn("git gc failed", clone=str(clone), error=finished.stderr)
