"""`land`: now if the stack is ready, and otherwise as soon as it is."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import click

from stacktool.bot.command_context import (
    Answer,
    CommandContext,
    CommandState,
    CommandTask,
    Permission,
)
from stacktool.bot.landing import as_the_bot
from stacktool.bot.outcomes import answer_for
from stacktool.bot.pinned_heads import UnpinnedError, agreed_heads, check_remembered
from stacktool.bot.retarget import point_back
from stacktool.bot.tables import stack_list
from stacktool.errors import RefusedError, StacktoolError
from stacktool.gate.verdict import PullVerdict, StackVerdict
from stacktool.land import workflow
from stacktool.land.options import LandOptions
from stacktool.land.outcome import (
    LANDED,
    SKIPPED,
    Landed,
    MoveIsDueError,
    StoppedError,
    UnfinishedError,
    WaitingError,
)
from stacktool.land.target import is_in_hand
from stacktool.model.markdown import code_span
from stacktool.model.settings.lanes import LOCAL
from stacktool.model.words import listed
from stacktool.query.pull_status import inspect_pull

_PIN = re.compile(r"#?([1-9][0-9]{0,8})=([0-9a-f]{40}|[0-9a-f]{64})")


@click.command()
@click.option("-f", "--force", "reason", metavar="REASON", help="Skip all checks, never review.")
@click.option("-i", "--ignore-failing", is_flag=True, help="Waive the checks that are red now.")
@click.option("--head", "pins", metavar="PR=COMMIT", multiple=True, help="Land only this head.")
def land(reason: str | None, ignore_failing: bool, pins: Sequence[str]) -> CommandTask:
    """Land this PR and those below it, once they are ready."""
    if reason is not None and not reason.strip():
        raise click.UsageError("-f needs a reason, which is kept on record.")
    if reason and ignore_failing:
        raise click.UsageError("-f covers -i; give only one of them.")
    matches = [match for pin in pins if (match := _PIN.fullmatch(pin))]
    if len(matches) != len(pins):
        raise click.UsageError("--head takes a PR's number, =, and the whole id of its head.")
    named = {int(match[1]): match[2] for match in matches}
    options = LandOptions(
        wait=True,
        ignore_failing=ignore_failing,
        force_reason=reason and " ".join(reason.split()),
    )
    return CommandTask(
        Permission.WRITE,
        run=lambda ctx: _LandCommand(ctx, options, named).run(),
        look=lambda ctx: _LandCommand(ctx, options, named).look(),
        retest=lambda ctx: _LandCommand(ctx, options, named).retest(),
    )


class _LandCommand:
    def __init__(self, ctx: CommandContext, options: LandOptions, named: Mapping[int, str]) -> None:
        self._ctx = ctx
        self._options = as_the_bot(ctx, options)
        self._named = named
        self._remembered: Mapping[int, str] = {}
        self._queued: int | None = None
        if (last := ctx.last_answer) and last.state is CommandState.WAITING:
            ignored = last.waived if options.ignore_failing else {}
            self._options = replace(
                self._options, ignore_failing=False, ignored=ignored, retested=last.retested
            )
            self._remembered, self._queued = {} if named else last.heads, last.queued
        # Asked before the trunk is read, or a PR that is merged in between would seem let go.
        self._is_still_queued = self._queued is not None and self._is_queued(self._queued)

    def look(self) -> Answer | None:
        try:
            if self._canceller or not self._verdicts or self._was_let_go:
                return None
            is_in_hand_now = any(is_in_hand(c, b) for c in self._verdicts for b in c.blockers)
            if (answer := self._not_yet()) or not (is_in_hand_now or self._options.retested):
                return answer
            return self._without_a_move(self._options)
        except UnpinnedError:
            return None

    def retest(self) -> bool:
        try:
            if self._canceller or not self._verdicts or self._not_yet():
                return False
        except UnpinnedError:
            return False
        offer = self._ctx.bot_repo.setup.offer
        return self._without_a_move(replace(self._options, offer=offer)) is None

    def run(self) -> Answer:
        try:
            if self._verdicts and self._canceller:
                self._retreat()
                return Answer(f"Cancelled by {code_span(self._canceller)}.", CommandState.CANCELLED)
            self._check_waiver()
            answer = self._let_go() or self._not_yet() or self._land(self._options)
        except UnpinnedError:
            self._retreat()
            raise
        if answer.state is CommandState.WAITING:  # It may wait for lanes that nobody has started.
            return replace(answer, new_heads=(self._ctx.pull.number,))
        return answer

    @cached_property
    def _stack_verdict(self) -> StackVerdict:
        context, pull = self._ctx.context, self._ctx.pull
        loader = context.github.loader(self._ctx.repository.id)
        return inspect_pull(context, loader, pull, None, self._options.waiver)

    @cached_property
    def _verdicts(self) -> list[PullVerdict]:
        """Those that have yet to land."""
        stack = self._stack_verdict.stack_of(self._ctx.pull.number)
        if stack[-1].land_state:
            return []
        return [*(verdict for verdict in stack[:-1] if not verdict.land_state), stack[-1].as_top()]

    @cached_property
    def _agreed(self) -> dict[int, str]:
        named = self._named or self._remembered
        return agreed_heads(self._ctx, self._stack_verdict, self._open_verdicts, named)

    @property
    def _open_verdicts(self) -> list[PullVerdict]:
        return [verdict for verdict in self._verdicts if verdict.pull.is_open]

    @property
    def _canceller(self) -> str | None:
        return next((other.asker for other in self._ctx.later if other.verb == "cancel"), None)

    @property
    def _was_let_go(self) -> bool:
        return not self._is_still_queued and self._queued in {c.number for c in self._open_verdicts}

    @property
    def _again(self) -> str:
        return code_span(f"@{self._ctx.bot_name} land")

    def _is_queued(self, number: int) -> bool:
        return self._ctx.bot_repo.github.is_queued(self._ctx.repository.id, number)

    def _let_go(self) -> Answer | None:
        """To queue it again would have it fail there without end."""
        if not (self._was_let_go and self._agreed):
            return None
        self._retreat()
        lead = f"The merge queue let #{self._queued} go without merging it."
        return Answer(f"{lead} See why, then say {self._again} again.", CommandState.REFUSED)

    def _check_waiver(self) -> None:
        """The bot may be allowed past the trunk's rules, and must not lend that to every writer."""
        ctx, rules = self._ctx, self._stack_verdict.rules
        waived = {name.lower() for verdict in self._verdicts for name in verdict.checks.waived}
        is_forced = self._verdicts and self._options.force_reason  # A new head's are waived too.
        required = [
            check.name for check in rules.checks if is_forced or check.name.lower() in waived
        ]
        rest, repo = ctx.bot_repo.github.rest, ctx.repository.id
        if required and rest.permission(repo, ctx.asker) != "admin":
            raise RefusedError(
                f"The rules of {self._stack_verdict.trunk.name} require {listed(required)}.",
                "Only an admin can waive that.",
            )

    def _not_yet(self) -> Answer | None:
        heads = self._agreed if self._verdicts else {}
        if self._is_still_queued and self._queued in heads:
            return self._in_queue(self._queued)
        blockers = [
            (verdict, blocker) for verdict in self._verdicts for blocker in verdict.blockers
        ]
        if all(is_in_hand(verdict, blocker) for verdict, blocker in blockers):
            return None
        if not all(blocker.can_be_awaited for _, blocker in blockers):
            return None  # `land` says so, and puts back what it had begun.
        rows = [(c.number, f"at {heads[c.number]}", c.blockers) for c in self._verdicts]
        trunk = code_span(self._stack_verdict.trunk.name)
        lead = f"I will land this on {trunk} as soon as it is ready."
        return self._waiting(lead, stack_list(rows))

    def _without_a_move(self, options: LandOptions) -> Answer | None:
        """Keeps the lanes going, which needs no claim. None unless there is only waiting to do."""
        try:
            answer = self._land(replace(options, may_move=False))
        except MoveIsDueError:
            return None
        except StacktoolError as error:
            if answer_for(error) is None:
                raise
            return None
        return answer if answer.state is CommandState.WAITING else None

    def _land(self, options: LandOptions) -> Answer:
        ctx = self._ctx
        if self._remembered:
            check_remembered(ctx, self._open_verdicts, self._remembered)
        options = replace(
            options,
            heads={verdict.number: verdict.remote_change.head.oid for verdict in self._verdicts},
        )
        try:
            landed = workflow.land(ctx.context, str(ctx.pull.number), options)
        except StoppedError as stopped:
            return self._stopped(stopped)
        is_new = any(entry.action == LANDED for entry in landed.entries)
        return Answer(
            "\n\n".join([f"This is on {code_span(landed.trunk)}.", *_account(landed)]),
            pushed_trunk=landed.trunk if is_new else None,
        )

    def _stopped(self, stopped: StoppedError) -> Answer:
        error, outcome = stopped.error, stopped.outcome
        blockers = [blocker for entry in outcome.entries for blocker in entry.blockers]
        is_awaitable = all(blocker.can_be_awaited for blocker in blockers)
        has_landed_some = any(entry.action == LANDED for entry in outcome.entries)
        trunk = outcome.trunk if has_landed_some else None
        is_retest_due = bool(outcome.retested) and isinstance(error, UnfinishedError)
        if is_awaitable and (
            isinstance(error, WaitingError)
            or (blockers and (error.exit_code == 3 or is_retest_due))
        ):
            lowest = next((e.change.pr for e in outcome.entries if e.action == SKIPPED), None)
            if lowest and self._stack_verdict.rules.has_queue and self._is_queued(lowest):
                answer = self._in_queue(lowest)
            else:
                is_ours = LOCAL in self._ctx.bot_repo.setup.offer.executors
                account = _account(outcome, with_cures=not (is_ours and outcome.retested))
                answer = self._waiting("Landing has begun; I will finish it.", *account)
            return replace(answer, pushed_trunk=trunk, retested=outcome.retested)
        if is_awaitable:
            raise error from stopped
        lead = f"This cannot land as it is. Clear what is listed, then say {self._again} again."
        return Answer(
            "\n\n".join([lead, *_account(outcome)]), CommandState.REFUSED, pushed_trunk=trunk
        )

    def _in_queue(self, number: int | None) -> Answer:
        lead = f"#{number} is in the merge queue. I will go on when it is through."
        return self._waiting(lead, queued=number)

    def _waiting(self, lead: str, *paragraphs: str, queued: int | None = None) -> Answer:
        ctx = self._ctx
        if any(other.verb == "land" and other.state is CommandState.WAITING for other in ctx.later):
            return Answer("A later command has taken its place.", CommandState.CANCELLED)
        cancel = f"A push cancels this, and so does {code_span(f'@{ctx.bot_name} cancel')}."
        return Answer(
            "\n\n".join([lead, *paragraphs, *([] if queued else [cancel])]),
            CommandState.WAITING,
            heads=self._agreed,
            waived=self._options.ignored
            or {c.number: c.checks.waived for c in self._verdicts if self._options.ignore_failing},
            trunk=self._stack_verdict.trunk.name,
            queued=queued,
            retested=self._options.retested,
        )

    def _retreat(self) -> None:
        if self._ctx.asker in (bottom := self._verdicts[0]).remote_change.preparers:
            point_back(self._ctx.context, self._stack_verdict.repository, bottom)


def _account(landed: Landed, *, with_cures: bool = True) -> list[str]:
    rows = [
        (
            entry.change.pr,
            "has not landed" if entry.action == SKIPPED else f"in {entry.change.commit or 'it'}",
            [each if with_cures else replace(each, cure=None) for each in entry.blockers],
        )
        for entry in landed.entries
    ]
    return [stack_list(rows), *map(code_span, landed.notes)]
