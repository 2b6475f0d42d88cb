"""What the editing commands share: building the new stack, and reporting on it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from stacktool.changes.change import Change
from stacktool.changes.local_stack import LocalStack, StackReader, Trunk
from stacktool.changes.summary import ReportRow, Summary
from stacktool.context import Context
from stacktool.errors import RefusedError
from stacktool.git.clone import Clone
from stacktool.git.writer import CommitWriter
from stacktool.model.commits.commit import Commit
from stacktool.model.commits.message import Message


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
    numbers = sorted(
        number for tracking in change.spent_tracking for number in tracking.line_numbers
    )
    return [change.commit.message.lines[number].rstrip("\r\n") for number in numbers]


def reworded(change: Change, words: Message) -> Commit:
    if words == change.message:
        return change.commit
    return change.commit.with_message(words.with_trailers(tracking_lines(change)))


def account_of(
    context: Context,
    changes: Sequence[Change],
    successors: Mapping[str, Commit],
    deeds: Mapping[str, tuple[str, str | None]],
    *,
    dry_run: bool,
    otherwise: str = "restacked",
) -> tuple[ReportRow, ...]:
    """`deeds` has an action and a reason for each commit that did more than move along."""
    acted = []
    for change in changes:
        old = change.commit
        new = successors.get(old.oid, old)
        deed = deeds.get(old.oid, ("unchanged" if new == old else otherwise, None))
        now = replace(new, oid=old.oid) if dry_run else new
        acted.append(ReportRow(Summary.of(change, context.remote.repo, now), *deed))
    return tuple(acted)
