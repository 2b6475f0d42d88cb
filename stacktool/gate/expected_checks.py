"""The checks that a PR's head should have and lacks: its earlier heads', and those of CI files.

CI takes a while to report on a push, and may rightly leave a check out, as a path filter does. So
a check is expected only for a grace period, unless it had not passed on the earlier head.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from stacktool.changes.remote_change import RemoteChange
from stacktool.context import Context
from stacktool.gate.ci_files import PUSH, READY, CiFiles, FilteredWorkflow, PullEvent
from stacktool.gate.earlier_diffs import diffs_at
from stacktool.git import diffs
from stacktool.model.pulls.pull import Check, CheckState, Feedback
from stacktool.model.remote import RepoId
from stacktool.model.settings.config import Config

_GRACE_SECONDS = 10 * 60
_REOPENED = "reopened"


class ExpectedChecks:
    """Finds the checks that have yet to report on the heads of some PRs."""

    def __init__(self, context: Context, repo: RepoId, config: Config, files: CiFiles) -> None:
        self._context = context
        self._github = context.github
        self._now = context.clock.now()
        self._repo = repo
        self._config = config
        self._files = files
        self._has_changed: dict[tuple[int, str], bool] = {}
        self._pushed: dict[int, float] = {}

    def of(self, pulls: Sequence[tuple[RemoteChange, Feedback]]) -> dict[int, list[Check]]:
        """By PR. Those of an earlier head are as they last stood, or failed if skipped since."""
        pushed = {change.number: self._push_time(change, feedback) for change, feedback in pulls}
        self._pushed |= pushed
        heads = dict.fromkeys(
            head.oid
            for change, feedback in pulls
            if self._is_recent(pushed[change.number])
            or not all(head.has_passed for head in feedback.checked_heads)
            for head in feedback.checked_heads
        )
        earlier = self._github.checks(self._repo, heads) if heads else {}
        expected = {}
        for change, feedback in pulls:
            checks = self._of_earlier_heads(change, feedback, earlier)
            if not self._is_recent(pushed[change.number]):
                checks = self._after_grace(change, feedback, checks)
            named = {check.workflow for check in checks}
            due = self._of_files(change, feedback, pushed[change.number])
            expected[change.number] = [*checks, *(c for c in due if c.workflow not in named)]
        return expected

    def filtered_out(self, change: RemoteChange, feedback: Feedback) -> list[FilteredWorkflow]:
        """The workflows that will never report on one of those PRs, only because of its base."""
        pushed = self._pushed[change.number]
        base = _base_at(change, feedback, max(pushed, change.pull.created.timestamp()))
        if base == change.trunk.name:
            return []
        events = [event for _, event in _events(change, feedback, pushed)]
        found = self._files.filtered_out(change, base, events)
        return [workflow for workflow in found if workflow.file not in feedback.workflows]

    def _is_recent(self, time: float) -> bool:
        return abs(self._now - time) < _GRACE_SECONDS

    def _push_time(self, change: RemoteChange, feedback: Feedback) -> float:
        """GitHub's log of pushes takes requests, so it is read only where it could matter."""
        pull, forced = change.pull, feedback.last_forced
        times = [change.head.time, forced.timestamp() if forced else 0]
        known = max(times, key=lambda time: (self._is_recent(time), time))
        # `submit` makes a stacked PR's head as it pushes, and any push updates the PR.
        if self._is_recent(known) or pull.slot or not self._is_recent(pull.updated.timestamp()):
            return known
        is_bare = feedback.checked_heads and not feedback.checks
        if not (is_bare or self._of_files(change, feedback, self._now)):
            return known
        pushes = self._github.conversations.pushes(self._repo, pull.number)
        is_logged = pushes and pushes[0].head == change.head.oid
        return pushes[0].time.timestamp() if is_logged else known

    def _of_files(self, change: RemoteChange, feedback: Feedback, pushed: float) -> list[Check]:
        events = [
            event for time, event in _events(change, feedback, pushed) if self._is_recent(time)
        ]
        names = self._files.workflows_for(change, events, feedback.workflows)
        names = sorted({*names, *self._skipped_too_early(change, feedback, events)})
        other_ci = self._files.other_ci_for(change) if events else []
        if other_ci and all(check.workflow for check in self._tests(feedback.checks)):
            names += other_ci
        return [
            Check(name, CheckState.PENDING, None, workflow=name, is_whole_workflow=True)
            for name in names
        ]

    def _skipped_too_early(
        self, change: RemoteChange, feedback: Feedback, events: Sequence[PullEvent]
    ) -> list[str]:
        """What a workflow skipped while the PR was a draft, or closed, is still to come."""
        since = max(filter(None, [feedback.last_ready, feedback.last_reopened]), default=None)
        early = {
            name for name, ran in feedback.skipping_workflows.items() if since and ran <= since
        }
        if not early:
            return []
        reported = feedback.workflows - early
        restarts = [event for event in events if event.action in (READY, _REOPENED)]
        ran_a_job = {check.workflow for check in feedback.checks if not check.is_skipped}
        return [
            *self._files.workflows_for(change, restarts, reported),
            *(n for n in self._files.workflows_for(change, events, reported) if n not in ran_a_job),
        ]

    def _of_earlier_heads(
        self, change: RemoteChange, feedback: Feedback, earlier: Mapping[str, list[Check]]
    ) -> list[Check]:
        latest: dict[str, tuple[Check, str]] = {}
        for head in feedback.checked_heads:
            checks = self._tests(earlier[head.oid]) if head.oid in earlier else []
            # Of several with one name, a failure stands for all.
            checks.sort(key=lambda check: check.state is CheckState.FAILED)
            latest |= {c.name.lower(): (c, head.oid) for c in checks if not c.is_skipped}
        ran = {check.name.lower() for check in feedback.checks if not check.is_skipped}
        skipped = {check.name.lower() for check in feedback.checks} - ran
        expected = []
        for name, (check, oid) in latest.items():
            # A skipped job has no matrix, and so may lack the name under which it failed.
            may_be_skipped = name in skipped or check.workflow in feedback.skipping_workflows
            is_unanswered = may_be_skipped and check.state is not CheckState.PASSED
            if name not in ran and is_unanswered and not self._has_changed_since(change, oid):
                expected.append(replace(check, state=CheckState.FAILED, is_skipped=True))
            elif name not in ran | skipped:
                expected.append(check)
        return expected

    def _has_changed_since(self, change: RemoteChange, head: str) -> bool:
        """False if the diff at that head can no longer be told."""
        if (change.number, head) not in self._has_changed:
            then, now = diffs_at(self._context, change, {head}).get(head), change.trees
            self._has_changed[change.number, head] = bool(
                then
                and now
                and not diffs.same_diff(self._context.clone, change.trunk.tip, then, now)
            )
        return self._has_changed[change.number, head]

    def _after_grace(
        self, change: RemoteChange, feedback: Feedback, checks: Iterable[Check]
    ) -> list[Check]:
        """One that never ended counts as failed. A job is gone if its workflow does without it."""
        return [
            replace(check, state=CheckState.FAILED)
            for check in checks
            if check.state is not CheckState.PASSED
            and (check.is_skipped or check.workflow not in feedback.workflows)
            and not (check.workflow and self._files.is_left_out_by_paths(change, check.workflow))
        ]

    def _tests(self, checks: Iterable[Check]) -> list[Check]:
        """Without lanes, whose results are reused from head to head, or runs that may be lanes'."""
        from stacktool.model.settings.lanes import STATUS_PREFIX  # Slow to load, seldom needed.

        config = self._config
        pushes_tags = config.has_lanes and any(lane.by_tag for lane in config.lanes.values())
        return [
            check
            for check in checks
            if not (check.is_bookkeeping or check.name.lower().startswith(STATUS_PREFIX))
            and not (pushes_tags and check.is_from_push)
        ]


def _events(
    change: RemoteChange, feedback: Feedback, pushed: float
) -> list[tuple[float, PullEvent]]:
    """What has happened to the PR with this head that can start a workflow, and when."""
    pull, opened = change.pull, change.pull.created.timestamp()
    arrived = max(pushed, opened)
    actions = [(arrived, "synchronize" if pushed > opened else "opened")]
    for time, action in ((feedback.last_reopened, _REOPENED), (feedback.last_ready, READY)):
        actions += [(time.timestamp(), action)] if time else []
    events = [] if pull.from_fork else [(pushed, PullEvent(PUSH, pull.head))]
    if feedback.last_retarget and (moved := feedback.last_retarget[0].timestamp()) >= arrived:
        events.append((moved, PullEvent("edited", pull.base)))
    return events + [(t, PullEvent(action, _base_at(change, feedback, t))) for t, action in actions]


def _base_at(change: RemoteChange, feedback: Feedback, time: float) -> str:
    retarget = feedback.last_retarget
    return retarget[1] if retarget and retarget[0].timestamp() >= time else change.pull.base
