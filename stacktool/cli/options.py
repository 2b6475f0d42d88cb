"""Options that several commands share."""

import click

from stacktool.cli.invocation import Invocation

pass_invocation = click.make_pass_decorator(Invocation, ensure=True)

as_json = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
dry_run = click.option("--dry-run", is_flag=True, help="Show what would happen; change nothing.")
base = click.option(
    "-B",
    "--base",
    metavar="BRANCH",
    help="The branch that the stack is for, if not the default or the remembered one.",
)
trunk = click.option(
    "-B", "--base", metavar="BRANCH", help="Read this branch, not the default one."
)
local = click.option("--local", is_flag=True, help="Use no network: answer from git alone.")
