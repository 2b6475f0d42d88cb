"""The fields of a pull request, and how to read them."""

from datetime import datetime

from stacktool.github.graphql import GraphQL, Json
from stacktool.github.paging import (
    PagedField,
    all_nodes,
    pull_field,
)
from stacktool.github.timeline import (
    login_of,
)
from stacktool.model.pulls.pull import Comment, PullRequest, PullState
from stacktool.model.remote import RepoId

_COMMENTS = PagedField(("comments",), "id databaseId body createdAt author { __typename login }")
_FIELDS = """id number url title body state isDraft createdAt updatedAt closedAt
  author { login } mergeCommit { oid } headRefName baseRefName headRefOid baseRefOid
  isCrossRepository headRepository { nameWithOwner } autoMergeRequest { mergeMethod }"""

PULL = f"{{ {_FIELDS} {_COMMENTS.selection()} }}"


def read_pull(graphql: GraphQL, repo: RepoId, node: Json) -> PullRequest:
    wanted = {0: (pull_field(node["number"]), _COMMENTS)}
    comments = all_nodes(graphql, repo, wanted, {0: _COMMENTS.page_in(node)})
    return PullRequest(
        node_id=node["id"],
        number=node["number"],
        url=node["url"],
        title=node["title"],
        raw_body=node["body"] or "",
        state=PullState(node["state"].lower()),
        is_draft=node["isDraft"],
        author=login_of(node["author"]),
        head=node["headRefName"],
        base=node["baseRefName"],
        head_oid=node["headRefOid"],
        base_oid=node["baseRefOid"],
        from_fork=node["isCrossRepository"],
        created=datetime.fromisoformat(node["createdAt"]),
        updated=datetime.fromisoformat(node["updatedAt"]),
        merge_commit=(node["mergeCommit"] or {}).get("oid"),
        closed=datetime.fromisoformat(node["closedAt"]) if node["closedAt"] else None,
        comments=tuple(map(_comment, comments[0])),
        head_repository=(home := node["headRepository"])
        and RepoId(repo.host, *home["nameWithOwner"].split("/")),
        has_auto_merge=node["autoMergeRequest"] is not None,
    )


def _comment(node: Json) -> Comment:
    author = node["author"] or {}
    created = datetime.fromisoformat(node["createdAt"])
    is_app = author.get("__typename") == "Bot"
    number = str(node.get("databaseId") or "")
    return Comment(author.get("login"), is_app, node["body"], created, node["id"], number)
