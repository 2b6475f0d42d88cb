import click

from stacktool.cli.commands.ci.deciding import approve, disable, enable
from stacktool.cli.commands.ci.looking import plan, status
from stacktool.cli.commands.ci.running import rerun, run, trigger


@click.group(commands=[plan, run, trigger, rerun, status, disable, enable, approve])
def ci() -> None:
    """Test a stack on GPUs and TPUs, running nothing twice.

    Lanes are declared in .stacktool.toml on the trunk. A TARGET means that
    change and the open ones below it; without one, the current stack.
    """
