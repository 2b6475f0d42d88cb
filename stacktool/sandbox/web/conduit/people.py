"""Users, and the projects that stand for GitHub's teams."""

from typing import Any

from stacktool.sandbox.differential.records import phid
from stacktool.sandbox.forge.records.accounts import User
from stacktool.sandbox.forge.state import State
from stacktool.sandbox.web.conduit.calls import SEARCH, ConduitCall, Json, Methods, php_map

methods = Methods()
_ROLES = ["verified", "approved", "activated"]


def named_objects(state: State) -> dict[str, str]:
    """The PHID of each `@user` and `#project`."""
    users = {f"@{user.login.lower()}": phid("USER", user.id) for user in state.users}
    return users | {f"#{team.slug}": phid("PROJ", team.id) for team in state.teams}


@methods.on("user.whoami", {})
def whoami(call: ConduitCall) -> Json:
    login = call.user.login
    return {
        "phid": call.user_phid,
        "userName": login,
        "realName": login.capitalize(),
        "uri": call.uri(f"p/{login}/"),
        "roles": _ROLES,
        "primaryEmail": f"{login}@example.com",
    }


@methods.on("user.search", SEARCH)
def search_users(call: ConduitCall) -> Json:
    wanted = call.constraints(phids=str, usernames=str)
    found = {
        user.id: user
        for user in call.hub.state.users
        if ("phids" not in wanted or phid("USER", user.id) in wanted["phids"])
        and user.login.lower() in map(str.lower, wanted.get("usernames", [user.login]))
    }
    return call.search_result(found, _user)


@methods.on("phid.lookup", {"names": list})
def look_up(call: ConduitCall) -> Any:
    """Unknown names are simply absent."""
    known = named_objects(call.hub.state)
    found = {}
    for name in map(str, call.params.get("names", [])):
        if object_phid := known.get(name.lower()):
            is_user, bare = name.startswith("@"), name[1:].lower()
            found[name] = {
                "phid": object_phid,
                "uri": call.uri(f"{'p' if is_user else 'tag'}/{bare}/"),
                "typeName": "User" if is_user else "Project",
                "type": "USER" if is_user else "PROJ",
                "name": bare,
                "fullName": f"{bare} ({bare.capitalize()})" if is_user else bare,
                "status": "open",
            }
    return php_map(found)


def _user(user: User) -> Json:
    """As in Phabricator, nobody learns another's email address."""
    return {
        "id": user.id,
        "type": "USER",
        "phid": phid("USER", user.id),
        "fields": {"username": user.login, "realName": user.login.capitalize(), "roles": _ROLES},
        "attachments": {},
    }
