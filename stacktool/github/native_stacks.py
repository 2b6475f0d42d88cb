"""GitHub's own stacks. Where the feature is off, every route is a 404."""

from collections.abc import Sequence
from typing import NamedTuple

from stacktool.errors import UnsettledError
from stacktool.github.rest import Rest
from stacktool.model.remote import RepoId


class NativeStack(NamedTuple):
    """One of GitHub's own stacks of PRs."""

    number: int
    members: tuple[int, ...]  # bottom first


def is_about_stack(refusal: str) -> bool:
    return "part of a stack" in refusal


def stack_of(rest: Rest, repo: RepoId, pull: int) -> NativeStack | None:
    reply = rest.send("GET", f"/repos/{repo.slug}/stacks?pull_request={pull}")
    stacks = (
        NativeStack(stack["number"], tuple(member["number"] for member in stack["pull_requests"]))
        for stack in (reply.body if reply.status == 200 else ())
    )
    return next((stack for stack in stacks if pull in stack.members), None)


def unstack(rest: Rest, repo: RepoId, stack: NativeStack) -> str | None:
    """GitHub's reason if it declined. Success does not mean that every member has left."""
    reply = rest.send("POST", f"/repos/{repo.slug}/stacks/{stack.number}/unstack")
    if reply.status == 409:
        raise UnsettledError(f"Someone else is changing GitHub's stack {stack.number}.")
    return rest.refusal(reply)


def create(rest: Rest, repo: RepoId, pulls: Sequence[int]) -> str | None:
    """GitHub's reason if it declined."""
    request = {"pull_requests": list(pulls)}
    return rest.refusal(rest.send("POST", f"/repos/{repo.slug}/stacks", request))
