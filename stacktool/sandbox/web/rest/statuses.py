"""Commit statuses."""

from functools import partial

from flask import Response

from stacktool.sandbox.forge import checks
from stacktool.sandbox.forge.hub import Hub
from stacktool.sandbox.forge.records.checks import StatusRecord
from stacktool.sandbox.forge.refusals import NotFound
from stacktool.sandbox.web.formats import node_id, timestamp
from stacktool.sandbox.web.rest import shapes
from stacktool.sandbox.web.rest.routing import RequestFields, RestRoutes, paged
from stacktool.sandbox.web.rest.shapes import Json
from stacktool.sandbox.web.site import ApiCall, json_body

routes = RestRoutes()


@routes.on("POST", "/statuses/<sha>", status=201)
def add_status(call: ApiCall, sha: str) -> Json:
    fields = RequestFields(json_body())
    status = checks.add_status(
        call.hub,
        call.user,
        sha,
        state=fields.required("state", str),
        context=fields.optional("context", str) or "default",
        description=fields.optional("description", str),
        target_url=fields.optional("target_url", str),
    )
    return _with_creator(call.hub, status)


@routes.on("GET", "/commits/<path:ref>/statuses")
def list_statuses(call: ApiCall, ref: str) -> Response:
    commit = _resolve(call.hub, ref)
    newest_first = [each for each in reversed(call.hub.state.statuses) if each.commit == commit]
    return paged(newest_first, partial(_with_creator, call.hub))


@routes.on("GET", "/commits/<path:ref>/status")
def get_combined_status(call: ApiCall, ref: str) -> Response:
    hub, commit = call.hub, _resolve(call.hub, ref)
    latest = checks.latest_statuses(hub.state, commit)
    commit_url = f"{shapes.repository_url(hub)}/commits/{commit}"

    def envelope(page: list[Json]) -> Json:
        return {
            "state": checks.combined_state([status.state for status in latest]),
            "sha": commit,
            "total_count": len(latest),
            "statuses": page,
            "repository": shapes.repository(hub),
            "commit_url": commit_url,
            "url": f"{commit_url}/status",
        }

    return paged(latest, partial(_status, hub), envelope)


def _resolve(hub: Hub, ref: str) -> str:
    commit = hub.git.read_commit(ref)
    if commit is None:
        raise NotFound("Ref not found")
    return commit.oid


def _status(hub: Hub, status: StatusRecord) -> Json:
    return {
        "id": status.id,
        "node_id": node_id("SC", status.id),
        "context": status.context,
        "state": status.state,
        "description": status.description,
        "target_url": status.target_url,
        "created_at": timestamp(status.created_at),
        "updated_at": timestamp(status.created_at),
        "url": f"{shapes.repository_url(hub)}/statuses/{status.commit}",
        "avatar_url": shapes.user(hub, status.creator)["avatar_url"],
    }


def _with_creator(hub: Hub, status: StatusRecord) -> Json:
    return {**_status(hub, status), "creator": shapes.user(hub, status.creator)}
