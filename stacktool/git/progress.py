"""Showing the progress of a long fetch or push."""

import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

from stacktool.model.runtime import Clock, ProgressBar

# A shorter transfer shows no bar, and does not load GitPython.
_LONG_SECONDS = 1
_PROGRESS_LINE = re.compile(
    r"(?:remote: )?(?:(?:Enumerating|Counting|Compressing|Writing|Receiving|Unpacking) objects: "
    r"|Resolving deltas: |Finding sources: |Delta compression using |Total [0-9]+ \(delta )"
)


class TransferProgress(NamedTuple):
    """Turns what `git fetch --progress` and `git push --progress` print into a progress bar."""

    bar: ProgressBar
    clock: Clock

    def follow(self, stderr_lines: Iterable[str]) -> str:
        """Read git's stderr to its end. Returns the lines that are not about progress."""
        started, parse, others = self.clock.now(), None, []
        try:
            for line in stderr_lines:
                if not _PROGRESS_LINE.match(line):
                    others.append(line)
                elif parse or self.clock.now() - started >= _LONG_SECONDS:
                    parse = parse or _parser_for(self.bar)
                    parse(line)
        finally:
            if parse:
                self.bar.hide_bar()
        return "".join(others)


def _parser_for(bar: ProgressBar) -> Callable[[str], None]:
    from git import RemoteProgress

    stages = {
        RemoteProgress.COUNTING: "Counting objects",
        RemoteProgress.FINDING_SOURCES: "Finding sources",
        RemoteProgress.COMPRESSING: "Compressing objects",
        RemoteProgress.WRITING: "Sending objects",
        RemoteProgress.RECEIVING: "Receiving objects",
        RemoteProgress.RESOLVING: "Resolving deltas",
    }

    class ToBar(RemoteProgress):
        def update(
            self,
            op_code: int,
            cur_count: str | float,
            max_count: str | float | None = None,
            message: str = "",
        ) -> None:
            total = int(max_count) if max_count else None
            bar.show_bar(stages[op_code & self.OP_MASK], int(cur_count), total, message)

    return ToBar().new_message_handler()
