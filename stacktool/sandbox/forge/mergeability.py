"""Whether a pull request could merge. GitHub works that out only once somebody has asked."""

from stacktool.sandbox.forge import checks, merges
from stacktool.sandbox.forge.hub import Hub
from stacktool.sandbox.forge.records.pulls import PullRequest


def mergeable(hub: Hub, pull: PullRequest) -> str:
    question = (pull.id, pull.comparison.base, pull.head_oid)
    if pull.state != "OPEN" or not hub.was_asked_earlier(question):
        return "UNKNOWN"
    return "MERGEABLE" if merges.merged_tree(hub, pull) else "CONFLICTING"


def status(hub: Hub, pull: PullRequest) -> str:
    """Being a draft is not part of it; the schema points to `isDraft` for that."""
    return "UNKNOWN" if mergeable(hub, pull) == "UNKNOWN" else standing(hub, pull)


def standing(hub: Hub, pull: PullRequest) -> str:
    """The status, once it has been worked out."""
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
