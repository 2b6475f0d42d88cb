"""Apply: carry out a revision's plan so that a rerun can tell how far it got."""

from dataclasses import replace
from typing import TYPE_CHECKING

from stacktool.context import Context
from stacktool.git import patches
from stacktool.model.commits.commit import Commit
from stacktool.model.pulls.pull import PullRequest
from stacktool.model.text import readable
from stacktool.submit.phab.planning import RevisionPlan
from stacktool.submit.phab.record import PROPERTY, Record

if TYPE_CHECKING:
    from stacktool.phabricator.client import Phabricator


def apply_plan(
    context: Context,
    phabricator: "Phabricator",
    plan: RevisionPlan,
    pull: PullRequest,
    comment: str | None,
) -> tuple[str, str]:
    """Returns the revision's id and PHID. The comment goes only with a new version of the diff."""
    wanted, found = plan.wanted, plan.found
    record = Record(pull.node_id, pull.url, wanted.fingerprint, plan.after)
    if plan.uploads or found is None or found.recorded_on is None:
        context.progress.working(f"Sending {wanted.name} to Phabricator")
        patch = patches.text_patch(context.clone, wanted.trees)
        diff_id, diff_phid = phabricator.upload_diff(patch, wanted.name)
        # The edit comes last and is atomic, so the diff and its record take effect together.
        phabricator.set_diff_property(diff_id, "local:commits", _as_arc_has_it(wanted.commit))
        phabricator.set_diff_property(diff_id, PROPERTY, record.as_property())
        remark = readable(comment) if found and comment else None
        edit = replace(plan.edit, diff_phid=diff_phid, comment=remark)
        return phabricator.edit_revision(found.revision.id if found else None, edit, wanted.name)
    revision, diff_id = found.revision, found.recorded_on.id
    if plan.edit.transactions:
        context.progress.working(f"Updating {revision.id}")
        ahead = replace(record, sent=plan.before, sending=plan.after)
        phabricator.set_diff_property(diff_id, PROPERTY, ahead.as_property())
        phabricator.edit_revision(revision.id, plan.edit, wanted.name)
    if plan.edit.transactions or record != found.record:
        phabricator.set_diff_property(diff_id, PROPERTY, record.as_property())
    return revision.id, revision.phid


def _as_arc_has_it(commit: Commit) -> dict[str, object]:
    """From this Phabricator, `arc patch` and an export learn who wrote a diff."""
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
