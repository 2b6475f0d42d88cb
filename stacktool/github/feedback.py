"""Reading reviews, threads and checks, every page of them."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from stacktool.github.graphql import GraphQL, Json, literal
from stacktool.github.selections import (
    PAGE_INFO,
    login_of,
)
from stacktool.model.pulls.pull import BaseMove, Check, CheckState, Feedback, Review
from stacktool.model.remote import RepoId

_PASSING = {"SUCCESS", "NEUTRAL", "SKIPPED"}
_REVIEW = "id state author { login } authorCanPushToRepository commit { oid }"
_CHECK = """__typename
  ... on StatusContext { context state targetUrl createdAt creator { __typename login } }
  ... on CheckRun { databaseId name status conclusion detailsUrl
    checkSuite { app { slug databaseId } workflowRun { event workflow { name } } } }"""
_EVENT = """__typename
  ... on PullRequestReview { id state author { login } }
  ... on BaseRefChangedEvent { actor { login } previousRefName currentRefName }"""
_EVENT_TYPES = """itemTypes: [PULL_REQUEST_REVIEW, BASE_REF_CHANGED_EVENT,
  BASE_REF_FORCE_PUSHED_EVENT, BASE_REF_DELETED_EVENT]"""
_VERDICTS = {"APPROVED", "CHANGES_REQUESTED"}


@dataclass(frozen=True)
class _Listing:
    """One paged connection: the fields that lead to it, and what to take from each node."""

    owner: str
    path: tuple[str, ...]
    fields: str
    filters: str = ""

    def selection(self, cursor: str | None) -> str:
        *outer, name = self.path
        page = f"first: 100, after: {literal(cursor)} {self.filters}"
        inner = f"{name}({page}) {{ nodes {{ {self.fields} }} {PAGE_INFO} }}"
        for field in reversed(outer):
            inner = f"{field} {{ {inner} }}"
        return inner

    def page(self, node: Json | None) -> Json | None:
        for field in self.path:
            if not field.startswith("..."):
                node = (node or {}).get(field)
        return node


def read_feedback(graphql: GraphQL, repo: RepoId, heads: Mapping[int, str]) -> dict[int, Feedback]:
    """`heads` gives each PR's head commit, since the PR's own idea of it can lag a push."""
    listings: dict[str, _Listing] = {}
    for number, head in heads.items():
        pull, commit = f"pullRequest(number: {number})", f"object(oid: {literal(head)})"
        listings |= {
            f"reviews{number}": _Listing(pull, ("latestOpinionatedReviews",), _REVIEW),
            f"events{number}": _Listing(pull, ("timelineItems",), _EVENT, _EVENT_TYPES),
            f"threads{number}": _Listing(pull, ("reviewThreads",), "isResolved"),
            f"checks{number}": _Listing(
                commit, ("... on Commit", "statusCheckRollup", "contexts"), _CHECK
            ),
        }
    nodes = _read_all_pages(graphql, repo, listings)
    return {
        number: Feedback(
            reviews=tuple(
                _review(node, nodes[f"events{number}"])
                for node in nodes[f"reviews{number}"]
                if node["state"] in _VERDICTS
            ),
            checks=_newest_checks(nodes[f"checks{number}"]),
            unresolved_threads=sum(not node["isResolved"] for node in nodes[f"threads{number}"]),
            dismissed=_dismissed(nodes[f"events{number}"]),
        )
        for number in heads
    }


def _read_all_pages(
    graphql: GraphQL, repo: RepoId, listings: Mapping[str, _Listing]
) -> dict[str, list[Json]]:
    """The listings of one owner make one look-up."""
    nodes: dict[str, list[Json]] = {name: [] for name in listings}
    cursors: dict[str, str | None] = dict.fromkeys(listings)
    while cursors:
        fields = defaultdict(list)
        for name, cursor in cursors.items():
            fields[listings[name].owner].append(listings[name].selection(cursor))
        aliases = {owner: f"o{place}" for place, owner in enumerate(fields)}
        data = graphql.look_up(
            repo, [f"{aliases[owner]}: {owner} {{ {' '.join(fields[owner])} }}" for owner in fields]
        )
        pages = {name: listings[name].page(data[aliases[listings[name].owner]]) for name in cursors}
        cursors = {}
        for name, page in pages.items():
            if page is not None:
                nodes[name] += filter(None, page["nodes"])
                if page["pageInfo"]["hasNextPage"]:
                    cursors[name] = page["pageInfo"]["endCursor"]
    return nodes


def _review(node: Json, events: list[Json]) -> Review:
    """The timeline's order is exact, whereas its times have only seconds."""
    place = next((n for n, event in enumerate(events) if event.get("id") == node["id"]), 0)
    moves = (event for event in events[place:] if event["__typename"] != "PullRequestReview")
    return Review(
        author=login_of(node["author"]),
        approves=node["state"] == "APPROVED",
        by_writer=node["authorCanPushToRepository"],
        commit=(node["commit"] or {}).get("oid"),
        later_moves=tuple(
            BaseMove(login_of(e.get("actor")), e.get("previousRefName"), e.get("currentRefName"))
            for e in moves
        ),
    )


def _dismissed(events: list[Json]) -> tuple[str, ...]:
    verdicts = (event for event in events if event.get("state") in {*_VERDICTS, "DISMISSED"})
    latest = {login_of(event["author"]): event["state"] for event in verdicts}
    return tuple(login for login, state in latest.items() if login and state == "DISMISSED")


def _newest_checks(nodes: list[Json]) -> tuple[Check, ...]:
    """GitHub keeps superseded runs in the list, so only the newest of each job counts."""
    newest: dict[object, Check] = {}
    statuses = [node for node in nodes if node["__typename"] == "StatusContext"]
    for node in sorted(statuses, key=lambda status: status["createdAt"]):
        is_pending = node["state"] in {"PENDING", "EXPECTED"}
        state = _check_state(None if is_pending else node["state"])
        creator = node["creator"] or {}
        by_other_app = creator.get("__typename") == "Bot" and creator["login"] != "github-actions"
        newest[node["context"].lower()] = Check(
            node["context"], state, node["targetUrl"], by_other_app=by_other_app
        )
    runs = [node for node in nodes if node["__typename"] == "CheckRun"]
    for node in sorted(runs, key=lambda run: run["databaseId"] or 0):
        state = _check_state(node["conclusion"] if node["status"] == "COMPLETED" else None)
        newest[node["name"], repr(node["checkSuite"])] = Check(
            node["name"],
            state,
            node["detailsUrl"],
            ((node["checkSuite"] or {}).get("app") or {}).get("databaseId"),
        )
    return tuple(newest.values())


def _check_state(conclusion: str | None) -> CheckState:
    if conclusion is None:
        return CheckState.PENDING
    return CheckState.PASSED if conclusion in _PASSING else CheckState.FAILED
