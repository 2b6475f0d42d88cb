"""A pull that waits for a conflict to be settled.

The branch stays where it is. Only the files in conflict are written, as they are in the commit
being merged, and they are put back once their settled form has been read.
"""

import re
from dataclasses import asdict, dataclass, field, replace
from typing import Self

from stacktool.edit.pull.merge import Stuck
from stacktool.edit.pull.plan import PullPlan
from stacktool.errors import ConfigError, ConflictError
from stacktool.git import checkout, objects, staging, trees
from stacktool.git.clone import Clone
from stacktool.model.reverts.pieces import File
from stacktool.model.words import listed
from stacktool.state.files import read_state, write_state
from stacktool.state.paused import PULL_FILE

PULL_VERSION = 1

_WAY_ON = (
    "Settle that, `git add` the files and run `stacktool pull --continue`. "
    "Or give up with `stacktool pull --abort`."
)
_MARKER = re.compile(rb"^(<{7,}|>{7,}) (yours|theirs|[0-9a-f]{40,64})\b", re.MULTILINE)


@dataclass(frozen=True)
class PausedPull:
    plan: PullPlan
    settled: dict[str, str] = field(default_factory=dict)
    sides: str = ""  # of the merge that is on show
    merged: str = ""  # its tree, with markers
    paths: tuple[str, ...] = ()
    is_written: bool = False

    @classmethod
    def load(cls, clone: Clone) -> Self | None:
        path = clone.git_dir / PULL_FILE
        state = read_state(path)
        if isinstance(version := state.pop("version", None), int) and version > PULL_VERSION:
            raise ConfigError(f"{path} was written by a newer stacktool.", "Upgrade.")
        try:
            state.update(plan=PullPlan.from_json(state["plan"]), paths=tuple(state["paths"]))
            return cls(**state)
        except (KeyError, TypeError):
            return None

    def show(self, clone: Clone, stuck: Stuck, *, dry_run: bool) -> ConflictError:
        """Write a conflict into the working tree, and return the error that tells of it."""
        paths, summary = stuck.merged.conflicts, stuck.layer.summary
        name = f"#{summary.pr}" if summary.pr else f'"{summary.title}"'
        what = "What was pulled conflicts with"
        problem, hint = f"{what} {name} in {listed(paths, 20)}.", _WAY_ON
        if dry_run:
            hint = "Without --dry-run, the conflict is written out for you to settle."
        elif dirty := sorted(checkout.uncommitted_paths(clone, self.plan.head) & set(paths)):
            problem += f" You have uncommitted work in {listed(dirty)}, so nothing was changed."
            hint = "Put it aside with `git stash`, then run the same command again."
        else:
            merged = _with_plain_labels(clone, stuck.merged.tree, paths)
            waiting = replace(self, sides=" ".join(stuck.sides), merged=merged, paths=paths)
            checkout.switch_tree(clone, self.plan.head, waiting._shown(clone), rehearsal=True)
            waiting._save(clone)._write(clone)
        error = ConflictError(problem, hint)
        error.more_json = {"conflicts": paths}
        return error

    def take_settlement(self, clone: Clone, *, dry_run: bool) -> Self:
        if not self.paths:
            return self
        waiting = self
        if self.sides not in self.settled:
            if not self.is_written and not dry_run:
                self._write(clone)
            files = checkout.as_on_disk(clone, self.paths, stages=False)
            if unsettled := self._unsettled(clone, files):
                raise ConflictError(
                    f"There is still a conflict in {listed(unsettled, 20)}.", _WAY_ON
                )
            settled = self.settled | {self.sides: trees.with_files(clone, self.merged, files)}
            waiting = replace(self, settled=settled)
        if dry_run:
            return waiting
        waiting._save(clone).put_files_back(clone)
        return type(self)(self.plan, waiting.settled)._save(clone)

    def put_files_back(self, clone: Clone) -> None:
        checkout.discard(clone, self.plan.head, self.paths)

    def _shown(self, clone: Clone) -> str:
        files = trees.files_in(clone, self.merged, self.paths)
        return trees.with_files(clone, self.plan.head, {p: files.get(p) for p in self.paths})

    def _write(self, clone: Clone) -> None:
        checkout.switch_tree(clone, self.plan.head, self._shown(clone))
        replace(self, is_written=True)._save(clone)
        staging.mark_unmerged(clone, self.paths, self.sides.split())

    def _unsettled(self, clone: Clone, files: dict[str, File | None]) -> list[str]:
        """A deletion or a binary file has no markers, so there `git add` must say it is settled."""
        written, unmerged = trees.files_in(clone, self.merged, files), staging.unmerged_paths(clone)
        present = {path: file.oid for path, file in files.items() if file}
        blobs = dict(zip(present, objects.read_blobs(clone, list(present.values())), strict=True))
        return [
            path
            for path, file in files.items()
            if _MARKER.search(blobs.get(path) or b"")
            or (file and path in unmerged and file == written.get(path))
        ]

    def _save(self, clone: Clone) -> Self:
        write_state(clone.git_dir / PULL_FILE, {"version": PULL_VERSION, **asdict(self)})
        return self


def forget(clone: Clone) -> None:
    (clone.git_dir / PULL_FILE).unlink(missing_ok=True)


def _with_plain_labels(clone: Clone, tree: str, paths: tuple[str, ...]) -> str:
    """git labels the two sides with the ids of throwaway commits."""

    def label(found: re.Match[bytes]) -> bytes:
        return found[1] + (b" yours" if found[1].startswith(b"<") else b" theirs")

    files = trees.files_in(clone, tree, paths)
    blobs = objects.read_blobs(clone, [file.oid for file in files.values()])
    contents = {
        path: (file.mode, _MARKER.sub(label, blob))
        for (path, file), blob in zip(files.items(), blobs, strict=True)
        if blob is not None
    }
    return trees.with_files(clone, tree, trees.stored(clone, contents))
