"""The life of a run: queued, started, finished or cancelled, and run again."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import cycle

from stacktool.sandbox.actions.projects import Project
from stacktool.sandbox.actions.records import ArtifactRecord, RunJob, WorkflowRun
from stacktool.sandbox.actions.workflows import Workflow
from stacktool.sandbox.forge.checks import PASSING_CONCLUSIONS, put_runs
from stacktool.sandbox.forge.records.checks import CheckRun
from stacktool.sandbox.forge.records.jobs import REQUESTS_PER_JOB
from stacktool.sandbox.forge.records.repository import REPOSITORY_ID
from stacktool.sandbox.forge.refusals import Conflict, Forbidden
from stacktool.sandbox.forge.state import State

_RERUN_SECONDS = 30 * 24 * 3600


def create(
    project: Project,
    workflow: Workflow,
    event: str,
    head: tuple[str | None, str],
    actor: str,
    inputs: Mapping[str, str] | None = None,
    *,
    needs_approval: bool = False,
) -> WorkflowRun:
    """`head` is a branch or tag, and its commit."""
    state, now, (name, commit) = project.hub.state, project.hub.state.now(), head
    github = {"actor": actor, "event_name": event, "ref_name": name or "", "sha": commit}
    title = workflow.title(inputs or {}, github)
    if not title and event == "push" and (pushed := project.hub.git.read_commit(commit)):
        title = pushed.message.partition("\n")[0]
    run = WorkflowRun(
        id=state.new_id(),
        repository_id=project.id,
        number=1 + sum(each.workflow == workflow.file for each in project.runs),
        workflow=workflow.file,
        workflow_name=workflow.name,
        job_names=list(workflow.job_names),
        title=title or workflow.name,
        event=event,
        head_branch=name,
        head_sha=commit,
        inputs=dict(inputs or {}),
        actor=actor,
        triggering_actor=actor,
        created_at=now,
        started_at=now,
        updated_at=now,
        listings_to_miss=state.actions.listings_to_miss,
    )
    state.actions.runs.append(run)
    if needs_approval:  # It has no jobs, and so no check run in any rollup.
        run.status, run.conclusion = "completed", "action_required"
    else:
        _queue(state, run)
    return run


def approve(state: State, run: WorkflowRun) -> None:
    if not run.awaits_approval:
        raise Forbidden("This run is not waiting for approval.")
    _queue(state, run)


def start(state: State, run: WorkflowRun) -> None:
    run.status, run.updated_at = "in_progress", state.now()
    for job in run.latest_jobs:
        if job.status == "queued":
            job.status, job.started_at = "in_progress", run.updated_at
    _report(state, run, "in_progress")


def finish(
    state: State,
    run: WorkflowRun,
    conclusion: str,
    jobs: Mapping[str, Sequence[str]] | None = None,
) -> None:
    """`jobs` has the conclusions of the jobs of each name. Any other ends as the run does."""
    run.status, run.conclusion, run.updated_at = "completed", conclusion, state.now()
    run.requests_until_cancelled = None
    if conclusion == "startup_failure":  # GitHub could not read the file, and made no job.
        never_made = {job.id for job in run.latest_jobs if job.status == "queued"}
        run.jobs = [job for job in run.jobs if job.id not in never_made]
        state.check_runs = [each for each in state.check_runs if each.id not in never_made]
    usual = "failure" if conclusion in ("stale", "startup_failure") else conclusion
    given = {name: cycle(conclusions) for name, conclusions in (jobs or {}).items()}
    for job in run.latest_jobs:
        if job.status != "completed":
            job.status, job.completed_at = "completed", run.updated_at
            job.conclusion = next(given[job.name], usual) if job.name in given else usual
    _report(state, run, "completed")


def upload(state: State, run: WorkflowRun, name: str, archive: bytes) -> None:
    encoded = base64.b64encode(archive).decode()
    run.artifacts.append(ArtifactRecord(state.new_id(), name, encoded, len(archive), state.now()))


def cancel(state: State, run: WorkflowRun) -> None:
    """A runner takes a while to stop, and may finish first."""
    if run.status == "completed":
        raise Conflict("Cannot cancel a workflow run that is completed.")
    if run.status == "queued":
        finish(state, run, "cancelled")
    elif run.requests_until_cancelled is None:
        run.requests_until_cancelled = REQUESTS_PER_JOB


def being_cancelled(state: State) -> list[WorkflowRun]:
    return [run for run in state.actions.runs if run.requests_until_cancelled]


def advance_cancellations(state: State) -> None:
    for run in being_cancelled(state):
        run.requests_until_cancelled = (run.requests_until_cancelled or 0) - 1
        if not run.requests_until_cancelled:
            finish(state, run, "cancelled")


def rerun(state: State, run: WorkflowRun, login: str, *, failed_only: bool) -> None:
    """The same id, commit and inputs. Only a partial rerun keeps the earlier artifacts."""
    if run.status != "completed":
        raise Forbidden("This workflow is already running")
    if state.now() - run.created_at > _RERUN_SECONDS:
        raise Forbidden("Unable to retry this workflow run because it was created over a month ago")
    if run.awaits_approval or (failed_only and run.conclusion in PASSING_CONCLUSIONS):
        raise Forbidden("This workflow run cannot be retried")
    passed = [job for job in run.latest_jobs if job.conclusion == "success"]
    if not failed_only:
        passed, run.artifacts = [], []
    run.attempt, run.triggering_actor = run.attempt + 1, login
    run.jobs += [replace(job, id=state.new_id(), attempt=run.attempt) for job in passed]
    _queue(state, run)


def _queue(state: State, run: WorkflowRun) -> None:
    run.status, run.conclusion = "queued", None
    run.started_at = run.updated_at = state.now()
    kept = {job.name for job in run.latest_jobs}
    for name in run.job_names:
        if name not in kept:
            run.jobs.append(RunJob(state.new_id(), name, run.attempt, run.started_at))
    _report(state, run, "requested")


def _report(state: State, run: WorkflowRun, action: str) -> None:
    """Show the jobs as check runs, and tell the webhooks."""
    if run.repository_id != REPOSITORY_ID:
        return
    shown = [
        CheckRun(
            id=job.id,
            commit=run.head_sha,
            name=job.name,
            status=job.status,
            conclusion=job.conclusion,
            app="github-actions",
            workflow=run.workflow_name,
            event=run.event,
            started_at=job.started_at or job.created_at,
            workflow_run=run.id,
            completed_at=job.completed_at,
        )
        for job in run.latest_jobs
    ]
    put_runs(state, shown, run.triggering_actor)
    state.announce("workflow_run", action, run.triggering_actor, replace(run))
