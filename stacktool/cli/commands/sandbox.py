"""`stacktool sandbox`: a local GitHub to try things on."""

import json
import os
import shlex
import signal
import time
from pathlib import Path
from typing import Any

import click

from stacktool.cli import options
from stacktool.errors import UsageError

_SECRET_VARIABLE = "STACKTOOL_WEBHOOK_SECRET"
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


@click.group()
def sandbox() -> None:
    """Run a local GitHub to try things on."""


@sandbox.command()
@click.argument("directory", metavar="DIR", type=click.Path(path_type=Path))
@click.option("--from", "source", metavar="REPO", help="Start with this repository's branches.")
@click.option("--latency", is_flag=True, help="Answer about as slowly as github.com.")
@click.option(
    "--port",
    cls=options.Bounded,
    type=click.IntRange(0, 65535),
    default=0,
    metavar="PORT",
    help="Listen on this port. By default: the one DIR had before, or any free one.",
)
@click.option(
    "--webhook",
    metavar="URL",
    help=f"Post an App's events to this loopback URL, signed with ${_SECRET_VARIABLE} if set.",
)
@click.option("--json", "as_json", is_flag=True, help="Print sandbox.json when ready.")
def serve(
    directory: Path,
    source: str | None,
    latency: bool,
    port: int,
    webhook: str | None,
    as_json: bool,
) -> None:
    """Serve a GitHub look-alike on loopback until interrupted.

    DIR is a new or empty directory, or one that was served before, to continue from there.
    """
    from stacktool.sandbox import Sandbox, SandboxError

    received: list[int] = []
    previous = {
        number: signal.signal(number, lambda number, _: received.append(number))
        for number in _STOP_SIGNALS
    }
    secret = os.environ.get(_SECRET_VARIABLE)
    try:
        with Sandbox(
            directory, source, latency, port, webhook=webhook, webhook_secret=secret
        ) as box:
            manifest = box.manifest()
            click.echo(_instructions(box.directory, manifest), err=True)
            click.echo(json.dumps(manifest) if as_json else box.clone_url)
            while not received:
                time.sleep(0.1)
    except SandboxError as error:
        raise UsageError(error.message, hint=error.hint) from error
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def _instructions(directory: Path, manifest: dict[str, Any]) -> str:
    hint = (
        f"The App's id and key file, and the webhook's secret, are in\n{directory}/sandbox.json.\n"
    )
    return (
        f"Serving {manifest['repo']} on {manifest['host']}. In another shell:\n\n"
        f"    . {shlex.quote(str(directory / 'alice.env'))}\n"
        f"    git clone {manifest['clone_url']}\n\n"
        f"Each user has such a file: {', '.join(manifest['users'])}.\n"
        f"{hint if 'webhook' in manifest else ''}"
        "Ctrl-C stops the server; serve the same directory again to continue."
    )
