"""Reading the three files that version 0.1 kept unfinished operations in, as today's one."""

from pathlib import Path
from typing import Any

from stacktool.errors import GitError
from stacktool.git import trees
from stacktool.git.clone import Clone
from stacktool.state.files import read_state, refuse_if_newer

_MOVE, _EDIT, _PULL = (f"stacktool-{name}.json" for name in ("move", "edit", "pull"))


def files_read(clone: Clone) -> list[Path]:
    """The file to finish first, and any that it supersedes. Others are read once those are gone."""
    found = [path for name in (_MOVE, _EDIT, _PULL) if (path := clone.git_dir / name).is_file()]
    match read_state(found[0]) if found else None:
        case {"entry": ["pull", *_]}:  # The last step of the pull that is still on record.
            return [found[0], clone.git_dir / _PULL]
    return found[:1]


def migrated(clone: Clone, path: Path) -> dict[str, Any]:
    """A damaged file gives fields that name its command at most, and do not decode."""
    state = read_state(path)
    refuse_if_newer(path, state, 1)
    try:
        return {_MOVE: _move, _EDIT: _edit, _PULL: _pull}[path.name](clone, state)
    except (KeyError, TypeError, ValueError, AttributeError, GitError):
        command = "pull" if path.name == _PULL and state else state.get("command")
        return {"paused": {"command": command}}


def _move(_clone: Clone, state: dict[str, Any]) -> dict[str, Any]:
    command, _, ref, old, new, *_ = state["entry"]
    move = {"command": command, "old": [old, ref], "new": [new, ref], "entries": [state["entry"]]}
    move["trees"] = [old, new] if state["files"] else None
    move["rerun"] = "stacktool undo" if command == "undo" else None
    return {"move": move}


def _edit(clone: Clone, state: dict[str, Any]) -> dict[str, Any]:
    head = state["head"]
    paused = {"command": state["command"], "head": [head, clone.head_ref()], "at": head}
    paths = sorted(trees.paths_between(clone, head, state["tree"]))
    return {"paused": paused | {"paths": paths, "details": state}}


def _pull(clone: Clone, state: dict[str, Any]) -> dict[str, Any]:
    plan, paths, sides = state["plan"], state["paths"], state["sides"].split()
    head = [plan["head"], plan["ref"]]
    picks = [pick | {"is_left_out": pick["action"] == "dropped"} for pick in plan["layers"]]
    rewrite = {
        "command": "pull",
        "head": head,
        "trunk": ["", plan["trunk"]],
        "onto": plan["base"],
        "picks": picks,
        "notes": plan["notes"],
        "resolutions": state["settled"],
    }
    conflict = {"sides": sides, "tree": state["merged"], "paths": paths} if paths else None
    paused = {"command": "pull", "head": head, "at": plan["head"], "paths": paths}
    operation: dict[str, Any] = {
        "paused": paused | {"details": {"rewrite": rewrite, "conflict": conflict}}
    }
    if paths and not state["is_written"] and state["sides"] not in state["settled"]:
        files = trees.files_in(clone, state["merged"], paths)
        shown = trees.with_files(clone, plan["head"], {path: files.get(path) for path in paths})
        move = {"command": "pull", "old": head, "new": head, "trees": [plan["head"], shown]}
        operation["move"] = move | {"unmerged": paths, "sides": sides}
    return operation
