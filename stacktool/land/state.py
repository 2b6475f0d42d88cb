"""All that `next_action` knows about a landing."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from stacktool.errors import StacktoolError
from stacktool.gate.blockers import Blocker
from stacktool.gate.verdict import PullVerdict, StackVerdict
from stacktool.land.options import LandOptions
from stacktool.land.routes.choose import MERGE
from stacktool.land.target import LandTarget


class RetestResult(NamedTuple):
    """How the lanes stand on the tree to be landed. With nothing in it, that tree may land."""

    blockers: tuple[Blocker, ...] = ()
    waits_for: str | None = None
    has_run: bool = False  # jobs ran meanwhile, so the gate's verdict is out of date
    tree_digest: str | None = None  # of the jobs' keys, if the tree needed a retest
    note: str | None = None


@dataclass(frozen=True)
class Observation:
    """One read of the stack, and what was found out since. The next read replaces all of it."""

    stack: StackVerdict
    route: str
    moved_heads: Mapping[int, Blocker] = field(default_factory=dict)  # since the first read
    queue_refusal: StacktoolError | None = None  # the message that a merge queue would write
    # Each of these costs a request, and is None until an action has asked.
    is_queued: bool | None = None
    trunk_tip: str | None = None
    retest: RetestResult | None = None
    has_advanced_lanes: bool = False
    has_restored_base: bool = False
    rejection: StacktoolError | None = None  # a rule or a missing right stopped the last write
    decline: StacktoolError | None = None  # GitHub would not merge or update the PR


@dataclass(frozen=True)
class LandProgress:
    """What a landing has done so far. A pending land stores `queued` and `retested`."""

    has_written: bool = False
    attempted: frozenset[int] = frozenset()  # the PRs that it has begun to land
    cleaned_up: frozenset[int] = frozenset()
    # Heads that GitHub was asked to bring up to date, and those for which it answered.
    updates_requested: frozenset[str] = frozenset()
    updates_accepted: frozenset[str] = frozenset()
    queued: int | None = None  # the PR that it last put, or found, in the merge queue
    is_handed_over: bool = False
    is_described: bool = False  # a dry run has gone as far as it can predict
    rejected_pushes: tuple[str, ...] = ()  # the remote's message for each push to the trunk
    declined_merges: tuple[str, ...] = ()  # GitHub's message for each
    retested: Mapping[int, frozenset[str]] = field(default_factory=dict)  # tree digests, by PR
    waited_for: tuple[str, int] = ("", 0)  # the latest wait, and how often in a row

    @property
    def trunk_needs_pull(self) -> bool:
        """Only admins can read a rule that asks for a PR but for no approval."""
        return any("through a pull request" in message for message in self.rejected_pushes)

    def has_requested_update(self, verdict: PullVerdict) -> bool:
        """Whether this head is the merge that GitHub made at our request."""
        return not self.updates_requested.isdisjoint(verdict.remote_change.head.parents[:1])


@dataclass(frozen=True)
class LandingState:
    """The request, the gate's latest verdict, the progress so far, and the time."""

    target: LandTarget
    options: LandOptions
    seen: Observation
    progress: LandProgress = field(default_factory=LandProgress)
    seconds_elapsed: float = 0
    is_dry_run: bool = False

    @property
    def stack(self) -> StackVerdict:
        return self.seen.stack

    @property
    def landed(self) -> list[PullVerdict]:
        """Bottom first, whoever landed them."""
        return [verdict for verdict in self.target.verdicts_in(self.stack) if verdict.land_state]

    @cached_property
    def unlanded(self) -> tuple[PullVerdict, ...]:
        """The PRs that have yet to land, bottom first."""
        verdicts = self.stack.verdicts
        top = verdicts[self.target.top]
        if top.has_landed or (top.land_state and top.number in self.progress.attempted):
            return ()
        below = (verdicts[number] for number in top.unlanded_below)
        return tuple(map(self._with_first_read, [*below, top.as_top()]))

    @property
    def due(self) -> tuple[PullVerdict, ...]:
        """The PRs that the next write would land. GitHub merges one at a time."""
        is_one_by_one = self.seen.route == MERGE and not self.is_dry_run
        return self.unlanded[:1] if is_one_by_one else self.unlanded

    @property
    def judged(self) -> list[PullVerdict]:
        """`unlanded`, with the blockers that a retest found."""
        retest = self.seen.retest
        return [
            replace(pull, blockers=retest.blockers)
            if retest and retest.blockers and pull is self.due[-1]
            else pull
            for pull in self.unlanded
        ]

    def _with_first_read(self, verdict: PullVerdict) -> PullVerdict:
        """Add the original waivers, and a blocker if the head moved."""
        if verdict.land_state:
            return verdict
        # A new head may not have run the waived checks at all, but they were waived all the same.
        first = self.target.waived_checks.get(verdict.number, ())
        waived = tuple(dict.fromkeys([*first, *verdict.checks.waived]))
        moved = self.seen.moved_heads.get(verdict.number)
        return replace(
            verdict,
            blockers=(*filter(None, [moved]), *verdict.blockers),
            checks=verdict.checks._replace(waived=waived),
        )
