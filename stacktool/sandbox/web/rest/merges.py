"""Merging a pull request, at once or in the background, and updating its branch."""

from uuid import NAMESPACE_URL, uuid5

from flask import Response, jsonify

from stacktool.sandbox.forge import async_merges, branch_updates, merges
from stacktool.sandbox.forge.records.jobs import MergeRequest
from stacktool.sandbox.forge.refusals import Forbidden, NotFound, Unprocessable
from stacktool.sandbox.web.rest.routing import RequestFields, RestRoutes, find_pull
from stacktool.sandbox.web.rest.shapes import Json
from stacktool.sandbox.web.site import ApiCall, json_body

routes = RestRoutes()

_METHODS = ("merge", "squash", "rebase")
_ACTIONS = ("default", "direct_merge", "merge_queue")


@routes.on("PUT", "/pulls/<int:number>/merge")
def merge(call: ApiCall, number: int) -> Json:
    pull, fields = find_pull(call, number), _fields()
    commit = merges.merge(
        call.hub,
        call.user,
        pull,
        method=fields.choice("merge_method", _METHODS) or "merge",
        sha=fields.optional("sha", str),
        title=fields.optional("commit_title", str),
        body=fields.optional("commit_message", str),
        bypass=True,  # This route has no bypass flag: whoever may bypass a rule does.
    )
    return {"sha": commit, "merged": True, "message": "Pull Request successfully merged"}


@routes.on("PUT", "/pulls/<int:number>/merge-async")
def request_merge(call: ApiCall, number: int) -> Response:
    _require_async(call)
    state, pull, fields = call.hub.state, find_pull(call, number), _fields()
    call.hub.require_unarchived()
    if not call.user.can_push:
        raise Forbidden("Must have push access to merge a pull request.")
    request = MergeRequest(
        uuid=str(uuid5(NAMESPACE_URL, f"merge/{state.new_id()}")),
        number=number,
        requester=call.user.login,
        head=fields.optional("sha", str) or pull.head_oid,
        method=fields.choice("merge_method", _METHODS),
        action=fields.choice("merge_action", _ACTIONS) or "default",
        title=fields.optional("commit_title", str),
        body=fields.optional("commit_message", str),
        bypass=fields.optional("bypass_rules", bool) or False,
    )
    if request.action == "merge_queue" and (request.method or request.title or request.body):
        raise Unprocessable(
            "Custom merge params (merge_method, commit_title, commit_message) are not supported "
            "with the merge_queue merge action."
        )
    if pull.state == "MERGED":
        return _result(200, "merged", "Pull request is already merged.", sha=pull.merge_oid)
    if state.queue_entry(pull):
        return _result(200, "enqueued", "Pull request is already in the merge queue.")
    if pull.state == "CLOSED":
        return _result(400, "failed", "Pull request is closed.")
    if pull.draft:
        return _result(400, "failed", "Pull request is still a draft.")
    for earlier in async_merges.pending(state):
        if earlier.number == number:
            return _pending(409, "A merge request already exists for this pull request.", earlier)
    state.merge_requests.append(request)
    return _pending(202, "Merge request enqueued.", request)


@routes.on("GET", "/pulls/<int:number>/merge-async/<uuid>")
def get_merge_result(call: ApiCall, number: int, uuid: str) -> Response:
    _require_async(call)
    pull, requests = find_pull(call, number), call.hub.state.merge_requests
    request = next((each for each in requests if (each.number, each.uuid) == (number, uuid)), None)
    if request is None:
        raise NotFound
    match request.status:
        case "pending":
            return _pending(200, "Merge request is in progress.", request)
        case "merged":
            return _result(200, "merged", "Pull request was merged.", sha=pull.merge_oid)
        case "enqueued":
            return _result(200, "enqueued", "Pull request is in the merge queue.")
        case "failed":
            return _result(200, "failed", request.failure)


@routes.on("PUT", "/pulls/<int:number>/update-branch", status=202)
def update_branch(call: ApiCall, number: int) -> Json:
    pull, expected_head = find_pull(call, number), _fields().optional("expected_head_sha", str)
    branch_updates.request(call.hub, call.user, pull, expected_head)
    return {"message": "Updating pull request branch.", "url": f"{call.hub.web_url}/pull/{number}"}


def _fields() -> RequestFields:
    body = json_body()
    return RequestFields({} if body is None else body)


def _require_async(call: ApiCall) -> None:
    if not call.hub.state.offers_async_merge:
        raise NotFound


def _pending(code: int, message: str, request: MergeRequest) -> Response:
    return _result(
        code,
        "pending",
        message,
        uuid=request.uuid,
        merge_method=request.method or "default",
        merge_action=request.action,
        expected_head_sha=request.head,
        bypass_rules=request.bypass,
    )


def _result(code: int, status: str, message: str, **details: object) -> Response:
    response = jsonify(status=status, details={"message": message, **details})
    response.status_code = code
    return response
