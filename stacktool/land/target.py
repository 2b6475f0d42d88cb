"""From a target, or from the current stack, to the PR that is to land with those below it."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

from stacktool.changes import policy
from stacktool.changes.find_pull import find_pull
from stacktool.changes.summary import Summary
from stacktool.changes.targets import Target, parse_target
from stacktool.changes.trunk import find_trunk, remote_trunk
from stacktool.context import Context
from stacktool.errors import RefusedError, UsageError
from stacktool.gate.blockers import AWAITING_CI, Blocker, Cause
from stacktool.gate.checks import Waiver
from stacktool.gate.verdict import PullVerdict, StackVerdict, inspect
from stacktool.github.reads import PullKey, PullLoader
from stacktool.land.options import LandOptions
from stacktool.land.outcome import SKIPPED, UNCHANGED, Landed, LandRow, blocked
from stacktool.model.reverts.history import ChangeState
from stacktool.query.pull_status import inspect_pull
from stacktool.query.status import ChangeStatus, Local, assess


@dataclass(frozen=True)
class LandTarget:
    stack_verdict: StackVerdict
    top: int
    left: tuple[LandRow, ...] = ()  # the changes of the current stack above it

    def verdicts_in(self, stack_verdict: StackVerdict) -> list[PullVerdict]:
        """Bottom first. A later look alone would miss the PRs that landed and left the stack."""
        stacks = (*self.stack_verdict.stack_of(self.top), *stack_verdict.stack_of(self.top))
        lower = dict.fromkeys(verdict.number for verdict in stacks if verdict.number != self.top)
        return [stack_verdict.verdicts[number] for number in (*lower, self.top)]


def take_aim(context: Context, words: str | None, options: LandOptions) -> LandTarget | Landed:
    """A `Landed` where there is no PR to act on."""
    target = None if words is None else parse_target(context, words)
    return find_land_target(context, context.github.loader(context.remote.repo), target, options)


def find_land_target(
    context: Context, loader: PullLoader, target: Target | None, options: LandOptions
) -> LandTarget | Landed:
    try:
        if target is None or target.commit:
            return _at_current_stack(context, target, options)
        pull = find_pull(context, target, loader)[1]
        return LandTarget(
            inspect_pull(context, loader, pull, options.base, options.waiver), pull.number
        )
    except UsageError:
        if target and not target.number and (landed := _on_trunk(context, target, options)):
            return landed
        raise


def look_again(context: Context, land_target: LandTarget, waiver: Waiver) -> StackVerdict:
    verdicts, name = (
        land_target.stack_verdict.stack_of(land_target.top),
        land_target.stack_verdict.trunk.name,
    )
    loader = context.github.loader(context.remote.repo)
    loader.ask([PullKey(verdict.number, verdict.pull.slot) for verdict in verdicts], [name])
    return inspect(
        context, loader, remote_trunk(loader, name), [c.number for c in verdicts], waiver
    )


def is_in_hand(verdict: PullVerdict, blocker: Blocker) -> bool:
    """The merge route has started these checks itself, so it waits for them unasked."""
    return blocker.cause in AWAITING_CI and (
        verdict.remote_change.preparation is not None and verdict.remote_change.is_lands_own
    )


def _at_current_stack(
    context: Context, target: Target | None, options: LandOptions
) -> LandTarget | Landed:
    snapshot, stack_verdict, statuses = assess(context, options.base, options.waiver)
    trunk = stack_verdict.trunk.name
    if target:
        statuses = statuses[: snapshot.changes.index(target.find_in(snapshot.changes)) + 1]
    statuses = [status for status in statuses if status.local is not Local.EMPTY]
    if not statuses:
        return Landed(
            trunk, (), notes=(f"Nothing to land: HEAD has no changes that {trunk} lacks.",)
        )

    def is_ready(status: ChangeStatus) -> bool:
        verdict = stack_verdict.verdicts.get(status.change.pr or 0)
        return all(
            blocker.cause is Cause.BELOW
            or (options.wait and blocker.can_be_awaited)
            or (verdict and is_in_hand(verdict, blocker))
            for blocker in status.blockers
        )

    run = list(takewhile(is_ready, statuses))
    left = _entries(statuses[len(run) :])
    numbers = [s.change.pr for s in run if s.change.pr and s.change.pr in stack_verdict.verdicts]
    if left and (target or not numbers):
        refusal = blocked(Landed(trunk, _entries(statuses)), has_written=False)
        if not any(status.change.pr for status in statuses):
            refusal.error.hint = (
                "Run `stacktool submit`, or name an ordinary PR: `stacktool land N`"
            )
        raise refusal
    if not numbers:
        return Landed(trunk, _entries(run))
    return LandTarget(stack_verdict, numbers[-1], left)


def _entries(statuses: Sequence[ChangeStatus]) -> tuple[LandRow, ...]:
    return tuple(
        LandRow(status.change, SKIPPED if status.wants_to_land else UNCHANGED, status.blockers)
        for status in statuses
    )


def _on_trunk(context: Context, target: Target, options: LandOptions) -> Landed | None:
    """For a revision that never had a PR here, or a commit of the trunk."""
    from stacktool.changes.history.ledger import consult

    trunk = find_trunk(context, options.base)
    config = policy.usable_trunk_config(context.clone, trunk)[0]
    timeline = consult(context, trunk, lambda ledger: ledger.of_target(target, config))
    if timeline is None:
        return None
    if timeline.state is ChangeState.REVERTED:
        raise RefusedError(
            f"{target.words} landed on {trunk.name}, but was reverted.",
            f"Bring it back with `stacktool reland {timeline.revision or timeline.commit}`.",
        )
    url = context.remote.repo.pull_url(timeline.pr) if timeline.pr else None
    summary = Summary(
        timeline.commit, timeline.title, timeline.pr, url, None, None, timeline.revision
    )
    return Landed(trunk.name, (LandRow(summary, UNCHANGED),))
