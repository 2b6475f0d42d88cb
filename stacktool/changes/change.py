"""One commit of the stack, with all that GitHub holds for it."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from stacktool.changes.remote_change import Branches, RemoteChange
from stacktool.git.diffs import TreePair
from stacktool.model.commits.commit import Commit
from stacktool.model.commits.message import Message
from stacktool.model.commits.tracking import ChangeTrailer, LostTrailers, TrackingTrailers
from stacktool.model.pulls.layout import Layout, Slot
from stacktool.model.pulls.pull import PullRequest

if TYPE_CHECKING:
    from stacktool.changes.landed.state import LandState


@dataclass(frozen=True)
class Change:
    """A local commit and its `RemoteChange`, if it has one."""

    commit: Commit
    parent_tree: str
    # Its own tracking trailers; empty for a commit that has none or only copied them.
    tracking: TrackingTrailers
    # Trailers to take out when the commit gets new trailers: its own, copied and squashed ones.
    spent_tracking: tuple[TrackingTrailers, ...] = ()
    pull: PullRequest | None = None
    branches: Branches | None = None  # A submit that was cut short leaves them without a PR.
    squashed: tuple[int, ...] = ()
    copied_from: int | None = None
    lost_trailers: LostTrailers | None = None  # `tracking` is these, unless they are in doubt
    remote: RemoteChange | None = None
    land_state: "LandState | None" = None
    announced: str | None = None  # the revision that an importer's comment names
    reworded: Message | None = None  # the words that it is about to get

    @property
    def change_trailer(self) -> ChangeTrailer | None:
        return self.tracking.change_trailer

    @property
    def is_landed(self) -> bool:
        return self.land_state is not None and self.land_state.is_landed

    @cached_property
    def message(self) -> Message:
        """The author's own words."""
        return self.reworded or self.commit.message.without(self.spent_tracking)

    @cached_property
    def digest(self) -> str:
        return self.commit.with_message(self.message).digest

    @property
    def can_reopen(self) -> bool:
        if (branches := self.branches) is None:
            return False
        is_direct = self.layout is Layout.DIRECT and self.pull and not self.pull.is_stacked
        return bool(branches.target if is_direct else branches.base)

    @property
    def layout(self) -> Layout | None:
        """The layout of its branches. None until it has a head."""
        branches, pull = self.branches, self.pull
        if branches is None or branches.head is None:
            return None
        is_baseless = pull and not (branches.base or pull.is_stacked or pull.body.stack)
        return Layout.DIRECT if branches.next or is_baseless else Layout.CLASSIC

    @property
    def trees(self) -> TreePair:
        return self.parent_tree, self.commit.tree

    @property
    def is_empty(self) -> bool:
        return self.parent_tree == self.commit.tree

    @property
    def number(self) -> int | None:
        if self.pull:
            return self.pull.number
        return self.tracking.link.number if self.tracking.link else None

    @property
    def slot(self) -> Slot | None:
        return self.branches.slot if self.branches else self.tracking.recorded.slot

    @property
    def name(self) -> str:
        return f"#{self.number}" if self.number else self.commit.label

    @property
    def revisions(self) -> list[str]:
        """Every distinct id in the commit and then the PR. More than one is a mistake."""
        fields = self.message.revisions + (self.pull.body.revisions if self.pull else [])
        return list(dict.fromkeys(filter(None, [*(field.id for field in fields), self.announced])))
