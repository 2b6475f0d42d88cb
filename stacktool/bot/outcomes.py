"""Which failures end a command, and which are worth another try."""

from stacktool.bot.command_context import Answer, CommandState
from stacktool.bot.pinned_heads import UnpinnedError
from stacktool.bot.replies import about_error
from stacktool.errors import (
    AuthError,
    GitError,
    MergeDeclinedError,
    OldGitError,
    PushRuleError,
    RemoteError,
    StacktoolError,
)
from stacktool.land.outcome import StoppedError, UnfinishedError

MOST_FAILURES = 5

_VERDICTS = (PushRuleError, MergeDeclinedError, UnfinishedError, OldGitError)
_MISHAPS = (RemoteError, AuthError, GitError)
_WORKFLOW_REFUSAL = "create or update workflow"


def answer_for(error: Exception) -> Answer | None:
    """None for a mishap."""
    if isinstance(error, UnpinnedError):
        return error.answer
    error = error.error if isinstance(error, StoppedError) else error
    if not isinstance(error, StacktoolError):
        return None
    if isinstance(error, _MISHAPS) and not isinstance(error, _VERDICTS):
        return None
    if _WORKFLOW_REFUSAL in error.message:
        error.hint = (
            "My token may not push changes to workflows. Do this from a terminal, or have my "
            "operator give me a token with that permission."
        )
    return Answer(about_error(error), CommandState.REFUSED)


def about_failure(error: Exception, failures: int) -> Answer:
    """Only GitHub's words are shown: other errors may tell of the bot's machine."""
    error = error.error if isinstance(error, StoppedError) else error
    details = about_error(error) if isinstance(error, RemoteError) else "My log has the details."
    if failures < MOST_FAILURES:
        return Answer(f"That failed, and I will try again.\n\n{details}", CommandState.WORKING)
    lead = f"That failed {failures} times, so I have given up. Asking again continues from here."
    return Answer(f"{lead}\n\n{details}", CommandState.REFUSED)
