"""Fetching and pushing in a clone that has very many refs.

git reads the commit of every local ref to fetch, and compares each ref with every refspec to push.
We name commits by id and need neither. So git runs in a scratch git directory that shares
everything with the clone but the refs, of which it holds only enough to keep a fetch small.
"""

import re
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from stacktool.git.clone import Clone, as_lines
from stacktool.git.runner import Finished, Runner, decode

# About 2,000 refs. Below that, the scratch directory costs more than it saves.
_MANY_REFS_BYTES = 160_000
# With the refs out of sight, a garbage collection would take every object for garbage.
NO_HOUSEKEEPING = ("gc.auto=0", "maintenance.auto=false", "fetch.writeCommitGraph=false")
_DELETED = re.compile(r"^-\t:refs/heads/(\S+)\t", re.MULTILINE)


def transfer(clone: Clone, remote: str, *args: str, stdin: bytes = b"") -> Finished:
    """For `fetch` by id, and for `push --porcelain`."""
    if not _has_many_refs(clone) or clone.is_shallow:
        return clone.runner.transfer(*args, stdin=stdin)
    # Inside the clone's own, so that settings which are included by directory still are.
    with tempfile.TemporaryDirectory(prefix="stacktool-", dir=clone.git_dir) as name:
        scratch = Path(name)
        if (runner := _runner_in(scratch, clone)) is None:
            return clone.runner.transfer(*args, stdin=stdin)
        if "fetch" in args:
            _write_negotiation_tips(scratch, clone)
        settings = (*NO_HOUSEKEEPING, "core.hooksPath=/dev/null", "core.logAllRefUpdates=false")
        options = (word for setting in settings for word in ("-c", setting))
        finished = runner.transfer(*options, *args, stdin=stdin)
        _update_tracking_refs(scratch, clone, remote, finished)
    return finished


def _has_many_refs(clone: Clone) -> bool:
    packed = clone.common_dir / "packed-refs"
    return packed.exists() and packed.stat().st_size > _MANY_REFS_BYTES


def _runner_in(scratch: Path, clone: Clone) -> Runner | None:
    """None if git would have other settings there."""
    (scratch / "refs").mkdir()
    for name in ("HEAD", "config.worktree"):
        with suppress(FileNotFoundError):
            shutil.copyfile(clone.git_dir / name, scratch / name)
    # git heeds GIT_COMMON_DIR for objects and settings, but looks for refs in GIT_DIR.
    places = {"GIT_DIR": str(scratch), "GIT_COMMON_DIR": str(clone.common_dir)}
    runner = clone.runner.with_env(places)
    here, there = (each.attempt("config", "--list", "-z") for each in (clone.runner, runner))
    return runner if there.ok and here.stdout == there.stdout else None


def _write_negotiation_tips(scratch: Path, clone: Clone) -> None:
    tips = clone.runner.attempt("rev-parse", "--branches", "--exclude=*/gh/*", "--remotes")
    oids = set(tips.text.split()) if tips.ok else set()
    (scratch / "packed-refs").write_bytes(as_lines(f"{oid} refs/here/{oid}" for oid in oids))


def _update_tracking_refs(scratch: Path, clone: Clone, remote: str, pushed: Finished) -> None:
    """Do to the clone's remote-tracking refs what the push would have done."""
    files = (file for file in (scratch / "refs").rglob("*") if file.is_file())
    commands = [f"update {f.relative_to(scratch)} {decode(f.read_bytes()).strip()}" for f in files]
    commands += [f"delete refs/remotes/{remote}/{name}" for name in _DELETED.findall(pushed.text)]
    if commands:
        words = ("update-ref", "-m", "update by push", "--stdin")
        clone.runner.attempt(*words, stdin=as_lines(commands))
