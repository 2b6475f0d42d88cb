"""Walking commits."""

from collections.abc import Collection, Sequence

from stacktool.errors import UsageError
from stacktool.git.clone import Clone, as_lines
from stacktool.model.commit import Ancestry

_REFLOG_DEPTH = 2000


def walk(
    clone: Clone, tips: Collection[str], stop: Collection[str], limit: int | None = None
) -> Ancestry:
    """What `tips` reach and `stop` does not, newest first. A shallow edge has no parents."""
    if not tips:
        return Ancestry({})
    options = ["--parents", "--topo-order", *([f"--max-count={limit}"] if limit else [])]
    revisions = as_lines([*tips, *(f"^{oid}" for oid in stop)])
    found = clone.runner.run("rev-list", *options, "--stdin", stdin=revisions)
    rows = (line.split() for line in found.text.split("\n") if line)
    return Ancestry({row[0]: tuple(row[1:]) for row in rows})


def select(clone: Clone, revisions: Sequence[str], stop: str) -> list[str]:
    """The commits that a user's `git rev-list` arguments name, short of `stop`."""
    found = clone.runner.attempt("rev-list", f"^{stop}", "--end-of-options", *revisions, "--")
    if not found.ok:
        reason = found.stderr.removeprefix("fatal: ")
        raise UsageError(
            f"git does not understand {' '.join(revisions)}: {reason}",
            "Name commits or ranges as for `git rev-list`, such as HEAD~ or HEAD~3..HEAD.",
        )
    return found.text.split()


def with_equal_patch_on(clone: Clone, trunk: str, tip: str) -> set[str]:
    """The commits below `tip` that have been cherry-picked onto the trunk."""
    found = clone.runner.run("rev-list", "--cherry-mark", "--right-only", f"{trunk}...{tip}", "--")
    return {line[1:] for line in found.text.split() if line.startswith("=")}


def mentioning(clone: Clone, phrases: Collection[str], tip: str, stop: str) -> list[str]:
    patterns = [f"--grep={phrase}" for phrase in phrases]
    found = clone.runner.run("rev-list", "--fixed-strings", *patterns, tip, f"^{stop}", "--")
    return found.text.split()


def was_checked_out(clone: Clone, oid: str) -> bool:
    """Whether HEAD's reflog shows that this working tree has held the commit."""
    past = clone.runner.attempt("rev-list", "-g", f"--max-count={_REFLOG_DEPTH}", "HEAD", "--")
    return not walk(clone, [oid], set(past.text.split()), limit=1).parents
