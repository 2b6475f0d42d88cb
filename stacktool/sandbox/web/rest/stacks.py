"""Native stacks: list, create and dissolve."""

from functools import partial

from flask import Response, request

from stacktool.sandbox.forge import stacks
from stacktool.sandbox.forge.hub import Hub
from stacktool.sandbox.forge.records.pulls import PullRecord, StackRecord
from stacktool.sandbox.forge.refusals import NotFound, Unprocessable
from stacktool.sandbox.web.formats import node_id, timestamp
from stacktool.sandbox.web.rest import shapes
from stacktool.sandbox.web.rest.routing import RequestFields, RestRoutes, paged
from stacktool.sandbox.web.rest.shapes import Json
from stacktool.sandbox.web.site import ApiCall, json_body

routes = RestRoutes()


@routes.on("GET", "/stacks")
def list_stacks(call: ApiCall) -> Response:
    member = request.args.get("pull_request", type=int)
    found = [each for each in reversed(_stacks(call)) if member in (None, *each.members)]
    return paged(found, partial(_stack, call.hub, is_brief=True))


@routes.on("POST", "/stacks", status=201)
def create_stack(call: ApiCall) -> Json:
    _stacks(call)
    numbers = RequestFields(json_body()).required("pull_requests", list)
    if not all(type(number) is int for number in numbers):
        raise Unprocessable("Invalid request.\n\nFor 'items', a value is not an integer.")
    return _stack(call.hub, stacks.create(call.hub, call.user, numbers))


@routes.on("POST", "/stacks/<int:number>/unstack")
def unstack(call: ApiCall, number: int) -> Json | Response:
    stack = next((each for each in _stacks(call) if each.number == number), None)
    if stack is None:
        raise NotFound
    stacks.unstack(call.hub, call.user, stack)
    return _stack(call.hub, stack) if stack.members else Response(status=204)


def _stacks(call: ApiCall) -> list[StackRecord]:
    if not call.hub.state.offers_stacks:
        raise NotFound
    return [stack for stack in call.hub.state.stacks if stack.members]


def _stack(hub: Hub, stack: StackRecord, *, is_brief: bool = False) -> Json:
    pulls = [hub.state.pulls[number - 1] for number in stack.members]
    return {
        "id": stack.id,
        "number": stack.number,
        "node_id": node_id("PRS", stack.id),
        "url": f"{shapes.repository_url(hub)}/stacks/{stack.number}",
        "base": {"ref": stack.base},
        "open": any(pull.state == "OPEN" for pull in pulls),
        "created_at": timestamp(stack.created_at),
        "pull_requests": [_brief(pull) if is_brief else _member(hub, pull) for pull in pulls],
    }


def _brief(pull: PullRecord) -> Json:
    return {
        "number": pull.number,
        "state": "open" if pull.state == "OPEN" else "closed",
        "draft": pull.draft,
        "merged_at": timestamp(pull.merged_at),
        "head": {"ref": pull.head, "sha": pull.head_oid},
    }


def _member(hub: Hub, pull: PullRecord) -> Json:
    url = shapes.repository_url(hub)
    repo = {"id": hub.state.repository.id, "url": url, "name": hub.state.repository.name}
    return {
        **_brief(pull),
        "id": pull.id,
        "node_id": node_id("PR", pull.id),
        "url": f"{url}/pulls/{pull.number}",
        "html_url": f"{hub.web_url}/pull/{pull.number}",
        "title": pull.title,
        "user": shapes.user(hub, pull.author),
        "head": {"ref": pull.head, "sha": pull.head_oid, "repo": repo},
        "base": {"ref": pull.base, "sha": pull.recorded_base_oid, "repo": repo},
    }
