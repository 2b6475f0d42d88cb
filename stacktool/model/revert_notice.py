"""What the original pull request is told about its revert or its backport."""

from typing import NamedTuple

from stacktool.model.markdown import code_span
from stacktool.model.message import Message
from stacktool.model.patterns import pattern
from stacktool.model.revert_note import Action, RevertNote

PROPOSED_LABEL = "revert-proposed"

_LONGEST_REASON = 1000
_BACKPORT_TOPIC = pattern(r"<!-- stacktool-remark v1 backport #([1-9][0-9]{0,8}) -->\s*\Z")


class Notice(NamedTuple):
    topic: str  # one comment for each
    text: str
    label: str | None


def revert_notice(note: RevertNote, reason: str, *, pull: int | None, landed: str | None) -> Notice:
    """`pull` is the revert's own PR, and `landed` its commit once that is on the trunk."""
    guards = note.scope.guards if note.scope else None
    where = ""
    if guards:
        where = f", {'except' if guards.keeps_change else 'only'} on {code_span(guards.platform)}"
    if landed:
        by = f"{landed} (#{pull})" if pull else landed
        news = f"This change was {'partly ' * note.is_partial}reverted in {by}{where}."
        label = "partly-reverted" if note.scope and note.scope.left else "reverted"
    else:
        news = f"#{pull} proposes to revert {'part of ' * note.is_partial}this change{where}."
        label = PROPOSED_LABEL
    lines = [
        news,
        reason.strip() and f"Reason: {code_span(reason[:_LONGEST_REASON])}",
        note.category and f"Class: {note.category}",
    ]
    topic = f"revert #{pull}" if pull else f"revert {landed}"
    return Notice(topic, "\n\n".join(filter(None, lines)), label)


def landed_notices(message: Message, commit: str, pull: int | None) -> dict[int, Notice]:
    """For each PR that this trunk commit reverts. Its first paragraph is the reason."""
    reason = message.description.removeprefix("Summary:").lstrip().partition("\n\n")[0]
    notes = (note for note in RevertNote.all_in(message.text) if note.action is Action.REVERT)
    return {n.pr: revert_notice(n, reason, pull=pull, landed=commit) for n in notes if n.pr}


def backport_notice(branch: str, pull: int) -> Notice:
    return Notice(
        f"backport #{pull}", f"#{pull} backports this change to {code_span(branch)}.", None
    )


def backport_announced_in(comment: str) -> int | None:
    found = _BACKPORT_TOPIC.search(comment)
    return int(found[1]) if found else None
