"""Comments and labels, which REST files under a pull request's issue."""

from functools import partial

from flask import Response, request

from stacktool.sandbox.forge import issues
from stacktool.sandbox.forge.hub import Hub
from stacktool.sandbox.forge.reactions import REST_NAMES
from stacktool.sandbox.forge.records.pulls import CommentRecord, PullRecord, Reaction
from stacktool.sandbox.web.formats import node_id, timestamp
from stacktool.sandbox.web.rest import shapes
from stacktool.sandbox.web.rest.routing import RequestFields, RestRoutes, find_pull, paged
from stacktool.sandbox.web.rest.shapes import Json
from stacktool.sandbox.web.site import ApiCall, json_body

routes = RestRoutes()


@routes.on("GET", "/issues/<int:number>/comments")
def list_comments(call: ApiCall, number: int) -> Response:
    pull = find_pull(call, number)
    return paged(pull.comments, partial(comment_shape, call.hub, pull))


@routes.on("POST", "/issues/<int:number>/comments", status=201)
def add_comment(call: ApiCall, number: int) -> Json:
    pull, body = find_pull(call, number), RequestFields(json_body()).required("body", str)
    return comment_shape(call.hub, pull, issues.add_comment(call.hub, call.user, pull, body))


@routes.on("GET", "/issues/comments/<int:comment_id>")
def get_comment(call: ApiCall, comment_id: int) -> Json:
    return comment_shape(call.hub, *issues.find_comment(call.hub, comment_id))


@routes.on("PATCH", "/issues/comments/<int:comment_id>")
def edit_comment(call: ApiCall, comment_id: int) -> Json:
    pull, comment = issues.find_comment(call.hub, comment_id)
    body = RequestFields(json_body()).required("body", str)
    issues.edit_comment(call.hub, call.user, pull, comment, body)
    return comment_shape(call.hub, pull, comment)


@routes.on("DELETE", "/issues/comments/<int:comment_id>", status=204)
def delete_comment(call: ApiCall, comment_id: int) -> Response:
    issues.delete_comment(call.hub, call.user, *issues.find_comment(call.hub, comment_id))
    return Response()


@routes.on("GET", "/issues/comments/<int:comment_id>/reactions")
def list_reactions(call: ApiCall, comment_id: int) -> Response:
    given, wanted = (
        issues.find_comment(call.hub, comment_id)[1].reactions,
        request.args.get("content"),
    )
    found = [each for each in given if wanted in (None, REST_NAMES[each.content])]
    return paged(found, partial(_reaction, call.hub))


@routes.on("POST", "/labels", status=201)
def create_label(call: ApiCall) -> Json:
    fields = RequestFields(json_body())
    name, color = fields.required("name", str), fields.optional("color", str)
    description = fields.optional("description", str) or ""
    return shapes.label(
        call.hub, issues.create_label(call.hub, call.user, name, color, description)
    )


@routes.on("GET", "/issues/<int:number>/labels")
def list_labels(call: ApiCall, number: int) -> Response:
    labels = issues.labels_of(call.hub, find_pull(call, number))
    return paged(labels, partial(shapes.label, call.hub))


@routes.on("POST", "/issues/<int:number>/labels")
def add_labels(call: ApiCall, number: int) -> list[Json]:
    pull, body = find_pull(call, number), json_body()
    names = RequestFields({"labels": body} if isinstance(body, list) else body).strings("labels")
    issues.add_labels(call.hub, call.user, pull, names)
    return _labels(call.hub, pull)


@routes.on("DELETE", "/issues/<int:number>/labels/<path:name>")
def remove_label(call: ApiCall, number: int, name: str) -> list[Json]:
    pull = find_pull(call, number)
    issues.remove_label(call.hub, call.user, pull, name)
    return _labels(call.hub, pull)


def _reaction(hub: Hub, reaction: Reaction) -> Json:
    return {
        "id": reaction.id,
        "node_id": node_id("REA", reaction.id),
        "user": shapes.user(hub, reaction.author),
        "content": REST_NAMES[reaction.content],
        "created_at": timestamp(reaction.created_at),
    }


def _labels(hub: Hub, pull: PullRecord) -> list[Json]:
    return [shapes.label(hub, label) for label in issues.labels_of(hub, pull)]


def comment_shape(hub: Hub, pull: PullRecord, comment: CommentRecord) -> Json:
    return {
        "id": comment.id,
        "node_id": node_id("IC", comment.id),
        "user": shapes.user(hub, comment.author),
        "author_association": shapes.association(hub, comment.author),
        "body": comment.body,
        "created_at": timestamp(comment.created_at),
        "updated_at": timestamp(comment.updated_at),
        "url": f"{shapes.repository_url(hub)}/issues/comments/{comment.id}",
        "html_url": f"{hub.web_url}/pull/{pull.number}#issuecomment-{comment.id}",
        "issue_url": f"{shapes.repository_url(hub)}/issues/{pull.number}",
    }
