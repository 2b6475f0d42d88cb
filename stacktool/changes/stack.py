"""Look: read git and GitHub into one frozen value. Objects may be fetched; no ref moves."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain

from stacktool.changes.change import Branches, Change
from stacktool.changes.identity import TrackedPulls, identify, linked_repo
from stacktool.changes.landed_commits import mark_landed
from stacktool.changes.local_stack import LocalStack, StackReader, Trunk
from stacktool.changes.ordinary import own_pulls
from stacktool.changes.revisions import announced_revision
from stacktool.changes.shallow import DEEPEN_STEPS
from stacktool.changes.trunk import remote_trunk
from stacktool.context import Context
from stacktool.errors import RefusedError
from stacktool.git import history, objects
from stacktool.github.branch_pulls import BranchPull
from stacktool.github.reads import PullKey, PullLoader
from stacktool.model import limits
from stacktool.model.commits.commit import Ancestry, Commit
from stacktool.model.commits.tracking import TrackingTrailers
from stacktool.model.pulls.layout import Slot
from stacktool.model.pulls.pull import PullRequest, Repository
from stacktool.model.remote import RepoId
from stacktool.state.cache import RepoCache
from stacktool.state.journal import Journal, PushAttempt


@dataclass(frozen=True)
class Stack:
    repository: Repository
    stack: LocalStack
    changes: tuple[Change, ...]
    evidence: TrackedPulls
    ancestry: Ancestry  # of the base and head branches
    attempts: tuple[PushAttempt, ...]
    interrupted: tuple[
        PushAttempt, ...
    ]  # the attempts at opening PRs that are this branch's to finish
    recorded: tuple[int, ...]  # the PRs on this branch at its last submit
    elsewhere: frozenset[int]  # the PRs on this clone's other branches at theirs
    ordinary: BranchPull | None = None  # the branch's own open PR, if the scope asks for it

    @cached_property
    def tips(self) -> dict[str, str]:
        """Remote branches whose commits are here, to be kept as remote-tracking refs."""
        owned = (change.branches.tips for change in self.changes if change.branches)
        tips = {branch: commit.oid for tips in owned for branch, commit in tips.items()}
        return {self.stack.trunk.name: self.stack.trunk.tip, **tips}


@dataclass(frozen=True)
class LoadOptions:
    base: str | None = None
    fetch: bool = True
    fresh_trunk: bool = False  # fetch the trunk even if the stack can be told without
    finds_ordinary: bool = False  # only where a commit has no stacked PR
    # PRs opened a moment ago, which a search by branch may not find yet.
    just_opened: Mapping[Slot, int] = field(default_factory=dict)
    # Hears of the commits that seem to be the stack, before GitHub is asked about them.
    on_guess: Callable[[Collection[Commit]], None] | None = None


def look(
    context: Context, journal: Journal, scope: LoadOptions, loader: PullLoader | None = None
) -> Stack:
    """A caller that passes its own survey need not ask GitHub the same things again."""
    loader = loader or context.github.loader(context.remote.repo)
    return _Looking(context, journal, scope, loader).snapshot()


class _Looking:
    def __init__(
        self, context: Context, journal: Journal, scope: LoadOptions, loader: PullLoader
    ) -> None:
        self._context = context
        self._clone = context.clone
        self._host = context.remote.repo.host
        self._scope = scope
        self._reader = StackReader(context, scope.base)
        self._loader = loader
        self._attempts = tuple(journal.attempts)
        here = self._reader.head.ref
        self._recorded = tuple(journal.stacks.get(here, ()))
        refs = {here, *journal.stacks, *(attempt.branch for attempt in journal.attempts)}
        others = self._clone.read_refs(sorted(refs)).keys() - {here}
        self._elsewhere = frozenset(n for ref in others for n in journal.stacks.get(ref, ()))
        # What was begun on a branch that has been renamed or deleted falls to whoever comes next.
        self._interrupted = tuple(
            attempt
            for attempt in journal.attempts
            if attempt.opens and attempt.branch not in others
        )

    def snapshot(self) -> Stack:
        self._context.progress.working("Reading the stack")
        stack = self._find_stack()
        loader = self._loader
        tracking_groups = [
            tracking for commit in stack.commits for tracking in commit.message.tracking_groups
        ]
        self._ask_about(tracking_groups)
        slots = self._ask_about_neighbours(tracking_groups)
        branches, ancestry = self._read_branches(slots, stack)
        opened_from = dict(loader.opened_from)
        for slot, number in self._scope.just_opened.items():
            opened_from[slot] = list(filter(None, [loader.pulls.get(number)]))
        evidence = TrackedPulls(loader.is_this_repository, loader.pulls, opened_from, branches)
        changes = [
            replace(c, announced=announced_revision(self._context, c.pull)) if c.pull else c
            for c in identify(self._clone, stack, evidence, self._host, self._interrupted)
        ]
        names = {
            repo.key for repo in self._repos(tracking_groups) if loader.is_this_repository(repo)
        }
        names.add(loader.repository.id.key)
        RepoCache(loader.repository.default_branch, tuple(sorted(names))).save(self._context)
        return Stack(
            loader.repository,
            stack,
            tuple(mark_landed(self._clone, stack, changes)),
            evidence,
            ancestry,
            self._attempts,
            self._interrupted,
            self._recorded,
            self._elsewhere,
            self._ordinary(stack) if not all(change.pull for change in changes) else None,
        )

    def _ordinary(self, stack: LocalStack) -> BranchPull | None:
        if not self._scope.finds_ordinary:
            return None
        pulls = own_pulls(self._context, self._loader, stack.head, stack.trunk)
        return next((pull for pull in pulls if pull.is_open), None)

    def _find_stack(self) -> LocalStack:
        """Guess from local refs, so that one request can both check the guess and use it."""
        reader, loader = self._reader, self._loader
        guess = reader.trunk_name(reader.guess_default_branch())
        tip = reader.tracked_tip(guess) if guess else None
        commits = reader.read(Trunk(guess, tip)).commits if guess and tip else ()
        commits = commits if len(commits) <= limits.STACK_COMMITS else ()
        if self._scope.on_guess:
            self._scope.on_guess(commits)
        tracking_groups = [
            tracking
            for commit in commits
            for tracking in commit.message.tracking_groups
            if tracking.is_full
        ]
        may_open = not commits or sum(bool(tracking.link) for tracking in tracking_groups) < len(
            commits
        )
        branch = reader.head.branch if may_open and self._scope.finds_ordinary else None
        self._ask_about(tracking_groups, [guess] if guess else [], [branch] if branch else [])

        default_branch = loader.repository.default_branch
        stack = self._read_against(reader.trunk_name(default_branch))
        if self._scope.fetch:
            stack = reader.deepened(stack)
        reader.check_remembered_base(stack, default_branch)
        stack.check_shape()
        return stack

    def _read_against(self, name: str | None) -> LocalStack:
        trunk = remote_trunk(self._loader, name)
        name, tip = trunk.name, trunk.tip
        tracked = self._reader.tracked_tip(name)
        if tip != tracked and not objects.present(self._clone, [tip]):
            known = self._reader.read(Trunk(name, tracked)) if tracked else None
            if known and (not self._scope.fetch or self._needs_no_newer_trunk(known)):
                return known
            self._fetch([tip], name)
        return self._reader.read(trunk)

    def _needs_no_newer_trunk(self, stack: LocalStack) -> bool:
        """If every commit has an open PR, none of them can be a trunk commit in disguise.

        What a direct PR shows depends on the trunk, though.
        """

        def is_in_review(commit: Commit) -> bool:
            numbers = (
                c.link.number for c in commit.message.tracking_groups if c.is_full and c.link
            )
            pulls = filter(None, map(self._loader.pulls.get, numbers))
            return any(pull.is_open and (pull.is_stacked or pull.body.stack) for pull in pulls)

        return not self._scope.fresh_trunk and all(map(is_in_review, stack.commits))

    def _repos(self, tracking_groups: Iterable[TrackingTrailers]) -> list[RepoId]:
        repos = (linked_repo(tracking, self._host) for tracking in tracking_groups)
        return [repo for repo in repos if repo and repo.host == self._host]

    def _ask_about(
        self,
        tracking_groups: Collection[TrackingTrailers],
        branches: Collection[str] = (),
        heads: Collection[str] = (),
    ) -> None:
        lookups = [PullKey(number) for number in self._recorded]
        lookups += [PullKey(slot=slot) for slot in self._interrupted_slots()]
        claimed = []
        for tracking in tracking_groups:
            slot = tracking.recorded.slot
            if tracking.link is None:
                claimed.append(PullKey(self._scope.just_opened.get(slot) if slot else None, slot))
            elif self._repos([tracking]):
                claimed.append(PullKey(tracking.link.number, slot))
        self._loader.ask(claimed + lookups, branches, self._repos(tracking_groups), heads)

    def _interrupted_slots(self) -> list[Slot]:
        slots = (attempt.place for attempt in self._interrupted)
        return [slot for slot in slots if slot and slot not in self._scope.just_opened]

    def _ask_about_neighbours(self, tracking_groups: Collection[TrackingTrailers]) -> set[Slot]:
        """What only the PRs could tell us: their branches, and the PRs in their stack lists."""
        loader = self._loader
        slots = set(self._interrupted_slots())
        pulls: list[PullRequest] = []
        for tracking in tracking_groups:
            repo = linked_repo(tracking, self._host)
            if tracking.link and repo and loader.is_this_repository(repo):
                pulls += filter(None, [loader.pulls.get(tracking.link.number)])
            elif not tracking.link and tracking.change_trailer and tracking.change_trailer.slot:
                slots.add(tracking.change_trailer.slot)
        slots |= {pull.slot for pull in pulls if pull.slot}
        listed = dict.fromkeys(n for pull in pulls for n in pull.stack[: limits.STACK_COMMITS])
        loader.ask([*(PullKey(pull.number, pull.slot) for pull in pulls), *map(PullKey, listed)])
        return slots

    def _direct_bases(self, slots: Collection[Slot]) -> dict[Slot, str]:
        """For the slots whose newest PR targets another branch than their own `base`."""
        pulls = sorted(filter(None, self._loader.pulls.values()), key=lambda pull: pull.number)
        newest = {pull.slot: pull for pull in pulls if pull.slot and pull.slot in slots}
        bases = {slot: pull.base for slot, pull in newest.items() if not pull.is_stacked}
        self._loader.ask(branches=list(bases.values()))
        return bases

    def _read_branches(
        self, slots: Collection[Slot], stack: LocalStack
    ) -> tuple[dict[Slot, Branches], Ancestry]:
        tip, trunk = self._loader.tips.get, stack.trunk
        targets = {
            slot: trunk.tip if base == trunk.name else tip(base)
            for slot, base in self._direct_bases(slots).items()
            if tip(slot.next) or not tip(slot.base)
        }
        tips = {slot: [tip(name) for name in (*slot.branches, slot.next)] for slot in slots}
        oids = {oid for oid in chain(*tips.values(), targets.values()) if oid}
        if missing := oids - objects.present(self._clone, oids):
            self._fetch(missing, "the branches of this stack's PRs")
        ends = {slot: (targets.get(slot, base), head) for slot, (base, head, *_) in tips.items()}
        pairs = {slot: (base, head) for slot, (base, head) in ends.items() if base and head}
        synthetic = {oid for four in tips.values() for oid in four[:2] if oid}
        for depth in (*DEEPEN_STEPS, None):
            ancestry = history.walk(self._clone, synthetic, [trunk.tip])
            forks = {
                slot: self._start_of(ancestry, *pair)
                if slot in targets
                else ancestry.merge_base(*pair)
                for slot, pair in pairs.items()
            }
            cut = [oid for slot, pair in pairs.items() if not forks[slot] for oid in pair]
            if not (cut and depth and self._clone.is_shallow):
                break
            self._fetch(cut, "the branches of this stack's PRs", depth)
        wanted = filter(None, chain(*tips.values(), forks.values()))
        commit = objects.read_commits(self._clone, wanted).get
        branches = {
            slot: Branches(
                slot,
                base=commit(base or ""),
                head=commit(head or ""),
                orig=commit(orig or ""),
                merge_base=commit(forks.get(slot) or ""),
                next=commit(following or ""),
                target=targets.get(slot),
            )
            for slot, (base, head, orig, following) in tips.items()
        }
        return branches, ancestry

    def _start_of(self, ancestry: Ancestry, target: str, head: str) -> str | None:
        """Where a direct PR's diff starts. Only git can tell if the head lacks its target's tip."""
        if target in ancestry.ancestors(head):
            return target
        return history.merge_base(self._clone, target, head)

    def _fetch(self, oids: Collection[str], what: str, deepen: int | None = None) -> None:
        if not self._scope.fetch:
            raise RefusedError(
                f"This clone lacks the newest commits of {what}, and --no-fetch was given.",
                "Run the command without --no-fetch.",
            )
        self._context.progress.working(f"Fetching {what}")
        self._context.transport.fetch(oids, deepen)
