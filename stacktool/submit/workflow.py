"""`submit`. It asks GitHub as early as it can, and loads the rest of its code while it waits."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING

from stacktool.changes import policy
from stacktool.context import Context
from stacktool.state.lock import clone_lock
from stacktool.submit.looks import Looks
from stacktool.submit.options import SubmitOptions

if TYPE_CHECKING:
    from stacktool.submit.outcome import Submitted


def submit(context: Context, options: SubmitOptions, confirm: Callable[[str], bool]) -> "Submitted":
    policy.check_local_config(context.clone)
    with clone_lock(context, "submit", options.dry_run):
        looks = Looks(context, options)
        context.github.meanwhile(partial(import_module, "stacktool.submit.rounds"))
        looks.take_first()
        from stacktool.submit.rounds import Submission

        return Submission(context, options, looks, confirm).carry_out()
