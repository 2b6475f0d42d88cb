"""Hunks that cannot be guarded, and the flags that get past them."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from stacktool.errors import RefusedError
from stacktool.model.reverts.pieces import Piece
from stacktool.model.words import listed
from stacktool.revert.inventory import Inventory
from stacktool.revert.selection import flags_to_exclude

_MOST_NAMED = 10


class Fault(NamedTuple):
    reason: str
    is_of_condition: bool = False


class GuardFaultError(RefusedError):
    """Those that one attempt met. There may be more behind them."""

    def __init__(self, faults: Mapping[Piece, Fault]) -> None:
        by_fault: dict[Fault, list[str]] = {}
        for piece in sorted(faults):
            by_fault.setdefault(faults[piece], []).append(piece.name)
        lines = [
            f"Hunk{'s' * (len(names) > 1)} {listed(names, _MOST_NAMED)} "
            f"cannot be guarded: {fault.reason}."
            for fault, names in by_fault.items()
        ]
        if len(lines) > _MOST_NAMED:
            lines[_MOST_NAMED:] = ["There are more."]
        super().__init__("\n".join(lines))
        self.faults = faults


def refusal(
    inventory: Inventory, faults: Mapping[Piece, Fault], chosen: Collection[Piece]
) -> RefusedError:
    flags = flags_to_exclude(inventory, faults)
    hints = []
    if any(fault.is_of_condition for fault in faults.values()):
        hints.append("Say how this code tells the platform, with --condition EXPR.")
    if faults.keys() >= set(chosen):
        hints.append(
            "No other hunk is chosen: change --path or --exclude, or revert on every platform."
        )
    else:
        hints.append(f"To guard the rest and leave that as it is, add `{flags}`.")
    return RefusedError(GuardFaultError(faults).message, " ".join(hints))
