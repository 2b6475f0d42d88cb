from dataclasses import replace

import click

from stacktool.cli import options
from stacktool.cli.invocation import Invocation

# What may follow each: a KEY, and a VALUE.
_VERBS = {"list": (False, False), "get": (True, False), "unset": (True, False), "set": (True, True)}


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("words", metavar="[KEY [VALUE]...]", nargs=-1, type=click.UNPROCESSED)
@click.option("--unset", is_flag=True, help="Remove KEY.")
@click.option("--list", "list_all", is_flag=True, help="Show every setting; the default.")
@click.option("--global", "everywhere", is_flag=True, help="For all your clones, not just this.")
@options.dry_run
@options.as_json
@options.pass_invocation
def config(
    invocation: Invocation,
    words: tuple[str, ...],
    unset: bool,
    list_all: bool,
    everywhere: bool,
    as_json: bool,
) -> None:
    """Show or change your personal settings.

    \b
    stacktool config                       list them all
    stacktool config reviewer              print one
    stacktool config reviewer bob,carol    set it for this clone
    stacktool config --unset reviewer

    They are git's `stacktool.*` keys, and ghstack's names for them work too.
    The values in .ghstackrc apply where git has none; that file is never written.
    """
    from stacktool.cli.views.config import show_edited, show_listing, show_value
    from stacktool.model.settings.personal import COMMAND, find_setting

    flagged = [verb for verb, given in (("unset", unset), ("list", list_all)) if given]
    verb, rest = _verb(flagged, words)
    key, value = rest[0] if rest else "", rest[1:]
    # Only a command has flags of its own. Anywhere else, one is a mistake.
    takes_flags = (setting := find_setting(key)) is not None and setting.kind is COMMAND
    if flag := next((w for w in (rest[:2] if takes_flags else rest) if w.startswith("-")), None):
        raise click.NoSuchOption(flag.partition("=")[0], ctx=click.get_current_context())
    if _VERBS[verb] != (bool(rest), bool(value)):
        needs = ("no KEY", "one KEY and no VALUE", "a KEY and a VALUE")[sum(_VERBS[verb])]
        raise click.UsageError(f"To {verb}, give {needs}.", click.get_current_context())

    settings, terminal = invocation.open_settings(everywhere=everywhere), invocation.terminal
    if verb == "list":
        show_listing(terminal, settings.listing(), as_json=as_json)
    elif verb == "get":
        show_value(terminal, settings.get(key), as_json=as_json)
    else:
        settings = replace(settings, dry_run=invocation.dry_run)
        edited = settings.set(key, " ".join(value)) if value else settings.unset(key)
        show_edited(terminal, edited, as_json=as_json)


def _verb(flagged: list[str], words: tuple[str, ...]) -> tuple[str, tuple[str, ...]]:
    """It may be a flag as for ghstack, a word as for git, or follow from the other words."""
    if len(flagged) > 1:
        raise click.UsageError(
            "--unset and --list exclude each other.", click.get_current_context()
        )
    if flagged:
        return flagged[0], words
    if words and words[0] in _VERBS:
        return words[0], words[1:]
    return ("list", "get", "set")[min(len(words), 2)], words
