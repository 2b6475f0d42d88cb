"""Pull requests from forks. No fork is served, so `refs/pull/N/head` alone holds their commits."""

import time
from pathlib import Path

from stacktool.sandbox.errors import SandboxError
from stacktool.sandbox.forge.gitstore import GitFailure
from stacktool.sandbox.forge.hub import Hub
from stacktool.sandbox.forge.ref_updates import move_head
from stacktool.sandbox.forge.state import Comparison, PullRequest, User


def propose(
    hub: Hub, user: User, clone: Path, branch: str, title: str, body: str, editable: bool
) -> PullRequest:
    state, head, now = hub.state, f"{user.login}:{branch}", time.time()
    pull = next((p for p in state.pulls if (p.head, p.state) == (head, "OPEN")), None)
    number = pull.number if pull else len(state.pulls) + 1
    ref = f"refs/pull/{number}/head"
    try:
        hub.git.run("fetch", "--quiet", "--no-tags", str(clone), f"+refs/heads/{branch}:{ref}")
    except GitFailure as failure:
        raise SandboxError(f"{clone} is not a clone with the branch {branch}.") from failure
    head_oid = hub.git.lines("rev-parse", ref)[0]
    if pull is None:
        base = state.repository.default_branch
        base_oid = state.branch_tip(base) or ""
        pull = PullRequest(
            id=state.new_id(),
            number=number,
            author=user.login,
            title=title,
            body=body,
            head=head,
            base=base,
            draft=False,
            recorded_base_oid=base_oid,
            comparisons=[Comparison(base_oid, head_oid)],
            created_at=now,
            updated_at=now,
        )
        state.pulls.append(pull)
    elif head_oid != pull.head_oid:
        move_head(state, hub.history, pull, head_oid, user.login)
    pull.maintainer_can_modify = editable
    return pull
