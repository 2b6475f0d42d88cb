"""Listing and searching branches, and pointing HEAD at one."""

from collections.abc import Collection

from stacktool.git.clone import Clone, Head, as_lines


def tips_under(clone: Clone, prefix: str) -> dict[str, str]:
    """By name, without the prefix."""
    listing = clone.runner.run("for-each-ref", "--format=%(objectname) %(refname)", prefix).text
    rows = (line.partition(" ") for line in listing.split("\n") if line)
    return {ref.removeprefix(prefix): oid for oid, _, ref in rows}


def last_by_number(clone: Clone, pattern: str) -> str | None:
    """The ref that sorts last when digits count as numbers."""
    options = ["--sort=-version:refname", "--count=1", "--format=%(refname)"]
    return clone.runner.run("for-each-ref", *options, pattern).text or None


def commits_saying(
    clone: Clone, phrase: str, tips: Collection[str], stop: Collection[str]
) -> list[str]:
    """Newest first. A commit in `stop` need not exist any more."""
    options = ["--ignore-missing", "--fixed-strings", f"--grep={phrase}", "--stdin"]
    revisions = as_lines([*tips, *(f"^{oid}" for oid in stop)])
    return clone.runner.run("rev-list", *options, stdin=revisions).text.split()


def is_on_no_ref(clone: Clone, oid: str, *also_kept: str) -> bool:
    kept = ["--branches", "--tags", "--remotes", *also_kept]
    return bool(clone.runner.run("rev-list", "--max-count=1", oid, "--not", *kept, "--").text)


def switch_head(clone: Clone, old: Head, new: Head, reason: str) -> None:
    """Attach or detach HEAD. The index and the files are left as they are."""
    if new.branch:
        clone.runner.run("symbolic-ref", "-m", reason, "HEAD", new.ref)
    else:
        clone.move_head(Head(old.oid, "HEAD"), new.oid, reason)


def set_upstream(clone: Clone, branch: Head, remote: str) -> None:
    """To the remote's branch of the same name."""
    clone.runner.run("config", f"branch.{branch.branch}.remote", remote)
    clone.runner.run("config", f"branch.{branch.branch}.merge", branch.ref)
