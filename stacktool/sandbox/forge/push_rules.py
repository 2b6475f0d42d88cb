"""Which refs of a push GitHub refuses, and in what words."""

from dataclasses import dataclass

from stacktool.sandbox.forge import checks, reviews
from stacktool.sandbox.forge.hub import Hub
from stacktool.sandbox.forge.ref_updates import RefUpdate
from stacktool.sandbox.forge.state import Protection, User


@dataclass(frozen=True)
class Rejection:
    reason: str  # git shows this beside the ref
    explanation: str  # and this on lines that start with "remote:"


def needs_objects(hub: Hub, updates: list[RefUpdate]) -> bool:
    """Whether judging these updates means looking at the commits that came with them."""
    repository = hub.state.repository
    branches = [update.branch for update in updates if update.branch and update.new]
    return any(repository.requires_signatures or repository.protection(name) for name in branches)


def judge(hub: Hub, user: User, updates: list[RefUpdate]) -> dict[str, Rejection]:
    cap = hub.state.repository.max_refs_per_push
    if cap is not None and len(updates) > cap:
        rule = f"Pushes can not update more than {cap} branches or tags."
        return {update.ref: _rule_violation(update, rule) for update in updates}
    verdicts = {update.ref: _judge_branch(hub, user, update) for update in updates}
    return {ref: rejection for ref, rejection in verdicts.items() if rejection}


def _judge_branch(hub: Hub, user: User, update: RefUpdate) -> Rejection | None:
    repository = hub.state.repository
    if update.branch is None:
        return None
    protection = repository.protection(update.branch)
    if protection and (objection := _objection(hub, user, update, protection)):
        return Rejection(
            "protected branch hook declined",
            f"error: GH006: Protected branch update failed for {update.ref}.\n\n- {objection}\n",
        )
    if update.new and repository.requires_signatures and (unsigned := _unsigned(hub, update.new)):
        found = f"Found {len(unsigned)} violation{'s' if len(unsigned) > 1 else ''}:"
        lines = ["Commits must have verified signatures.", found, "", *unsigned]
        return _rule_violation(update, "\n  ".join(lines))
    return None


def _objection(hub: Hub, user: User, update: RefUpdate, protection: Protection) -> str | None:
    if update.new is None:
        return None if protection.allow_deletions else "Cannot delete this branch"
    current = hub.state.refs.get(update.ref)
    is_forced = current is not None and not hub.history.contains(update.new, current)
    if is_forced and not protection.allow_force_pushes:
        return "Cannot force-push to this branch"
    if user.permission == "admin" and not protection.enforce_admins:
        return None
    if protection.pushers is not None and user.login.lower() not in protection.pushers:
        return "You're not authorized to push to this branch."
    if current is None:
        return None
    if protection.approvals and not _merges_approved_pull(hub, update):
        return "Changes must be made through a pull request."
    for name in protection.required_checks:
        if not checks.has_passed(hub.state, update.new, name):
            return f'Required status check "{name}" is expected.'
    return None


def _merges_approved_pull(hub: Hub, update: RefUpdate) -> bool:
    return any(
        (pull.state, pull.base, pull.head_oid) == ("OPEN", update.branch, update.new)
        and reviews.decision(hub, pull) == "APPROVED"
        for pull in hub.state.pulls
    )


def _unsigned(hub: Hub, tip: str) -> list[str]:
    """New commits without a signature. The sandbox knows no keys, so any signature will do."""
    commits = map(hub.git.read_commit, hub.git.lines("rev-list", tip, "--not", "--all"))
    return [commit.oid for commit in commits if commit and not commit.is_signed]


def _rule_violation(update: RefUpdate, rule: str) -> Rejection:
    return Rejection(
        "push declined due to repository rule violations",
        f"error: GH013: Repository rule violations found for {update.ref}.\n\n- {rule}\n",
    )
