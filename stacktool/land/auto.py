"""GitHub's auto-merge. It knows only GitHub's rules, so none of ours may still be unmet."""

from collections.abc import Iterator

from stacktool.errors import RefusedError
from stacktool.gate.blockers import Blocker, Cause
from stacktool.gate.inspection import Case, Inspection
from stacktool.land.options import LandOptions
from stacktool.land.routes import EXTERNAL, check_can_land, choose_route
from stacktool.land.wording import word
from stacktool.model.config import CONFIG_FILE
from stacktool.model.pull import CheckState, Merge
from stacktool.repo.apply import until_settled
from stacktool.repo.context import Context

_INSTEAD = (
    "Use `stacktool land --wait`, or set up the bot with `stacktool init`. "
    f"If one runs as a server, add a [bot] table to {CONFIG_FILE}."
)


def turn_on_auto_merge(
    context: Context, inspection: Inspection, case: Case, options: LandOptions
) -> bool:
    """False if it was on already."""
    repo, auto_merge = inspection.repository.id, context.github.auto_merge
    for why in _obstacles(context, inspection, case, options):
        raise RefusedError(f"{repo.slug} has no bot, and {why}.", _INSTEAD)
    check_can_land(inspection, "", [case])
    wording = word(context, inspection, case, options, by_github=True)
    message = wording.message.subject, wording.message.body(wording.style)
    merge = Merge(case.pull, case.proposal.head.oid, *message, False, False)
    is_new = False

    def turn_on() -> None:
        nonlocal is_new
        state = auto_merge.read(repo, case.number)
        if not state.is_allowed:
            raise RefusedError(f"{repo.slug} has no bot, and does not allow auto-merge.", _INSTEAD)
        if state.squash_message != message:
            is_new = True
            if not options.dry_run:
                auto_merge.turn_on(merge)

    until_settled(context, turn_on)
    return is_new


def _obstacles(
    context: Context, inspection: Inspection, case: Case, options: LandOptions
) -> Iterator[str]:
    trunk, rules = inspection.trunk.name, inspection.rules
    if case.pull.base != trunk or case.unlanded_below:
        yield f"GitHub's auto-merge would put #{case.number} into {case.pull.base}, not {trunk}"
    if choose_route(context, inspection, False) == EXTERNAL:
        yield f"something other than GitHub lands changes on {trunk}"
    if options.ignore_failing or options.force_reason:
        yield "GitHub's auto-merge waives no check"
    if not (rules.queue_squashes if rules.has_queue else rules.allows_squash):
        yield "squash merging is turned off"
    if case.lanes.retested:
        yield "GitHub's auto-merge would not test the tree to be landed"
    for blocker in case.blockers:
        if not _is_awaited_by_github(inspection, case, blocker):
            yield f"no rule of {trunk} makes auto-merge wait for this: {blocker.words}"


def _is_awaited_by_github(inspection: Inspection, case: Case, blocker: Blocker) -> bool:
    config, rules = inspection.config, inspection.rules
    if blocker.cause is Cause.APPROVAL:
        has_stale = case.standing and case.standing.approved_earlier
        return (
            rules.approvals >= config.approvals
            and (rules.code_owners or not config.code_owners)
            and (config.keep_stale_approvals or not has_stale)
            and not any(rule.approvers for rule in config.path_rules)
        )
    if blocker.cause is Cause.THREADS:
        return True
    checks = case.feedback.checks if case.feedback else ()
    open_ones = {check.name.lower() for check in checks if check.state is not CheckState.PASSED}
    passed = {check.name.lower() for check in checks} - open_ones
    by_path = {name.lower() for rule in config.path_rules for name in rule.checks}
    awaited = open_ones | (by_path - passed)
    return awaited <= {check.name.lower() for check in rules.checks}
