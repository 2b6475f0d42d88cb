"""The PRs of a stack as a Markdown list, top first."""

from collections.abc import Iterable, Sequence

from stacktool.gate.blockers import Blocker, Cause
from stacktool.model.markdown import code_span

_WORDS_LENGTH = 500


def stack_list(rows: Sequence[tuple[int | None, str, Iterable[Blocker]]]) -> str:
    """Each row, bottom first, is a PR, a few words of our own, and what holds it back."""
    lines = []
    for number, words, blockers in reversed(rows):
        lines.append(f"- #{number} {words}")
        for blocker in blockers:
            # Waiting is the bot's job, so the cure for that would mislead.
            is_curable = blocker.cure and blocker.cause is not Cause.PENDING_CHECKS
            cure = f"; {blocker.cure}".replace("`", "") if is_curable else ""
            lines.append(f"  - {code_span(blocker.words[:_WORDS_LENGTH] + cure)}")
    return "\n".join(lines)
