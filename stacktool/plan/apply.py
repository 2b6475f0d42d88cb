"""Apply: carry out a plan's steps. The caller holds the clone's lock."""

import random
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Protocol, TypeVar, assert_never

from stacktool.context import Context
from stacktool.errors import MergeDeclinedError, UnsettledError
from stacktool.git import diffs
from stacktool.model.pulls.layout import Slot
from stacktool.model.pulls.pull import PullEdit, PullRequest, Repository
from stacktool.model.pulls.text_merge import TextIntent, TextOutcome
from stacktool.model.runtime import Clock, Progress
from stacktool.model.words import counted
from stacktool.plan import steps
from stacktool.plan.comments import keep_current, post_once
from stacktool.plan.native_stacks import Unstacker
from stacktool.state.journal import Journal

_PAUSES = (0.0, 0.5, 1.0, 2.0, 4.0, 8.0, 15.0)


def await_heads(context: Context, repository: Repository, heads: Mapping[int, str]) -> None:
    lagging = list(heads)
    for pause in _PAUSES:
        context.clock.sleep(pause)
        pulls = context.github.pulls(repository.id, lagging)
        if not (lagging := [pull.number for pull in pulls if pull.head_oid != heads[pull.number]]):
            return
    raise UnsettledError(f"GitHub does not show the newest head of #{lagging[0]} yet.")


Result = TypeVar("Result")

_PAUSES_BETWEEN_LOOKS = (0.5, 2.0, 5.0)


class Waiter(Protocol):
    @property
    def clock(self) -> Clock: ...

    @property
    def progress(self) -> Progress: ...


def racing_pauses() -> Iterator[float]:
    """Each lost race means that someone else got through, so a crowd needs more tries than a fault.

    They are uneven, or those who collided would collide again.
    """
    return (min(0.2 * 1.5**tries, 5) * random.uniform(0.5, 1.5) for tries in range(12))


def until_settled(
    context: Waiter,
    look_plan_apply: Callable[[], Result],
    pauses: Iterable[float] = _PAUSES_BETWEEN_LOOKS,
) -> Result:
    """After a lost answer or a lost race, start from a fresh look rather than repeat the write."""
    for pause in pauses:
        try:
            return look_plan_apply()
        except UnsettledError:
            context.progress.working("Checking what went through")
            context.clock.sleep(pause)
    return look_plan_apply()


def _insist(reason: str | None, purpose: str) -> None:
    if reason:
        hint = "Put that right, then run the same command again; it continues from here."
        raise MergeDeclinedError(f"GitHub would not {purpose}: {reason}", hint)


class Applier:
    """Carries out steps, and keeps what they brought to light."""

    def __init__(self, context: Context, journal: Journal, command: str) -> None:
        self._context = context
        self._journal = journal
        self._command = command
        self.head_now: str | None = None
        self.opened: dict[Slot, PullRequest] = {}
        self.texts: dict[int, TextOutcome] = {}
        self.declined: list[str] = []
        self.unstacker = Unstacker(context)

    def move_head(self, step: steps.MoveHead) -> None:
        self._journal.record_move(self._command, step.head.ref, step.head.oid, step.new)
        self._context.clone.move_head(step.head, step.new, f"stacktool {self._command}")
        self.head_now = step.new

    def apply(self, repository: Repository, plan: Iterable[steps.Step]) -> None:
        planned = list(plan)
        for place, step in enumerate(planned):
            if isinstance(step, steps.EditPulls) and step.beside_push:
                push = max(n for n in range(place) if isinstance(planned[n], steps.Push))
                self.apply(repository, planned[:push])
                self._edit_pulls(repository, step.intents, planned[push:place])
                self.apply(repository, planned[place + 1 :])
                return
        for step in planned:
            self._apply(repository, step)

    def _apply(self, repository: Repository, step: steps.Step) -> None:
        github, working = self._context.github, self._context.progress.working
        match step:
            case steps.MoveHead():
                self.move_head(step)
            case steps.BeginAttempts(attempts):
                self._journal.begin(attempts)
            case steps.SettleAttempts(slots):
                self._journal.settle(slots)
            case steps.Push(groups):
                working("Pushing")
                self._context.transport.push(groups)
            case steps.CreatePulls(pulls):
                working(f"Opening {counted(len(pulls), 'pull request')}")
                created = github.create_pulls(repository, pulls)
                self.opened |= {pull.slot: pull for pull in created if pull.slot}
            case steps.EditRevision(number, intent):
                github.edit_pulls(repository.id, [number], intent.edit)
            case steps.AddComment(pull, text):
                github.add_comment(pull, text)
            case steps.WriteComments(added, edited, deleted):
                working("Commenting")
                github.add_comments(added)
                github.edit_comments(edited)
                for pull, comment in deleted:
                    github.delete_comment(pull, comment)
            case steps.AwaitHeads(heads):
                working("Waiting for GitHub to notice the push")
                await_heads(self._context, repository, heads)
            case steps.PostOnce(remarks):
                working("Commenting")
                post_once(self._context, repository, remarks)
            case steps.KeepCurrent(remarks):
                keep_current(self._context, repository, remarks)
            case steps.PostStatuses(statuses):
                github.post_statuses(repository.id, statuses)
            case steps.Retarget(pull, base):
                self.unstacker.retarget(repository, pull, base)
            case steps.UpdateBranch(pull, head):
                reason = github.merges.update_branch(repository.id, pull.number, head)
                _insist(reason, f"bring #{pull.number} up to date")
            case steps.MergePull(merge):
                working(f"Merging #{merge.pull.number}")
                self.unstacker.before_merging(repository, merge.pull)
                _insist(github.merges.merge(repository.id, merge), f"merge #{merge.pull.number}")
            case steps.EditPulls(intents):
                self._edit_pulls(repository, intents, [])
            case steps.RequestReviews(number, names):
                working(f"Requesting reviews of #{number}")
                self._request_reviews(repository, number, names)
            case steps.AddLabels(number, labels):
                working(f"Labelling #{number}")
                if reason := github.rest.add_labels(repository.id, number, labels):
                    self.declined.append(f"#{number} could not be labelled: {reason}")
            case steps.RemoveLabel(number, label):
                github.rest.remove_label(repository.id, number, label)
            case steps.ReopenPulls(pulls):
                github.reopen_pulls(pulls)
            case steps.ClosePulls(pulls):
                github.close_pulls(pulls)
            case steps.MarkReady(pulls):
                github.mark_ready(pulls)
            case _:
                assert_never(step)

    def _edit_pulls(
        self, repository: Repository, intents: Mapping[int, TextIntent], beside: list[steps.Step]
    ) -> None:
        activity = f"Updating the text of {counted(len(intents), 'pull request')}"

        def push() -> None:
            self.apply(repository, beside)
            self._context.progress.working(activity)

        self._context.progress.working(activity)
        self._context.github.edit_pulls(
            repository.id, list(intents), partial(self._edit, intents), push if beside else None
        )

    def _edit(self, intents: Mapping[int, TextIntent], pull: PullRequest) -> PullEdit | None:
        outcome = intents[pull.number].resolve(pull, partial(diffs.merge_text, self._context.clone))
        self.texts[pull.number] = outcome
        return outcome.edit

    def _request_reviews(self, repository: Repository, number: int, names: tuple[str, ...]) -> None:
        if not (reason := self._context.github.rest.request_reviews(repository.id, number, names)):
            return
        if len(names) == 1:
            self.declined.append(f"{names[0]} could not be asked to review #{number}: {reason}")
            return
        for name in names:  # One bad name makes GitHub turn down all of them.
            self._request_reviews(repository, number, (name,))
