import click

from stacktool.cli import options
from stacktool.cli.invocation import Invocation


@click.command()
@options.local
@options.trunk
@options.as_json
@options.pass_invocation
def doctor(invocation: Invocation, local: bool, base: str | None, as_json: bool) -> None:
    """Check the set-up, and say how to fix what is wrong.

    It looks at git, the token, the config, GitHub's rules, the lanes and the workflows, and changes
    nothing. The exit status is 1 if a check failed; advice alone leaves it 0.
    """
    from stacktool.cli.views.doctor import show_diagnosis
    from stacktool.setup.doctor.checks import DoctorEnvironment, diagnose
    from stacktool.setup.doctor.findings import FindingState

    environment = DoctorEnvironment(
        invocation.directory,
        invocation.env,
        open_repository=lambda: invocation.context,
        connect=invocation.connect,
        progress=invocation.terminal,
    )
    diagnosis = diagnose(environment, base, local=local)
    show_diagnosis(invocation.terminal, diagnosis, as_json=as_json)
    if any(
        each.state is FindingState.FAILED for findings in diagnosis.values() for each in findings
    ):
        raise click.exceptions.Exit(1)
