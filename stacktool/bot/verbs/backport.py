from functools import partial

import click

from stacktool.bot import landed_pulls
from stacktool.bot.errand import Answer, Errand, Right, Task
from stacktool.errors import UsageError
from stacktool.model.layout import is_branch_name
from stacktool.model.markdown import code_span
from stacktool.revert import backport as workflow


@click.command()
@click.option("--onto", metavar="BRANCH", required=True, help="The release branch.")
def backport(onto: str) -> Task:
    """Open a PR with this landed change on a release branch."""
    if not (is_branch_name(onto) and onto.isprintable()):
        raise UsageError(f"{onto!r} is not a branch name.", "Name one like `--onto release/2.1`.")
    return Task(Right.WRITE, partial(_backport, onto))


@landed_pulls.for_commenters()
def _backport(onto: str, errand: Errand) -> Answer:
    base, asking = landed_pulls.trunk_of(errand), landed_pulls.asking_of(errand)
    options = workflow.BackportOptions(
        onto, base, edit=False, verify=False, dry_run=False, asking=asking
    )
    outcome = workflow.backport(errand.context, landed_pulls.target_of(errand), options)
    return landed_pulls.proposed(errand, outcome, f"backports it to {code_span(onto)}")
