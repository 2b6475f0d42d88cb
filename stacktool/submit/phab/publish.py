"""Submit's part in Phabricator: one revision for each commit, stacked as the commits are."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from stacktool.changes.change import Change
from stacktool.changes.local_stack import Trunk
from stacktool.changes.phabricator_server import find_phabricator
from stacktool.context import Context
from stacktool.git.fingerprints import fingerprints
from stacktool.model.settings.config import Config
from stacktool.plan.apply import Applier
from stacktool.submit.phab import revision_text, revision_update
from stacktool.submit.phab.lookup import FoundRevision, find_unlinked, read_revisions
from stacktool.submit.phab.repository import plan_repository
from stacktool.submit.phab.revision_update import RevisionGraph, WriteRevision
from stacktool.submit.selection import Selection

if TYPE_CHECKING:
    from stacktool.phabricator.client import Phabricator


@dataclass(frozen=True)
class PublishedRevisions:
    """What a submit did in Phabricator."""

    urls: dict[int, str] = field(default_factory=dict)  # by PR; one without a revision has a note
    updated: set[int] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)


def check_access(context: Context, trunk: Trunk, config: Config) -> None:
    """Raises if there is no server or no token that it accepts."""
    _ = find_phabricator(context, trunk, config).viewer


def publish(applier: Applier, selection: Selection, config: Config) -> PublishedRevisions:
    context, stack, changes = applier.context, selection.stack, selection.stack.changes
    phabricator = find_phabricator(context, stack.local.trunk, config)
    context.progress.working("Reading revisions")
    found = _load(phabricator, changes)
    published = PublishedRevisions()
    wanted = _wanted(context, phabricator, selection, found, published.notes)
    names = (
        revision_update.unasked_reviewers(each, found.get(oid)) for oid, each in wanted.items()
    )
    reviewer_phids = phabricator.look_up({name.rstrip("!") for each in names for name in each})
    graph = RevisionGraph(phabricator, [each.revision.phid for each in found.values()])

    # Bottom up: all below a revision is already in its new order, so its edge closes no cycle.
    parent: str | None = None
    for change in changes:
        existing = found.get(change.commit.oid)
        revision, phid = (existing.revision.id, existing.revision.phid) if existing else ("", "")
        if change.commit.oid in wanted:
            plan = revision_update.plan_revision(
                context.clone, wanted[change.commit.oid], existing, graph
            )
            plan_repository(context, phabricator, stack.local.trunk, plan)
            revision_update.plan_reviewers(plan, reviewer_phids, phabricator.viewer.phid)
            revision_update.plan_parent(plan, parent, graph)
            step = WriteRevision(phabricator, plan, selection.options.note)
            applier.apply(stack.repository, [step])
            revision, phid = step.written or (revision, phid)
            phid = phid or f"the revision of {change.name}"
            graph.change(phid, plan.edit.remove_parents, plan.edit.add_parents)
            published.notes.extend(plan.notes)
            if change.pull and plan.is_visible:
                published.updated.add(change.pull.number)
            if change.pull and revision:
                published.urls[change.pull.number] = phabricator.url_of(revision)
        if phid and not (existing and existing.revision.status == "abandoned"):
            parent = phid
    return published


def _load(phabricator: "Phabricator", changes: Sequence[Change]) -> dict[str, FoundRevision]:
    """By commit. A split copies an id, which stays with the PR that it was made for."""
    named = read_revisions(phabricator, [c.revisions[0] for c in changes if c.revisions])
    unlinked = find_unlinked(phabricator, [c.pull for c in changes if c.pull and not c.revisions])
    found = {c.commit.oid: unlinked[c.number] for c in changes if c.number in unlinked}
    for revision, each in named.items():
        naming = [change for change in changes if change.revisions[:1] == [revision]]
        holder = next((c for c in naming if each.belongs_to(c.pull)), naming[0])
        if not _names_another_server(phabricator, holder, each):
            found[holder.commit.oid] = each
    return found


def _names_another_server(phabricator: "Phabricator", change: Change, found: FoundRevision) -> bool:
    hosts = [urlsplit(url).hostname for url in (phabricator.url, found.revision.url)]
    fields = change.commit.message.revisions + (change.pull.body.revisions if change.pull else [])
    links = [field.value.lower() for field in fields if "://" in field.value]
    return any(all(f"://{host}" not in link for host in hosts) for link in links)


def _wanted(
    context: Context,
    phabricator: "Phabricator",
    selection: Selection,
    found: Mapping[str, FoundRevision],
    notes: list[str],
) -> dict[str, revision_update.WantedRevision]:
    """By commit, for those whose revision is ours to make or update."""
    chosen = selection.submitted
    marks = fingerprints(context.clone, [change.trees for change in chosen])
    stack = {each.revision.id for each in found.values()}
    reviewers, wanted = selection.options.reviewers, {}
    for change in chosen:
        existing = found.get(change.commit.oid)
        if reason := _reason_to_skip(phabricator, change, existing, stack):
            notes.append(reason)
            continue
        for_new = [] if existing else revision_text.as_phabricator_names(reviewers)
        wanted[change.commit.oid] = revision_update.WantedRevision(
            name=change.name,
            pull=change.pull,
            commit=change.commit,
            trees=change.trees,
            fingerprint=marks[change.trees],
            texts=revision_text.revision_texts(
                change.message, change.pull.url if change.pull else None, stack
            ),
            reviewers=revision_text.reviewer_names(change.message) + for_new,
        )
    return wanted


def _reason_to_skip(
    phabricator: "Phabricator", change: Change, found: FoundRevision | None, stack: Collection[str]
) -> str | None:
    if change.is_empty:
        return f"{change.name} changes no file, and Phabricator takes no empty diff."
    if found is None and not change.revisions:
        return None
    revision = found.revision.id if found else change.revisions[0]
    if found is None and revision in stack:
        reason = "belongs to another commit of this stack"
    elif found is None:
        reason = f"is not a revision that you can see at {phabricator.url}"
    elif found.revision.is_closed:
        reason = f"is {found.revision.ending}"
    elif found.revision.author_phid != phabricator.viewer.phid and not found.belongs_to(
        change.pull
    ):
        reason = "is someone else's"
    else:
        return None
    return (
        f"{revision} {reason}, so it does not follow {change.name}. For a new revision, run "
        f"`stacktool link --remove {revision} {change.number or change.commit.short}` and submit."
    )
