"""The reasons to refuse `submit --single`. All are checked before anything is written."""

import re
from collections.abc import Collection, Sequence
from shlex import quote

from stacktool.changes.landed.find import land_states_of_pulls
from stacktool.changes.load import load_remote_changes
from stacktool.changes.local_stack import Trunk
from stacktool.changes.pull_of_commit import is_ours_online, pull_of_commit
from stacktool.changes.trunk import stacked_pulls_for
from stacktool.errors import RefusedError, UsageError
from stacktool.git import diffs, history, objects
from stacktool.git.clone import Clone, Head
from stacktool.git.reflogs import former_names, has_held, held_beyond, was_created_from
from stacktool.git.writer import is_by_user
from stacktool.github.pull_loader import PullKey
from stacktool.model import limits
from stacktool.model.commits.commit import Commit
from stacktool.model.pulls.layout import POISON, Slot
from stacktool.model.pulls.pull import PullRequest, PullState
from stacktool.model.pulls.timeline import is_same_user
from stacktool.model.words import counted, listed
from stacktool.state.seen import SeenVersions
from stacktool.submit.single.fork import RepoAccess
from stacktool.submit.single.pull_text import commits_of

REOPEN_HINT = "Reopen it with `stacktool submit --single --reopen`, or add --force for a new PR."

_MOST_COMMITS_NAMED = 10
_LONG_LIVED = re.compile(
    r"main|master|trunk|dev|develop|development|next|staging|production"
    r"|(release|releases|stable|support|maint)([-/_]v?[0-9][0-9.x]*)?"
)
_NEW_BRANCH = "Make one with `git switch --create NAME`, then run the same command again."


def branch_of(head: Head) -> str:
    if head.branch is None:
        raise UsageError("HEAD is detached, and an ordinary PR needs a branch.", _NEW_BRANCH)
    if Slot.of_branch(head.branch):
        raise UsageError(f"{head.branch} is named like a branch of a stacked PR.", _NEW_BRANCH)
    return head.branch


def check_is_no_trunk(upstream: RepoAccess, branch: str, trunk: Trunk) -> None:
    """For a branch that goes to the upstream repository itself."""
    repository, github = upstream.loader.repository, upstream.context.github
    is_shared = upstream.loader.tips[branch] and github.is_protected(repository.id, branch)
    if branch in (trunk.name, repository.default_branch) or is_shared:
        raise RefusedError(
            f"This would push straight to {branch}. An ordinary PR needs a branch of its own.",
            _NEW_BRANCH,
        )


def check_is_not_shared(
    upstream: RepoAccess, head: Head, tip: str, trunk: Trunk, pull: PullRequest | None
) -> None:
    """For a push to a branch that is on GitHub already. `pull` is the PR that it carries."""
    if _LONG_LIVED.fullmatch(branch_of(head)):
        why: str | None = "it is named like one"
    elif pull:
        why = _why_shared_despite_pull(upstream, head, tip, trunk, pull)
    else:
        why = _why_shared(upstream, head, tip, trunk)
    if why:
        raise RefusedError(
            f"This would push straight to {head.branch}, which may be a shared branch: {why}.",
            "Make a branch for the PR with `git switch --create NAME`, or if this one is yours, "
            "push it with git. Then run the same command again.",
        )


def _why_shared(upstream: RepoAccess, head: Head, tip: str, trunk: Trunk) -> str | None:
    context, branch = upstream.context, branch_of(head)
    if was_created_from(context.clone, head, context.tracking_ref(branch)):
        return "you checked it out from GitHub"
    if not (pushed := commits_of(context.clone, tip, trunk)):
        return f"it was cut from {trunk.name}, and has none of your commits"
    if others := _other_authors(context.clone, pushed):
        return f"it has commits by {listed(others)}"
    return _as_base_of(_pulls_into(upstream, branch))


def _why_shared_despite_pull(
    upstream: RepoAccess, head: Head, tip: str, trunk: Trunk, pull: PullRequest
) -> str | None:
    """A PR that promotes a shared branch is opened by hand, and has several people's work."""
    clone, is_by_hand = upstream.context.clone, pull.body.marker is None
    pushed = commits_of(clone, tip, trunk)
    if is_by_hand:
        is_own = is_same_user(pull.author, upstream.loader.repository.viewer)
        # A colleague's PR has that colleague's commits.
        if len(others := _other_authors(clone, pushed)) > (0 if is_own else 1):
            return f"it has commits by {listed(others)}"
    elif len({commit.author_address for commit in pushed}) < 2:
        return None
    into = _pulls_into(upstream, branch_of(head))
    return _as_base_of([other for other in into if other.author != pull.author or other.slot])


def _other_authors(clone: Clone, commits: Sequence[Commit]) -> list[str]:
    """Names. Merging the trunk into a branch does not make one its author."""
    written = (commit for commit in commits if len(commit.parents) < 2)
    by_address = {commit.author_address: commit for commit in written}
    return sorted({c.author_name for c in by_address.values() if not is_by_user(clone, c)})


def _pulls_into(upstream: RepoAccess, branch: str) -> list[PullRequest]:
    github, repo = upstream.context.github, upstream.repo
    using = github.open_pulls_using(repo, [branch])[branch]
    into = [pull for pull in using if pull.base == branch]
    return into or stacked_pulls_for(github, repo, branch)


def _as_base_of(pulls: Sequence[PullRequest]) -> str | None:
    return f"it is the base of {listed(f'#{pull.number}' for pull in pulls)}" if pulls else None


def check_commits(upstream: RepoAccess, trunk: Trunk, commits: Sequence[Commit]) -> None:
    if len(commits) > limits.STACK_COMMITS or not all(commit.parents for commit in commits):
        is_cut = upstream.context.clone.is_shallow
        raise RefusedError(
            f"HEAD does not meet {trunk.name} within {limits.STACK_COMMITS} commits.",
            "Fetch the rest of this shallow clone with `git fetch --unshallow`. " * is_cut
            + "If the PR is for another branch, name it with --base.",
        )
    for commit in commits:
        if commit.message.is_poisoned:
            raise RefusedError(
                f"{commit.label} is marked {POISON}: it comes from the head or base "
                "branch of a stacked PR, and must not be submitted or landed.",
                "Check out that PR's `orig` branch instead, or remove the commit.",
            )


def check_none_is_stacked(upstream: RepoAccess, commits: Sequence[Commit]) -> None:
    loader = upstream.loader
    is_ours = is_ours_online(loader, commits)
    linked = {number: commit for commit in commits if (number := pull_of_commit(commit, is_ours))}
    loader.ask([PullKey(number) for number in linked])
    for number, commit in linked.items():
        if (pull := loader.pulls[number]) and pull.is_open:
            raise RefusedError(
                f"{commit.label} is in review as #{number}, a stacked PR.",
                "Update that with `stacktool submit`, or detach the commits with "
                "`stacktool unlink`. For a second PR all the same, add --force.",
            )


def check_has_no_pull_by_another_name(
    upstream: RepoAccess, head: Head, trunk: Trunk, commits: Sequence[Commit]
) -> None:
    """For a branch that was renamed, tracks another name, or was made from a checked-out PR."""
    clone, loader = upstream.context.clone, upstream.loader
    tracked = clone.settings.get(f"branch.{head.branch}.merge", "").removeprefix("refs/heads/")
    names = sorted({*former_names(clone, head), tracked} - {"", head.branch, trunk.name})
    numbers = SeenVersions(upstream.context).numbers_at({commit.oid for commit in commits})
    if names:
        loader.ask(heads=names)
        held = held_beyond(clone, head, trunk.tip)
        pulls = (pull for name in names for pull in loader.from_branch[name])
        numbers |= {pull.number for pull in pulls if held & {pull.head_oid, pull.first_oid}}
    loader.ask([PullKey(number) for number in numbers])
    for pull in filter(None, map(loader.pulls.get, sorted(numbers))):
        if pull.is_open and not pull.slot and pull.head != trunk.name:
            raise RefusedError(
                f"The commits of {head.branch} are in review as #{pull.number}, from {pull.head}.",
                f"To update it, use that name: `git branch --move {quote(pull.head)}`. "
                "For a second PR all the same, add --force.",
            )


def check_is_not_closed(
    upstream: RepoAccess, pull: PullRequest, head: Head, trunk: Trunk, commits: Sequence[Commit]
) -> None:
    """For the branch's last PR, which is closed. The name may since have been used for new work."""
    context, loader = upstream.context, upstream.loader
    has_commits = pull.head_oid in {commit.oid for commit in commits}
    if not (has_commits or has_held(context.clone, head, pull.head_oid)):
        return
    loaded = load_remote_changes(context, loader, trunk, [pull.number])
    state = land_states_of_pulls(context, loader, loaded).get(pull.number)
    if state and (
        has_commits or not history.is_ancestor(context.clone, state.commit.oid, head.oid)
    ):
        raise RefusedError(
            f"#{pull.number} landed on {trunk.name} as {state.commit.short}, "
            "and this branch has not been rebased since.",
            "Drop what landed with `stacktool rebase`, or add --force for a new PR with all of it.",
        )
    if not has_commits:
        return
    if pull.state is PullState.MERGED:
        raise RefusedError(
            f"#{pull.number} from this branch was merged, and the branch still has its commits.",
            "Drop them with `stacktool rebase`, or add --force for a new PR with all of them.",
        )
    raise RefusedError(
        f"#{pull.number} from this branch is closed.",
        REOPEN_HINT,
    )


def check_nothing_is_overwritten(head_repo: RepoAccess, head: Head, tip: str, trunk: Trunk) -> None:
    clone = head_repo.context.clone
    if has_held(clone, head, tip):
        return
    held = held_beyond(clone, head, trunk.tip)
    theirs = history.walk(clone, [tip], [head.oid, trunk.tip]).parents
    unseen = list(objects.read_commits(clone, (oid for oid in theirs if oid not in held)).values())
    copied = _copied(clone, trunk, unseen, objects.read_commits(clone, held).values())
    if not (lost := [commit for commit in unseen if commit.oid not in copied]):
        return
    lines = [
        f"{head.branch} in {head_repo.repo.slug} has {counted(len(lost), 'commit')} that you lack:"
    ]
    lines += [f"  {commit.label} by {commit.author_name}" for commit in lost[:_MOST_COMMITS_NAMED]]
    raise RefusedError(
        "\n".join(lines),
        f"Take that in with `git merge {tip[:10]}`, "
        "or overwrite it: `stacktool submit --single --force`",
    )


def _own_message(commit: Commit) -> str:
    return commit.message.text.partition("\n(cherry picked from commit ")[0].strip()


def _copied(
    clone: Clone, trunk: Trunk, theirs: Collection[Commit], ours: Collection[Commit]
) -> set[str]:
    """The commits of theirs that one of ours repeats, as after a cherry-pick or a rebase.

    git's patch ids would not do: they miss a rewording, and a change of white space.
    """
    pairs = [
        (their, our)
        for their in theirs
        for our in ours
        if len(their.parents) == len(our.parents) == 1 and _own_message(their) == _own_message(our)
    ]
    parents = objects.read_commits(clone, {c.parents[0] for pair in pairs for c in pair})

    def trees(commit: Commit) -> diffs.TreePair:
        return parents[commit.parents[0]].tree, commit.tree

    versions = {
        (their.oid, our.oid): (trees(their), trees(our))
        for their, our in pairs
        if their.parents[0] in parents and our.parents[0] in parents  # Not at a shallow edge.
    }
    return {their for their, _ in diffs.same_diffs(clone, trunk.tip, versions)}
