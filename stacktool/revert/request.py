"""What a maintainer asks of a revert."""

from dataclasses import dataclass, field

from stacktool.model.reverts.note import Requester


@dataclass(frozen=True)
class HunkSelection:
    paths: tuple[str, ...] = ()
    excluded: tuple[str, ...] = ()
    hunks: tuple[str, ...] = ()
    is_strict: bool = False  # an `excluded` that matches nothing is then an error, not a note


@dataclass(frozen=True)
class Platform:
    name: str
    keeps_change: bool
    syntax: str | None = None
    condition: str | None = None


@dataclass(frozen=True)
class RevertRequest:
    target: str
    reason: str
    category: str | None = None
    selection: HunkSelection = field(default_factory=HunkSelection)
    platform: Platform | None = None
    with_dependents: bool = False
    edit: bool = False  # conflicts in the target are then left in its files, not raised
    dry_run: bool = False
    asking: Requester | None = None
