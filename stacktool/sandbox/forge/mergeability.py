"""Whether a pull request could merge. GitHub works that out only once somebody has asked."""

from stacktool.sandbox.forge import checks, merges
from stacktool.sandbox.forge.hub import Hub
from stacktool.sandbox.forge.records.pulls import PullRecord


def mergeable(hub: Hub, pull: PullRecord) -> str:
    question = (pull.id, pull.comparison.base, pull.head_oid)
    if pull.state != "OPEN" or not hub.was_asked_earlier(question):
        return "UNKNOWN"
    return "MERGEABLE" if merges.merged_tree(hub, pull) else "CONFLICTING"


def status(hub: Hub, pull: PullRecord) -> str:
    """`mergeStateStatus`. A draft does not show in it; the schema points to `isDraft` for that."""
    return "UNKNOWN" if mergeable(hub, pull) == "UNKNOWN" else merge_state(hub, pull)


def merge_state(hub: Hub, pull: PullRecord) -> str:
    """`mergeStateStatus`, once GitHub has worked it out."""
    if merges.merged_tree(hub, pull) is None:
        return "DIRTY"
    all_rules = hub.state.repository.rules(pull.base)
    if any(merges.is_too_far_behind(hub, pull, rules) for rules in all_rules):
        return "BEHIND"
    if any(any(merges.unmet(hub, pull, rules)) for rules in all_rules):
        return "BLOCKED"
    newest = {(r.workflow, r.name): r for r in checks.rollup_runs(hub.state, pull.head_oid)}
    statuses = checks.latest_statuses(hub.state, pull.head_oid)
    states = {*map(checks.run_state, newest.values()), *(each.state for each in statuses)}
    return "UNSTABLE" if states - {"success"} else "CLEAN"
