"""Reading reviews, threads and checks, every page of them."""

from collections.abc import Mapping

from stacktool.github.graphql import GraphQL, Json, literal
from stacktool.github.paging import PagedField, all_nodes, pull_field
from stacktool.github.timeline import TIMELINE, read_timeline
from stacktool.model.pulls.pull import Check, CheckState, Feedback
from stacktool.model.pulls.timeline import ReviewVerdict
from stacktool.model.remote import RepoId

_PASSING = {"SUCCESS", "NEUTRAL", "SKIPPED"}
_CHECK = """__typename
  ... on StatusContext { context state targetUrl createdAt creator { __typename login } }
  ... on CheckRun { databaseId name status conclusion detailsUrl
    checkSuite { app { slug databaseId } workflowRun { event workflow { name } } } }"""
_CHECKS = PagedField(("... on Commit", "statusCheckRollup", "contexts"), _CHECK)
_THREADS = PagedField(("reviewThreads",), "isResolved")


def read_feedback(graphql: GraphQL, repo: RepoId, heads: Mapping[int, str]) -> dict[int, Feedback]:
    """`heads` gives each PR's head commit, since the PR's own idea of it can lag a push."""
    wanted = {}
    for number, head in heads.items():
        wanted[number, TIMELINE] = pull_field(number), TIMELINE
        wanted[number, _THREADS] = pull_field(number), _THREADS
        wanted[number, _CHECKS] = f"object(oid: {literal(head)})", _CHECKS
    nodes, feedback = all_nodes(graphql, repo, wanted), {}
    for number in heads:
        opinions = read_timeline(nodes[number, TIMELINE]).opinions
        dismissed = [each for each in opinions if each.verdict is ReviewVerdict.DISMISSED]
        feedback[number] = Feedback(
            reviews=tuple(each for each in opinions if each not in dismissed),
            checks=_newest_checks(nodes[number, _CHECKS]),
            unresolved_threads=sum(not node["isResolved"] for node in nodes[number, _THREADS]),
            dismissed=tuple(each.author for each in dismissed if each.author),
        )
    return feedback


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
