"""The reasons to refuse a submit. All are checked before anything is written."""

from collections.abc import Sequence

from stacktool.changes.change import Change
from stacktool.changes.divergence import PushedOn, Resubmitted, find_divergence
from stacktool.changes.identity import describe_doubt
from stacktool.changes.stack import Stack
from stacktool.changes.trunk import why_trunk_is_unclear
from stacktool.context import Context
from stacktool.errors import RefusedError, UsageError
from stacktool.model.commits.commit import Commit
from stacktool.model.pulls.layout import Layout, Slot
from stacktool.model.pulls.pull import PullRequest, PullState, Repository
from stacktool.model.words import counted, listed
from stacktool.submit.options import SubmitOptions

_MOST_COMMITS_NAMED = 10


def check_is_not_archived(repository: Repository) -> None:
    if repository.is_archived:
        slug = repository.id.slug
        raise RefusedError(f"{slug} is archived, so it takes no pull requests.", "Unarchive it.")


def check_has_title(commit: Commit, title: str) -> None:
    if not title:
        raise UsageError(
            f"{commit.short} has an empty message, and a PR needs a title.",
            "Give it one with `git commit --amend` or `git rebase -i`.",
        )


def check_repository(context: Context, stack: Stack) -> None:
    repository = stack.repository
    slug = repository.id.slug
    check_is_not_archived(repository)
    if not repository.viewer_can_push:
        raise RefusedError(
            f"{repository.viewer} cannot push to {slug}. Each PR of a stack needs its base "
            "branch in that repository, so a fork will not do.",
            "Ask for write access, or open one ordinary PR from a fork: "
            "`stacktool submit --single`. "
            "`stacktool auth` shows which token is in use.",
        )
    if repository.fork_of and "stacktool.remote" not in context.clone.settings:
        raise RefusedError(
            f"{slug} is a fork of {repository.fork_of}, and the PRs would open in the fork.",
            "Name the remote that should get them: `git config stacktool.remote NAME`. "
            f"Name {context.remote.name} if you do mean the fork. "
            f"For one ordinary PR to {repository.fork_of}: `stacktool submit --single`",
        )


def check_has_no_ordinary_pull(stack: Stack) -> None:
    if pull := stack.ordinary:
        raise RefusedError(
            f"{pull.head} is in review as #{pull.number}, an ordinary PR, "
            "and this would open a second PR for each of its commits.",
            "Update that one with `stacktool submit --single`. "
            f"To replace it with a stack, first run `stacktool close {pull.number}`.",
        )


def check_change(change: Change, trunk: str, options: SubmitOptions) -> None:
    check_has_title(change.commit, change.message.title)
    if doubt := describe_doubt(change):
        raise RefusedError(*doubt)
    if pull := change.pull:
        if not pull.is_open:
            _check_closed(change, pull, trunk, options)
        elif not (pull.is_stacked or change.layout is Layout.DIRECT):
            raise RefusedError(
                f"#{pull.number} merges {pull.head} into {pull.base}, "
                "which is not the layout of a stacked PR.",
                (
                    f"Set its base back to {pull.slot.base} on GitHub, or open"
                    if pull.slot
                    else "Open"
                )
                + f" a new PR after `stacktool unlink {change.commit.short}`.",
            )
    elif (landed := change.land_state) and not landed.is_current:
        raise RefusedError(
            f"A version of {change.commit.label} landed on {trunk} as {landed.commit.short}.",
            "Run `stacktool rebase`, which keeps what is new, then submit again.",
        )
    _check_revisions(change, options)


def _check_closed(change: Change, pull: PullRequest, trunk: str, options: SubmitOptions) -> None:
    unlink = f"`stacktool unlink {change.commit.short}`"
    if land_state := change.land_state:
        landed = f"#{pull.number} landed on {trunk} as {land_state.commit.short}"
        new_pull = f"then give what remains a new PR with `stacktool unlink {pull.number}`."
        if land_state.reverts:
            raise RefusedError(
                f"{landed}, and was reverted.", f"Run `stacktool rebase`, {new_pull}"
            )
        raise RefusedError(
            f"{landed}, but {change.commit.label} was changed afterwards.",
            f"Run `stacktool rebase`, {new_pull}",
        )
    if pull.state is PullState.MERGED:
        raise RefusedError(
            f"#{pull.number} was merged into {pull.base}, "
            f"but {trunk} does not have {change.commit.label} as it is now.",
            f"Give it a new PR with {unlink}, or drop the commit with `git rebase -i`.",
        )
    if change.layout is Layout.DIRECT and Slot.of_head(pull.base) and not change.can_reopen:
        raise RefusedError(
            f"#{pull.number} is closed, and {pull.base}, which it targets, has been deleted.",
            f"Bring it back with `stacktool land --repair {pull.number}`, then submit again.",
        )
    if not (change.can_reopen and options.reopen):
        ending = "." if change.can_reopen else ", and its branches are gone or have moved."
        raise RefusedError(
            f"#{pull.number} was closed without landing{ending}", closed_hint(change)
        )


def closed_hint(change: Change) -> str:
    """How to go on with a commit whose PR was closed without landing."""
    commit = change.commit.short
    ways = f"it with `stacktool unlink {commit}`, or drop {commit} with `git rebase -i`."
    if change.can_reopen and change.pull and change.pull.state is PullState.CLOSED:
        return f"Reopen it with `stacktool submit --reopen`, replace {ways}"
    return f"Replace {ways}"


def _check_revisions(change: Change, options: SubmitOptions) -> None:
    own = list(dict.fromkeys(field.id for field in change.message.revisions))
    way = f"Take the wrong one off with `stacktool link --remove ID {change.commit.short}`"
    if len(own) > 1:
        raise UsageError(
            f"{change.commit.label} has more than one Differential Revision: {listed(own)}.",
            f"{way}.",
        )
    is_overwritten = (
        options.overwrite_text and not change.reworded and change.announced in (None, *own)
    )
    if len(change.revisions) > 1 and not (own and is_overwritten):
        raise UsageError(
            f"{change.name} and its commit name different revisions: {listed(change.revisions)}.",
            f"{way}.",
        )


def check_trunk_is_clear(context: Context, stack: Stack) -> None:
    """For a submit without --base, which would record the default branch on ghstack's PRs."""
    lowest = next((c for c in stack.changes if c.pull and c.pull.is_open), None)
    if stack.local.trunk.name != stack.repository.default_branch:
        return
    if lowest and lowest.remote and not lowest.change_trailer:
        why = why_trunk_is_unclear(context, stack.repository.id, lowest.remote)
        if why:
            raise RefusedError(
                f"{lowest.name} {why}.",
                "Name the branch that it is for: `stacktool submit --base BRANCH`",
            )


def check_is_no_backport(change: Change, former_trunk: str | None, stack: Stack) -> None:
    if former_trunk and "(cherry picked from commit " in change.message.text:
        trunk = stack.local.trunk.name
        raise RefusedError(
            f"{change.commit.label} is a cherry-pick of {change.name}, a PR for {former_trunk}.",
            f"For a second PR, first run `stacktool unlink --base {trunk} {change.commit.short}`. "
            f"To move {change.name} to {trunk}, add --force.",
        )


def check_nothing_is_overwritten(context: Context, stack: Stack, changes: Sequence[Change]) -> None:
    found = [(change, find_divergence(context.clone, stack, change)) for change in changes]
    newer = [(change, what) for change, what in found if isinstance(what, Resubmitted)]
    pushed = [(change, what) for change, what in found if isinstance(what, PushedOn)]
    if not newer and not pushed:
        return
    lines = []
    for change, submit in newer:
        lines.append(f"{change.name} has a newer submit that your commit does not descend from:")
        lines.append(f"  {submit.commit.label} on {submit.branch}")
    for change, push in pushed:
        what = counted(len(push.commits), "commit")
        lines.append(f"{change.name} has {what} on {push.branch} that your commit lacks:")
        shown = push.commits[:_MOST_COMMITS_NAMED]
        lines += [f"  {commit.label} by {commit.author_name}" for commit in shown]
    way = _way_to_continue(*newer[-1]) if newer else _way_to_fold_in([push for _, push in pushed])
    raise RefusedError("\n".join(lines), f"{way}\nOr overwrite it: `stacktool submit --force`")


def _way_to_continue(change: Change, submit: Resubmitted) -> str:
    ours, theirs = change.commit.short, submit.commit.short
    pulling = "Take it in with `stacktool pull`, then submit again."
    if submit.commit.message.is_poisoned:
        return f"Compare: `git diff {ours} {theirs}`\n{pulling}"
    return (
        f"Compare: `git range-diff {theirs}^! {ours}^!`\n{pulling}\n"
        f"Or continue from it: `git switch --detach {theirs}`"
    )


def _way_to_fold_in(pushes: Sequence[PushedOn]) -> str:
    if any(len(commit.parents) > 1 for push in pushes for commit in push.commits):
        return "Rebase in place of the merge with `stacktool pull`, then submit again."
    return "Fold it in with `stacktool pull`, then submit again."
