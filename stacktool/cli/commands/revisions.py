import click

from stacktool.cli import options
from stacktool.cli.invocation import Invocation
from stacktool.model.reverts.history import ChangeState


@click.command()
@click.option(
    "--state",
    "states",
    type=click.Choice([state.value for state in ChangeState]),
    metavar="STATE",
    multiple=True,
    help=f"Only changes in this state: {', '.join(ChangeState)}. May be repeated.",
)
@click.option(
    "--author", metavar="TEXT", help="Only those whose author's name or address has this."
)
@click.option("--since", metavar="DATE", help="Only those to which something happened since then.")
@options.trunk
@options.local
@options.as_json
@options.pass_invocation
def revisions(
    invocation: Invocation,
    states: tuple[str, ...],
    author: str | None,
    since: str | None,
    base: str | None,
    local: bool,
    as_json: bool,
) -> None:
    """List changes with their revision, PR and state."""
    from stacktool.cli.views.timeline import show_listing
    from stacktool.query import revisions

    start = None if since is None else revisions.parse_since(since, invocation.clock.now())
    wanted = revisions.Filter(frozenset(map(ChangeState, states)), author, start)
    found = revisions.list_revisions(invocation.context, wanted, base, local=local)
    show_listing(invocation.terminal, found, as_json=as_json)
