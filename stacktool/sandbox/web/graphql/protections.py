"""Classic protection, as admins and as others see it. Rulesets show in neither."""

from stacktool.sandbox.forge.hub import Hub
from stacktool.sandbox.forge.protections import Protection
from stacktool.sandbox.forge.records.accounts import app_id
from stacktool.sandbox.forge.ref_names import BRANCH_PREFIX
from stacktool.sandbox.web.formats import node_id
from stacktool.sandbox.web.graphql.paging import Node
from stacktool.sandbox.web.site import current_user


def update_rule_node(hub: Hub, ref: str) -> Node | None:
    """Only what is enforced on the viewer, so an exempt admin sees nothing."""
    rule, viewer = _protection(hub, ref), current_user()
    if rule is None or viewer.is_exempt_from(rule):
        return None
    return {
        **_shared_fields(rule),
        # 0 whether or not a pull request is required.
        "requiredApprovingReviewCount": rule.approvals,
        "requiresSignatures": rule.signatures,
        "viewerCanPush": viewer.can_push and rule.admits(viewer.login),
    }


def protection_rule_node(hub: Hub, ref: str) -> Node | None:
    rule = _protection(hub, ref)
    if rule is None or current_user().permission != "admin":
        return None
    return {
        **_shared_fields(rule),
        "id": node_id("BPR", rule.pattern),
        "dismissesStaleReviews": rule.dismiss_stale,
        "isAdminEnforced": rule.enforce_admins,
        "requireLastPushApproval": rule.last_push_approval,
        "requiredApprovingReviewCount": rule.approvals if rule.requires_pull else None,
        "requiredStatusChecks": [
            {"context": name, "app": app_node(rule.check_apps.get(name))}
            for name in rule.required_checks
        ],
        "requiresApprovingReviews": rule.requires_pull,
        "requiresCommitSignatures": rule.signatures,
        "requiresStatusChecks": bool(rule.required_checks) or rule.strict,
        "requiresStrictStatusChecks": rule.strict,
        "restrictsPushes": rule.pushers is not None,
    }


def app_node(slug: str | None) -> Node | None:
    return None if slug is None else {"slug": slug, "databaseId": app_id(slug)}


def _protection(hub: Hub, ref: str) -> Protection | None:
    if not ref.startswith(BRANCH_PREFIX):
        return None
    return hub.state.repository.protection(ref.removeprefix(BRANCH_PREFIX))


def _shared_fields(rule: Protection) -> Node:
    return {
        "pattern": rule.pattern,
        "allowsDeletions": rule.allow_deletions,
        "allowsForcePushes": rule.allow_force_pushes,
        "requiredStatusCheckContexts": rule.required_checks,
        "requiresCodeOwnerReviews": rule.code_owners,
        "requiresConversationResolution": rule.resolve_threads,
        "requiresLinearHistory": rule.linear_history,
    }
