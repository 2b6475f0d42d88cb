"""Three-way merges of whole trees, in memory.

git takes merge attributes from the working tree, which may be a PR's. So it runs in a scratch
repository that shares the clone's objects and holds only the trunk's `.gitattributes` files.
"""

import json
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

from stacktool.errors import GitError, OldGitError
from stacktool.git import objects
from stacktool.git.clone import Clone, as_lines
from stacktool.git.few_refs import NO_HOUSEKEEPING
from stacktool.git.runner import Finished, Runner, decode
from stacktool.git.trees import paths_named

_ATTRIBUTES = ".gitattributes"
_SETTINGS = [
    *NO_HOUSEKEEPING,  # A partial clone's fetch of a file would start it.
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

_Replay = tuple[str, str, str]  # before, after, onto


class Merged(NamedTuple):
    """The result of a merge."""

    tree: str  # with conflict markers in it, if there are conflicts
    conflicts: tuple[str, ...] = ()


def too_old_to_merge() -> OldGitError:
    return OldGitError("This git is too old to merge in memory.", "Install git 2.38 or newer.")


class Merger:
    """Merges trees under one commit's attributes, and remembers the results."""

    def __init__(self, clone: Clone, attributes_from: str) -> None:
        self._clone = clone
        self._attributes_from = attributes_from
        self._cleanup = ExitStack()
        self._done: dict[_Replay, Merged] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def replay(self, before: str, after: str, onto: str) -> Merged:
        """Make the change from the tree `before` to the tree `after` in the tree `onto`."""
        replay = before, after, onto
        if (merged := self._known(replay)) is None:
            merged = self._done[replay] = self._merge(replay)
        return merged

    def foresee(self, changes: Sequence[tuple[str, str]], onto: str) -> None:
        """Get ready to replay these one upon another, in a fixed number of processes.

        Each replay needs the result of the one before, which git cannot pass on. So the results
        are guessed by replaying all the changes so far as one, and the true replays are then made
        from those guesses. Where one was wrong, `replay` finds nothing ready and merges by itself.
        """
        if len(changes) < 3:
            return
        at_once = [(changes[0][0], after, onto) for _, after in changes[:-1]]
        self._merge_all(at_once)
        guesses = [Merged(onto), *map(self._known, at_once)]
        pairs = zip(changes, guesses, strict=True)
        self._merge_all([(*change, on.tree) for change, on in pairs if on and not on.conflicts])

    def _known(self, replay: _Replay) -> Merged | None:
        before, after, onto = replay
        if onto in (before, after):
            return Merged(after)
        return Merged(onto) if before == after else self._done.get(replay)

    def _merge(self, replay: _Replay) -> Merged:
        merged = self._merge_tree(*self._sides([replay])[0])
        tree, *paths = decode(merged.stdout).split("\0")
        if "usage:" in merged.stderr or "unknown rev --write-tree" in merged.stderr:
            raise too_old_to_merge()
        if merged.status not in (0, 1) or not tree:
            raise GitError(f"git merge-tree failed:\n{merged.stderr}")
        return _merged(tree, paths, is_clean=merged.ok)

    def _merge_all(self, replays: Sequence[_Replay]) -> None:
        """Does nothing before git 2.39, which brought `--stdin`."""
        if not (due := [each for each in dict.fromkeys(replays) if self._known(each) is None]):
            return
        merged = self._merge_tree("--stdin", stdin=as_lines(map(" ".join, self._sides(due))))
        records = decode(merged.stdout).split("\0\0")[:-1]
        if merged.ok and len(records) == len(due):
            for replay, record in zip(due, records, strict=True):
                status, tree, *paths = record.split("\0")
                self._done[replay] = _merged(tree, paths, is_clean=status == "1")

    def _sides(self, replays: Sequence[_Replay]) -> list[list[str]]:
        """Commits on a common parent, since `--merge-base` needs git 2.40."""
        raws: dict[str, bytes] = {}

        def commit(tree: str, parent: str | None = None) -> str:
            raw = objects.scratch_commit(tree, parent)
            raws[oid := objects.commit_id(raw, like=tree)] = raw
            return oid

        sides = [
            [commit(tree, commit(before)) for tree in (onto, after)]
            for before, after, onto in replays
        ]
        objects.store_commits(self._clone, raws.values())
        return sides

    def _merge_tree(self, *arguments: str, stdin: bytes = b"") -> Finished:
        options = ["--write-tree", "-z", "--name-only", "--no-messages"]
        settings = (word for setting in _SETTINGS for word in ("-c", setting))
        return self._scratch.attempt(*settings, "merge-tree", *options, *arguments, stdin=stdin)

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
                    "[extensions]\npreciousObjects = true",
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
        found = paths_named(self._clone, self._attributes_from, _ATTRIBUTES)
        paths = [path for path in found if ".." not in path.split("/")]
        names = [f"{self._attributes_from}:{path}" for path in paths if "\n" not in path]
        for name, content in zip(names, objects.read_blobs(self._clone, names), strict=True):
            path = folder / name.partition(":")[2].lstrip("/")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content or b"")


def _merged(tree: str, paths: Sequence[str], *, is_clean: bool) -> Merged:
    conflicts = tuple(dict.fromkeys(filter(None, paths)))
    # Some conflicts, such as a folder split in two, concern no one file.
    return Merged(tree, conflicts or (() if is_clean else ("a renamed directory",)))
