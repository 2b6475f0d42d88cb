"""Running the repository's hooks as git would."""

import os
import subprocess
import tempfile
from collections.abc import Callable, Sequence

from stacktool.errors import RefusedError
from stacktool.git.clone import Clone, as_lines
from stacktool.git.remotes import Remote
from stacktool.git.runner import decode
from stacktool.git.transport import RefUpdate


def run_hook(
    clone: Clone, name: str, args: Sequence[str], relay: Callable[[str], None], stdin: bytes = b""
) -> bool:
    """Returns whether there was such a hook, and refuses if it fails."""
    script = clone.hooks_dir / name
    is_configured = any(
        key.startswith("hook.") and key.endswith(".event") and name in clone.all_values(key)
        for key in clone.settings
    )
    if not is_configured and not (script.is_file() and os.access(script, os.X_OK)):
        return False
    with tempfile.NamedTemporaryFile(prefix="stacktool-") as feed:
        feed.write(stdin)
        feed.seek(0)
        # Going through the shell also runs a script that has no #! line, as git does.
        command = ["/bin/sh", "-c", '"$0" "$@"', str(script), *args]
        if is_configured and _git_runs_hooks(clone, name):
            command = ["git", "hook", "run", f"--to-stdin={feed.name}", name, "--", *args]
        elif not script.is_file():
            return False
        with subprocess.Popen(
            command,
            cwd=clone.runner.directory,
            env=clone.runner.env,
            stdin=feed,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        ) as hook:
            for line in hook.stdout or ():
                relay(decode(line).rstrip("\r\n"))
    if hook.returncode:
        raise RefusedError(
            f"The {name} hook failed with status {hook.returncode}. Nothing was pushed.",
            "Fix what it reports, or skip it with --no-verify.",
        )
    return True


def run_pre_push(
    clone: Clone, remote: Remote, updates: Sequence[RefUpdate], relay: Callable[[str], None]
) -> bool:
    arguments = [remote.name, remote.push_url]
    return run_hook(clone, "pre-push", arguments, relay, _pre_push_input(updates))


def _pre_push_input(updates: Sequence[RefUpdate]) -> bytes:
    lines = []
    for update in updates:
        absent = "0" * len(update.new or update.old or "")
        local = f"{update.new} {update.new}" if update.new else f"(delete) {absent}"
        lines.append(f"{local} {update.ref} {update.old or absent}")
    return as_lines(lines)


def _git_runs_hooks(clone: Clone, name: str) -> bool:
    """Hooks declared in git's settings exist only where `git hook list` knows the name."""
    return clone.runner.attempt("hook", "list", name).ok
