"""Standing in for the runners of Actions, and reading the results sent to Harbormaster."""

import io
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from itertools import chain
from typing import get_args

from stacktool.sandbox.actions import runs
from stacktool.sandbox.actions.projects import Project, all_projects
from stacktool.sandbox.actions.records import Downstream, RunDetails, WorkflowRun
from stacktool.sandbox.differential.records import BuildMessage
from stacktool.sandbox.errors import SandboxError
from stacktool.sandbox.forge.checks import RUN_CONCLUSIONS
from stacktool.sandbox.forge.records.accounts import Permission
from stacktool.sandbox.forge.state import State
from stacktool.sandbox.switches import Switches, require_full_name, require_one_of

# An artifact's files by name, or the bytes to serve in place of a zip archive of them.
ArtifactContent = Mapping[str, str | bytes] | bytes


class Builds(Switches):
    """The part of `Sandbox` that stands in for the machines on which builds run."""

    def add_repository(
        self,
        full_name: str,
        workflows: Mapping[str, str],
        permissions: Mapping[str, Permission] | None = None,
        default_branch: str = "main",
    ) -> None:
        """Add a repository that has only these workflow files, by name.

        It is hidden from users that `permissions` leaves out. By default they are as here.
        """
        require_full_name(full_name)
        with self._site.hub.transaction(writing=True) as state:
            if self._find_project(full_name):
                raise SandboxError(f"The sandbox already has {full_name}.")
            if permissions is None:
                permissions = {user.login: user.permission for user in state.users}
            for permission in permissions.values():
                require_one_of(permission, get_args(Permission))
            by_login: dict[str, str] = {login.lower(): each for login, each in permissions.items()}
            state.actions.downstreams.append(
                Downstream(state.new_id(), full_name, default_branch, dict(workflows), by_login)
            )

    def set_workflows(self, full_name: str, workflows: Mapping[str, str]) -> None:
        """Replace the files of a repository from `add_repository`, which gives it a new commit."""
        with self._site.hub.transaction(writing=True):
            project = self._find_project(full_name)
            if not (project and project.downstream):
                raise SandboxError(f"{full_name} was not made by add_repository.")
            project.downstream.workflows = dict(workflows)

    def set_run_details(self, answer: RunDetails) -> None:
        """An older server has `return_run_details` "ignored" or "refused", and takes 10 inputs."""
        require_one_of(answer, get_args(RunDetails))
        with self._site.hub.transaction(writing=True) as state:
            state.actions.run_details = answer

    def hide_new_runs(self, listings: int) -> None:
        """Leave each new run out of the first so many lists that should show it."""
        with self._site.hub.transaction(writing=True) as state:
            state.actions.listings_to_miss = listings

    def workflow_runs(
        self, repo: str | None = None, *, workflow: str | None = None, status: str | None = None
    ) -> list[WorkflowRun]:
        """Copies, oldest first. Without `repo`, those of every repository."""
        with self._site.hub.transaction() as state:
            found = state.actions.runs if repo is None else self._project(repo).runs
            return [
                deepcopy(run)
                for run in found
                if workflow in (None, run.workflow) and status in (None, run.status)
            ]

    def add_workflow_run(
        self,
        workflow: str,
        sha: str,
        *,
        event: str = "pull_request",
        branch: str | None = None,
        actor: str = "alice",
        needs_approval: bool = False,
    ) -> int:
        """Queue a run of that commit's file, for an event that the sandbox does not raise."""
        hub = self._site.hub
        with hub.transaction(writing=True):
            project, commit = Project(hub), hub.git.read_commit(sha)
            found = project.workflow_at(commit.oid, workflow) if commit else None
            if commit is None or found is None:
                raise SandboxError(f"The sandbox has no {workflow} at {sha}.", "Push it first.")
            head = (branch, commit.oid)
            return runs.create(project, found, event, head, actor, needs_approval=needs_approval).id

    def start_run(self, run_id: int) -> None:
        with self._unfinished_run(run_id) as (state, run):
            runs.start(state, run)

    def finish_run(
        self,
        run_id: int,
        conclusion: str = "success",
        artifacts: Mapping[str, ArtifactContent] | None = None,
        *,
        jobs: Mapping[str, str | list[str]] | None = None,
    ) -> None:
        """`jobs` gives the conclusions of the jobs that do not end as the run does.

        Jobs that share a name can be given a list, in the workflow's order.
        """
        ends = {name: [end] if isinstance(end, str) else end for name, end in (jobs or {}).items()}
        for each in chain([conclusion], *ends.values()):
            require_one_of(each, RUN_CONCLUSIONS)
        with self._unfinished_run(run_id) as (state, run):
            for name, content in (artifacts or {}).items():
                runs.upload(state, run, name, _archive(content))
            runs.finish(state, run, conclusion, ends)

    def expire_artifacts(self, run_id: int) -> None:
        with self._site.hub.transaction(writing=True):
            for artifact in self._run(run_id).artifacts:
                artifact.expired, artifact.archive = True, ""

    def build_messages(self, revision: str | None = None) -> list[BuildMessage]:
        """What `harbormaster.sendmessage` took, oldest first, for all of a revision's diffs."""
        with self._site.hub.transaction() as state:
            store = state.differential
            diffs = {diff.id for diff in store.diffs if revision in (None, f"D{diff.revision_id}")}
            return [deepcopy(each) for each in store.build_messages if each.diff_id in diffs]

    def _find_project(self, full_name: str) -> Project | None:
        projects = all_projects(self._site.hub)
        return next((p for p in projects if p.full_name.lower() == full_name.lower()), None)

    def _project(self, full_name: str) -> Project:
        project = self._find_project(full_name)
        if project is None:
            raise SandboxError(f"The sandbox has no repository {full_name}.")
        return project

    def _run(self, run_id: int) -> WorkflowRun:
        run = self._site.hub.state.actions.run(run_id)
        if run is None:
            raise SandboxError(f"The sandbox has no workflow run {run_id}.")
        return run

    @contextmanager
    def _unfinished_run(self, run_id: int) -> Iterator[tuple[State, WorkflowRun]]:
        with self._site.hub.transaction(writing=True) as state:
            run = self._run(run_id)
            if run.status == "completed":
                raise SandboxError(f"Workflow run {run_id} has ended as {run.conclusion}.")
            yield state, run


def _archive(content: ArtifactContent) -> bytes:
    if isinstance(content, bytes):
        return content
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in content.items():
            archive.writestr(name, data)
    return buffer.getvalue()
