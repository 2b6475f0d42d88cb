"""Looking across many branches at once."""

from collections.abc import Collection

from stacktool.git.clone import Clone, as_lines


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
