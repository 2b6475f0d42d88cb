"""The one commit on an export branch. A checksum in its trailer shows if anyone changed it."""

import re
from dataclasses import dataclass, replace
from typing import Self

from stacktool.changes.local_stack import Trunk
from stacktool.errors import ConflictError
from stacktool.git import patches
from stacktool.git.clone import Clone
from stacktool.model.commits.commit import Commit
from stacktool.model.text import digest

_TRAILER = re.compile(rb"\nStacktool-Export: v1 patch=(\w+) seal=(\w+)\n\Z")
# How Phabricator renders a binary file of which it has no copy. Applied, it would empty the file.
_LOST_BINARY = re.compile(r"^index 0{40}\.\.0{40}\nGIT binary patch$", re.MULTILINE)


@dataclass(frozen=True)
class WantedExport:
    """What the commit on an export branch should hold."""

    revision: str
    patch: str
    message: str
    author: str  # Name <address>
    time: int

    def draft(self, clone: Clone, trunk: Trunk, previous: "ExportCommit | None") -> Commit | None:
        """None if the previous commit is right. It moves along the trunk only for a new patch."""
        source = digest(f"{trunk.name}\n{self.patch}")
        author, message = self.author.encode(), self.message.encode()
        if previous and previous.source == source:
            tree, parents = previous.commit.tree, previous.commit.parents
            if previous.message == message and previous.commit.author.startswith(author):
                return None
        else:
            tree, parents = self._apply(clone, trunk), (trunk.tip,)
        draft = Commit("", tree, parents, b"%b %d +0000" % (author, self.time), message)
        trailer = f"\nStacktool-Export: v1 patch={source} seal={_checksum(draft, message)}\n"
        return replace(draft, raw_message=message + trailer.encode())

    def _apply(self, clone: Clone, trunk: Trunk) -> str:
        if _LOST_BINARY.search(self.patch):
            raise ConflictError(
                f"{self.revision} changes a binary file whose content Phabricator does not have.",
                "Update the revision with `arc diff`, which uploads such files.",
            )
        applied = patches.apply_patch(clone, trunk.tip, self.patch)
        if isinstance(applied, patches.Rejected):
            raise ConflictError(
                f"{self.revision} does not apply to {trunk.name}:\n{applied.reasons}",
                f"Rebase the revision on {trunk.name}. If it stands on another, export that one "
                "first and add `--base export-D<its number>`.",
            )
        return applied


@dataclass(frozen=True)
class ExportCommit:
    """A commit that is still as an export left it."""

    commit: Commit
    message: bytes
    source: str

    @classmethod
    def read(cls, commit: Commit) -> Self | None:
        """None for a commit that is not as an export left it."""
        if not (match := _TRAILER.search(commit.raw_message)):
            return None
        message = commit.raw_message[: match.start()]
        is_intact = match[2].decode() == _checksum(commit, message)
        return cls(commit, message, match[1].decode()) if is_intact else None


def _checksum(commit: Commit, message: bytes) -> str:
    return digest(" ".join([commit.tree, *commit.parents, message.hex()]))
