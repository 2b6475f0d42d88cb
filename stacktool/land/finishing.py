"""Once changes are on the trunk: show their PRs as merged, say so, and delete their branches.

The branches go last, and the top PR's last of all, because a rerun finds the stack through them.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from urllib.parse import quote

from stacktool.errors import PushRuleError, UnsettledError
from stacktool.gate.inspection import Case, Inspection
from stacktool.git.transport import RefUpdate
from stacktool.land.differential import close_revisions
from stacktool.land.remarks import landing_remark
from stacktool.land.retargeting import adopting
from stacktool.model.pull import PullRequest
from stacktool.model.revert_notice import landed_notices
from stacktool.model.words import listed
from stacktool.repo import steps
from stacktool.repo.context import Context
from stacktool.repo.remarks import is_settled
from stacktool.repo.telling import plan_telling

# GitHub notices a push some seconds later. Deleting the branches sooner would close the PRs.
_PAUSES_UNTIL_MERGED = (0.0, 0.5, 1.0, 2.0, 4.0, 8.0, 15.0)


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
        self.notes: list[str] = []

    def _is_due(self, case: Case) -> bool:
        arrival = case.arrival
        if arrival is None or arrival.commit is None:
            return False
        is_by_land = bool(arrival.note or case.proposal.preparers or case.number in self._ours)
        return is_by_land or (case.pull.is_open and arrival.is_current)

    def rehearse(self) -> list[steps.Step]:
        advanced = {case.number for case in self._cases if _advance(case)}
        closing = [case for case in self._open() if case.number not in advanced]
        return [*self._merging(), *_closing(closing), *self._telling(), *self._deleting(advanced)]

    def run(self, apply: Callable[[Sequence[steps.Step]], None]) -> None:
        advanced = {case.number for case in self._cases if _advance(case)}
        try:
            apply(self._merging())
        except PushRuleError:
            advanced = set()
        if self._open():
            self._await_merged()
        apply(_closing(self._open()))
        apply(self._telling())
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
        """GitHub shows a PR as merged once its base contains its head."""
        groups = tuple(filter(None, map(_advance, self._current())))
        return [steps.Push(groups)] if groups else []

    def _await_merged(self) -> None:
        self._context.progress.working("Waiting for GitHub to show the PRs as merged")
        for pause in _PAUSES_UNTIL_MERGED:
            self._context.clock.sleep(pause)
            numbers = [case.number for case in self._open()]
            now = {p.number: p for p in self._context.github.pulls(self._repository.id, numbers)}
            self._cases = [_seen_as(case, now.get(case.number, case.pull)) for case in self._cases]
            if not any(map(_can_show_merged, self._open())):
                break
        for case in self._open():
            head = case.pull.head_oid
            if head not in (commit.oid for commit in case.proposal.history):
                raise UnsettledError(f"#{case.number} was pushed to while it was landing.")

    def _telling(self) -> list[steps.Step]:
        remarks = []
        for case in self._cases:
            lander = self._lander if case.number in self._ours else None
            lander = lander or min(case.proposal.preparers, default=None)
            remarks.append(landing_remark(self._inspection, case, lander))
        due = tuple(r for r in remarks if not is_settled(self._context, self._repository, r))
        return [steps.PostOnce(due)] if due else []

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
        users = self._context.github.open_pulls_using(self._repository.id, heads) if heads else {}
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


def _can_show_merged(case: Case) -> bool:
    branches = case.proposal.branches
    return case.pull.is_stacked and branches is not None and branches.base == branches.merge_base


def _advance(case: Case) -> tuple[RefUpdate, ...]:
    branches, head = case.proposal.branches, case.proposal.head.oid
    is_due = (
        case.pull.is_open and _can_show_merged(case) and case.arrival and case.arrival.is_current
    )
    if not (is_due and branches and branches.base and branches.base.oid != head):
        return ()
    # The second changes nothing, but fails the push if the head is no longer the one that landed.
    return RefUpdate(branches.slot.base, branches.base.oid, head), RefUpdate(
        branches.slot.head, head, head
    )


def _closing(cases: Sequence[Case]) -> list[steps.Step]:
    return [steps.ClosePulls(tuple(case.pull for case in cases))] if cases else []


def _seen_as(case: Case, pull: PullRequest) -> Case:
    return replace(case, proposal=replace(case.proposal, pull=pull))
