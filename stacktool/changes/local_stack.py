"""The commits between the trunk and HEAD, from git alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import NamedTuple

from stacktool.changes.shallow import DEEPEN_STEPS, deepen
from stacktool.context import Context
from stacktool.errors import RefusedError, UsageError
from stacktool.git import history, objects
from stacktool.git.clone import Head
from stacktool.git.runner import decode
from stacktool.model import limits
from stacktool.model.commits.commit import Commit
from stacktool.model.commits.message import Message
from stacktool.model.commits.tracking import LostTrailers, TrackingTrailers
from stacktool.model.pulls.layout import POISON, is_branch_name
from stacktool.state.cache import RepoCache

BASE_HINT = "If the stack is for another branch, name it: `stacktool submit --base BRANCH`."

_END_BYTES = 2000


class Trunk(NamedTuple):
    """A branch that changes land on, and its tip."""

    name: str
    tip: str


@dataclass(frozen=True)
class LocalStack:
    """The commits from the trunk up to HEAD."""

    head: Head
    trunk: Trunk
    commits: tuple[Commit, ...]  # bottom first
    fork_point: Commit | None
    # In a shallow clone whose history ends before HEAD meets the trunk: the lowest commit seen.
    cut_at: str | None
    lost_trailers: Mapping[str, LostTrailers]  # by commit

    @cached_property
    def tracking_groups(self) -> list[TrackingTrailers]:
        """The trailers that the commits have, and those that they have lost."""
        kept = (each for commit in self.commits for each in commit.message.tracking_groups)
        return [*kept, *(lost.tracking for lost in self.lost_trailers.values())]

    @cached_property
    def parent_trees(self) -> dict[str, str]:
        below = (self.fork_point, *self.commits)
        pairs = zip(self.commits, below, strict=False)
        return {commit.oid: parent.tree for commit, parent in pairs if parent}

    def check_shape(self) -> None:
        """Refuse anything but a straight line of commits on the trunk."""
        trunk = self.trunk.name
        if self.cut_at:
            raise RefusedError(
                f"HEAD does not meet {trunk} within {limits.STACK_COMMITS} commits "
                "of what this shallow clone has.",
                f"Fetch the rest with `git fetch --unshallow`. {BASE_HINT}",
            )
        if len(self.commits) > limits.STACK_COMMITS:
            raise RefusedError(
                f"HEAD is more than {limits.STACK_COMMITS} commits ahead of {trunk}, "
                "which is the limit for a stack.",
                BASE_HINT,
            )
        for commit in reversed(self.commits):
            if commit.message.is_poisoned:
                raise RefusedError(
                    f"{commit.label} is marked {POISON}: it comes from the head or base "
                    "branch of a PR, and must not be submitted or landed.",
                    "Check out that PR's `orig` branch instead, or remove the commit.",
                )
            if len(commit.parents) > 1:
                raise RefusedError(
                    f"{commit.label} is a merge commit, and a stack must be a straight line.",
                    f"Flatten it with `git rebase {self.trunk.tip[:10]}`, the tip of {trunk}. "
                    + BASE_HINT,
                )
            if not commit.parents:
                raise RefusedError(f"HEAD shares no history with {trunk}.", BASE_HINT)
            if len(commit.raw_message) > limits.MESSAGE_BYTES:
                raise RefusedError(
                    f"The message of {commit.label} is over the limit of 1 MiB.",
                    "Shorten it with `git commit --amend` or `git rebase -i`.",
                )


class _Oversized(Commit):
    """`check_shape` refuses it. Parsing all of its message on the way there could take minutes."""

    @cached_property
    def message(self) -> Message:
        ends = self.raw_message[:_END_BYTES] + b"\n" + self.raw_message[-_END_BYTES:]
        return Message(decode(ends))


def _within_reason(commit: Commit) -> Commit:
    if len(commit.raw_message) <= limits.MESSAGE_BYTES:
        return commit
    return _Oversized(*(getattr(commit, field.name) for field in fields(commit)))


_Walk = tuple[tuple[Commit, ...], Commit | None, str | None]


class StackReader:
    """Reads the stack below one HEAD against any trunk, and remembers what it has read."""

    def __init__(self, context: Context, base: str | None) -> None:
        self._context = context
        self._base = branch_name(context, base)
        self._stacks: dict[str | None, _Walk] = {}
        self._lost: dict[tuple[str, ...], dict[str, LostTrailers]] = {}
        self._tips: dict[str, str | None] = {}
        self.head = context.clone.head()

    def guess_default_branch(self) -> str | None:
        context = self._context
        names = ["HEAD", "main", "master"]
        if cached := context.github_repo and RepoCache.load(context).default_branch:
            names.append(cached)
        refs = context.clone.read_refs([context.tracking_ref(name) for name in names])
        for name in names:
            self._tips[name] = refs.get(context.tracking_ref(name), (None,))[0]
        pointed = refs.get(context.tracking_ref("HEAD"), ("", ""))[1]
        if pointed := pointed.removeprefix(context.tracking_ref("")):
            self._tips[pointed] = self._tips["HEAD"]
        return cached or pointed or next(filter(self._tips.get, ("main", "master")), None)

    def tracked_tip(self, branch: str) -> str | None:
        if branch not in self._tips:
            ref = self._context.tracking_ref(branch)
            self._tips[branch] = self._context.clone.read_refs([ref]).get(ref, (None,))[0]
        return self._tips[branch]

    def trunk_name(self, default_branch: str | None) -> str | None:
        """The branch that the user named, else the one that the commits remember."""
        if self._base:
            return self._base
        default_tip = self.tracked_tip(default_branch) if default_branch else None
        for commit in reversed(self._walk(default_tip)[0]):
            groups = commit.message.tracking_groups
            if (lost := self._lost_trailers(default_tip).get(commit.oid)) and not lost.doubt:
                groups = (lost.tracking,)
            change_trailers = [each.change_trailer for each in groups if each.change_trailer]
            if change_trailers and change_trailers[-1].base:
                return change_trailers[-1].base
        return default_branch

    def read(self, trunk: Trunk) -> LocalStack:
        return LocalStack(self.head, trunk, *self._walk(trunk.tip), self._lost_trailers(trunk.tip))

    def deepened(self, stack: LocalStack) -> LocalStack:
        """Read again with more of a shallow clone's history, if it ended before the trunk."""
        for depth in DEEPEN_STEPS:
            if stack.cut_at:
                deepen(self._context, [stack.trunk.tip, stack.cut_at], depth)
                self._stacks.clear()
                stack = self.read(stack.trunk)
        return stack

    def check_remembered_base(self, stack: LocalStack, default_branch: str | None) -> None:
        """A commit moved from a release branch to the default one still names the former."""
        if self._base or not default_branch or stack.trunk.name == default_branch:
            return
        if (tip := self.tracked_tip(default_branch)) is None:
            return
        if len(self._walk(tip)[0]) < len(stack.commits):
            raise RefusedError(
                f"These commits were submitted for {stack.trunk.name}, "
                f"but now stand on {default_branch}.",
                f"Move their PRs with `stacktool submit --base {default_branch}`, "
                f"or detach them with `stacktool unlink --base {default_branch}`.",
            )

    def _lost_trailers(self, stop: str | None) -> dict[str, LostTrailers]:
        # `show` loads this module too, and has no use for the journal or for diffs.
        from stacktool.changes.lost_trailers import find_lost_trailers

        commits = self._walk(stop)[0]
        if (oids := tuple(commit.oid for commit in commits)) not in self._lost:
            self._lost[oids] = find_lost_trailers(self._context, self.head, commits, stop)
        return self._lost[oids]

    def _walk(self, stop: str | None) -> _Walk:
        if stop not in self._stacks:
            clone = self._context.clone
            stops: Sequence[str] = [stop] if stop else []
            parents = history.walk(clone, [self.head.oid], stops, limits.STACK_COMMITS + 1).parents
            oids = list(reversed(list(parents)))
            below = parents[oids[0]][:1] if oids else ()
            read = objects.read_commits(clone, [*oids, *below])
            # The trunk's side can be the one that is cut, and then HEAD seems to have no end.
            is_adrift = bool(oids) and (not below or len(oids) > limits.STACK_COMMITS)
            self._stacks[stop] = (
                tuple(_within_reason(read[oid]) for oid in oids),
                read[below[0]] if below else None,
                oids[0] if is_adrift and clone.is_shallow else None,
            )
        return self._stacks[stop]


def read_offline(context: Context, base: str | None) -> LocalStack:
    reader = StackReader(context, base)
    default_branch = reader.guess_default_branch()
    name = reader.trunk_name(default_branch)
    if name is None or (tip := reader.tracked_tip(name)) is None:
        remote, branch = context.remote_name, name or "BRANCH"
        raise UsageError(
            f"This clone has no copy of {name or 'the trunk'} from {remote} to compare with.",
            f"Run `git fetch {remote} {branch}:{context.tracking_ref(branch)}`.",
        )
    stack = reader.read(Trunk(name, tip))
    reader.check_remembered_base(stack, default_branch)
    stack.check_shape()
    return stack


def branch_name(context: Context, base: str | None) -> str | None:
    if base is None:
        return None
    name = base.removeprefix("refs/heads/").removeprefix(f"{context.remote_name}/")
    if not is_branch_name(name) or not name.isprintable():
        raise UsageError(f"{base!r} is not a branch name.", "Name one like `--base release/2.1`.")
    return name
