"""Stopping `git rebase` or `git cherry-pick` at a conflict, and reading or ending its state.

git applies only the commit in conflict. The rest go on its to-do list, so that either git's
`--continue` or ours can finish.
"""

import re
import shlex
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from stacktool.git import worktrees
from stacktool.git.clone import Clone, Head, as_lines
from stacktool.git.fixed_settings import PICK_STRATEGY
from stacktool.git.runner import Finished, decode
from stacktool.model.commits.cleanup import Cleanup, comment_mark
from stacktool.model.commits.commit import Commit

_FOLDERS = {"rebase": "rebase-merge", "cherry-pick": "sequencer"}
COMMANDS = _FOLDERS.keys()

# A file in git's own state folder, so that it goes when git finishes or aborts.
_OURS = "stacktool"
_REBASE_SETTINGS = [
    "commit.cleanup=verbatim",
    "rebase.missingCommitsCheck=ignore",
    "rebase.rebaseMerges=false",
    "rebase.updateRefs=false",
    "submodule.recurse=false",
]
_REBASE = ["--interactive", "--empty=drop", "--no-autosquash", "--no-autostash", "--no-fork-point"]
_CHERRY_PICK = ["--allow-empty", "--allow-empty-message", "--no-rerere-autoupdate", "--no-edit"]
# Amends only a HEAD that has this commit's author, date and words, but not all its bytes.
_RESTORE_MESSAGE = (
    "m() {{ git show -s --no-show-signature --format='%an %ae %at%n%n%B' $1; }}; "
    'test "$(m HEAD)" = "$(m {oid})" || '
    'test "$(m HEAD | git stripspace -s)" != "$(m {oid} | git stripspace -s)" || '
    "git -c core.hooksPath=/dev/null commit -q --amend --allow-empty --cleanup=verbatim -C {oid}"
)
_PICK = re.compile(r"p(?:ick)? ([0-9a-f]+)\b")
_OUR_STEP = re.compile(r"(?:exec|x) m\(\) \{ git show |(?:break|b|noop)$|d(?:rop)? ")


class Position(NamedTuple):
    """How far git has come."""

    todo: list[str]  # commit ids, perhaps abbreviated
    is_stopped: bool  # whether the first of them is applied to the index, and awaits its commit


def start(clone: Clone, command: str, head: Head, onto: str, picks: Sequence[Commit]) -> Finished:
    """Apply the first pick on `onto`, where HEAD is. git's `--abort` will return to `head`."""
    if command == "rebase":
        ran = _start_rebase(clone, head, onto, picks)
    else:
        ran = _start_cherry_pick(clone, head, picks)
    with suppress(FileNotFoundError):
        (_folder(clone, command) / _OURS).touch()
    return ran


def _start_rebase(clone: Clone, head: Head, onto: str, picks: Sequence[Commit]) -> Finished:
    first, *rest = (list(_rebase_steps(clone, pick)) for pick in picks)
    with tempfile.TemporaryDirectory(prefix="stacktool-") as folder:
        todo = Path(folder, "todo")
        todo.write_bytes(as_lines([*first, "break", *(step for each in rest for step in each)]))
        ran = clone.runner.attempt(
            *(word for setting in _REBASE_SETTINGS for word in ("-c", setting)),
            *("rebase", *_REBASE, "--no-verify", PICK_STRATEGY, "--onto", onto),
            *("--", picks[0].parents[0], head.branch or head.oid),
            env={"GIT_SEQUENCE_EDITOR": f"cp {shlex.quote(str(todo))}"},
        )
    if (left := _folder(clone, "rebase") / "git-rebase-todo").exists():
        left.write_bytes(re.sub(rb"(?m)^b(?:reak)?\n", b"", left.read_bytes()))
    return ran


def _rebase_steps(clone: Clone, pick: Commit) -> Iterator[str]:
    """After a conflict, `git rebase --continue` cuts what it takes for comments from a message."""
    yield f"pick {pick.oid} {pick.message.title}"
    if without_comments(clone, pick) != pick.message.text:
        yield f"exec {_RESTORE_MESSAGE.format(oid=pick.oid)}"


def without_comments(clone: Clone, commit: Commit) -> str:
    """The message as `git commit` would leave it after an editor."""
    text = commit.message.text
    return Cleanup("strip", comment_mark(clone.settings, text)).tidy(text, "")


def _start_cherry_pick(clone: Clone, head: Head, picks: Sequence[Commit]) -> Finished:
    text = "\n".join(pick.message.text for pick in picks)
    mark = usual = comment_mark(clone.settings, text)
    if any(line.startswith(usual) for line in text.split("\n")):
        mark = comment_mark({"core.commentchar": "auto"}, text)
    ran = clone.runner.attempt(
        *(("-c", f"core.commentChar={mark}") if mark != usual else ()),
        *("cherry-pick", *_CHERRY_PICK, PICK_STRATEGY, "--cleanup=verbatim"),
        *[picks[0].oid] * 2,  # Given one name, git would keep no to-do list.
    )
    if (folder := _folder(clone, "cherry-pick")).is_dir():
        (folder / "todo").write_bytes(as_lines(f"pick {p.oid} {p.message.title}" for p in picks))
        (folder / "head").write_bytes(as_lines([head.oid]))
        if mark != usual:
            # `git cherry-pick --continue` always cuts comments, and has no `exec` step. So
            # another character marks them, for as long as git's state folder lasts.
            clone.runner.run("config", "--file", str(folder / _OURS), "core.commentChar", mark)
            clone.runner.run("config", f"{_include_section(clone)}.path", str(folder / _OURS))
    return ran


def _include_section(clone: Clone) -> str:
    return "includeIf.gitdir:" + re.sub(r"[*?[\\]", r"\\\g<0>", str(clone.git_dir))


def is_ours(clone: Clone, command: str) -> bool:
    """Whether git is still in the rebase or cherry-pick that `start` began."""
    return command in COMMANDS and (_folder(clone, command) / _OURS).exists()


def position(clone: Clone, command: str) -> Position | None:
    """None if the user has added steps other than picks."""
    if command == "cherry-pick":
        todo = _steps(clone, command, "todo")
        is_stopped = worktrees.has_root_ref(clone, "CHERRY_PICK_HEAD")
    else:
        todo, last = _steps(clone, command, "git-rebase-todo"), _steps(clone, command, "done")[-1:]
        # A pick that git could not even start is on both lists.
        is_stopped = bool(last and _PICK.match(last[0]) and last != todo[:1])
        todo = last + todo if is_stopped else todo
    picks = [_PICK.match(step) for step in todo if not _OUR_STEP.match(step)]
    return Position([pick[1] for pick in picks if pick], is_stopped) if all(picks) else None


def _steps(clone: Clone, command: str, name: str) -> list[str]:
    path = _folder(clone, command) / name
    lines = decode(path.read_bytes()).split("\n") if path.exists() else []
    return [line.strip() for line in lines if line.strip()[:1].isalpha()]


def record_resolution(clone: Clone) -> None:
    if (clone.git_dir / "MERGE_RR").exists():
        clone.runner.attempt("rerere")


def forget(clone: Clone, command: str) -> None:
    """Drop git's state, even if it is half made. HEAD and the files stay as they are."""
    if (clone.git_dir / "MERGE_RR").exists():
        clone.runner.attempt("rerere", "clear")
    for ref in ("REBASE_HEAD", "CHERRY_PICK_HEAD", "AUTO_MERGE"):
        if worktrees.has_root_ref(clone, ref):
            clone.runner.attempt("update-ref", "--no-deref", "-d", ref)
    (clone.git_dir / "MERGE_MSG").unlink(missing_ok=True)
    shutil.rmtree(_folder(clone, command), ignore_errors=True)
    remove_include(clone, command)


def remove_include(clone: Clone, command: str) -> None:
    """Take the line that `start` may have added out of the clone's settings."""
    if command == "cherry-pick":
        key, path = f"{_include_section(clone)}.path", _folder(clone, command) / _OURS
        clone.runner.attempt("config", "--fixed-value", "--unset-all", key, str(path))


def rebase_result(clone: Clone, ref: str, old: str) -> str | None:
    """Where the last `git rebase` of `old` put the branch, going by its reflog."""
    options = ["--walk-reflogs", "--format=%H %gs", "--no-show-signature", "--max-count=2000"]
    listing = clone.runner.attempt("log", *options, ref, "--").text
    moves = [line.partition(" ")[::2] for line in listing.split("\n")]
    for (new, reason), (before, _) in pairwise(moves):
        if before == old and "(finish)" in reason:
            return new
    return None


def _folder(clone: Clone, command: str) -> Path:
    return clone.git_dir / _FOLDERS[command]
