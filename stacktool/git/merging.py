"""Three-way merges of whole trees, in memory.

git takes merge attributes from the working tree, which may be a PR's. So it runs in a scratch
repository that shares the clone's objects and holds only the trunk's `.gitattributes` files.
"""

import json
import tempfile
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

from stacktool.errors import GitError, OldGitError
from stacktool.git import objects
from stacktool.git.clone import Clone, as_lines
from stacktool.git.runner import Runner, decode

_ATTRIBUTES = ".gitattributes"
_SETTINGS = [
    "core.bare=false",
    "core.attributesFile=/dev/null",
    "core.fsmonitor=false",
    "core.sparseCheckout=false",
    "diff.algorithm=histogram",
    "merge.default=text",
    "merge.renames=true",
    "merge.renameLimit=30000",
    "merge.directoryRenames=conflict",
    "merge.renormalize=false",
    "merge.conflictStyle=merge",
]
_OF_THE_CLONE = {"GIT_COMMON_DIR", "GIT_INDEX_FILE"}


class Merged(NamedTuple):
    tree: str  # with conflict markers in it, if there are conflicts
    conflicts: tuple[str, ...] = ()


def too_old_to_merge() -> OldGitError:
    return OldGitError("This git is too old to merge in memory.", "Install git 2.38 or newer.")


class Merger:
    def __init__(self, clone: Clone, attributes_from: str) -> None:
        self._clone = clone
        self._attributes_from = attributes_from
        self._cleanup = ExitStack()
        self._done: dict[tuple[str, str, str], Merged] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def replay(self, before: str, after: str, onto: str) -> Merged:
        """Make the change from the tree `before` to the tree `after` in the tree `onto`."""
        if onto in (before, after):
            return Merged(after)
        if before == after:
            return Merged(onto)
        if (before, after, onto) not in self._done:
            self._done[before, after, onto] = self._merge(before, after, onto)
        return self._done[before, after, onto]

    def _merge(self, before: str, after: str, onto: str) -> Merged:
        options = ["--write-tree", "-z", "--name-only", "--no-messages"]
        settings = (word for setting in _SETTINGS for word in ("-c", setting))
        # Commits on a common parent, since `--merge-base` needs git 2.40.
        sides = objects.scratch_commits(self._clone, before, onto, after)
        merged = self._scratch.attempt(*settings, "merge-tree", *options, *sides)
        tree, *paths = decode(merged.stdout).split("\0")
        if "usage:" in merged.stderr or "unknown rev --write-tree" in merged.stderr:
            raise too_old_to_merge()
        if merged.status not in (0, 1) or not tree:
            raise GitError(f"git merge-tree failed:\n{merged.stderr}")
        conflicts = tuple(dict.fromkeys(filter(None, paths)))
        # Some conflicts, such as a folder split in two, concern no one file.
        return Merged(tree, conflicts or (() if merged.ok else ("a renamed directory",)))

    @cached_property
    def _scratch(self) -> Runner:
        clone = self._clone
        top = Path(self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="stacktool-")))
        git_dir, files = top / "git", top / "files"
        (git_dir / "refs").mkdir(parents=True)
        files.mkdir()
        (git_dir / "HEAD").write_text("ref: refs/heads/scratch\n")
        # The clone's own settings come along for the sake of a partial clone's fetches.
        (git_dir / "config").write_bytes(
            as_lines(
                [
                    "[core]\nrepositoryFormatVersion = 1",
                    "[extensions]",
                    f"objectFormat = {clone.settings.get('extensions.objectformat', 'sha1')}",
                    "[include]",
                    f"path = {json.dumps(str(clone.common_dir / 'config'), ensure_ascii=False)}",
                ]
            )
        )
        self._write_attributes(files)
        env = {key: value for key, value in clone.runner.env.items() if key not in _OF_THE_CLONE}
        env.setdefault("GIT_OBJECT_DIRECTORY", str(clone.common_dir / "objects"))
        env |= {"GIT_DIR": str(git_dir), "GIT_WORK_TREE": str(files), "GIT_ATTR_NOSYSTEM": "1"}
        return Runner(files, env | {"GIT_ATTR_SOURCE": self._attributes_from})

    def _write_attributes(self, folder: Path) -> None:
        paths = [
            path
            for path in objects.list_all_files(self._clone, self._attributes_from)
            if path.rpartition("/")[2] == _ATTRIBUTES and ".." not in path.split("/")
        ]
        names = [f"{self._attributes_from}:{path}" for path in paths if "\n" not in path]
        for name, content in zip(names, objects.read_blobs(self._clone, names), strict=True):
            path = folder / name.partition(":")[2].lstrip("/")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content or b"")
