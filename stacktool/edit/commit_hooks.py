"""The hooks that git would run around the commits that an editing command makes."""

from collections.abc import Mapping

from stacktool.context import Context
from stacktool.git.clone import as_lines
from stacktool.git.message_file import run_commit_hook


def run_pre_commit(context: Context) -> None:
    """Run the hook. It may stage more, so read the index afterwards."""
    if not context.dry_run:
        run_commit_hook(context.clone, "pre-commit", [], context.progress.relay)


def run_post_rewrite(context: Context, like: str, successors: Mapping[str, str]) -> None:
    """As after git's "amend" or "rebase". Call it unlocked, since a hook may run stacktool."""
    pairs = [f"{old} {new}" for old, new in successors.items() if old != new]
    if pairs and not context.dry_run:
        relay = context.progress.relay
        if like == "amend":
            run_commit_hook(context.clone, "post-commit", [], relay)
        run_commit_hook(context.clone, "post-rewrite", [like], relay, as_lines(pairs))
