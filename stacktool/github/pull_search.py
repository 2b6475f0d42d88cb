"""Finding pull requests when their numbers are not known, and reading their past."""

from collections.abc import Iterator, Sequence

from stacktool.github.graphql import GraphQL, literal
from stacktool.github.paging import (
    NEWEST_FIRST,
    RECENT_FIRST,
    REPOSITORY,
    PagedField,
    all_nodes,
    every_node,
    pull_field,
)
from stacktool.github.pull_loader import read_pulls
from stacktool.github.pull_nodes import PULL, read_pull
from stacktool.github.timeline import (
    TIMELINE,
    read_timeline,
)
from stacktool.model.pulls.pull import PullRequest
from stacktool.model.pulls.timeline import PullTimeline
from stacktool.model.remote import RepoId

# Each PR comes with its comments, and a larger page risks GitHub's time limit.
_PAGE = 40


def list_pulls(graphql: GraphQL, repo: RepoId, *, open_ones: bool) -> Iterator[PullRequest]:
    """The most recently updated first, a page at a time as they are asked for."""
    states = "[OPEN]" if open_ones else "[CLOSED, MERGED]"
    field = PagedField(
        ("pullRequests",), f"... on PullRequest {PULL}", f"states: {states}, {RECENT_FIRST}", _PAGE
    )
    return (read_pull(graphql, repo, n) for n in every_node(graphql, repo, REPOSITORY, field))


def pulls_that_may_be(graphql: GraphQL, repo: RepoId, revision: str) -> list[PullRequest]:
    """GitHub's search trails behind edits, so the latest PRs are candidates as well."""
    words = literal(f"repo:{repo.slug} is:pr {revision}")
    found = f"nodes {{ ... on PullRequest {PULL} }}"
    search = f"search(query: {words}, type: ISSUE, first: 20) {{ {found} }}"
    recent = f"recent: pullRequests(first: 20, {RECENT_FIRST}) {{ nodes {PULL} }}"
    data = graphql.look_up(repo, [recent], root=search)
    nodes = {
        node["number"]: node for key in ("search", "recent") for node in data[key]["nodes"] if node
    }
    return [read_pull(graphql, repo, node) for node in nodes.values()]


def open_pulls_using(
    graphql: GraphQL, repo: RepoId, branches: Sequence[str]
) -> dict[str, list[PullRequest]]:
    def using(side: str, branch: str) -> PagedField:
        filters = f"{side}RefName: {literal(branch)}, states: [OPEN]"
        return PagedField(("pullRequests",), "number", filters)

    pairs = [
        {f"{side}{place}": using(side, branch) for side in ("head", "base")}
        for place, branch in enumerate(branches)
    ]
    lookups = [" ".join(f"{name}: {f.selection()}" for name, f in pair.items()) for pair in pairs]
    data = graphql.look_up(repo, lookups)
    wanted = {name: (REPOSITORY, field) for pair in pairs for name, field in pair.items()}
    found = all_nodes(graphql, repo, wanted, {name: data[name] for name in wanted})
    numbers = {node["number"] for nodes in found.values() for node in nodes}
    pulls = read_pulls(graphql, repo, sorted(numbers)) if numbers else []
    return {
        branch: [p for p in pulls if p.base == branch or (p.head == branch and not p.from_fork)]
        for branch in branches
    }


def newest_number(graphql: GraphQL, repo: RepoId) -> int:
    selection = f"pullRequests(first: 1, {NEWEST_FIRST}) {{ nodes {{ number }} }}"
    page = graphql.look_up(repo, [selection])
    return max((int(node["number"]) for node in page["pullRequests"]["nodes"] if node), default=0)


def timeline_of(graphql: GraphQL, repo: RepoId, number: int) -> PullTimeline:
    return read_timeline(list(every_node(graphql, repo, pull_field(number), TIMELINE)))
