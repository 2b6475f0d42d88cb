"""GitHub's auto-merge. It knows only GitHub's rules, so none of ours may still be unmet."""

from collections.abc import Iterator

from stacktool.context import Context
from stacktool.errors import RefusedError
from stacktool.gate.blockers import Blocker, Cause
from stacktool.gate.verdict import PullVerdict, StackVerdict
from stacktool.land.message import word
from stacktool.land.options import LandOptions
from stacktool.land.routes.choose import EXTERNAL, check_can_land, choose_route
from stacktool.model.pulls.pull import CheckState, Merge
from stacktool.model.settings.config import CONFIG_FILE
from stacktool.plan.retry import until_settled

_INSTEAD = (
    "Use `stacktool land --wait`, or set up the bot with `stacktool init`. "
    f"If one runs as a server, add a [bot] table to {CONFIG_FILE}."
)


def turn_on_auto_merge(
    context: Context, stack_verdict: StackVerdict, verdict: PullVerdict, options: LandOptions
) -> bool:
    """False if it was on already."""
    repo, auto_merge = stack_verdict.repository.id, context.github.auto_merge
    for why in _obstacles(context, stack_verdict, verdict, options):
        raise RefusedError(f"{repo.slug} has no bot, and {why}.", _INSTEAD)
    check_can_land(stack_verdict, "", [verdict])
    wording = word(context, stack_verdict, verdict, options, by_github=True)
    message = wording.message.subject, wording.message.body(wording.style)
    merge = Merge(verdict.pull, verdict.remote_change.head.oid, *message, False, False)
    is_new = False

    def turn_on() -> None:
        nonlocal is_new
        state = auto_merge.read(repo, verdict.number)
        if not state.is_allowed:
            raise RefusedError(f"{repo.slug} has no bot, and does not allow auto-merge.", _INSTEAD)
        if state.squash_message != message:
            is_new = True
            if not options.dry_run:
                auto_merge.turn_on(merge)

    until_settled(context, turn_on)
    return is_new


def _obstacles(
    context: Context, stack_verdict: StackVerdict, verdict: PullVerdict, options: LandOptions
) -> Iterator[str]:
    trunk, rules = stack_verdict.trunk.name, stack_verdict.rules
    if verdict.pull.base != trunk or verdict.unlanded_below:
        yield (
            f"GitHub's auto-merge would put #{verdict.number} into {verdict.pull.base}, not {trunk}"
        )
    if choose_route(context, stack_verdict, False) == EXTERNAL:
        yield f"something other than GitHub lands changes on {trunk}"
    if options.ignore_failing or options.force_reason:
        yield "GitHub's auto-merge waives no check"
    if not (rules.queue_squashes if rules.has_queue else rules.allows_squash):
        yield "squash merging is turned off"
    if verdict.lanes.retested:
        yield "GitHub's auto-merge would not test the tree to be landed"
    for blocker in verdict.blockers:
        if not _is_awaited_by_github(stack_verdict, verdict, blocker):
            yield f"no rule of {trunk} makes auto-merge wait for this: {blocker.words}"


def _is_awaited_by_github(
    stack_verdict: StackVerdict, verdict: PullVerdict, blocker: Blocker
) -> bool:
    config, rules = stack_verdict.config, stack_verdict.rules
    if blocker.cause is Cause.APPROVAL:
        has_stale = verdict.review_state and verdict.review_state.approved_earlier
        return (
            rules.approvals >= config.approvals
            and (rules.code_owners or not config.code_owners)
            and (config.keep_stale_approvals or not has_stale)
            and not any(rule.approvers for rule in config.path_rules)
        )
    if blocker.cause is Cause.THREADS:
        return True
    checks = verdict.feedback.checks if verdict.feedback else ()
    open_ones = {check.name.lower() for check in checks if check.state is not CheckState.PASSED}
    passed = {check.name.lower() for check in checks} - open_ones
    by_path = {name.lower() for rule in config.path_rules for name in rule.checks}
    awaited = open_ones | (by_path - passed)
    return awaited <= {check.name.lower() for check in rules.checks}
