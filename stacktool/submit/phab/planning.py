"""Plan: the one edit that brings a revision up to date and keeps what others did to it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from stacktool.git import diffs
from stacktool.git.clone import Clone
from stacktool.model.commits.commit import Commit
from stacktool.model.pulls.pull import PullRequest
from stacktool.model.text import normalize
from stacktool.model.words import listed
from stacktool.phabricator.values import TEST_PLAN, TEXT_NAMES, RevisionEdit, Texts
from stacktool.submit.phab.edges import Edges
from stacktool.submit.phab.lookup import FoundRevision
from stacktool.submit.phab.record import Sent
from stacktool.submit.phab.revision_text import NO_TEST_PLAN


@dataclass(frozen=True)
class Wanted:
    """What a commit or a pull request says that its revision should be."""

    name: str
    pull: PullRequest | None  # None only in a dry run
    commit: Commit  # whose author the diff credits
    trees: diffs.TreePair
    fingerprint: str
    texts: Texts
    reviewers: Sequence[str] = ()


@dataclass
class RevisionPlan:
    wanted: Wanted
    found: FoundRevision | None
    before: Sent
    after: Sent
    uploads: bool
    edit: RevisionEdit = field(default_factory=RevisionEdit)
    notes: list[str] = field(default_factory=list)

    @property
    def is_visible(self) -> bool:
        return self.uploads or bool(self.edit.transactions)

    @property
    def sentence(self) -> str:
        if self.found is None:
            return f"Create a revision for {self.wanted.name}"
        edit = self.edit
        parts = {
            "diff": self.uploads,
            **{TEXT_NAMES[name]: True for name in edit.texts},
            "reviewers": edit.add_reviewers,
            "parent": edit.add_parents or edit.remove_parents,
        }
        changed = listed((name for name, changes in parts.items() if changes), most=len(parts))
        return f"Update the {changed} of {self.found.revision.id}"


def plan_revision(
    clone: Clone, wanted: Wanted, found: FoundRevision | None, edges: Edges
) -> RevisionPlan:
    """The diff and the texts. Reviewers and the parent are added to the plan afterwards."""
    if found is None:
        sent = Sent(wanted.texts)
        plan = RevisionPlan(
            wanted, None, sent, sent, uploads=True, edit=RevisionEdit(texts=wanted.texts)
        )
        if wanted.texts[TEST_PLAN] == NO_TEST_PLAN:
            plan.notes.append(f'Without a `Test Plan:` line, a revision says "{NO_TEST_PLAN}"')
        return plan
    revision, record = found.revision, found.record
    # A revision that was made elsewhere keeps its texts until ours change.
    sent = (
        record.settled(revision, edges.parents_of(revision.phid)) if record else Sent(wanted.texts)
    )
    uploads = record is None or record.fingerprint != wanted.fingerprint
    plan = RevisionPlan(wanted, found, sent, sent, uploads)
    if uploads and found.diffs and found.recorded_on != found.diffs[0]:
        plan.notes.append(
            f"Diff {found.diffs[0].id} of {revision.id} was not uploaded by stacktool. "
            f"The diff of {wanted.name} follows it, and it stays in the revision's history."
        )
    _plan_texts(clone, plan, found)
    return plan


def _plan_texts(clone: Clone, plan: RevisionPlan, found: FoundRevision) -> None:
    edited, settled = {}, dict(plan.before.texts)
    for name, ours in plan.wanted.texts.items():
        base, theirs = settled[name], normalize(found.revision.texts[name])
        if ours == base:
            continue
        merged = ours if theirs in (base, ours) else diffs.merge_text(clone, base, ours, theirs)
        if merged is None:
            plan.notes.append(
                f"The {TEXT_NAMES[name]} of {found.revision.id} was edited both in Phabricator and "
                f"in {plan.wanted.name}, so Phabricator's stays. Make the two agree."
            )
            continue
        settled[name] = ours
        if merged != theirs:
            edited[name] = merged
    plan.edit = replace(plan.edit, texts=edited)
    plan.after = replace(plan.after, texts=settled)


def unasked_reviewers(wanted: Wanted, found: FoundRevision | None) -> list[str]:
    """Each is asked once, so one who was removed in Phabricator stays removed."""
    asked = found.record.sent.reviewers if found and found.record else ()
    return [name for name in dict.fromkeys(wanted.reviewers) if name not in asked]


def plan_reviewers(plan: RevisionPlan, phids: Mapping[str, str], viewer_phid: str) -> None:
    revision = plan.found.revision if plan.found else None
    present = {revision.author_phid, *revision.reviewers} if revision else {viewer_phid}
    asked, added = list(plan.after.reviewers), []
    for name in unasked_reviewers(plan.wanted, plan.found):
        if (phid := phids.get(name.rstrip("!"))) is None:
            plan.notes.append(f"Phabricator knows no {name}, who was to review {plan.wanted.name}.")
            continue
        asked.append(name)
        if phid not in present:
            present.add(phid)
            added.append(f"blocking({phid})" if name.endswith("!") else phid)
    plan.edit = replace(plan.edit, add_reviewers=tuple(added))
    plan.after = replace(plan.after, reviewers=tuple(asked))


def plan_parent(plan: RevisionPlan, parent: str | None, edges: Edges) -> None:
    """Moves only the edge that we made, and only when the order of the commits has changed."""
    old = plan.before.parent
    # The bottom of a stack keeps its edge to what has landed, as Phabricator's own stacks do.
    if parent == old or (old and parent is None and edges.has_landed(old)):
        return
    revision = plan.found.revision if plan.found else None
    present = edges.parents_of(revision.phid) if revision else set()
    if (
        revision
        and parent
        and parent not in present
        and edges.would_close_cycle(revision.phid, parent)
    ):
        plan.notes.append(
            f"The revision below {plan.wanted.name} depends on {revision.id}, so {revision.id} "
            "cannot depend on it. Submit the whole stack, or edit the parents in Phabricator."
        )
        parent = None
    plan.edit = replace(
        plan.edit,
        remove_parents=(old,) if old and old in present else (),
        add_parents=(parent,) if parent and parent not in present else (),
    )
    plan.after = replace(plan.after, parent=parent)
