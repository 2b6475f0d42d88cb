"""What a reviewer asks of GitHub: the activity on pull requests, and giving a review."""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import NamedTuple

from stacktool.github.graphql import GraphQL, Json, Mutation, literal
from stacktool.github.pull_nodes import PULL, read_pull
from stacktool.github.selections import (
    PAGE_INFO,
    RECENT_FIRST,
    login_of,
)
from stacktool.model.pulls.pull import PullRequest
from stacktool.model.pulls.timeline import (
    Activity,
    ForcePush,
    GivenReview,
    ReviewVerdict,
    Thread,
    ThreadComment,
)
from stacktool.model.remote import RepoId

# Each PR comes with its comments and timeline, and a larger page risks GitHub's time limit.
_PAGE = 30
_RECENT = 20
_EVENTS = {
    ReviewVerdict.APPROVED: "APPROVE",
    ReviewVerdict.CHANGES_REQUESTED: "REQUEST_CHANGES",
    ReviewVerdict.COMMENTED: "COMMENT",
}


class _Paged(NamedTuple):
    """A connection of a pull request."""

    name: str
    fields: str
    filters: str = ""

    def selection(self, cursor: str | None = None) -> str:
        arguments = f"first: 100, after: {literal(cursor)} {self.filters}"
        return f"{self.name}({arguments}) {{ nodes {{ {self.fields} }} {PAGE_INFO} }}"


_TIMELINE = _Paged(
    "timelineItems",
    """__typename
    ... on PullRequestReview {
      state body submittedAt author { login } authorCanPushToRepository commit { oid } }
    ... on HeadRefForcePushedEvent {
      createdAt actor { login } beforeCommit { oid } afterCommit { oid } }
    ... on BaseRefForcePushedEvent { beforeCommit { oid } }
    ... on BaseRefChangedEvent { previousRefName }
    ... on AutomaticBaseChangeSucceededEvent { previousRefName: oldBase }""",
    """itemTypes: [PULL_REQUEST_REVIEW, HEAD_REF_FORCE_PUSHED_EVENT, BASE_REF_FORCE_PUSHED_EVENT,
    BASE_REF_CHANGED_EVENT, BASE_REF_DELETED_EVENT, AUTOMATIC_BASE_CHANGE_SUCCEEDED_EVENT]""",
)
# A team's name would take a further scope. As an `actor`, a hidden team is no error.
_REQUESTS = _Paged("reviewRequests", "actor: requestedReviewer { ... on User { login } }")
_THREADS = _Paged(
    "reviewThreads",
    """path originalLine isResolved comments(first: 100) {
      totalCount nodes { body createdAt author { login } originalCommit { oid } } }""",
)
_ACTIVITY = f"{_TIMELINE.selection()} {_REQUESTS.selection()}"
_WHOLE = f"... on PullRequest {PULL} ... on PullRequest {{ {_ACTIVITY} }}"


class NewReview(NamedTuple):
    pull: PullRequest
    commit: str
    verdict: ReviewVerdict
    body: str


class SearchResult(NamedTuple):
    activities: list[Activity]
    hits: dict[str, set[int]]  # the PRs that each qualifier found


class Reviewing:
    def __init__(self, graphql: GraphQL) -> None:
        self._graphql = graphql

    def activities(self, repo: RepoId, numbers: Collection[int]) -> list[Activity]:
        """In the order given, without those that do not exist."""
        lookups = [f"p{n}: pullRequest(number: {n}) {{ {_WHOLE} }}" for n in numbers]
        data = self._graphql.look_up(repo, lookups) if lookups else {}
        return [self._activity(repo, node) for n in numbers if (node := data[f"p{n}"])]

    def search_open(self, repo: RepoId, qualifiers: Sequence[str]) -> SearchResult:
        """The search trails behind events, so the latest open PRs come along as candidates."""
        arguments = f"states: [OPEN], first: {_RECENT}, {RECENT_FIRST}"
        recent = [f"pullRequests({arguments}) {{ nodes {{ {_WHOLE} }} }}"]
        nodes: dict[int, Json] = {}
        hits: dict[str, set[int]] = {qualifier: set() for qualifier in qualifiers}
        cursors: dict[int, str | None] = dict.fromkeys(range(len(qualifiers)))
        while cursors:
            searches = (f"s{n}: {_search(repo, qualifiers[n], at)}" for n, at in cursors.items())
            data = self._graphql.look_up(repo, recent, "id", " ".join(searches))
            for page in (data[key] for key in data if key != "id"):
                nodes |= {node["number"]: node for node in page["nodes"] if node}
            pages = {n: data[f"s{n}"] for n in cursors}
            for n, page in pages.items():
                hits[qualifiers[n]] |= {node["number"] for node in page["nodes"] if node}
            more = {n: page["pageInfo"] for n, page in pages.items()}
            cursors = {n: info["endCursor"] for n, info in more.items() if info["hasNextPage"]}
            recent = []
        activities = (self._activity(repo, node) for node in nodes.values())
        return SearchResult([activity for activity in activities if activity.pull.is_open], hits)

    def open_from(self, repo: RepoId, branch: str) -> list[Activity]:
        """The open PRs whose head has this name, here or in a fork."""
        arguments = f"headRefName: {literal(branch)}, states: [OPEN], first: {_PAGE}"
        data = self._graphql.look_up(
            repo, [f"pullRequests({arguments}) {{ nodes {{ {_WHOLE} }} }}"]
        )
        return [self._activity(repo, node) for node in data["pullRequests"]["nodes"] if node]

    def threads(self, repo: RepoId, number: int) -> list[Thread]:
        first = self._page(repo, number, _THREADS, None)
        return list(map(_thread, self._all(repo, number, _THREADS, first)))

    def give(self, reviews: Sequence[NewReview]) -> None:
        self._graphql.mutate(list(map(_mutation, reviews)))

    def _activity(self, repo: RepoId, node: Json) -> Activity:
        pull = read_pull(self._graphql, repo, node)
        events = self._all(repo, pull.number, _TIMELINE, node[_TIMELINE.name])
        requests = self._all(repo, pull.number, _REQUESTS, node[_REQUESTS.name])
        asked = [login_of(request["actor"]) for request in requests]
        kinds = [event["__typename"] for event in events]
        last_move = max((n for n, kind in enumerate(kinds) if "Base" in kind), default=0)

        def of_kind(kind: str) -> list[Json]:
            return [event for event in events if event["__typename"] == kind]

        lost = (_oid(event["beforeCommit"]) for event in of_kind("BaseRefForcePushedEvent"))
        return Activity(
            pull,
            # A review that is still pending has no time.
            tuple(_review(e, n < last_move) for n, e in enumerate(events) if e.get("submittedAt")),
            tuple(map(_force_push, of_kind("HeadRefForcePushedEvent"))),
            tuple(event["previousRefName"] for event in events if "previousRefName" in event),
            tuple(filter(None, lost)),
            tuple(filter(None, asked)),
            asks_a_team=None in asked,
        )

    def _all(self, repo: RepoId, number: int, paged: _Paged, page: Json | None) -> list[Json]:
        nodes: list[Json] = []
        while page:
            nodes += filter(None, page["nodes"])
            info = page["pageInfo"]
            page = info["hasNextPage"] and self._page(repo, number, paged, info["endCursor"])
        return nodes

    def _page(self, repo: RepoId, number: int, paged: _Paged, cursor: str | None) -> Json:
        selection = f"pullRequest(number: {number}) {{ {paged.selection(cursor)} }}"
        page: Json = self._graphql.look_up(repo, [selection])["pullRequest"][paged.name]
        return page


def _search(repo: RepoId, qualifier: str, cursor: str | None) -> str:
    words = literal(f"repo:{repo.slug} is:pr is:open {qualifier}")
    arguments = f"query: {words}, type: ISSUE, first: {_PAGE}, after: {literal(cursor)}"
    return f"search({arguments}) {{ nodes {{ {_WHOLE} }} {PAGE_INFO} }}"


def _mutation(review: NewReview) -> Mutation:
    fields = {
        "pullRequestId": review.pull.node_id,
        "commitOID": review.commit,
        "event": _EVENTS[review.verdict],
        "body": review.body,
    }
    return Mutation("addPullRequestReview", fields, f"take a review of #{review.pull.number}", None)


def _oid(commit: Json | None) -> str | None:
    return (commit or {}).get("oid")


def _review(node: Json, predates_base_move: bool) -> GivenReview:
    return GivenReview(
        login_of(node["author"]),
        ReviewVerdict(node["state"].lower().replace("_", "-")),
        node["body"],
        _oid(node["commit"]),
        datetime.fromisoformat(node["submittedAt"]),
        node["authorCanPushToRepository"],
        predates_base_move,
    )


def _force_push(node: Json) -> ForcePush:
    before, after = _oid(node["beforeCommit"]), _oid(node["afterCommit"])
    time = datetime.fromisoformat(node["createdAt"])
    return ForcePush(before, after, login_of(node["actor"]), time)


def _thread(node: Json) -> Thread:
    comments = list(filter(None, node["comments"]["nodes"]))
    return Thread(
        node["path"],
        node["originalLine"],
        _oid(comments[0]["originalCommit"]) if comments else None,
        node["isResolved"],
        tuple(
            ThreadComment(login_of(c["author"]), c["body"], datetime.fromisoformat(c["createdAt"]))
            for c in comments
        ),
        node["comments"]["totalCount"] - len(comments),
    )
