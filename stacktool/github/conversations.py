"""What the bot reads: a PR's comments and reviews in order, and when its branch was pushed."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from urllib.parse import quote

from stacktool.github.connection import Connection
from stacktool.github.graphql import GraphQL, Json, Mutation, literal
from stacktool.github.selections import (
    PAGE_INFO,
    RECENT_FIRST,
    account_of,
    every_node,
    login_of,
)
from stacktool.model.pulls.conversation import BranchPush, Conversation, Post
from stacktool.model.remote import RepoId, rest_url

_ACTOR = "{ __typename login }"
_POST = f"id url body lastEditedAt author {_ACTOR} reactionGroups {{ content viewerHasReacted }}"
_ITEM = f"""__typename
  ... on IssueComment {{ {_POST} createdAt }}
  ... on PullRequestReview {{ {_POST} submittedAt commit {{ oid }} }}
  ... on BaseRefChangedEvent {{ actor {_ACTOR} }}"""
_ITEM_TYPES = "itemTypes: [ISSUE_COMMENT, PULL_REQUEST_REVIEW, BASE_REF_CHANGED_EVENT]"


class Conversations:
    def __init__(self, graphql: GraphQL, connection: Connection) -> None:
        self._graphql = graphql
        self._connection = connection

    def read(self, repo: RepoId, numbers: Collection[int]) -> list[Conversation]:
        """Those that exist."""
        items: dict[int, list[Json]] = {}
        ids: dict[int, str] = {}
        cursors: dict[int, str | None] = dict.fromkeys(numbers)
        viewer = ""
        while cursors:
            lookups = [_timeline(number, cursor) for number, cursor in cursors.items()]
            data = self._graphql.look_up(repo, lookups, root="viewer { login }")
            pulls = {number: node for number in cursors if (node := data[f"p{number}"])}
            viewer, cursors = data["viewer"]["login"], {}
            for number, node in pulls.items():
                ids[number], page = node["id"], node["timelineItems"]
                items.setdefault(number, []).extend(filter(None, page["nodes"]))
                if page["pageInfo"]["hasNextPage"]:
                    cursors[number] = page["pageInfo"]["endCursor"]
        return [Conversation(n, ids[n], viewer, _posts(items[n], viewer)) for n in items]

    def file_on_default_branch(self, repo: RepoId, path: str) -> str | None:
        selection = f"object(expression: {literal('HEAD:' + path)}) {{ ... on Blob {{ text }} }}"
        text: str | None = (self._graphql.look_up(repo, [selection])["object"] or {}).get("text")
        return text

    def updated_since(self, repo: RepoId, since: datetime) -> Iterator[tuple[int, datetime]]:
        """Open or not, newest first."""

        def selection(after: str) -> str:
            arguments = f"first: 100, {after}, {RECENT_FIRST}"
            return f"pullRequests({arguments}) {{ nodes {{ number updatedAt }} {PAGE_INFO} }}"

        for node in every_node(self._graphql, repo, ("pullRequests",), selection):
            if (updated := datetime.fromisoformat(node["updatedAt"])) < since:
                return
            yield node["number"], updated

    def open_with_head(self, repo: RepoId, commit: str) -> list[int]:
        """GitHub links a commit only to PRs of the repository that it was pushed to, so a fork's
        is looked for among the latest."""
        nodes = "{ nodes { number state headRefOid } }"
        linked = f"... on Commit {{ associatedPullRequests(first: 100) {nodes} }}"
        data = self._graphql.look_up(
            repo,
            [
                f"object(oid: {literal(commit)}) {{ {linked} }}",
                f"pullRequests(states: [OPEN], first: 100, {RECENT_FIRST}) {nodes}",
            ],
        )
        pages = [(data["object"] or {}).get("associatedPullRequests"), data["pullRequests"]]
        pulls = (node for page in pages if page for node in page["nodes"] if node)
        wanted = (commit, "OPEN")
        return sorted({p["number"] for p in pulls if (p["headRefOid"], p["state"]) == wanted})

    def heads(self, repo: RepoId, numbers: Collection[int]) -> dict[int, str]:
        lookups = [f"p{n}: pullRequest(number: {n}) {{ headRefOid }}" for n in numbers]
        data = self._graphql.look_up(repo, lookups) if lookups else {}
        return {n: node["headRefOid"] for n in numbers if (node := data[f"p{n}"])}

    def pushes(self, repo: RepoId, number: int) -> list[BranchPush]:
        """The latest to the PR's head branch, newest first. Empty if GitHub will not say."""
        selection = (
            f"pullRequest(number: {number}) {{ headRefName headRepository {{ nameWithOwner }} }}"
        )
        pull = self._graphql.look_up(repo, [selection])["pullRequest"]
        if not pull["headRepository"]:
            return []
        home, ref = pull["headRepository"]["nameWithOwner"], f"refs/heads/{pull['headRefName']}"
        reply = self._connection.get(
            f"{rest_url(repo.host)}/repos/{home}/activity?per_page=100&ref={quote(ref, safe='')}"
        )
        if reply.status != 200 or not isinstance(reply.body, list):
            return []
        return [
            BranchPush(
                entry["after"],
                datetime.fromisoformat(entry["timestamp"]),
                login_of(entry.get("actor")),
            )
            for entry in reply.body
        ]

    def last_reopened(self, repo: RepoId, number: int) -> datetime | None:
        events = "timelineItems(last: 1, itemTypes: [REOPENED_EVENT])"
        fields = "nodes { ... on ReopenedEvent { createdAt } }"
        selection = f"pullRequest(number: {number}) {{ {events} {{ {fields} }} }}"
        nodes = self._graphql.look_up(repo, [selection])["pullRequest"]["timelineItems"]["nodes"]
        return next((datetime.fromisoformat(node["createdAt"]) for node in nodes if node), None)

    def existing_labels(self, repo: RepoId, names: Sequence[str]) -> list[str | None]:
        """Each as the repository spells it."""
        lookups = [f"l{n}: label(name: {literal(name)}) {{ name }}" for n, name in enumerate(names)]
        data = self._graphql.look_up(repo, lookups)
        return [(data[f"l{n}"] or {}).get("name") for n in range(len(names))]

    def react(self, post: Post, reaction: str) -> None:
        self._write("addReaction", "react to a comment", subjectId=post.node_id, content=reaction)

    def add(self, conversation: Conversation, body: str) -> None:
        purpose = f"comment on #{conversation.number}"
        fields = {"subjectId": conversation.node_id, "body": body}
        self._graphql.mutate([Mutation("addComment", fields, purpose, "subject")])

    def edit(self, post: Post, body: str) -> None:
        self._write("updateIssueComment", "edit a comment", id=post.node_id, body=body)

    def delete(self, post: Post) -> None:
        self._write("deleteIssueComment", "delete a doubled comment", id=post.node_id)

    def _write(self, name: str, purpose: str, **fields: str) -> None:
        self._graphql.mutate([Mutation(name, fields, purpose, None, may_be_gone=True)])


def _timeline(number: int, cursor: str | None) -> str:
    items = f"timelineItems(first: 100, after: {literal(cursor)}, {_ITEM_TYPES})"
    page = f"{{ nodes {{ {_ITEM} }} {PAGE_INFO} }}"
    return f"p{number}: pullRequest(number: {number}) {{ id {items} {page} }}"


def _posts(items: Sequence[Json], viewer: str) -> tuple[Post, ...]:
    posts, is_before_retarget = [], False
    for item in reversed(items):
        if item["__typename"] == "BaseRefChangedEvent":
            is_before_retarget |= account_of(item["actor"]) != viewer
        elif item.get("createdAt") or item["submittedAt"]:  # A pending review has neither.
            posts.append(replace(_post(item), is_before_retarget=is_before_retarget))
    return tuple(reversed(posts))


def _post(item: Json) -> Post:
    groups = item["reactionGroups"] or ()
    return Post(
        node_id=item["id"],
        url=item["url"],
        author=account_of(item["author"]),
        body=item["body"] or "",
        written=datetime.fromisoformat(item.get("createdAt") or item["submittedAt"]),
        edited=datetime.fromisoformat(item["lastEditedAt"]) if item["lastEditedAt"] else None,
        own_reactions=frozenset(group["content"] for group in groups if group["viewerHasReacted"]),
        reviewed_head=(item.get("commit") or {}).get("oid"),
    )
