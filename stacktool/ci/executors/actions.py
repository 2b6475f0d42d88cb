"""The `actions` executor: a run of a workflow, started by a dispatch or by a tag."""

import json
import math
import shlex
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from string import Template

from stacktool.ci.executors.devices import NO_GPUS
from stacktool.ci.executors.jobs import Ending, Job, JobOutcome
from stacktool.ci.executors.junit import BadReportError, bad_report, is_crash, judge
from stacktool.ci.executors.output import tail_of
from stacktool.ci.executors.workspace import parse_outputs
from stacktool.ci.jobs import attempt_of, is_for_emulation
from stacktool.ci.records import JobAttempt, JobLease
from stacktool.ci.test_plan import TestPlan
from stacktool.context import Context
from stacktool.errors import RemoteError
from stacktool.git.transport import RefUpdate
from stacktool.github.actions import Actions, ArtifactError, DispatchRefusedError, WorkflowRun
from stacktool.github.graphql import batches
from stacktool.model.decoding import decoded
from stacktool.model.remote import RepoId
from stacktool.model.settings.lanes import Lane

_TAGS = "refs/tags/"
_TAGS_PER_PUSH = 3  # GitHub starts no workflow for a push of more.
_SECONDS_TO_APPEAR = 600
_DAY = 86400
_ARTIFACT_PREFIXES = ("stacktool", "junit")
_MOST_ARTIFACTS = 20
_RUN_FAILED = "the workflow run failed"
_WITHOUT_VERDICT = {
    "cancelled": (Ending.CANCELLED, "the workflow run was cancelled"),
    "timed_out": (Ending.TIMED_OUT, "the workflow run timed out"),
    "stale": (Ending.LOST, "GitHub gave up on the workflow run"),
    "skipped": (Ending.ALL_SKIPPED, "the workflow skipped all its jobs"),
    "neutral": (Ending.ALL_SKIPPED, "the workflow run came to no verdict"),
}


@dataclass(frozen=True)
class _Handle:
    repository: str
    workflow: str
    started: float
    run_id: int | None = None  # unknown for a tag, and on older servers
    tag: str | None = None
    after: int = 0  # runs of the tag up to this id are of earlier attempts

    def __str__(self) -> str:
        return json.dumps(asdict(self))


class OnActions:
    def __init__(self, context: Context, test_plan: TestPlan) -> None:
        self._context = context
        self._test_plan = test_plan
        self._here = test_plan.repository.id
        self._actions = context.github.actions

    def dispatch(self, claim: JobLease, lane: Lane, job: Job) -> str:
        handle = self._blank_handle(claim, lane)
        repo = self._repo(handle)
        given = {
            n: Template(v).safe_substitute(job.variables) for n, v in lane.workflow_inputs.items()
        }
        own = {"ticket": claim.ticket, "commit": claim.commit, "repository": self._here.slug}
        own["job"] = _as_input(_emulation_of(job) if is_for_emulation(claim) else job, lane)
        inputs = given | {name: own[name] for name in lane.own_inputs}
        run_id = self._actions.dispatch(repo, lane.workflow, self._ref(claim, lane, repo), inputs)
        return str(replace(handle, run_id=run_id))

    def push_tags(self, claims: Sequence[tuple[JobLease, Lane]]) -> list[str]:
        handles = [self._blank_handle(claim, lane) for claim, lane in claims]
        tips = self._tag_tips(handles)
        updates = []
        for place, ((claim, _), handle) in enumerate(zip(claims, handles, strict=True)):
            assert handle.tag
            if tips.get(handle.tag) != claim.commit:
                earlier = (run.id for run in self._runs_of_tag(claim, handle))
                handles[place] = replace(handle, after=max(earlier, default=0))
                updates.append(RefUpdate(handle.tag, tips.get(handle.tag), claim.commit, _TAGS))
        for batch in batches(updates, _TAGS_PER_PUSH):
            self._context.transport.push([[update] for update in batch])
        return list(map(str, handles))

    def find(self, claim: JobLease, lane: Lane, recorded_runs: Collection[int]) -> str | None:
        """The run that a process started just before it died, or lost GitHub's answer."""
        handle = self._blank_handle(claim, lane)
        if handle.tag is None:
            run = self._run_of_ticket(claim, handle)
            return str(replace(handle, run_id=run.id)) if run else None
        if self._tag_tips([handle]).get(handle.tag) != claim.commit:
            return None
        dropped = (r.id for r in self._runs_of_tag(claim, handle) if r.conclusion == "cancelled")
        return str(replace(handle, after=max([*recorded_runs, *dropped], default=0)))

    def poll(self, claim: JobLease) -> JobAttempt | None:
        now = self._context.clock.now()
        if (handle := _parse(claim)) is None:
            return None
        if (run := self._run(claim, handle)) is None:
            if now < handle.started + _SECONDS_TO_APPEAR:
                return None
            why = "; tags pushed with GITHUB_TOKEN start none" * bool(handle.tag)
            lost = JobOutcome(Ending.LOST, f"GitHub shows no run of {handle.workflow}{why}", 0)
            return attempt_of(claim, lost, handle.started + _SECONDS_TO_APPEAR)
        if not run.is_finished:
            return None
        attempt = attempt_of(claim, self._outcome(self._repo(handle), run), run.updated_at)
        return replace(attempt, url=run.url, run_id=run.id)

    def cancel(self, claim: JobLease, unless_also: JobLease | None) -> None:
        """Spares a run that is also the other claim's."""
        handle, others = _parse(claim), unless_also and _parse(unless_also)
        if handle is None or (run := self._run(claim, handle)) is None or run.is_finished:
            return
        spared = self._run(unless_also, others) if unless_also and others else None
        if spared is None or spared.id != run.id:
            self._actions.cancel(self._repo(handle), run.id)

    def remove_tags(self, claims: Sequence[JobLease]) -> None:
        tagged = {h: claim.commit for claim in claims if (h := _parse(claim)) and h.tag}
        tips = self._tag_tips(tagged)
        ours = {h.tag: oid for h, oid in tagged.items() if h.tag and tips.get(h.tag) == oid}
        self._context.transport.push([[RefUpdate(t, oid, None, _TAGS)] for t, oid in ours.items()])

    def _blank_handle(self, claim: JobLease, lane: Lane) -> _Handle:
        tag = f"{lane.label}/{claim.pr or claim.commit[:12]}" if lane.by_tag else None
        now = int(self._context.clock.now())
        return _Handle(lane.repository or self._here.slug, lane.workflow, now, tag=tag)

    def _repo(self, handle: _Handle) -> RepoId:
        owner, _, name = handle.repository.partition("/")
        return RepoId(self._here.host, owner, name)

    def _ref(self, claim: JobLease, lane: Lane, repo: RepoId) -> str:
        test_plan = self._test_plan
        if lane.ref:
            return lane.ref
        if lane.repository is None:
            pulls = (s.pull for s in test_plan.subjects if s.pull and s.head == claim.commit)
            own = next((pull.head for pull in pulls if not pull.from_fork), None)
            return own if own and test_plan.choice.config_from_pr else test_plan.trunk.name
        if branch := self._actions.default_branch(repo):
            return branch
        raise DispatchRefusedError(
            f"The lane {lane.name} runs in {repo.slug}, which the token cannot see.",
            "Use a token for both repositories. GITHUB_TOKEN reaches only its own.",
        )

    def _run(self, claim: JobLease, handle: _Handle) -> WorkflowRun | None:
        if handle.run_id:
            return self._actions.find_run(self._repo(handle), handle.run_id)
        if handle.tag is None:
            return self._run_of_ticket(claim, handle)
        later = (run for run in self._runs_of_tag(claim, handle) if run.id > handle.after)
        return max(later, key=lambda run: run.id, default=None)

    def _run_of_ticket(self, claim: JobLease, handle: _Handle) -> WorkflowRun | None:
        """A ticket is no secret, so the run must also be one that a reporter started."""
        since = min(handle.started, claim.expires) - _DAY
        runs = self._actions.runs(
            self._repo(handle), handle.workflow, "workflow_dispatch", since=max(since, 1)
        )
        trusts = self._test_plan.policy.trusts
        ours = (run for run in runs if claim.ticket in run.title and trusts(run.actor))
        return min(ours, key=lambda run: run.id, default=None)

    def _runs_of_tag(self, claim: JobLease, handle: _Handle) -> list[WorkflowRun]:
        runs = self._actions.runs(self._here, handle.workflow, "push", claim.commit)
        return [run for run in runs if run.head_branch == handle.tag]

    def _tag_tips(self, handles: Collection[_Handle]) -> dict[str, str]:
        tips = self._context.github.tips(self._here, [f"{_TAGS}{h.tag}" for h in handles])
        return {ref.removeprefix(_TAGS): tip.oid for ref, tip in tips.items()}

    def _outcome(self, repo: RepoId, run: WorkflowRun) -> JobOutcome:
        """The PR's code made the artifacts. They can fail a run, but never pass one."""
        seconds = run.updated_at - run.started_at
        if run.conclusion in _WITHOUT_VERDICT:
            return JobOutcome(*_WITHOUT_VERDICT[run.conclusion], seconds)
        try:
            files = self._files(repo, run)
        except ArtifactError as error:
            return bad_report(BadReportError(error.message), seconds)
        named = dict(files)
        if "no-device" in named:
            return JobOutcome(Ending.NO_DEVICE, "the runner lacks the lane's device", 0)
        reports = [content for name, content in files if name.endswith(".xml")]
        status = named.get("status", b"")[:4].strip()
        has_crashed = status.isdigit() and is_crash(int(status))
        words = f"the command exited with status {int(status)}" if has_crashed else _RUN_FAILED
        has_passed = run.conclusion == "success"
        outcome = judge(has_passed, reports, seconds, words, has_crashed=has_crashed)
        outputs = parse_outputs(named.get("outputs", b""))
        return replace(outcome, outputs=outputs, tail=tail_of(named.get("log", b"")))

    def _files(self, repo: RepoId, run: WorkflowRun) -> list[tuple[str, bytes]]:
        newest = {
            artifact.name: artifact
            for artifact in reversed(self._actions.artifacts(repo, run.id))
            if artifact.name.startswith(_ARTIFACT_PREFIXES)
        }
        if len(newest) > _MOST_ARTIFACTS:
            raise ArtifactError(f"The run left more than {_MOST_ARTIFACTS} reports.")
        return [f for each in newest.values() for f in self._actions.download(repo, each).items()]


def still_going(actions: Actions, host: str, claims: Collection[JobLease], now: float) -> set[str]:
    """The tickets of runs that one listing for each workflow shows not to have ended."""
    by_workflow: dict[tuple[str, str], dict[str, _Handle]] = {}
    for claim in claims:
        if now < claim.expires and (handle := _parse(claim)) and handle.run_id:
            by_workflow.setdefault((handle.repository, handle.workflow), {})[claim.ticket] = handle
    tickets = set()
    for (slug, workflow), handles in by_workflow.items():
        owner, _, name = slug.partition("/")
        since = max(min(each.started for each in handles.values()) - _SECONDS_TO_APPEAR, 1)
        with suppress(RemoteError):  # They are then asked about one by one.
            runs = actions.runs(RepoId(host, owner, name), workflow, since=min(since, now))
            going = {run.id for run in runs if not run.is_finished}
            tickets |= {ticket for ticket, each in handles.items() if each.run_id in going}
    return tickets


def _parse(claim: JobLease) -> _Handle | None:
    try:
        return decoded(_Handle, json.loads(claim.handle or ""))
    except (ValueError, TypeError, RecursionError):
        return None


def _emulation_of(job: Job) -> Job:
    """To the workflow it is a job that needs no device, on the same runners."""
    name, variables = f"{job.name} (emulated)", {**NO_GPUS, **job.variables}
    return replace(
        job, name=name, command=job.emulate or "", accelerator="cpu", variables=variables
    )


def _as_input(job: Job, lane: Lane) -> str:
    """What the generated workflow reads."""
    default = ["self-hosted", lane.accelerator] if lane.uses_accelerator else ["ubuntu-latest"]
    exports = (f"{name}={shlex.quote(value)}" for name, value in job.variables.items())
    return json.dumps(
        {
            "version": 1,
            "name": job.name,
            "script": f"export {' '.join(exports)}\n{job.command}",
            "accelerator": job.accelerator,
            "runs_on": lane.runs_on or default,
            "timeout_minutes": math.ceil(job.timeout_minutes),
        }
    )
