"""Running git without trusting the checked-out files, which may be someone else's PR."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from stacktool.git.clone import Clone
from stacktool.git.fixed_settings import with_settings
from stacktool.git.runner import Runner


def tracked_hooks_folder(clone: Clone) -> Path | None:
    """`core.hooksPath` from the top of the working tree, if it is a folder that a PR can fill."""
    hooks, top = clone.hooks_dir, clone.worktree
    is_tracked = top and hooks.is_relative_to(top) and not hooks.is_relative_to(clone.common_dir)
    return hooks.relative_to(top) if top and is_tracked else None


def without_tracked_hooks(clone: Clone) -> Clone:
    """Even plumbing runs hooks."""
    if tracked_hooks_folder(clone) is None:
        return clone
    env = with_settings(clone.runner.env, {"core.hooksPath": "/dev/null"})
    return replace(clone, runner=Runner(clone.runner.directory, env))


@contextmanager
def without_attributes(clone: Clone) -> Iterator[Clone]:
    """A `.gitattributes` could pass code off as binary, and so keep it out of a diff."""
    if clone.worktree is None:
        yield clone
        return
    with tempfile.TemporaryDirectory(prefix="stacktool-") as folder:
        env = {
            **clone.runner.env,
            "GIT_DIR": str(clone.git_dir),
            "GIT_WORK_TREE": folder,
            "GIT_INDEX_FILE": str(Path(folder, "index")),
        }
        env.pop("GIT_ATTR_SOURCE", None)
        yield replace(clone, runner=Runner(Path(folder), env))
