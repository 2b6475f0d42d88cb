"""Everything outside a workflow that it may use."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from stacktool.git.clone import Clone
from stacktool.git.remotes import Remote
from stacktool.git.transport import Transport
from stacktool.model.runtime import Clock, Progress

if TYPE_CHECKING:
    from stacktool.github.client import GitHub


@dataclass(frozen=True)
class Context:
    clone: Clone
    remote: Remote
    connect: Callable[[], "GitHub"]
    clock: Clock
    progress: Progress

    @cached_property
    def github(self) -> "GitHub":
        """Made on first use, so that offline commands need no token."""
        return self.connect()

    @cached_property
    def transport(self) -> Transport:
        return Transport(self.clone, self.remote.name)

    @property
    def state_dir(self) -> Path:
        """Shared by all the worktrees of a clone."""
        return self.clone.common_dir / "stacktool"

    def tracking_ref(self, branch: str) -> str:
        return f"refs/remotes/{self.remote.name}/{branch}"
