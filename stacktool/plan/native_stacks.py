"""Taking a PR out of a native stack, where GitHub will not retarget it or merge it alone."""

from stacktool.context import Context
from stacktool.errors import RemoteError
from stacktool.github import native_stacks
from stacktool.model.pulls.pull import PullRequest, Repository
from stacktool.model.words import listed


class Unstacker:
    """GitHub cannot remove one member, so the whole stack is dissolved."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._freed: set[int] = set()

    def retarget(self, repository: Repository, pull: PullRequest, base: str) -> None:
        try:
            self._context.github.retarget(pull, base)
        except RemoteError as error:
            if not native_stacks.is_about_stack(error.message):
                raise
            self._free(repository, pull)
            self._context.github.retarget(pull, base)

    def before_merging(self, repository: Repository, pull: PullRequest) -> None:
        """After merging a member, GitHub would rebase and force the direct heads above it."""
        if pull.slot and not pull.body.stack:
            self._free(repository, pull)

    def restack(self, repository: Repository, chain: list[int]) -> str | None:
        """Stack these PRs, if one of them was in a stack. Returns what the user should know."""
        if len(chain) < 2 or self._freed.isdisjoint(chain):
            return None
        rest, names = self._context.github.rest, listed(f"#{number}" for number in chain)
        stack = native_stacks.stack_of(rest, repository.id, chain[0])
        is_done = stack is not None and list(stack.members) == chain
        if reason := None if is_done else native_stacks.create(rest, repository.id, chain):
            return f"GitHub would not stack {names} again: {reason}"
        return f"{names} are a stack on GitHub again."

    def _free(self, repository: Repository, pull: PullRequest) -> None:
        rest, repo = self._context.github.rest, repository.id
        if (stack := native_stacks.stack_of(rest, repo, pull.number)) is None:
            return
        self._freed |= set(stack.members)
        reason = native_stacks.unstack(rest, repo, stack)
        if native_stacks.stack_of(rest, repo, pull.number):
            raise RemoteError(
                f"#{pull.number} is in GitHub's stack {stack.number}, and cannot leave it: "
                + (reason or "it is queued or being merged."),
                "Wait for the merge, or take it out of the queue, then run the same command again.",
            )
        self._context.progress.relay(
            f"GitHub's stack {stack.number} was dissolved, since it kept #{pull.number} in place."
        )
