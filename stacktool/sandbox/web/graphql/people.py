"""Users and teams."""

from stacktool.sandbox.forge.hub import Hub
from stacktool.sandbox.forge.records.accounts import BOT_SUFFIX, User
from stacktool.sandbox.web.formats import node_id
from stacktool.sandbox.web.graphql.paging import Node


def user_node(hub: Hub, login: str | None) -> Node | None:
    user = hub.state.user(login) if login else None
    if user is None:
        return None
    if user.is_bot:
        slug = user.login.removesuffix(BOT_SUFFIX)
        return {"__typename": "Bot", "id": node_id("BOT", user.id), "login": slug}
    return viewer_node(user)


def git_actor_node(hub: Hub, identity: str) -> Node:
    """`Name <address>`, which GitHub links to an account by the address alone."""
    owners = (u for u in hub.state.users if identity.lower().endswith(f"<{u.email.lower()}>"))
    return {"user": next(map(viewer_node, owners), None)}


def viewer_node(user: User) -> Node:
    """As the viewer, a bot has the type User and keeps its suffix."""
    return {
        "__typename": "User",
        "id": node_id("U", user.id),
        "login": user.login,
        "name": user.login.capitalize(),
    }


def team_node(hub: Hub, slug: str) -> Node | None:
    team = hub.state.team(slug)
    if team is None or hub.quirks.hides_teams:
        return None
    return {
        "__typename": "Team",
        "id": node_id("T", team.id),
        "combinedSlug": f"{hub.state.repository.owner}/{team.slug}",
        "name": team.slug,
        "slug": team.slug,
    }
