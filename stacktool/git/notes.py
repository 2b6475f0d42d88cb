"""Carrying git notes over to rewritten commits, as `notes.rewriteRef` asks."""

from collections.abc import Mapping

from stacktool.git.clone import Clone, as_lines


def follow_rewrites(clone: Clone) -> bool:
    return bool(
        clone.runner.env.get("GIT_NOTES_REWRITE_REF", clone.settings.get("notes.rewriteref"))
    )


def copy(clone: Clone, successors: Mapping[str, str], like: str, mode: str | None = None) -> None:
    """`like` is "amend" or "rebase", and picks the `notes.rewrite.*` setting that applies."""
    pairs = [f"{old} {new}" for old, new in successors.items() if old != new]
    if pairs and follow_rewrites(clone):
        env = {"GIT_NOTES_REWRITE_MODE": mode} if mode else {}
        clone.runner.run("notes", "copy", f"--for-rewrite={like}", stdin=as_lines(pairs), env=env)


def copy_back(clone: Clone, predecessors: Mapping[str, str], like: str) -> None:
    """For an undo. The earlier commits still have their notes, which the later ones supersede."""
    # Overwriting from a commit that has no note would delete the earlier one.
    copy(clone, {earlier: later for later, earlier in predecessors.items()}, like, "ignore")
    copy(clone, predecessors, like, "overwrite")
