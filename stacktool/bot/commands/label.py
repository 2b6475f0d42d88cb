"""`label` in a comment."""

from collections.abc import Sequence
from functools import partial

import click

from stacktool.bot.command_context import Answer, CommandContext, CommandTask, Permission
from stacktool.errors import RefusedError
from stacktool.model.markdown import code_span
from stacktool.model.words import listed
from stacktool.plan import steps
from stacktool.plan.apply import Applier

_MOST_LABELS = 20


@click.command()
@click.argument("names", metavar="LABEL...", nargs=-1, required=True)
def label(names: Sequence[str]) -> CommandTask:
    """Add labels that the repository has."""
    if len(names) > _MOST_LABELS:
        raise click.UsageError(f"Give at most {_MOST_LABELS} labels.")
    return CommandTask(Permission.WRITE, partial(_add, names=names))


def _add(ctx: CommandContext, names: Sequence[str]) -> Answer:
    github, repo, number = ctx.bot_repo.github, ctx.repository.id, ctx.pull.number
    found = github.conversations.existing_labels(repo, names)
    # GitHub would create a label for every typo.
    if unknown := [name for name, known in zip(names, found, strict=True) if known is None]:
        raise RefusedError(
            f"{repo.slug} has no label {listed(unknown, joint='or')}, so none was added.",
            'Create it first. Put a name with spaces in "quotes".',
        )
    wanted = dict.fromkeys(filter(None, found))
    missing = sorted(wanted.keys() - github.labels(repo, number))
    if missing:
        applier = Applier(ctx.bot_repo.api_context, "label")
        applier.apply(ctx.repository, [steps.AddLabels(number, tuple(missing))])
        if applier.declined:
            raise RefusedError(applier.declined[0])
    text = f"This is labelled {listed(map(code_span, wanted), _MOST_LABELS)}."
    return Answer(text, new_heads=(number,))
