"""Pull requests: list, read, create, edit, and the files they show."""

from functools import partial
from urllib.parse import quote

from flask import Response, request

from stacktool.sandbox.forge import diffs, issues, pulls
from stacktool.sandbox.forge.hub import Hub
from stacktool.sandbox.forge.records.pulls import AutoMergeRequest, PullRecord
from stacktool.sandbox.web.formats import node_id, timestamp
from stacktool.sandbox.web.rest import shapes
from stacktool.sandbox.web.rest.routing import (
    DEFAULT_VERSION,
    RequestFields,
    RestRoutes,
    api_version,
    find_pull,
    paged,
)
from stacktool.sandbox.web.rest.shapes import Json
from stacktool.sandbox.web.site import ApiCall, json_body

routes = RestRoutes()

_MAX_FILES = 3000


@routes.on("GET", "/pulls")
def list_pulls(call: ApiCall) -> Response:
    query = RequestFields(request.args.to_dict())
    state = query.choice("state", ("open", "closed", "all")) or "open"
    head, base = request.args.get("head", ""), request.args.get("base")
    found = [
        pull
        for pull in call.hub.state.pulls
        if state in ("all", _state(pull))
        and base in (None, pull.base)
        # GitHub ignores a head that lacks its owner.
        and (":" not in head or pulls.own_branch(call.hub, head) == pull.head)
    ]
    sort = request.args.get("sort", "created")
    if sort == "updated":
        found.sort(key=lambda pull: pull.updated_at)
    if request.args.get("direction", "desc" if sort == "created" else "asc") == "desc":
        found.reverse()
    return paged(found, partial(summary, call.hub))


@routes.on("POST", "/pulls", status=201, creates_pull=True)
def create_pull(call: ApiCall) -> Json:
    fields = RequestFields(json_body())
    pull = pulls.create(
        call.hub,
        call.user,
        title=fields.required("title", str),
        body=fields.optional("body", str) or "",
        head=fields.required("head", str),
        base=fields.required("base", str),
        draft=fields.optional("draft", bool) or False,
    )
    return detail(call.hub, pull)


@routes.on("GET", "/pulls/<int:number>")
def get_pull(call: ApiCall, number: int) -> Json:
    return detail(call.hub, find_pull(call, number))


@routes.on("PATCH", "/pulls/<int:number>")
def edit_pull(call: ApiCall, number: int) -> Json:
    pull, fields = find_pull(call, number), RequestFields(json_body())
    state = fields.choice("state", ("open", "closed"))
    pulls.edit(
        call.hub,
        call.user,
        pull,
        title=fields.optional("title", str),
        body=(fields.optional("body", str) or "") if "body" in fields else None,
        base=fields.optional("base", str),
        closed=None if state is None else state == "closed",
    )
    return detail(call.hub, pull)


@routes.on("GET", "/pulls/<int:number>/files")
def list_files(call: ApiCall, number: int) -> Response:
    pull = find_pull(call, number)
    files = diffs.changed_files(call.hub, pull.comparison)[:_MAX_FILES]
    return paged(files, partial(_file, call.hub, pull.head_oid))


def summary(hub: Hub, pull: PullRecord) -> Json:
    repository_url = shapes.repository_url(hub)
    url, html_url = f"{repository_url}/pulls/{pull.number}", f"{hub.web_url}/pull/{pull.number}"
    links = {
        "issue": f"{repository_url}/issues/{pull.number}",
        "comments": f"{repository_url}/issues/{pull.number}/comments",
        "commits": f"{url}/commits",
        "review_comments": f"{url}/comments",
        "review_comment": f"{repository_url}/pulls/comments{{/number}}",
        "statuses": f"{repository_url}/statuses/{pull.head_oid}",
    }
    reply = {
        "id": pull.id,
        "node_id": node_id("PR", pull.id),
        "number": pull.number,
        "state": _state(pull),
        "draft": pull.draft,
        "locked": False,
        "title": pull.title,
        "body": pull.body or None,
        "user": shapes.user(hub, pull.author),
        "author_association": shapes.association(hub, pull.author),
        "head": _end(hub, pull.head, pull.head_oid),
        "base": _end(hub, pull.base, pull.recorded_base_oid),
        "labels": [shapes.label(hub, label) for label in issues.labels_of(hub, pull)],
        "requested_reviewers": [shapes.user(hub, login) for login in pull.requested_users],
        "requested_teams": [{**team, "parent": None} for team in _requested_teams(hub, pull)],
        "assignees": [],
        "milestone": None,
        "auto_merge": pull.auto_merge and _auto_merge(hub, pull.auto_merge),
        "created_at": timestamp(pull.created_at),
        "updated_at": timestamp(pull.updated_at),
        "closed_at": timestamp(pull.closed_at),
        "merged_at": timestamp(pull.merged_at),
        "url": url,
        "html_url": html_url,
        "diff_url": f"{html_url}.diff",
        "patch_url": f"{html_url}.patch",
        **{f"{name}_url": link for name, link in links.items()},
        "_links": shapes.hrefs(self=url, html=html_url, **links),
    }
    if api_version() == DEFAULT_VERSION:
        reply["assignee"] = None
        reply["merge_commit_sha"] = pull.merge_oid
    return reply


def detail(hub: Hub, pull: PullRecord) -> Json:
    files = diffs.changed_files(hub, pull.comparison)
    return {
        **summary(hub, pull),
        "requested_teams": _requested_teams(hub, pull),
        "merged": pull.state == "MERGED",
        "merged_by": shapes.user(hub, pull.merged_by) if pull.merged_by else None,
        "mergeable": None,
        "mergeable_state": "unknown",
        "maintainer_can_modify": pull.maintainer_can_modify,
        "comments": len(pull.comments),
        "review_comments": sum(len(thread.comments) for thread in pull.threads),
        "commits": len(hub.history.commits_between(pull.comparison.base, pull.head_oid)),
        "additions": sum(file.additions for file in files),
        "deletions": sum(file.deletions for file in files),
        "changed_files": len(files),
    }


def _auto_merge(hub: Hub, auto_merge: AutoMergeRequest) -> Json:
    return {
        "enabled_by": shapes.user(hub, auto_merge.enabler),
        "merge_method": auto_merge.method,
        "commit_title": auto_merge.title or "",
        "commit_message": auto_merge.body or "",
    }


def _state(pull: PullRecord) -> str:
    return "open" if pull.state == "OPEN" else "closed"


def _requested_teams(hub: Hub, pull: PullRecord) -> list[Json]:
    return [shapes.team(hub, team) for team in hub.state.teams if team.slug in pull.requested_teams]


def _end(hub: Hub, branch: str, oid: str) -> Json:
    owner, is_fork, name = branch.partition(":")
    if is_fork:
        fork = hub.state.fork_of(owner)  # One that is not served passes for deleted.
        return {
            "label": branch,
            "ref": name,
            "sha": oid,
            "user": shapes.user(hub, owner),
            "repo": fork and shapes.fork(hub, fork),
        }
    return {
        "label": f"{hub.state.repository.owner}:{branch}",
        "ref": branch,
        "sha": oid,
        "user": shapes.organization(hub),
        "repo": shapes.repository(hub),
    }


def _file(hub: Hub, commit: str, file: diffs.ChangedFile) -> Json:
    path = quote(file.path)
    reply = {
        "sha": file.blob,
        "filename": file.path,
        "status": file.status,
        "additions": file.additions,
        "deletions": file.deletions,
        "changes": file.additions + file.deletions,
        "blob_url": f"{hub.web_url}/blob/{commit}/{path}",
        "raw_url": f"{hub.web_url}/raw/{commit}/{path}",
        "contents_url": f"{shapes.repository_url(hub)}/contents/{path}?ref={commit}",
    }
    if file.previous_path is not None:
        reply["previous_filename"] = file.previous_path
    return reply
