from typing import TYPE_CHECKING

import click

from stacktool.cli import options
from stacktool.cli.invocation import Invocation
from stacktool.cli.terminal import inert
from stacktool.errors import UsageError

if TYPE_CHECKING:
    from stacktool.git.clone import Clone


@click.command()
@click.option("--hostname", metavar="HOST", help="Ask about this host instead of the remote's.")
@options.as_json
@options.pass_invocation
def auth(invocation: Invocation, hostname: str | None, as_json: bool) -> None:
    """Say who you are on GitHub and where the token came from."""
    from stacktool.model.remote import PUBLIC_HOST, is_host

    clone = _clone_if_any(invocation)
    if hostname is None and clone and clone.remotes():
        host = invocation.context.remote.repo.host
    else:
        host = (hostname or invocation.env.get("GH_HOST") or PUBLIC_HOST).lower()
    if not is_host(host):
        raise UsageError(f"{host!r} is not a host name.", "Name one like github.example.com.")
    github = invocation.connect(host, None if hostname else clone)
    login, source = github.viewer(), github.token_source
    if as_json:
        invocation.terminal.show_json({"host": host, "login": login, "source": source})
    else:
        invocation.terminal.show(inert(f"You are {login} on {host}, with the token from {source}."))


def _clone_if_any(invocation: Invocation) -> "Clone | None":
    try:
        return invocation.clone
    except UsageError:
        return None
