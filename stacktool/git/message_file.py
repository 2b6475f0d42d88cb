"""A commit message on its way through the user's editor and hooks, as in `git commit`."""

import subprocess
from collections.abc import Callable, Sequence
from dataclasses import replace

from stacktool.errors import RefusedError, UsageError
from stacktool.git import hooks, index
from stacktool.git.clone import Clone
from stacktool.git.runner import Runner, decode, encode


class MessageFile:
    """COMMIT_EDITMSG, filled with a message for the editor and the hooks to change."""

    def __init__(self, clone: Clone, text: str) -> None:
        self._clone = clone
        # Editors know this name, and it keeps the words if the command fails.
        self.path = clone.git_dir / "COMMIT_EDITMSG"
        self.path.write_bytes(encode(text))

    def read(self) -> str:
        return decode(self.path.read_bytes())

    def edit(self) -> None:
        runner = self._clone.runner
        editor = runner.attempt("var", "GIT_EDITOR").text
        if not editor:
            raise UsageError("git has no editor.", "Set core.editor, or give the message with -m.")
        command = ["/bin/sh", "-c", f'{editor} "$@"', editor, str(self.path)]
        if status := subprocess.run(command, cwd=runner.directory, env=runner.env).returncode:
            raise RefusedError(
                f"The editor ({editor}) ended with status {status}, so nothing was changed.",
                "Run the same command again, or give the message with -m.",
            )


def run_commit_hook(
    clone: Clone, name: str, args: Sequence[str], relay: Callable[[str], None], stdin: bytes = b""
) -> None:
    env = {**clone.runner.env, "GIT_INDEX_FILE": str(index.path_of(clone)), "GIT_EDITOR": ":"}
    try:
        hooks.run_hook(
            replace(clone, runner=Runner(clone.runner.directory, env)), name, args, relay, stdin
        )
    except RefusedError:
        if not name.startswith("post-"):
            can_skip = name in ("pre-commit", "commit-msg")
            raise RefusedError(
                f"The {name} hook failed, so no commit was changed.",
                f"Fix what it reports{', or skip it with --no-verify' * can_skip}.",
            ) from None
