"""Apply, for `amend` and `absorb`, which commit what is staged already. Only the branch moves."""

from stacktool.context import Context
from stacktool.git.clone import Head, as_lines
from stacktool.git.message_file import run_commit_hook
from stacktool.rewrite.engine import Rebuilder
from stacktool.rewrite.move_branch import move_branch


def run_pre_commit(context: Context) -> None:
    """It may stage more, so read the index afterwards."""
    run_commit_hook(context.clone, "pre-commit", [], context.progress.relay)


def commit_stack(context: Context, head: Head, built: Rebuilder, command: str) -> None:
    if (top := built.finish()).oid != head.oid:
        move_branch(context, head, top.oid, command, with_files=False)


def run_post_commit(context: Context, built: Rebuilder) -> None:
    """Call without the clone's lock, since these hooks may well run stacktool."""
    pairs = [f"{old} {new.oid}" for old, new in built.successors.items() if old != new.oid]
    if pairs:
        relay = context.progress.relay
        run_commit_hook(context.clone, "post-commit", [], relay)
        run_commit_hook(context.clone, "post-rewrite", ["amend"], relay, as_lines(pairs))
