import click


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(ctx: click.Context, shell: str) -> None:
    """Print the script that makes a shell complete commands.

    \b
    bash:  eval "$(stacktool completion bash)"
    zsh:   eval "$(stacktool completion zsh)"
    fish:  stacktool completion fish | source
    """
    from click.shell_completion import BashComplete, FishComplete, ZshComplete

    kind = {"bash": BashComplete, "zsh": ZshComplete, "fish": FishComplete}[shell]
    click.echo(kind(ctx.find_root().command, {}, "stacktool", "_STACKTOOL_COMPLETE").source())
