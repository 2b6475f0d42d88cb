"""From a target, or from the current stack, to the PR that is to land with those below it."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

from stacktool.errors import RefusedError, UsageError
from stacktool.gate.blockers import AWAITING_CI, Blocker, Cause
from stacktool.gate.checks import Waiver
from stacktool.gate.inspection import Case, Inspection, inspect
from stacktool.github.reads import Lookup, Survey
from stacktool.land.options import LandOptions
from stacktool.land.outcome import SKIPPED, UNCHANGED, Entry, Landed, blocked
from stacktool.model.story import State
from stacktool.repo import policy
from stacktool.repo.context import Context
from stacktool.repo.pull_targets import find_pull
from stacktool.repo.targets import Target, parse_target
from stacktool.repo.trunks import find_trunk, remote_trunk
from stacktool.stack.pull_status import inspect_pull
from stacktool.stack.status import ChangeStatus, Local, assess
from stacktool.stack.summary import Summary


@dataclass(frozen=True)
class Aim:
    inspection: Inspection
    top: int
    left: tuple[Entry, ...] = ()  # the changes of the current stack above it

    def cases_in(self, inspection: Inspection) -> list[Case]:
        """Bottom first. A later look alone would miss the PRs that landed and left the stack."""
        stacks = (*self.inspection.stack_of(self.top), *inspection.stack_of(self.top))
        lower = dict.fromkeys(case.number for case in stacks if case.number != self.top)
        return [inspection.cases[number] for number in (*lower, self.top)]


def take_aim(context: Context, words: str | None, options: LandOptions) -> Aim | Landed:
    """A `Landed` where there is no PR to act on."""
    target = None if words is None else parse_target(context, words)
    return aim_at(context, context.github.survey(context.remote.repo), target, options)


def aim_at(
    context: Context, survey: Survey, target: Target | None, options: LandOptions
) -> Aim | Landed:
    try:
        if target is None or target.commit:
            return _at_current_stack(context, target, options)
        pull = find_pull(context, target, survey)[1]
        return Aim(inspect_pull(context, survey, pull, options.base, options.waiver), pull.number)
    except UsageError:
        if target and not target.number and (landed := _on_trunk(context, target, options)):
            return landed
        raise


def look_again(context: Context, aim: Aim, waiver: Waiver) -> Inspection:
    cases, name = aim.inspection.stack_of(aim.top), aim.inspection.trunk.name
    survey = context.github.survey(context.remote.repo)
    survey.ask([Lookup(case.number, case.pull.slot) for case in cases], [name])
    return inspect(context, survey, remote_trunk(survey, name), [c.number for c in cases], waiver)


def is_in_hand(case: Case, blocker: Blocker) -> bool:
    """The merge route has started these checks itself, so it waits for them unasked."""
    return blocker.cause in AWAITING_CI and (
        case.proposal.preparation is not None and case.proposal.is_lands_own
    )


def _at_current_stack(
    context: Context, target: Target | None, options: LandOptions
) -> Aim | Landed:
    snapshot, inspection, statuses = assess(context, options.base, options.waiver)
    trunk = inspection.trunk.name
    if target:
        statuses = statuses[: snapshot.changes.index(target.find_in(snapshot.changes)) + 1]
    statuses = [status for status in statuses if status.local is not Local.EMPTY]
    if not statuses:
        return Landed(
            trunk, (), notes=(f"Nothing to land: HEAD has no changes that {trunk} lacks.",)
        )

    def is_ready(status: ChangeStatus) -> bool:
        case = inspection.cases.get(status.change.pr or 0)
        return all(
            blocker.cause is Cause.BELOW
            or (options.wait and blocker.can_be_awaited)
            or (case and is_in_hand(case, blocker))
            for blocker in status.blockers
        )

    run = list(takewhile(is_ready, statuses))
    left = _entries(statuses[len(run) :])
    numbers = [s.change.pr for s in run if s.change.pr and s.change.pr in inspection.cases]
    if left and (target or not numbers):
        refusal = blocked(Landed(trunk, _entries(statuses)), has_written=False)
        if not any(status.change.pr for status in statuses):
            refusal.error.hint = (
                "Run `stacktool submit`, or name an ordinary PR: `stacktool land N`"
            )
        raise refusal
    if not numbers:
        return Landed(trunk, _entries(run))
    return Aim(inspection, numbers[-1], left)


def _entries(statuses: Sequence[ChangeStatus]) -> tuple[Entry, ...]:
    return tuple(
        Entry(status.change, SKIPPED if status.wants_to_land else UNCHANGED, status.blockers)
        for status in statuses
    )


def _on_trunk(context: Context, target: Target, options: LandOptions) -> Landed | None:
    """For a revision that never had a PR here, or a commit of the trunk."""
    from stacktool.repo.ledger.ledger import consult

    trunk = find_trunk(context, options.base)
    config = policy.usable_trunk_config(context.clone, trunk)[0]
    story = consult(context, trunk, lambda ledger: ledger.of_target(target, config))
    if story is None:
        return None
    if story.state is State.REVERTED:
        raise RefusedError(
            f"{target.words} landed on {trunk.name}, but was reverted.",
            f"Bring it back with `stacktool reland {story.revision or story.commit}`.",
        )
    url = context.remote.repo.pull_url(story.pr) if story.pr else None
    summary = Summary(story.commit, story.title, story.pr, url, None, None, story.revision)
    return Landed(trunk.name, (Entry(summary, UNCHANGED),))
