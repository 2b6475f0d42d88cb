"""`prune`: delete the `gh/` branches of finished pull requests."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from stacktool.changes.pull_of_target import find_pull
from stacktool.changes.targets import parse_target
from stacktool.context import Context
from stacktool.errors import RefusedError, UsageError
from stacktool.git.transport import RefUpdate
from stacktool.github.graphql import batches
from stacktool.github.pull_loader import PullKey
from stacktool.model import limits
from stacktool.model.pulls.layout import EVERYONES_PREFIX, Slot, branch_user, user_prefix
from stacktool.model.pulls.pull import PullRequest, PullState, Repository
from stacktool.model.words import counted
from stacktool.plan import steps
from stacktool.plan.apply import Applier
from stacktool.plan.retry import until_settled
from stacktool.state.lock import clone_lock

# Each ref is named twice on git's command line, which has a limit.
_SLOTS_PER_PUSH = 200


@dataclass(frozen=True)
class Leftover:
    """The branches that a finished PR still has."""

    pull: PullRequest
    tips: Mapping[str, str]
    kept_because: str | None = None


@dataclass(frozen=True)
class Pruned:
    """What `prune` found, with the reason for each PR whose branches it keeps."""

    leftovers: tuple[Leftover, ...]

    @property
    def deletable(self) -> list[Leftover]:
        return [leftover for leftover in self.leftovers if not leftover.kept_because]

    @property
    def size(self) -> str:
        branches = sum(len(leftover.tips) for leftover in self.deletable)
        noun = "branch" if branches == 1 else "branches"
        return f"{branches} {noun} of {counted(len(self.deletable), 'finished PR')}"


def prune(
    context: Context,
    targets: Sequence[str],
    *,
    everyone: bool,
    confirm: Callable[[Pruned], bool],
) -> Pruned:
    named = [find_pull(context, parse_target(context, words))[1] for words in targets]
    for pull in named:
        if pull.is_open or pull.slot is None:
            why = "is still open" if pull.is_open else "has no gh/ branches"
            raise UsageError(
                f"#{pull.number} {why}.", "Name a stacked PR that is closed or merged."
            )
    repository, shown = _find_leftovers(context, named, everyone)
    if context.dry_run or not shown.deletable:
        return shown
    if not repository.viewer_can_push:
        raise RefusedError(
            f"{repository.viewer} has no write access to {repository.id.slug}.", "Ask a maintainer."
        )
    if not confirm(shown):
        raise RefusedError(f"{shown.size} were left in place.", "To delete them, add --yes.")

    deletable = {leftover.pull.number: leftover for leftover in shown.deletable}

    def attempt() -> None:
        """Reads again, since a PR may have been reopened while the question was on the screen."""
        loader = context.github.loader(repository.id)
        loader.ask(
            [PullKey(number) for number in deletable],
            [b for x in deletable.values() for b in x.tips],
        )
        groups = []
        for number, leftover in deletable.items():
            pull, tips = loader.pulls[number], {b: loader.tips[b] for b in leftover.tips}
            if (pull and pull.is_open) or any(
                t not in (None, leftover.tips[b]) for b, t in tips.items()
            ):
                deletable[number] = replace(leftover, kept_because="it changed in the meantime")
            elif not leftover.kept_because:
                groups.append(tuple(RefUpdate(b, tip, None) for b, tip in tips.items() if tip))
        plan = [steps.Push(tuple(batch)) for batch in batches(groups, _SLOTS_PER_PUSH)]
        Applier(context, "prune").apply(repository, plan)

    with clone_lock(context, "prune", while_paused=True):
        until_settled(context, attempt)
    return Pruned(tuple(deletable.get(each.pull.number, each) for each in shown.leftovers))


def _find_leftovers(
    context: Context, named: Sequence[PullRequest], everyone: bool
) -> tuple[Repository, Pruned]:
    context.progress.working("Looking for finished pull requests")
    github, loader = context.github, context.github.loader(context.remote.repo)
    repository = loader.repository
    own = EVERYONES_PREFIX if everyone else user_prefix(branch_user(repository.viewer))
    slots: dict[Slot, dict[str, str]] = defaultdict(dict)
    for prefix in [f"{pull.slot}/" for pull in named] or [own]:
        for branch, tip in github.tips_under(repository.id, prefix).items():
            if slot := Slot.of_branch(branch):
                slots[slot][branch] = tip
    loader.ask([PullKey(slot=slot) for slot in slots])
    finished = {
        slot: pulls[0]
        for slot in slots
        if (pulls := loader.opened_from[slot]) and not any(pull.is_open for pull in pulls)
    }
    users = github.open_pulls_using(repository.id, [b for slot in finished for b in slots[slot]])
    closed = [pull for pull in finished.values() if pull.state is PullState.CLOSED and not named]
    loader.ask([PullKey(number) for pull in closed for number in _listed_above(pull)])
    for pull in closed:  # It may yet be reopened, so that they can land.
        above = filter(None, map(loader.pulls.get, _listed_above(pull)))
        users.setdefault(pull.head, []).extend(
            p for p in above if p.is_open and pull.number in p.stack
        )
    numbers = {pull.number for pull in named}
    leftovers = [
        Leftover(pull, slots[slot], _reason_to_keep(pull, slots[slot], users, bool(named)))
        for slot, pull in finished.items()
        if pull.number in numbers or not named
    ]
    return repository, Pruned(tuple(sorted(leftovers, key=lambda each: each.pull.number)))


def _listed_above(pull: PullRequest) -> Sequence[int]:
    stack = pull.stack[: limits.STACK_COMMITS]
    return stack[stack.index(pull.number) + 1 :] if pull.number in stack else ()


def _reason_to_keep(
    pull: PullRequest,
    tips: Mapping[str, str],
    users: Mapping[str, Sequence[PullRequest]],
    is_named: bool,
) -> str | None:
    if user := next((user for branch in tips for user in users[branch]), None):
        return f"#{user.number} stands on it"
    if is_named:
        return None
    if tips.get(pull.head, pull.head_oid) != pull.head_oid:
        return "its head was pushed to afterwards"
    is_merged_into_base = pull.state is PullState.MERGED and pull.is_stacked
    if is_merged_into_base and tips.get(pull.base, pull.head_oid) != pull.head_oid:
        return "merged into its own base, which lands nothing"
    return None
