"""A pull as plain data, so that it can wait on disk while a conflict is settled."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from stacktool.changes.summary import Summary


class Update(NamedTuple):
    """Two versions of a change, each as the trees below and above it."""

    old_base: str
    old: str
    new_base: str
    new: str


@dataclass(frozen=True)
class PlannedCommit:
    """One commit of the stack that the pull will leave."""

    commit: str
    parent_tree: str
    summary: Summary
    action: str | None = None  # None if it only moves along
    reason: str | None = None
    updates: tuple[Update, ...] = ()
    message: str | None = None
    authored_like: str | None = None  # the commit whose author it takes
    twin: str | None = None  # a submitted commit, to be used itself if it comes out the same


@dataclass(frozen=True)
class PullPlan:
    head: str
    ref: str
    trunk: str
    base: str
    layers: tuple[PlannedCommit, ...]
    notes: tuple[str, ...]

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        layers = (
            layer
            | {
                "summary": Summary(**layer["summary"]),
                "updates": tuple(Update(*update) for update in layer["updates"]),
            }
            for layer in fields["layers"]
        )
        parts: dict[str, Any] = {
            "layers": tuple(PlannedCommit(**each) for each in layers),
            "notes": tuple(fields["notes"]),
        }
        return cls(**fields | parts)
