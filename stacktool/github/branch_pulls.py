"""The pull requests from branches of one name, in a repository or any of its forks."""

from typing import NamedTuple

from stacktool.github.graphql import Json, literal
from stacktool.github.paging import (
    NEWEST_FIRST,
)
from stacktool.github.timeline import (
    login_of,
)
from stacktool.model.remote import RepoId

_FIELDS = (
    "number state author { login } baseRefName headRefOid isCrossRepository "
    "headRepository { nameWithOwner } commits(first: 1) { nodes { commit { oid } } }"
)


class HeadName(NamedTuple):
    branch: str

    @property
    def selection(self) -> str:
        # Many forks can have a branch of one name, so each PR gets only a few fields.
        arguments = f"headRefName: {literal(self.branch)}, first: 100, {NEWEST_FIRST}"
        return f"pullRequests({arguments}) {{ nodes {{ {_FIELDS} }} }}"


class BranchPull(NamedTuple):
    number: int
    branch: str
    is_open: bool
    author: str | None
    head_oid: str
    from_fork: bool
    home: RepoId | None  # of the branch; None once a fork is deleted
    base: str
    first_oid: str | None


def read_branch_pulls(host: str, name: HeadName, page: Json | None) -> list[BranchPull]:
    """Newest first."""
    return [
        BranchPull(
            node["number"],
            name.branch,
            node["state"] == "OPEN",
            login_of(node["author"]),
            node["headRefOid"],
            node["isCrossRepository"],
            (home := node["headRepository"]) and RepoId(host, *home["nameWithOwner"].split("/")),
            node["baseRefName"],
            next((each["commit"]["oid"] for each in node["commits"]["nodes"] if each), None),
        )
        for node in (page or {}).get("nodes", ())
        if node
    ]
