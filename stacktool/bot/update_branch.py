"""Bringing an ordinary PR up to date for someone. Its commits stay, and GitHub adds a merge."""

from stacktool.changes.load import load_remote_changes
from stacktool.changes.local_stack import Trunk
from stacktool.changes.remote_change import RemoteChange
from stacktool.changes.trunk import remote_trunk
from stacktool.context import Context
from stacktool.errors import ConflictError, MergeDeclinedError, RefusedError, UnsettledError
from stacktool.git import history, objects
from stacktool.git.merging import Merger
from stacktool.github.pull_loader import PullKey
from stacktool.model.pulls.pull import PullRequest, Repository
from stacktool.model.pulls.timeline import is_same_user
from stacktool.model.words import listed
from stacktool.plan import steps
from stacktool.plan.apply import Applier
from stacktool.plan.retry import until_settled

_PAUSES_UNTIL_MERGED = (0.0, 0.5, 1.0, 2.0, 4.0)


def update_branch(context: Context, number: int, asker: str) -> None:
    until_settled(context, lambda: _update(context, number, asker))


def _update(context: Context, number: int, asker: str) -> None:
    github, repo = context.github, context.remote.repo
    loader = github.loader(repo)
    loader.ask([PullKey(number)])
    pull = loader.pulls[number]
    assert pull is not None
    _check_could_push(context, loader.repository, pull, asker)
    base = remote_trunk(loader, pull.base)
    remote_change = load_remote_changes(context, loader, base, [number])[number]
    head = remote_change.head.oid
    if history.is_ancestor(context.clone, base.tip, head):
        return
    _check_merges(context, remote_change, base)
    # It names the head, so a second request cannot add a second merge.
    declined = None
    try:
        Applier(context, "rebase").apply(loader.repository, [steps.UpdateBranch(pull, head)])
    except MergeDeclinedError as error:
        declined = error.message
    for pause in _PAUSES_UNTIL_MERGED:
        context.clock.sleep(pause)
        if github.pulls(repo, [number])[0].head_oid not in (head, pull.head_oid):
            if declined:
                raise UnsettledError(f"#{number} has just been pushed to.")
            return
    if declined:
        raise RefusedError(declined, _by_hand(remote_change))
    raise UnsettledError(f"GitHub has not brought #{number} up to date yet.")


def _check_could_push(
    context: Context, repository: Repository, pull: PullRequest, asker: str
) -> None:
    """Anyone can open a PR from a branch that is not theirs to move."""
    github, repo = context.github, repository.id
    is_own_fork = pull.from_fork and is_same_user(pull.head_owner, asker)
    if not (is_own_fork or github.can_write(repo, asker)):
        raise RefusedError(
            f"{asker} cannot push to {pull.head}, the branch of #{pull.number}.",
            "Ask someone with write access.",
        )
    if not pull.from_fork and (
        pull.head == repository.default_branch or github.is_protected(repo, pull.head)
    ):
        raise RefusedError(
            f"#{pull.number} comes from {pull.head}, which is a trunk or is protected.",
            f"Merge {pull.base} into it with a PR of its own.",
        )


def _check_merges(context: Context, remote_change: RemoteChange, base: Trunk) -> None:
    """GitHub would not name the files."""
    if remote_change.trees is None:
        return
    tree = objects.read_commit(context.clone, base.tip).tree
    with Merger(context.clone, base.tip) as merger:
        conflicts = merger.replay(*remote_change.trees, tree).conflicts
    if conflicts:
        raise ConflictError(
            f"#{remote_change.number} conflicts with {base.name} in {listed(conflicts, 20)}. "
            "Nothing was changed.",
            _by_hand(remote_change),
        )


def _by_hand(remote_change: RemoteChange) -> str:
    return f"Run `stacktool checkout {remote_change.number}`, rebase or merge, and push."
