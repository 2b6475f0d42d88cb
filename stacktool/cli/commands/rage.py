import click

from stacktool.cli import options
from stacktool.cli.invocation import Invocation


@click.command()
@click.option("--latest", is_flag=True, help="Report only the last command, not the last ten.")
@options.as_json
@options.pass_invocation
def rage(invocation: Invocation, latest: bool, as_json: bool) -> None:
    """Write a report for a bug, with no secrets in it.

    It has the last commands of this clone and how they ended, versions,
    settings and the shape of the stack. It uses no network.
    """
    from stacktool.cli.run_record import known_secrets, without_free_text
    from stacktool.cli.views.rage import show_rage
    from stacktool.setup.doctor.checks import DoctorEnvironment
    from stacktool.setup.rage import gather

    environment = DoctorEnvironment(
        invocation.directory,
        invocation.env,
        open_repository=lambda: invocation.context,
        connect=invocation.connect,
        progress=invocation.terminal,
    )
    settings = invocation.open_settings(despite_errors=True)
    found = gather(environment, settings, lambda: known_secrets(invocation), latest=latest)
    root = click.get_current_context().find_root().command
    found = found._replace(runs=[without_free_text(root, run) for run in found.runs])
    show_rage(invocation.terminal, found, as_json=as_json)
