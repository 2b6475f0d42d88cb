"""Keeping track, over the rounds of one landing, of what is left to tidy up."""

from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from urllib.parse import quote

from stacktool.changes.comments import MarkedComment, is_current, marked_comments
from stacktool.context import Context
from stacktool.errors import PushRuleError, UnsettledError
from stacktool.gate.verdict import PullVerdict, StackVerdict
from stacktool.git.transport import RefUpdate
from stacktool.land.close_revisions import close_revisions
from stacktool.land.comments import landing_remark
from stacktool.land.mark_merged import advance, can_show_merged
from stacktool.land.outcome import LANDED, Landed
from stacktool.land.retarget import adopting
from stacktool.land.routes.choose import EXTERNAL
from stacktool.land.target import LandTarget
from stacktool.model.pulls.pull import PullRequest
from stacktool.model.reverts.notice import landed_notices
from stacktool.model.words import listed
from stacktool.plan import steps
from stacktool.plan.apply import Step
from stacktool.plan.notify import plan_telling
from stacktool.state.journal import Journal
from stacktool.state.lock import clone_lock

# GitHub notices a push some seconds later. Deleting the branches sooner would close the PRs.
_PAUSES_UNTIL_MERGED = (0.5, 1.0, 2.0, 4.0, 8.0, 15.0)


class LandCleanup:
    def __init__(
        self,
        context: Context,
        stack_verdict: StackVerdict,
        verdicts: Sequence[PullVerdict],
        ours: Collection[int],
        asker: str | None = None,
    ) -> None:
        """`ours` are the PRs that this run landed. What others landed and closed is left alone."""
        self._context = context
        self._stack_verdict = stack_verdict
        self._repository = stack_verdict.repository
        self._ours = ours
        self._lander = asker or stack_verdict.repository.viewer
        self._verdicts = [verdict for verdict in verdicts if self._is_due(verdict)]
        self._users: dict[str, list[PullRequest]] = {}  # the open PRs from or into each head
        self.notes: list[str] = []

    def _is_due(self, verdict: PullVerdict) -> bool:
        land_state = verdict.land_state
        if land_state is None or land_state.commit is None:
            return False
        is_by_land = bool(
            land_state.note or verdict.remote_change.preparers or verdict.number in self._ours
        )
        return is_by_land or (verdict.pull.is_open and land_state.is_current)

    def rehearse(self) -> list[Step]:
        advanced = {verdict.number for verdict in self._verdicts if _advance(verdict)}
        closing = [verdict for verdict in self._open() if not can_show_merged(verdict)]
        return [*self._merging(), *_closing(closing), *self._telling(), *self._deleting(advanced)]

    def run(self, apply: Callable[[Sequence[Step]], None]) -> None:
        advanced = {verdict.number for verdict in self._verdicts if _advance(verdict)}
        will_merge = all(map(can_show_merged, self._open()))
        try:
            apply(self._merging())
        except PushRuleError:
            advanced, will_merge = set(), False
        told: set[int] = set()
        if self._open():
            if will_merge:
                # While GitHub notices the push. One read then checks the PRs and the comments.
                told = self._tell_at_once(apply)
            self._await_merged(told)
        apply(_closing(self._open()))
        apply(self._telling(told))
        apply(self._telling_originals())
        self.notes += close_revisions(self._context, self._stack_verdict, self._current())
        try:
            apply(self._deleting(advanced))
        except PushRuleError as error:
            self.notes.append(f"The branches were kept. {error.message}")

    def _current(self) -> list[PullVerdict]:
        return [
            verdict
            for verdict in self._verdicts
            if verdict.land_state and verdict.land_state.is_current
        ]

    def _open(self) -> list[PullVerdict]:
        return [verdict for verdict in self._current() if verdict.pull.is_open]

    def _merging(self) -> list[Step]:
        groups = tuple(filter(None, map(_advance, self._current())))
        return [steps.Push(groups)] if groups else []

    def _tell_at_once(self, apply: Callable[[Sequence[Step]], None]) -> set[int]:
        remarks = (self._remark(verdict) for verdict in self._open())
        added = tuple((r.pull, r.body) for r in remarks if not self._copies_of(r))
        apply([steps.WriteComments(added)] if added else [])
        return {pull.number for pull, _ in added}

    def _await_merged(self, told: Collection[int]) -> None:
        self._context.progress.working("Waiting for GitHub to show the PRs as merged")
        with ThreadPoolExecutor(1) as pool:
            # It stands only if nothing comes between this and the deletions.
            is_next = len(told) == len(self._verdicts) and not any(
                map(_has_more_to_do, self._verdicts)
            )
            heads = [verdict.pull.head for verdict in self._verdicts]
            users = pool.submit(self._read_users, heads) if is_next else None
            self._look_again()
            self._users = users.result() if users and not self._open() else {}
        for pause in _PAUSES_UNTIL_MERGED:
            if not any(map(can_show_merged, self._open())):
                break
            self._context.clock.sleep(pause)
            self._look_again()
        for verdict in self._open():
            head = verdict.pull.head_oid
            if head not in (commit.oid for commit in verdict.remote_change.history):
                raise UnsettledError(f"#{verdict.number} was pushed to while it was landing.")

    def _look_again(self) -> None:
        numbers = [verdict.number for verdict in self._open()]
        now = {p.number: p for p in self._context.github.pulls(self._repository.id, numbers)}
        self._verdicts = [
            _seen_as(verdict, now.get(verdict.number, verdict.pull)) for verdict in self._verdicts
        ]

    def _remark(self, verdict: PullVerdict) -> MarkedComment:
        lander = self._lander if verdict.number in self._ours else None
        lander = lander or min(verdict.remote_change.preparers, default=None)
        return landing_remark(self._stack_verdict, verdict, lander)

    def _copies_of(self, remark: MarkedComment) -> int:
        return len(marked_comments(self._context, self._repository, remark.pull, remark.topic))

    def _telling(self, told: Collection[int] = ()) -> list[Step]:
        """Those in `told` have their comment, even if a read that lags has not shown it."""
        once, amended = [], []
        for verdict in self._verdicts:
            remark = self._remark(verdict)
            copies, was_pushed_to = (
                self._copies_of(remark),
                not (verdict.land_state and verdict.land_state.is_current),
            )
            if copies and was_pushed_to and verdict.number in self._ours:
                # Its comment went out before that push was seen.
                amended += [] if is_current(self._context, self._repository, remark) else [remark]
            elif copies > 1 or not (copies or verdict.number in told):
                once.append(remark)
        kinds = (steps.PostOnce(tuple(once)), steps.KeepCurrent(tuple(amended)))
        return [step for step in kinds if step.comments]

    def _telling_originals(self) -> list[Step]:
        loader, plan = self._context.github.loader(self._repository.id), []
        for verdict in self._verdicts:
            if verdict.land_state and (commit := verdict.land_state.commit):
                for number, notice in landed_notices(
                    commit.message, commit.oid, verdict.number
                ).items():
                    plan += plan_telling(self._context, loader, number, notice)
        return plan

    def _deleting(self, advanced: Collection[int]) -> list[Step]:
        groups = {
            c.number: tuple(self._deletions(c, c.number in advanced)) for c in self._current()
        }
        branches = [update.branch for group in groups.values() for update in group]
        heads = [branch for branch in branches if not branch.endswith(("/base", "/orig", "/next"))]
        users = self._users | self._read_users([head for head in heads if head not in self._users])
        plan: list[Step] = []
        for verdict in self._current():
            others = [p for p in users.get(verdict.pull.head, ()) if p.number not in groups]
            if sharing := [f"#{p.number}" for p in others if p.head == verdict.pull.head]:
                self.notes.append(f"{verdict.pull.head} was kept for {listed(sharing)}.")
                groups[verdict.number] = ()
                continue
            # Deleting its base would close a PR.
            for child in others:
                plan += adopting(
                    self._context, self._stack_verdict, child, verdict.remote_change.head.oid
                )
                self.notes.append(self._about_child(child, verdict))
        due = tuple(filter(None, groups.values()))
        return [*plan, *([steps.Push(due)] if due else [])]

    def _read_users(self, heads: Sequence[str]) -> dict[str, list[PullRequest]]:
        return self._context.github.open_pulls_using(self._repository.id, heads) if heads else {}

    def _deletions(self, verdict: PullVerdict, was_advanced: bool) -> Iterator[RefUpdate]:
        remote_change, head = verdict.remote_change, verdict.remote_change.head.oid
        if branches := remote_change.branches:
            if remote_change.next_tip:
                yield RefUpdate(branches.slot.next, remote_change.next_tip, None)
            for branch, tip in branches.tips.items():
                is_moved = was_advanced and branch == branches.slot.base
                yield RefUpdate(branch, head if is_moved else tip.oid, None)
        elif remote_change.head_branch_tip not in (None, head) and verdict.number in self._ours:
            self.notes.append(f"{verdict.pull.head} was kept, since it has been pushed to again.")
        elif remote_change.head_branch_tip == head and self._is_disposable(verdict.pull):
            yield RefUpdate(verdict.pull.head, head, None)

    def _is_disposable(self, pull: PullRequest) -> bool:
        """A PR can come from a long-lived branch. A reused `gh/` slot has another head by now."""
        repo, github = self._repository, self._context.github
        if pull.head == repo.default_branch or github.is_protected(repo.id, pull.head):
            return False
        # A stacked PR names its trunk only in its text.
        mentioning = github.pulls_that_may_be(repo.id, quote(pull.head))
        markers = {p.number: p.body.marker for p in mentioning if p.is_open}
        if stacked := [
            f"#{n}" for n, marker in markers.items() if marker and marker.base == pull.head
        ]:
            self.notes.append(f"{pull.head} was kept for {listed(stacked)}.")
        return not stacked

    def _about_child(self, child: PullRequest, verdict: PullVerdict) -> str:
        trunk = self._stack_verdict.trunk.name
        return f"#{child.number} stood on #{verdict.number}, and now targets {trunk}."


def _advance(verdict: PullVerdict) -> tuple[RefUpdate, ...]:
    return advance(verdict) if verdict.land_state and verdict.land_state.is_current else ()


def _has_more_to_do(verdict: PullVerdict) -> bool:
    commit = verdict.land_state and verdict.land_state.commit
    return bool(
        commit
        and (commit.message.revisions or landed_notices(commit.message, commit.oid, verdict.number))
    )


def _closing(verdicts: Sequence[PullVerdict]) -> list[Step]:
    return [steps.ClosePulls(tuple(verdict.pull for verdict in verdicts))] if verdicts else []


def _seen_as(verdict: PullVerdict, pull: PullRequest) -> PullVerdict:
    return replace(verdict, remote_change=replace(verdict.remote_change, pull=pull))


class PendingCleanup:
    def __init__(self, context: Context, land_target: LandTarget, asker: str | None) -> None:
        self._context = context
        self._land_target = land_target
        self._asker = asker
        self._settled: set[int] = set()

    def due(self, stack_verdict: StackVerdict, route: str, ours: Collection[int]) -> LandCleanup:
        """An external owner of the trunk tidies up after itself."""
        is_for_us = route != EXTERNAL and stack_verdict.repository.viewer_can_push
        verdicts = self._land_target.verdicts_in(stack_verdict) if is_for_us else []
        unsettled = [verdict for verdict in verdicts if verdict.number not in self._settled]
        return LandCleanup(self._context, stack_verdict, unsettled, ours, self._asker)

    def settle(self, stack_verdict: StackVerdict) -> None:
        self._settled |= {
            number for number, verdict in stack_verdict.verdicts.items() if verdict.land_state
        }

    def record(self, report: Landed) -> None:
        """So that `undo` does not reach past a landing."""
        if landed := [entry for entry in report.entries if entry.action == LANDED]:
            words = f"landed {listed(entry.name for entry in landed)} on {report.trunk}"
            way_back = f"Take it back with `stacktool revert {landed[-1].change.pr} -m REASON`."
            with clone_lock(self._context, "land", dry_run=False):
                Journal(self._context).record_deed("land", words, way_back)
