"""What the editing commands share: building the new stack, and reporting on it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from stacktool.errors import RefusedError
from stacktool.git import trees
from stacktool.git.clone import Clone
from stacktool.git.writer import CommitWriter
from stacktool.model.commit import Commit
from stacktool.model.message import Message
from stacktool.repo.change import Change
from stacktool.repo.context import Context
from stacktool.repo.local_stack import LocalStack, StackReader, Trunk
from stacktool.stack.summary import Acted, Summary


class Rebuilder:
    """Piles commits up, bottom first. One that needs no change keeps its id."""

    def __init__(self, clone: Clone, base: Commit, *, dry_run: bool) -> None:
        self._writer = CommitWriter(clone, rehearsal=dry_run)
        self.top = base
        self.successors: dict[str, Commit] = {}  # by the id that each had before

    def add(self, old: Commit, tree: str, draft: Commit | None = None) -> None:
        """`draft` brings another message or author."""
        new = replace(draft or old, oid=old.oid, tree=tree, parents=(self.top.oid,))
        self.top = self.successors[old.oid] = old if new == old else self._writer.write(new)

    def finish(self) -> Commit:
        self._writer.flush()
        return self.top


def stack_under(context: Context, oid: str, trunk: Trunk) -> LocalStack:
    """The stack that another commit than HEAD tops. It is empty if that is no straight line."""
    reader = StackReader(context, None)
    reader.head = reader.head._replace(oid=oid)
    stack = reader.read(trunk)
    try:
        stack.check_shape()
    except RefusedError:
        return replace(stack, commits=(), fork_point=None)
    return stack


def tracking_lines(change: Change) -> list[str]:
    """As they were written, with any fields that this version does not know."""
    numbers = sorted(number for claim in change.spent_claims for number in claim.line_numbers)
    return [change.commit.message.lines[number].rstrip("\r\n") for number in numbers]


def reworded(change: Change, words: Message) -> Commit:
    if words == change.message:
        return change.commit
    return change.commit.with_message(words.with_trailers(tracking_lines(change)))


def find_tree(clone: Clone, name: str | None) -> str | None:
    """The tree that a trailer names, in full or by its first digits, if this clone has it."""
    if not name or name.strip("0123456789abcdef"):
        return None
    found = clone.runner.attempt("rev-parse", "--verify", "--quiet", f"{name}^{{tree}}")
    return found.text if found.ok else None


def paths_between(clone: Clone, old: str, new: str) -> set[str]:
    return {change.path for change in trees.changed_files(clone, old, new)}


def account_of(
    context: Context,
    changes: Sequence[Change],
    successors: Mapping[str, Commit],
    deeds: Mapping[str, tuple[str, str | None]],
    *,
    dry_run: bool,
    otherwise: str = "restacked",
) -> tuple[Acted, ...]:
    """`deeds` has an action and a reason for each commit that did more than move along."""
    acted = []
    for change in changes:
        old = change.commit
        new = successors.get(old.oid, old)
        deed = deeds.get(old.oid, ("unchanged" if new == old else otherwise, None))
        now = replace(new, oid=old.oid) if dry_run else new
        acted.append(Acted(Summary.of(change, context.remote.repo, now), *deed))
    return tuple(acted)
