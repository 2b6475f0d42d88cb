"""Which of a commit's statuses and check runs count. GitHub lists superseded ones too."""

import re
from collections import defaultdict
from collections.abc import Sequence

from stacktool.github.connection import Connection
from stacktool.github.graphql import Json
from stacktool.github.paging import PagedField
from stacktool.model.pulls.pull import APPROVAL_STATUS_PREFIX, Check, CheckState
from stacktool.model.remote import RepoId

_PASSING = {"SUCCESS", "NEUTRAL", "SKIPPED"}
_JOBS_PER_PAGE = 100
# The name or the file of a workflow that `init` writes and that tests nothing.
_OUR_WORKFLOW = re.compile(r"stacktool (notice|hook|bot)|.*/stacktool-(notice|hook|bot)\.yml")
_FIELDS = """__typename
  ... on StatusContext { context state targetUrl creator { __typename login } createdAt }
  ... on CheckRun { databaseId name status conclusion detailsUrl checkSuite {
    app { slug databaseId } workflowRun { databaseId event workflow { name resourcePath } } } }"""

CHECKS = PagedField(("... on Commit", "statusCheckRollup", "contexts"), _FIELDS)


def current_checks(connection: Connection, repo: RepoId, nodes: Sequence[Json]) -> list[Check]:
    """The newest status of each context, and the check runs that no rerun has replaced."""
    statuses = [node for node in nodes if node["__typename"] == "StatusContext"]
    statuses.sort(key=lambda status: status["createdAt"])
    checks = list({node["context"].lower(): _of_status(node) for node in statuses}.values())
    namesakes: dict[object, list[Json]] = defaultdict(list)
    runs = (node for node in nodes if node["__typename"] == "CheckRun")
    for node in sorted(runs, key=lambda run: run["databaseId"] or 0):
        run = _workflow_run(node)
        namesakes[node["name"], _app_id(node), run.get("event"), repr(run.get("workflow"))] += [
            node
        ]
    for group in namesakes.values():
        checks += map(_of_check_run, _not_replaced(connection, repo, group))
    return checks


def _not_replaced(connection: Connection, repo: RepoId, namesakes: list[Json]) -> list[Json]:
    """Of one workflow's check runs with one name, oldest first. A skipped job replaces nothing."""
    ran = [node for node in namesakes if node["conclusion"] != "SKIPPED"] or namesakes[-1:]
    if (run_id := _workflow_run(ran[-1]).get("databaseId")) is None:
        return ran[-1:]
    jobs = [node for node in ran if _workflow_run(node).get("databaseId") == run_id]
    unpassed = [node for node in jobs[:-1] if _of_check_run(node).state is not CheckState.PASSED]
    # A check run does not say which attempt it is of, so these may be other jobs or earlier tries.
    if unpassed and (latest := _latest_job_ids(connection, repo, run_id)):
        unpassed = [node for node in unpassed if node["databaseId"] in latest]
    return [*unpassed, jobs[-1]]


def _latest_job_ids(connection: Connection, repo: RepoId, run_id: int) -> set[int]:
    """Those of the run's latest attempt, or none if the token may not read Actions."""
    path = f"/repos/{repo.slug}/actions/runs/{run_id}/jobs?per_page={_JOBS_PER_PAGE}"
    ids, page = set[int](), 1
    while (reply := connection.get(f"{path}&page={page}")).status == 200:
        ids.update(job["id"] for job in reply.body["jobs"])
        if len(reply.body["jobs"]) < _JOBS_PER_PAGE:
            return ids
        page += 1
    return set()


def _of_status(node: Json) -> Check:
    state = _check_state(None if node["state"] in {"PENDING", "EXPECTED"} else node["state"])
    creator = node["creator"] or {}
    by_other_app = creator.get("__typename") == "Bot" and creator["login"] != "github-actions"
    return Check(
        node["context"],
        state,
        node["targetUrl"],
        by_other_app=by_other_app,
        is_bookkeeping=node["context"].startswith(APPROVAL_STATUS_PREFIX),
    )


def _of_check_run(node: Json) -> Check:
    state = _check_state(node["conclusion"] if node["status"] == "COMPLETED" else None)
    workflow = _workflow_run(node).get("workflow") or {}
    return Check(
        node["name"],
        state,
        node["detailsUrl"],
        _app_id(node),
        is_skipped=node["conclusion"] == "SKIPPED",
        is_bookkeeping=any(map(_OUR_WORKFLOW.fullmatch, workflow.values())),
        is_from_push=_workflow_run(node).get("event") == "push",
    )


def _workflow_run(node: Json) -> Json:
    return (node["checkSuite"] or {}).get("workflowRun") or {}


def _app_id(node: Json) -> int | None:
    return ((node["checkSuite"] or {}).get("app") or {}).get("databaseId")


def _check_state(conclusion: str | None) -> CheckState:
    if conclusion is None:
        return CheckState.PENDING
    return CheckState.PASSED if conclusion in _PASSING else CheckState.FAILED
