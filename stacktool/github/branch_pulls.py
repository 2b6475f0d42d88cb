"""The pull requests from branches of one name, in a repository or any of its forks."""

from typing import NamedTuple

from stacktool.github.graphql import Json, literal
from stacktool.github.paging import (
    NEWEST_FIRST,
)
from stacktool.github.timeline import (
    login_of,
)

_FIELDS = (
    "number state author { login } headRefOid isCrossRepository "
    "commits(first: 1) { nodes { commit { oid } } }"
)


class HeadName(NamedTuple):
    """A branch's name, as the key of a look-up."""

    branch: str

    @property
    def selection(self) -> str:
        # Many forks can have a branch of one name, so each PR gets only a few fields.
        arguments = f"headRefName: {literal(self.branch)}, first: 100, {NEWEST_FIRST}"
        return f"pullRequests({arguments}) {{ nodes {{ {_FIELDS} }} }}"


class BranchMatch(NamedTuple):
    """Just enough to tell whether a PR from a branch of that name is worth reading."""

    number: int
    is_open: bool
    author: str | None
    head_oid: str
    from_fork: bool
    first_oid: str | None


def read_branch_pulls(page: Json | None) -> list[BranchMatch]:
    """Newest first."""
    return [
        BranchMatch(
            node["number"],
            node["state"] == "OPEN",
            login_of(node["author"]),
            node["headRefOid"],
            node["isCrossRepository"],
            next((each["commit"]["oid"] for each in node["commits"]["nodes"] if each), None),
        )
        for node in (page or {}).get("nodes", ())
        if node
    ]
