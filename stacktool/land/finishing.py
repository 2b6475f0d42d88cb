"""Once changes are on the trunk: show their PRs as merged, say so, and delete their branches.

The branches go last, and the top PR's last of all, because a rerun finds the stack through them.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from urllib.parse import quote

from stacktool.errors import PushRuleError, UnsettledError
from stacktool.gate.inspection import Case, Inspection
from stacktool.git.transport import RefUpdate
from stacktool.land.advancing import advance, can_show_merged
from stacktool.land.differential import close_revisions
from stacktool.land.remarks import landing_remark
from stacktool.land.retargeting import adopting
from stacktool.model.pull import PullRequest
from stacktool.model.revert_notice import landed_notices
from stacktool.model.words import listed
from stacktool.repo import steps
from stacktool.repo.context import Context
from stacktool.repo.remarks import Remark, is_current, remarks_on
from stacktool.repo.telling import plan_telling

# GitHub notices a push some seconds later. Deleting the branches sooner would close the PRs.
_PAUSES_UNTIL_MERGED = (0.5, 1.0, 2.0, 4.0, 8.0, 15.0)


class Finishing:
    def __init__(
        self,
        context: Context,
        inspection: Inspection,
        cases: Sequence[Case],
        ours: Collection[int],
        asker: str | None = None,
    ) -> None:
        """`ours` are the PRs that this run landed. What others landed and closed is left alone."""
        self._context = context
        self._inspection = inspection
        self._repository = inspection.repository
        self._ours = ours
        self._lander = asker or inspection.repository.viewer
        self._cases = [case for case in cases if self._is_due(case)]
        self._users: dict[str, list[PullRequest]] = {}  # the open PRs from or into each head
        self.notes: list[str] = []

    def _is_due(self, case: Case) -> bool:
        arrival = case.arrival
        if arrival is None or arrival.commit is None:
            return False
        is_by_land = bool(arrival.note or case.proposal.preparers or case.number in self._ours)
        return is_by_land or (case.pull.is_open and arrival.is_current)

    def rehearse(self) -> list[steps.Step]:
        advanced = {case.number for case in self._cases if _advance(case)}
        closing = [case for case in self._open() if not can_show_merged(case)]
        return [*self._merging(), *_closing(closing), *self._telling(), *self._deleting(advanced)]

    def run(self, apply: Callable[[Sequence[steps.Step]], None]) -> None:
        advanced = {case.number for case in self._cases if _advance(case)}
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
        self.notes += close_revisions(self._context, self._inspection, self._current())
        try:
            apply(self._deleting(advanced))
        except PushRuleError as error:
            self.notes.append(f"The branches were kept. {error.message}")

    def _current(self) -> list[Case]:
        return [case for case in self._cases if case.arrival and case.arrival.is_current]

    def _open(self) -> list[Case]:
        return [case for case in self._current() if case.pull.is_open]

    def _merging(self) -> list[steps.Step]:
        groups = tuple(filter(None, map(_advance, self._current())))
        return [steps.Push(groups)] if groups else []

    def _tell_at_once(self, apply: Callable[[Sequence[steps.Step]], None]) -> set[int]:
        remarks = (self._remark(case) for case in self._open())
        added = tuple((r.pull, r.body) for r in remarks if not self._copies_of(r))
        apply([steps.WriteComments(added)] if added else [])
        return {pull.number for pull, _ in added}

    def _await_merged(self, told: Collection[int]) -> None:
        self._context.progress.working("Waiting for GitHub to show the PRs as merged")
        with ThreadPoolExecutor(1) as pool:
            # It stands only if nothing comes between this and the deletions.
            is_next = len(told) == len(self._cases) and not any(map(_has_more_to_do, self._cases))
            heads = [case.pull.head for case in self._cases]
            users = pool.submit(self._read_users, heads) if is_next else None
            self._look_again()
            self._users = users.result() if users and not self._open() else {}
        for pause in _PAUSES_UNTIL_MERGED:
            if not any(map(can_show_merged, self._open())):
                break
            self._context.clock.sleep(pause)
            self._look_again()
        for case in self._open():
            head = case.pull.head_oid
            if head not in (commit.oid for commit in case.proposal.history):
                raise UnsettledError(f"#{case.number} was pushed to while it was landing.")

    def _look_again(self) -> None:
        numbers = [case.number for case in self._open()]
        now = {p.number: p for p in self._context.github.pulls(self._repository.id, numbers)}
        self._cases = [_seen_as(case, now.get(case.number, case.pull)) for case in self._cases]

    def _remark(self, case: Case) -> Remark:
        lander = self._lander if case.number in self._ours else None
        lander = lander or min(case.proposal.preparers, default=None)
        return landing_remark(self._inspection, case, lander)

    def _copies_of(self, remark: Remark) -> int:
        return len(remarks_on(self._context, self._repository, remark.pull, remark.topic))

    def _telling(self, told: Collection[int] = ()) -> list[steps.Step]:
        """Those in `told` have their comment, even if a read that lags has not shown it."""
        once, amended = [], []
        for case in self._cases:
            remark = self._remark(case)
            copies, was_pushed_to = (
                self._copies_of(remark),
                not (case.arrival and case.arrival.is_current),
            )
            if copies and was_pushed_to and case.number in self._ours:
                # Its comment went out before that push was seen.
                amended += [] if is_current(self._context, self._repository, remark) else [remark]
            elif copies > 1 or not (copies or case.number in told):
                once.append(remark)
        kinds = (steps.PostOnce(tuple(once)), steps.KeepCurrent(tuple(amended)))
        return [step for step in kinds if step.remarks]

    def _telling_originals(self) -> list[steps.Step]:
        survey, plan = self._context.github.survey(self._repository.id), []
        for case in self._cases:
            if case.arrival and (commit := case.arrival.commit):
                for number, notice in landed_notices(
                    commit.message, commit.oid, case.number
                ).items():
                    plan += plan_telling(self._context, survey, number, notice)
        return plan

    def _deleting(self, advanced: Collection[int]) -> list[steps.Step]:
        groups = {
            c.number: tuple(self._deletions(c, c.number in advanced)) for c in self._current()
        }
        branches = [update.branch for group in groups.values() for update in group]
        heads = [branch for branch in branches if not branch.endswith(("/base", "/orig", "/next"))]
        users = self._users | self._read_users([head for head in heads if head not in self._users])
        plan: list[steps.Step] = []
        for case in self._current():
            others = [p for p in users.get(case.pull.head, ()) if p.number not in groups]
            if sharing := [f"#{p.number}" for p in others if p.head == case.pull.head]:
                self.notes.append(f"{case.pull.head} was kept for {listed(sharing)}.")
                groups[case.number] = ()
                continue
            # Deleting its base would close a PR.
            for child in others:
                plan += adopting(self._context, self._inspection, child, case.proposal.head.oid)
                self.notes.append(self._about_child(child, case))
        due = tuple(filter(None, groups.values()))
        return [*plan, *([steps.Push(due)] if due else [])]

    def _read_users(self, heads: Sequence[str]) -> dict[str, list[PullRequest]]:
        return self._context.github.open_pulls_using(self._repository.id, heads) if heads else {}

    def _deletions(self, case: Case, was_advanced: bool) -> Iterator[RefUpdate]:
        proposal, head = case.proposal, case.proposal.head.oid
        if branches := proposal.branches:
            if proposal.next_tip:
                yield RefUpdate(branches.slot.next, proposal.next_tip, None)
            for branch, tip in branches.tips.items():
                is_moved = was_advanced and branch == branches.slot.base
                yield RefUpdate(branch, head if is_moved else tip.oid, None)
        elif proposal.head_branch_tip not in (None, head) and case.number in self._ours:
            self.notes.append(f"{case.pull.head} was kept, since it has been pushed to again.")
        elif proposal.head_branch_tip == head and self._is_disposable(case.pull):
            yield RefUpdate(case.pull.head, head, None)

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

    def _about_child(self, child: PullRequest, case: Case) -> str:
        trunk = self._inspection.trunk.name
        return f"#{child.number} stood on #{case.number}, and now targets {trunk}."


def _advance(case: Case) -> tuple[RefUpdate, ...]:
    return advance(case) if case.arrival and case.arrival.is_current else ()


def _has_more_to_do(case: Case) -> bool:
    commit = case.arrival and case.arrival.commit
    return bool(
        commit
        and (commit.message.revisions or landed_notices(commit.message, commit.oid, case.number))
    )


def _closing(cases: Sequence[Case]) -> list[steps.Step]:
    return [steps.ClosePulls(tuple(case.pull for case in cases))] if cases else []


def _seen_as(case: Case, pull: PullRequest) -> Case:
    return replace(case, proposal=replace(case.proposal, pull=pull))
