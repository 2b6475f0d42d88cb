"""The log of who moved which branch, and when."""

from urllib.parse import urlencode

from flask import Response, jsonify, request

from stacktool.sandbox.forge.hub import Hub
from stacktool.sandbox.forge.records.repository import BranchActivity, Fork
from stacktool.sandbox.forge.ref_names import BRANCH_PREFIX
from stacktool.sandbox.forge.refusals import NotFound, Unprocessable
from stacktool.sandbox.web.formats import NO_COMMIT, node_id, timestamp
from stacktool.sandbox.web.rest import shapes
from stacktool.sandbox.web.rest.routing import RestRoutes, page_size
from stacktool.sandbox.web.rest.shapes import Json
from stacktool.sandbox.web.site import ApiCall

routes = RestRoutes()


@routes.on("GET", "/activity", takes_fork=True)
def list_activity(call: ApiCall, fork: Fork | None) -> Response:
    """It pages by cursor, and takes no notice of `page`."""
    hub, asked = call.hub, request.args
    if not hub.state.offers_activity:
        raise NotFound
    owner, branch = fork.owner if fork else "", asked.get("ref", "").removeprefix(BRANCH_PREFIX)
    found = [
        each
        for each in hub.state.activity
        if each.branch.rpartition(":")[0] == owner
        and branch in ("", each.branch.rpartition(":")[2])
        and asked.get("actor") in (None, each.actor)
        and ("activity_type" not in asked or asked["activity_type"] == _kind(hub, each))
    ]
    found.sort(key=lambda each: (each.created_at, each.id), reverse=asked.get("direction") != "asc")
    if "after" in asked:
        cursors = list(map(_cursor, found))
        if asked["after"] not in cursors:
            raise Unprocessable("Invalid cursor")
        found = found[cursors.index(asked["after"]) + 1 :]
    shown = found[: page_size()]
    response = jsonify([_activity(hub, each) for each in shown])
    if len(shown) < len(found):
        query = urlencode({**asked, "after": _cursor(shown[-1])})
        response.headers["Link"] = f'<{request.base_url}?{query}>; rel="next"'
    return response


def _cursor(activity: BranchActivity) -> str:
    return node_id("C", activity.id)


def _kind(hub: Hub, activity: BranchActivity) -> str:
    if activity.after is None:
        return "branch_deletion"
    if activity.before is None:
        return "branch_creation"
    for pull in hub.state.pulls:
        if (pull.base, pull.merge_commit) == (activity.branch, activity.after):
            was_queued = any(event.kind == "AddedToMergeQueueEvent" for event in pull.events)
            return "merge_queue_merge" if was_queued else "pr_merge"
    return "push" if hub.history.contains(activity.after, activity.before) else "force_push"


def _activity(hub: Hub, activity: BranchActivity) -> Json:
    return {
        "id": activity.id,
        "node_id": node_id("PSH", activity.id),
        "ref": BRANCH_PREFIX + activity.branch.rpartition(":")[2],
        "before": activity.before or NO_COMMIT,
        "after": activity.after or NO_COMMIT,
        "timestamp": timestamp(activity.created_at),
        "activity_type": _kind(hub, activity),
        "actor": shapes.user(hub, activity.actor) if activity.actor else None,
    }
