"""Reading stacks and their trailers for the editing commands, and reporting on them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from stacktool.changes.change import Change
from stacktool.changes.local_stack import LocalStack, StackReader, Trunk
from stacktool.changes.summary import ReportRow, Summary
from stacktool.context import Context
from stacktool.errors import RefusedError
from stacktool.git.writer import CommitWriter
from stacktool.model.commits.commit import Commit
from stacktool.model.commits.message import Message
from stacktool.rewrite.engine import restack


def stack_under(context: Context, oid: str, trunk: Trunk) -> LocalStack:
    """The stack whose top is this commit. It is empty if the commits are not a straight line."""
    reader = StackReader(context, None)
    reader.head = reader.head._replace(oid=oid)
    stack = replace(reader.read(trunk), lost_trailers={})  # Those are known only for HEAD.
    try:
        stack.check_shape()
    except RefusedError:
        return replace(stack, commits=(), fork_point=None)
    return stack


def tracking_lines(change: Change) -> list[str]:
    """The tracking trailers as they were written, with any fields that we do not know."""
    if change.lost_trailers:
        return change.tracking.trailers()
    numbers = sorted(n for tracking in change.spent_tracking for n in tracking.line_numbers)
    return [change.commit.message.lines[number].rstrip("\r\n") for number in numbers]


def summarize(context: Context, change: Change, new: Commit | None = None) -> Summary:
    """`new` has replaced the change's commit. A dry run has not stored it, so shows the old id."""
    if new and context.dry_run:
        new = replace(new, oid=change.commit.oid)
    return Summary.of(change, context.github_repo, new)


def reword_stack(
    context: Context, changes: Sequence[Change], messages: Mapping[str, Message | None]
) -> dict[str, Commit]:
    """Store the stack with these messages, by commit. Returns each commit's successor."""
    writer = CommitWriter(context.clone, dry_run=context.dry_run)
    commits = restack(writer, changes, lambda change, _: messages.get(change.commit.oid))
    writer.flush()
    return {change.commit.oid: new for change, new in zip(changes, commits, strict=True)}


def amend_rows(
    context: Context,
    changes: Sequence[Change],
    successors: Mapping[str, Commit],
    amended: Mapping[str, str],
) -> tuple[ReportRow, ...]:
    """`amended` says what changed in each commit that did more than move along."""
    rows = []
    for change in changes:
        old = change.commit
        new, reason = successors.get(old.oid, old), amended.get(old.oid)
        action = "amended" if reason else "unchanged" if new == old else "restacked"
        rows.append(ReportRow(summarize(context, change, new), action, reason))
    return tuple(rows)
