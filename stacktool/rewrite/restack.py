"""Giving commits new messages while their trees stay as they are."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from stacktool.changes.change import Change
from stacktool.git.writer import CommitWriter
from stacktool.model.commits.commit import Commit
from stacktool.model.commits.message import Message

# Given a change and whether a commit below it was rewritten: its new message, or None.
Rewording = Callable[[Change, bool], Message | None]


def restack(writer: CommitWriter, changes: Sequence[Change], reword: Rewording) -> list[Commit]:
    """The stack afterwards, bottom first. A commit that needs no change keeps its id."""
    commits: list[Commit] = []
    for change in changes:
        old = change.commit
        parents = (commits[-1].oid,) if commits else old.parents
        message = reword(change, parents != old.parents)
        draft = replace(old if message is None else old.with_message(message), parents=parents)
        commits.append(old if draft == old else writer.write(draft))
    return commits
