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
from stacktool.submit.phab import planning, revision_text
from stacktool.submit.phab.applying import apply_plan
from stacktool.submit.phab.edges import Edges
from stacktool.submit.phab.lookup import FoundRevision, find_unlinked, read_revisions

if TYPE_CHECKING:
    from stacktool.phabricator.client import Phabricator


@dataclass(frozen=True)
class Published:
    # By PR number. A change that could not be given a revision has a note instead.
    links: dict[int, str] = field(default_factory=dict)
    updated: set[int] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)
    plan: list[str] = field(default_factory=list)


def check_access(context: Context, trunk: Trunk, config: Config) -> None:
    """Raises if there is no server or no token that it accepts."""
    _ = find_phabricator(context, trunk, config).viewer


def publish(
    context: Context,
    trunk: Trunk,
    config: Config,
    changes: Sequence[Change],
    selected: Collection[str],
    *,
    reviewers: Sequence[str],
    note: str | None,
    dry_run: bool,
) -> Published:
    """`changes` is the whole stack, bottom first. `reviewers` are for new revisions only."""
    phabricator = find_phabricator(context, trunk, config)
    context.progress.working("Reading revisions")
    found = _look(phabricator, changes)
    published = Published()
    wanted = _want(context, phabricator, changes, selected, found, reviewers, published.notes)
    names = (planning.unasked_reviewers(each, found.get(oid)) for oid, each in wanted.items())
    reviewer_phids = phabricator.look_up({name.rstrip("!") for each in names for name in each})
    edges = Edges(phabricator, [each.revision.phid for each in found.values()])

    # Bottom up: all below a revision is already in its new order, so its edge closes no cycle.
    parent: str | None = None
    for change in changes:
        existing = found.get(change.commit.oid)
        revision, phid = (existing.revision.id, existing.revision.phid) if existing else ("", "")
        if change.commit.oid in wanted:
            plan = planning.plan_revision(context.clone, wanted[change.commit.oid], existing, edges)
            planning.plan_reviewers(plan, reviewer_phids, phabricator.viewer.phid)
            planning.plan_parent(plan, parent, edges)
            if change.pull and not dry_run:
                revision, phid = apply_plan(context, phabricator, plan, change.pull, note)
            phid = phid or f"the revision of {change.name}"
            edges.change(phid, plan.edit.remove_parents, plan.edit.add_parents)
            published.notes.extend(said for said in plan.notes if said not in published.notes)
            if plan.is_visible:
                published.plan.append(plan.sentence)
                published.updated.update([change.pull.number] if change.pull else [])
            if change.pull and revision:
                published.links[change.pull.number] = phabricator.url_of(revision)
        if phid and not (existing and existing.revision.status == "abandoned"):
            parent = phid
    return published


def _look(phabricator: "Phabricator", changes: Sequence[Change]) -> dict[str, FoundRevision]:
    """By commit. A split copies an id, which stays with the PR that it was made for."""
    named = read_revisions(phabricator, [c.revisions[0] for c in changes if c.revisions])
    unlinked = find_unlinked(phabricator, [c.pull for c in changes if c.pull and not c.revisions])
    found = {c.commit.oid: unlinked[c.number] for c in changes if c.number in unlinked}
    for revision, each in named.items():
        claiming = [change for change in changes if change.revisions[:1] == [revision]]
        holder = next((c for c in claiming if each.belongs_to(c.pull)), claiming[0])
        if not _names_another_server(phabricator, holder, each):
            found[holder.commit.oid] = each
    return found


def _names_another_server(phabricator: "Phabricator", change: Change, found: FoundRevision) -> bool:
    hosts = [urlsplit(url).hostname for url in (phabricator.url, found.revision.url)]
    fields = change.commit.message.revisions + (change.pull.body.revisions if change.pull else [])
    links = [field.value.lower() for field in fields if "://" in field.value]
    return any(all(f"://{host}" not in link for host in hosts) for link in links)


def _want(
    context: Context,
    phabricator: "Phabricator",
    changes: Sequence[Change],
    selected: Collection[str],
    found: Mapping[str, FoundRevision],
    reviewers: Sequence[str],
    notes: list[str],
) -> dict[str, planning.Wanted]:
    """By commit, for those whose revision is ours to make or update."""
    chosen = [change for change in changes if change.commit.oid in selected]
    marks = fingerprints(context.clone, [change.trees for change in chosen])
    stack = {each.revision.id for each in found.values()}
    wanted = {}
    for change in chosen:
        existing = found.get(change.commit.oid)
        if obstacle := _obstacle(phabricator, change, existing, stack):
            notes.append(obstacle)
            continue
        for_new = [] if existing else revision_text.as_phabricator_names(reviewers)
        wanted[change.commit.oid] = planning.Wanted(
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


def _obstacle(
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
