"""What a maintainer asks of a revert."""

from dataclasses import dataclass, field

from stacktool.model.asking import Asking


@dataclass(frozen=True)
class Selection:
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
    selection: Selection = field(default_factory=Selection)
    platform: Platform | None = None
    with_dependents: bool = False
    edit: bool = False  # conflicts in the target are then left in its files, not raised
    dry_run: bool = False
    asking: Asking | None = None
