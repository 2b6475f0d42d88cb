"""Commit statuses and check runs."""

from zlib import crc32

from stacktool.sandbox.forge.hub import Hub
from stacktool.sandbox.forge.refusals import Invalid, NotFound, Unprocessable, check_text
from stacktool.sandbox.forge.state import CheckRun, CommitStatus, State, User

STATUS_STATES = ("error", "failure", "pending", "success")
RUN_STATUSES = ("completed", "in_progress", "pending", "queued", "requested", "waiting")
PASSING_CONCLUSIONS = ("success", "neutral", "skipped")
RUN_CONCLUSIONS = (
    *PASSING_CONCLUSIONS,
    *("action_required", "cancelled", "failure", "stale", "startup_failure", "timed_out"),
)
DESCRIPTION_LIMIT = 140
STATUSES_PER_CONTEXT = 1000
_ACTIONS_APP_ID = 15368


def add_status(
    hub: Hub,
    user: User,
    sha: str,
    *,
    state: str,
    context: str,
    description: str | None,
    target_url: str | None,
) -> CommitStatus:
    hub.require_unarchived()
    if not user.can_push:
        raise NotFound
    commit = hub.git.read_commit(sha)
    if commit is None or commit.oid != sha:
        raise Unprocessable(f"No commit found for SHA: {sha}")
    if state not in STATUS_STATES:
        raise Invalid("state is not included in the list", "Status", "state")
    check_text(description or "", DESCRIPTION_LIMIT, "Status", "description", required=False)
    alike = (each for each in hub.state.statuses if each.commit == sha)
    if sum(each.context.lower() == context.lower() for each in alike) >= STATUSES_PER_CONTEXT:
        message = "This SHA and context has reached the maximum number of statuses."
        raise Invalid(message, "Status")
    status = CommitStatus(
        hub.state.new_id(),
        sha,
        context,
        state,
        description,
        target_url,
        user.login,
        hub.state.now(),
    )
    hub.state.statuses.append(status)
    return status


def latest_statuses(state: State, commit: str) -> list[CommitStatus]:
    latest = {each.context.lower(): each for each in state.statuses if each.commit == commit}
    return sorted(latest.values(), key=lambda status: status.id)


def rollup_runs(state: State, commit: str) -> list[CheckRun]:
    """As on GitHub, superseded runs stay and manually dispatched ones never appear."""
    return [r for r in state.check_runs if r.commit == commit and r.event != "workflow_dispatch"]


def run_state(run: CheckRun) -> str:
    if run.status != "completed":
        return "pending"
    return "success" if run.conclusion in PASSING_CONCLUSIONS else "failure"


def combined_state(states: list[str]) -> str:
    if "failure" in states or "error" in states:
        return "failure"
    return "pending" if not states or "pending" in states else "success"


def outcome(state: State, commit: str, name: str, app: str | None) -> str | None:
    """How a required check stands, or None if it never ran.

    A status and a check run of the same name must both pass. Users post statuses, so none counts
    for a check that is bound to an App.
    """
    statuses = [] if app else latest_statuses(state, commit)
    runs = [r for r in rollup_runs(state, commit) if r.name == name and app in (None, r.app)]
    states = [status.state for status in statuses if status.context.lower() == name.lower()]
    states += map(run_state, runs[-1:])
    return combined_state(states) if states else None


def app_id(slug: str) -> int:
    return _ACTIONS_APP_ID if slug == "github-actions" else 100_000 + crc32(slug.encode()) % 900_000
