"""`git log` with the user's own arguments, and git's choice of pager."""

from collections.abc import Sequence
from pathlib import Path

from stacktool.errors import UsageError
from stacktool.git.clone import Clone
from stacktool.git.runner import Finished

_PLAIN_LOG = ["--first-parent", "--pretty=medium", "--no-color", "--no-show-signature"]
_PLAIN_LOG += ["--no-decorate", "--no-ext-diff", "--no-textconv", "--no-notes"]


def log(clone: Clone, directory: Path, tip: str, stop: Sequence[str], args: Sequence[str]) -> bytes:
    """Under `-p` a merge shows what it adds to git's own merge, which leaves out a rebase."""

    def attempt(merges: str) -> Finished:
        git = ["-C", str(directory), "-c", f"log.diffMerges={merges}", "log", *_PLAIN_LOG, "-m"]
        revisions = [tip, *(f"^{oid}" for oid in stop)]
        return clone.runner.attempt(*git, *revisions, *args, env={"GIT_LITERAL_PATHSPECS": "0"})

    shown = attempt("remerge")
    if not shown.ok and "log.diffmerges" in shown.stderr.lower():  # Before git 2.36.
        shown = attempt("dense-combined")
    if not shown.ok:
        reason = shown.stderr.removeprefix("fatal: ").partition("\n")[0]
        raise UsageError(
            f"`git log` does not understand {' '.join(args)}: {reason}",
            "Name the PR first: `stacktool log [TARGET] [GIT LOG ARGUMENTS]`.",
        )
    return shown.stdout


def pager(clone: Clone, command: str) -> str | None:
    """The shell command through which `git COMMAND` would page."""
    own = clone.settings.get(f"pager.{command}", "true")
    if own.lower() in ("false", "no", "off", "0", ""):
        return None
    is_named = own.lower() not in ("true", "yes", "on", "1") and "GIT_PAGER" not in clone.runner.env
    chosen = own if is_named else clone.runner.attempt("var", "GIT_PAGER").text
    return None if chosen in ("", "cat") else chosen
