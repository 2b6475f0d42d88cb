import click

from stacktool.bot.errand import Answer, Errand, Right, Task
from stacktool.bot.landed_pulls import for_commenters
from stacktool.errors import RefusedError
from stacktool.model.markdown import code_block, code_span
from stacktool.model.words import listed
from stacktool.stack.editing.rebase_pulls import rebase_pulls
from stacktool.stack.editing.update_branch import update_branch


@click.command()
def rebase() -> Task:
    """Move this PR's whole stack onto the tip of its trunk.

    An ordinary PR has its base merged into it instead.
    """
    return Task(Right.AUTHOR, _rebase)


@for_commenters()
def _rebase(errand: Errand) -> Answer:
    pull = errand.pull
    if not pull.is_open:
        raise RefusedError(f"#{pull.number} is {pull.state}.", "Comment on an open PR.")
    if pull.slot is None:
        update_branch(errand.context, pull.number, errand.asker)
        text = f"#{pull.number} is up to date: {code_span(pull.base)} is merged into it."
        return Answer(text, new_heads=(pull.number,))
    done = rebase_pulls(errand.context, pull.number, errand.asker)
    # Worded for the state and not the deed, so that it holds after a rerun too.
    names = listed((f"#{number}" for number in done.numbers), len(done.numbers))
    verb = "are" if done.numbers[1:] else "is"
    text = (
        f"{names} {verb} on the tip of {code_span(done.trunk.name)}, {done.trunk.tip}. "
        "A clone that has the stack follows with `stacktool pull`."
    )
    parts = [text] * bool(done.numbers) + [code_block("\n".join(done.notes))] * bool(done.notes)
    return Answer("\n\n".join(parts), new_heads=done.numbers)
