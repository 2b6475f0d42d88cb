"""Walking commits."""

from collections.abc import Collection, Iterator, Sequence

from stacktool.errors import UsageError
from stacktool.git.clone import Clone, as_lines, pathspec
from stacktool.git.runner import decode
from stacktool.model.commits.commit import Ancestry
from stacktool.model.text import readable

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


def touching(clone: Clone, paths: Collection[str], tip: str, stop: str) -> list[str]:
    """The first-parent commits that change these files, oldest first. With very many files, all."""
    walk = ["--first-parent", "--reverse", tip, f"^{stop}"]
    return clone.runner.run("rev-list", *walk, "--", *pathspec(paths)).text.split()


def mentioning(clone: Clone, phrases: Collection[str], tip: str, stop: str) -> list[str]:
    patterns = [f"--grep={phrase}" for phrase in phrases]
    found = clone.runner.run("rev-list", "--fixed-strings", *patterns, tip, f"^{stop}", "--")
    return found.text.split()


def last_by(clone: Clone, address: str, tip: str) -> list[str]:
    """The newest commit whose author has this address, if there is one."""
    options = ["--max-count=1", "--fixed-strings", "--regexp-ignore-case", f"--author=<{address}>"]
    return clone.runner.run("rev-list", *options, tip, "--").text.split()


def was_checked_out(clone: Clone, oid: str) -> bool:
    """Whether HEAD's reflog shows that this working tree has held the commit."""
    past = clone.runner.attempt("rev-list", "-g", f"--max-count={_REFLOG_DEPTH}", "HEAD", "--")
    return not walk(clone, [oid], set(past.text.split()), limit=1).parents


def is_ancestor(clone: Clone, old: str, new: str) -> bool:
    return clone.runner.attempt("merge-base", "--is-ancestor", old, new).ok


def merge_base(clone: Clone, one: str, other: str) -> str | None:
    """The one merge base. None if there is none, or if several are equally good."""
    found = clone.runner.attempt("merge-base", "--all", one, other).text.split()
    return found[0] if len(found) == 1 else None


def any_merge_base(clone: Clone, one: str, *others: str) -> str | None:
    """Where a three-dot diff starts. git picks one if several are equally good."""
    return clone.runner.attempt("merge-base", one, *others).text or None


def first_parents(clone: Clone, tip: str, count: int) -> list[str]:
    options = ["--first-parent", f"--max-count={count}"]
    return clone.runner.run("rev-list", *options, tip, "--").text.split()


def descendants(clone: Clone, oid: str, tip: str) -> list[str]:
    """The commits that lead from `oid` to `tip`, oldest first."""
    options = ["--ancestry-path", "--topo-order", "--reverse"]
    return clone.runner.run("rev-list", *options, f"{oid}..{tip}", "--").text.split()


def tips_mentioning(clone: Clone, glob: str, phrase: str) -> list[str]:
    options = ["--no-walk", "--fixed-strings", "--regexp-ignore-case", f"--grep={phrase}"]
    return clone.runner.run("rev-list", *options, f"--glob={glob}", "--").text.split()


def stream_log(clone: Clone, tip: str, stop: str | None) -> Iterator[list[list[str]]]:
    """Batches of [oid, parents, time, author, message], newest first."""
    options = ["-z", "--format=%H%n%P%n%ct%n%an <%ae>%n%B", "--encoding=UTF-8", "--no-color"]
    options += ["--no-show-signature", "--no-notes", "--no-mailmap", "--no-patch"]
    unfinished: list[bytes] = []
    for chunk in clone.runner.stream("log", *options, tip, *([f"^{stop}"] if stop else []), "--"):
        whole, end, rest = chunk.rpartition(b"\0")
        if end:
            raw, unfinished = b"".join([*unfinished, whole]), []
            text = readable(decode(raw))
            yield [record.split("\n", 4) for record in text.split("\0")]
        unfinished.append(rest)


def commit_fields(
    clone: Clone, fields: str, revisions: list[str], *options: str
) -> list[list[str]]:
    """A row for each commit. `fields` are git's placeholders, such as `%H %T`."""
    layout = ["--no-commit-header", f"--format={fields.replace(' ', '%x00')}"]
    found = clone.runner.run("rev-list", *layout, *options, stdin=as_lines(revisions))
    return [line.split("\0") for line in found.text.split("\n") if line]
