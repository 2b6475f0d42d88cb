"""The fields of a pull request, and how to read them."""

from datetime import datetime

from stacktool.github.graphql import GraphQL, Json, literal
from stacktool.github.selections import (
    login_of,
)
from stacktool.model.pulls.pull import Comment, PullRequest, PullState
from stacktool.model.remote import RepoId

_COMMENTS = """{ nodes { id databaseId body createdAt author { __typename login } }
  pageInfo { hasPreviousPage startCursor } }"""
_FIELDS = """id number url title body state isDraft createdAt updatedAt closedAt
  author { login } mergeCommit { oid } headRefName baseRefName headRefOid baseRefOid
  isCrossRepository headRepository { nameWithOwner }"""

PULL = f"{{ {_FIELDS} comments(last: 100) {_COMMENTS} }}"


def read_pull(graphql: GraphQL, repo: RepoId, node: Json) -> PullRequest:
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
        comments=tuple(map(_comment, _all_comments(graphql, repo, node))),
        head_repository=(home := node["headRepository"])
        and RepoId(repo.host, *home["nameWithOwner"].split("/")),
    )


def _all_comments(graphql: GraphQL, repo: RepoId, node: Json) -> list[Json]:
    page = node["comments"]
    comments = page["nodes"]
    while page["pageInfo"]["hasPreviousPage"]:
        earlier = f"comments(last: 100, before: {literal(page['pageInfo']['startCursor'])})"
        selection = f"pullRequest(number: {node['number']}) {{ {earlier} {_COMMENTS} }}"
        page = graphql.look_up(repo, [selection])["pullRequest"]["comments"]
        comments = page["nodes"] + comments
    return list(filter(None, comments))


def _comment(node: Json) -> Comment:
    author = node["author"] or {}
    created = datetime.fromisoformat(node["createdAt"])
    is_app = author.get("__typename") == "Bot"
    number = str(node.get("databaseId") or "")
    return Comment(author.get("login"), is_app, node["body"], created, node["id"], number)
