"""What many queries have in common: pages, orders and the people in an answer."""

from collections.abc import Callable, Iterator

from stacktool.github.graphql import GraphQL, Json, literal
from stacktool.model.remote import RepoId

PAGE_INFO = "pageInfo { hasNextPage endCursor }"
NEWEST_FIRST = "orderBy: {field: CREATED_AT, direction: DESC}"
RECENT_FIRST = "orderBy: {field: UPDATED_AT, direction: DESC}"


def every_node(
    graphql: GraphQL, repo: RepoId, path: tuple[str, ...], selection: Callable[[str], str]
) -> Iterator[Json]:
    """A page at a time, as they are asked for.

    `selection` is given the `after` argument, and `path` leads to the connection in the answer.
    """
    cursor = None
    while True:
        page = graphql.look_up(repo, [selection(f"after: {literal(cursor)}")])
        for field in path:
            page = page[field]
        yield from filter(None, page["nodes"])
        if not page["pageInfo"]["hasNextPage"]:
            return
        cursor = page["pageInfo"]["endCursor"]


def login_of(actor: Json | None) -> str | None:
    """None for a deleted user."""
    return (actor or {}).get("login")


def account_of(actor: Json | None) -> str | None:
    """GraphQL leaves the suffix off, so that an App could pass for the user of that name."""
    if actor is None:
        return None
    login: str = actor["login"]
    return login.removesuffix("[bot]") + "[bot]" if actor["__typename"] == "Bot" else login
