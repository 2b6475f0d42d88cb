"""Gathering what a landed commit says: its author, the PR's text, and who vouches for it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from stacktool.gate.inspection import Case, Inspection
from stacktool.gate.reviewers import what_changed
from stacktool.gate.revisions import ownership
from stacktool.git.runner import encode
from stacktool.land.options import LandOptions
from stacktool.land.revert_claims import has_unproven_claim
from stacktool.model.announcement import importer_in
from stacktool.model.commit import Commit
from stacktool.model.landed_message import LandedMessage, is_reserved
from stacktool.model.landing_note import LandingNote
from stacktool.model.message import Message
from stacktool.model.pull_text import PullText
from stacktool.model.text import normalize
from stacktool.model.words import listed
from stacktool.repo.access import is_from_insider
from stacktool.repo.context import Context
from stacktool.repo.proposal import Proposal

UNREVIEWED = "review was skipped for a mechanical revert"

_OUR_MARKERS = re.compile(r"^<!-- stacktool-[a-z]+ v[0-9].*-->[ \t]*$\n?", re.MULTILINE)
_ADDRESS = re.compile(r"<([^<>]*)>")


@dataclass(frozen=True)
class Wording:
    source: Commit  # whose author the landed commit keeps
    message: LandedMessage
    style: str
    notes: tuple[str, ...]

    def draft(self, tree: str, parent: str) -> Commit:
        raw = encode(self.message.whole(self.style))
        return Commit("", tree, (parent,), self.source.author_in_utf8, raw)


def word(
    context: Context, inspection: Inspection, case: Case, options: LandOptions, *, by_github: bool
) -> Wording:
    """`by_github` is for a squash, whose author GitHub sets to whoever opened the PR."""
    proposal, pull, trunk = case.proposal, case.pull, inspection.trunk
    assert case.replayed is not None
    commits = _own_commits(proposal)
    source = commits[0]
    written = Message(f"{pull.title}\n\n{_text(proposal)}\n")
    owned = ownership(context, inspection.repository, trunk, inspection.config, proposal)
    is_unproven = has_unproven_claim(context, trunk, written, case.replayed)
    author = proposal.history[-1] if by_github and proposal.history else source
    message = LandedMessage(
        title=pull.title,
        number=pull.number,
        url=pull.url,
        text=written.description,
        revision=next((f.value if f.is_alone else f.id for f in owned.own), None),
        reviewers=tuple(approval.login for approval in case.approvals),
        credits=_credits(author, commits, written),
        importer=_importer(context, proposal),
        waivers=tuple(waivers_of(case, options)),
        note=LandingNote(
            options.asker or inspection.repository.viewer,
            proposal.head.oid,
            proposal.below,
            is_unproven,
        ),
    )
    notes = [f"#{pull.number}: {words}." for words in message.waivers] + case.notes
    if stale := [approval for approval in case.approvals if approval.is_stale]:
        notes.append(f"#{pull.number}: {what_changed(stale)}; land.stale_approvals allows that.")
    if owned.disowned:
        notes.append(f"#{pull.number} names {listed(owned.disowned)} of another change; left out.")
    if is_unproven:
        notes.append(f"#{pull.number} claims a revert or reland that its diff does not bear out.")
    if stray := [line for c in commits for line in c.message.credits if is_reserved(line)]:
        message = replace(message, text="\n\n".join([message.text, "\n".join(stray)]))
    return Wording(source, message, inspection.config.message_style, tuple(notes))


def waivers_of(case: Case, options: LandOptions) -> Iterator[str]:
    names = listed(case.checks.waived, 20)
    if case.proposal.head.oid in options.unreviewed_heads:
        yield UNREVIEWED
    if options.force_reason is not None:
        yield f"checks were skipped{f' ({names})' if names else ''}: {options.force_reason}"
    elif names:
        yield f"failing checks were ignored: {names}"


def _own_commits(proposal: Proposal) -> list[Commit]:
    """Oldest first."""
    if proposal.orig:
        return [proposal.orig]
    commits = [commit for commit in reversed(proposal.history) if len(commit.parents) == 1]
    return commits or [proposal.head]


def _text(proposal: Proposal) -> str:
    shown = PullText.of_pull(proposal.pull).description
    whole = PullText.of_message(proposal.orig.message) if proposal.orig else None
    was_cut = whole is not None and whole.cut_to_fit().description == shown
    return normalize(_OUR_MARKERS.sub("", whole.description if whole and was_cut else shown))


def _credits(author: Commit, commits: Sequence[Commit], written: Message) -> tuple[str, ...]:
    others = [c.author_address for c in commits if _address(c) != _address(author)]
    lines = [
        line for message in (*(c.message for c in commits), written) for line in message.credits
    ]
    lines += [f"Co-authored-by: {other}" for other in others]
    distinct = {" ".join(line.lower().split()): normalize(line) for line in reversed(lines)}
    return tuple(line for line in reversed(distinct.values()) if not is_reserved(line))


def _address(commit: Commit) -> list[str]:
    return _ADDRESS.findall(commit.author_address.lower())


def _importer(context: Context, proposal: Proposal) -> str | None:
    for comment in reversed(proposal.pull.comments):
        if (login := importer_in(comment.body)) and is_from_insider(context, comment):
            return login
    return None
