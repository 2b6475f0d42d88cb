"""What the lander asked for."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from stacktool.gate.checks import Waiver

if TYPE_CHECKING:
    from stacktool.ci.executors.machine import Offer


@dataclass(frozen=True)
class LandOptions:
    base: str | None = None
    wait: bool = False
    minutes: float = 60
    ignore_failing: bool = False
    force_reason: str | None = None
    dry_run: bool = False
    # Heads that `revert` has just made mechanically, and that therefore need no reviewer.
    unreviewed_heads: frozenset[str] = frozenset()
    # What may run here, if not what the clone's settings say.
    offer: "Offer | None" = None
    # On whose behalf the bot lands, and the head of each PR that they agreed to.
    asker: str | None = None
    heads: Mapping[int, str] | None = None
    # Whether this lander is the one whom a hand-off comment asks to land.
    is_asked_by: Callable[[str], bool] | None = None
    # Checks that were red, and waived, when a landing that has had to wait was asked for.
    ignored: Mapping[int, Collection[str]] = field(default_factory=dict)
    # `Landed.retested` of that landing's earlier runs, which count toward the limit on retests.
    retested: Mapping[int, Collection[str]] = field(default_factory=dict)
    # If not, lanes are still run, and `MoveIsDueError` is raised once there is more to do.
    may_move: bool = True

    @property
    def waiver(self) -> Waiver:
        return Waiver(
            all_checks=self.force_reason is not None,
            failing_now=self.ignore_failing,
            failing=self.ignored,
            unreviewed_heads=self.unreviewed_heads,
        )
