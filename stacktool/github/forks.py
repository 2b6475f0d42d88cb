"""Forking a repository."""

from stacktool.errors import RefusedError
from stacktool.github.rest import Rest
from stacktool.model.remote import RepoId


def fork(rest: Rest, repo: RepoId) -> RepoId:
    """Where the user has a fork already, under whatever name, GitHub answers with that one."""
    reply = rest.send("POST", f"/repos/{repo.slug}/forks", {"default_branch_only": True})
    if reason := rest.refusal(reply):
        raise RefusedError(
            f"You cannot push to {repo.slug}, and GitHub would not fork it: {reason}",
            "Ask for write access. `stacktool auth` shows which token is in use.",
        )
    return RepoId(repo.host, *reply.body["full_name"].split("/"))
