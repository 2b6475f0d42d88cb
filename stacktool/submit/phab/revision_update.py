"""The one edit that brings a revision up to date and keeps what others did to it."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from stacktool.context import Context
from stacktool.git import diffs, patches
from stacktool.git.clone import Clone
from stacktool.model.commits.commit import Commit
from stacktool.model.pulls.pull import PullRequest, Repository
from stacktool.model.text import normalize, readable
from stacktool.model.words import listed
from stacktool.phabricator.values import TEST_PLAN, TEXT_NAMES, RevisionEdit, Texts
from stacktool.plan.apply import Applier, Step
from stacktool.submit.phab.lookup import FoundRevision
from stacktool.submit.phab.record import PROPERTY, ExportRecord, SentFields
from stacktool.submit.phab.revision_text import NO_TEST_PLAN

if TYPE_CHECKING:
    from stacktool.phabricator.client import Phabricator


class RevisionGraph:
    """Which revision depends on which, by PHID. Parents are read when first needed."""

    def __init__(self, phabricator: "Phabricator", phids: Collection[str]) -> None:
        self._phabricator = phabricator
        self._parents = phabricator.parents(phids)

    def parents_of(self, phid: str) -> set[str]:
        self._read({phid})
        return self._parents[phid]

    def has_landed(self, phid: str) -> bool:
        return self._phabricator.has_landed(phid)

    def would_close_cycle(self, child: str, parent: str) -> bool:
        seen, generation = set[str](), {parent}
        while generation and child not in generation:
            self._read(generation)
            seen |= generation
            generation = {older for phid in generation for older in self._parents[phid]} - seen
        return bool(generation)

    def change(self, child: str, removed: Collection[str], added: Collection[str]) -> None:
        self._parents[child] = self._parents.get(child, set()) - set(removed) | set(added)

    def _read(self, phids: set[str]) -> None:
        self._parents |= self._phabricator.parents(phids - self._parents.keys())


@dataclass(frozen=True)
class WantedRevision:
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
    """The edit for one revision, with what we had sent before it and will have sent after."""

    wanted: WantedRevision
    found: FoundRevision | None
    before: SentFields
    after: SentFields
    uploads: bool
    repository_phid: str | None = None  # of the diff that it uploads
    edit: RevisionEdit = field(default_factory=RevisionEdit)
    notes: list[str] = field(default_factory=list)

    @property
    def is_visible(self) -> bool:
        return self.uploads or bool(self.edit.transactions)

    @property
    def description(self) -> str:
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
    clone: Clone, wanted: WantedRevision, found: FoundRevision | None, graph: RevisionGraph
) -> RevisionPlan:
    """The diff and the texts. The repository, reviewers and parent are planned afterwards."""
    if found is None:
        sent = SentFields(wanted.texts)
        plan = RevisionPlan(
            wanted, None, sent, sent, uploads=True, edit=RevisionEdit(texts=wanted.texts)
        )
        if wanted.texts[TEST_PLAN] == NO_TEST_PLAN:
            plan.notes.append(f'Without a `Test Plan:` line, a revision says "{NO_TEST_PLAN}"')
        return plan
    revision, record = found.revision, found.record
    # A revision that was made elsewhere keeps its texts until ours change.
    sent = (
        record.settled(revision, graph.parents_of(revision.phid))
        if record
        else SentFields(wanted.texts)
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
                f"in {plan.wanted.name}, so Phabricator's stays. Edit one to match the other."
            )
            continue
        settled[name] = ours
        if merged != theirs:
            edited[name] = merged
    plan.edit = replace(plan.edit, texts=edited)
    plan.after = replace(plan.after, texts=settled)


def unasked_reviewers(wanted: WantedRevision, found: FoundRevision | None) -> list[str]:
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


def plan_parent(plan: RevisionPlan, parent: str | None, graph: RevisionGraph) -> None:
    """Changes only the parent that we set, and only when the order of the commits has changed."""
    old = plan.before.parent
    # The bottom of a stack keeps its edge to what has landed, as Phabricator's own stacks do.
    if parent == old or (old and parent is None and graph.has_landed(old)):
        return
    revision = plan.found.revision if plan.found else None
    present = graph.parents_of(revision.phid) if revision else set()
    if (
        revision
        and parent
        and parent not in present
        and graph.would_close_cycle(revision.phid, parent)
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


@dataclass
class WriteRevision(Step):
    """Create or update a revision, in an order that lets a rerun tell how far it got."""

    phabricator: "Phabricator"
    plan: RevisionPlan
    comment: str | None = None  # goes only with a new version of the diff
    written: tuple[str, str] | None = None  # the revision's id and PHID, once it is applied

    def describe(self) -> Iterator[str]:
        if self.plan.is_visible:
            yield self.plan.description

    def apply(self, applier: Applier, repository: Repository) -> None:
        plan, pull = self.plan, self.plan.wanted.pull
        assert pull
        record = ExportRecord(pull.node_id, pull.url, plan.wanted.fingerprint, plan.after)
        if plan.found and plan.found.recorded_on and not plan.uploads:
            self._edit(applier.context, plan.found, plan.found.recorded_on.id, record)
        else:
            self._upload(applier.context, record)

    def _upload(self, context: Context, record: ExportRecord) -> None:
        phabricator, wanted, found = self.phabricator, self.plan.wanted, self.plan.found
        context.progress.working(f"Sending {wanted.name} to Phabricator")
        patch = patches.text_patch(context.clone, wanted.trees)
        diff_id, diff_phid = phabricator.upload_diff(patch, self.plan.repository_phid, wanted.name)
        # The edit comes last and is atomic, so the diff and its record take effect together.
        commits = _local_commits_property(wanted.commit)
        phabricator.set_diff_property(diff_id, "local:commits", commits)
        phabricator.set_diff_property(diff_id, PROPERTY, record.as_property())
        comment = readable(self.comment) if found and self.comment else None
        edit = replace(self.plan.edit, diff_phid=diff_phid, comment=comment)
        revision = found.revision.id if found else None
        self.written = phabricator.edit_revision(revision, edit, wanted.name)

    def _edit(
        self, context: Context, found: FoundRevision, diff_id: int, record: ExportRecord
    ) -> None:
        phabricator, plan, revision = self.phabricator, self.plan, found.revision
        if plan.edit.transactions:
            context.progress.working(f"Updating {revision.id}")
            ahead = replace(record, sent=plan.before, sending=plan.after)
            phabricator.set_diff_property(diff_id, PROPERTY, ahead.as_property())
            phabricator.edit_revision(revision.id, plan.edit, plan.wanted.name)
        if plan.edit.transactions or record != found.record:
            phabricator.set_diff_property(diff_id, PROPERTY, record.as_property())
        self.written = revision.id, revision.phid


def _local_commits_property(commit: Commit) -> dict[str, object]:
    """The property from which Phabricator, `arc patch` and an export learn a diff's author."""
    address, _, when = commit.author.decode(errors="replace").rpartition("> ")
    return {
        commit.oid: {
            "commit": commit.oid,
            "time": when.partition(" ")[0],
            "tree": commit.tree,
            "parents": commit.parents,
            "author": commit.author_name,
            "authorEmail": address.partition("<")[2],
            "summary": commit.message.title,
            "message": readable(commit.message.text),
        }
    }
