"""The viewer, the repository, who may do what in it, and branch protection."""

from stacktool.sandbox.forge.refusals import Forbidden, NotFound
from stacktool.sandbox.web.formats import timestamp
from stacktool.sandbox.web.rest import shapes
from stacktool.sandbox.web.rest.routing import Routes
from stacktool.sandbox.web.rest.shapes import Json
from stacktool.sandbox.web.site import Call

routes = Routes()


@routes.on("GET", "/user", in_repository=False)
def get_viewer(call: Call) -> Json:
    joined = timestamp(call.hub.state.repository.created_at)
    return {
        **shapes.user(call.hub, call.user.login),
        "user_view_type": "public",
        "name": call.user.login.capitalize(),
        **dict.fromkeys(("bio", "blog", "company", "email", "hireable", "location")),
        **dict.fromkeys(("followers", "following", "public_gists", "public_repos"), 0),
        **dict.fromkeys(("created_at", "updated_at"), joined),
    }


@routes.on("GET", "")
def get_repository(call: Call) -> Json:
    is_admin, can_push = call.user.permission == "admin", call.user.can_push
    return {
        **shapes.repository(call.hub),
        "network_count": 0,
        "subscribers_count": 0,
        "permissions": {
            "admin": is_admin,
            "maintain": is_admin,
            "push": can_push,
            "triage": can_push,
            "pull": True,
        },
    }


@routes.on("GET", "/collaborators/<login>/permission")
def get_permission(call: Call, login: str) -> Json:
    if not call.user.can_push:
        raise Forbidden("Must have push access to view collaborator permission.")
    user = call.hub.state.user(login)
    if user is None:
        raise NotFound(f"{login} is not a user")
    role = "" if user.permission == "none" else user.permission
    return {
        "permission": user.permission,
        "role_name": role,
        "user": {**shapes.user(call.hub, login), "role_name": role},
    }


@routes.on("GET", "/branches/<path:branch>/protection")
def get_protection(call: Call, branch: str) -> Json:
    """Only an admin may look, so to anyone else every branch seems unprotected."""
    state = call.hub.state
    if call.user.permission != "admin":
        raise NotFound
    if state.branch_tip(branch) is None:
        raise NotFound("Branch not found")
    rule = state.repository.protection(branch)
    if rule is None:
        raise NotFound("Branch not protected")
    url = f"{shapes.repository_url(call.hub)}/branches/{branch}/protection"
    reply: Json = {
        "url": url,
        "enforce_admins": {"url": f"{url}/enforce_admins", "enabled": rule.enforce_admins},
        "allow_force_pushes": {"enabled": rule.allow_force_pushes},
        "allow_deletions": {"enabled": rule.allow_deletions},
    }
    if rule.approvals:
        reply["required_pull_request_reviews"] = {
            "dismiss_stale_reviews": False,
            "require_code_owner_reviews": False,
            "required_approving_review_count": rule.approvals,
        }
    if rule.required_checks:
        reply["required_status_checks"] = {
            "strict": False,
            "contexts": rule.required_checks,
            "checks": [{"context": name, "app_id": None} for name in rule.required_checks],
        }
    if rule.pushers is not None:
        reply["restrictions"] = {
            "url": f"{url}/restrictions",
            **{f"{kind}_url": f"{url}/restrictions/{kind}" for kind in ("users", "teams", "apps")},
            "users": [shapes.user(call.hub, login) for login in rule.pushers],
            "teams": [],
            "apps": [],
        }
    return reply
