"""Phabricator's verdicts, for commands that still have an answer without them."""

from collections.abc import Collection

from stacktool.errors import StacktoolError
from stacktool.model.config import Config
from stacktool.repo.context import Context
from stacktool.repo.local_stack import Trunk


def states_or_note(
    context: Context, trunk: Trunk, config: Config, ids: Collection[str]
) -> tuple[dict[str, str], tuple[str, ...]]:
    if not config.uses_phabricator:
        return {}, ()
    from stacktool.stack.phab.states import review_states

    try:
        return review_states(context, trunk, config, ids), ()
    except StacktoolError as error:
        return {}, (f"Phabricator's review states are missing. {error.message}",)
