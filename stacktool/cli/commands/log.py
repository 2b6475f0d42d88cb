import click

from stacktool.cli import options
from stacktool.cli.invocation import Invocation

_OWN_FLAGS = {"--json", "--debug", "-h", "--help", "-p", "--patch"}


class _SharesArguments(click.Command):
    """click would take `-Sfoo` apart and swallow `--`, so git's arguments are set aside first."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        own, gits, words = list[str](), list[str](), iter(args)
        has_target = False
        for word in words:
            if word == "--":
                gits += [word, *words]
            elif word in _OWN_FLAGS:
                own.append(word)
            elif word.partition("=")[0] == "--pr":
                own += [word] if "=" in word else [word, *filter(None, [next(words, None)])]
            elif not (word.startswith("-") or has_target or gits):
                own.append(word)
                has_target = True
            else:
                gits.append(word)
        rest = super().parse_args(ctx, own)
        ctx.params["git_args"] = gits
        return rest

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[GIT LOG ARGUMENTS]"]


@click.command(cls=_SharesArguments)
@click.argument("target", required=False)
@click.option("--pr", metavar="PR", help="The same as TARGET, as ghstack spells it.")
@click.option("-p", "--patch", is_flag=True, help="Show what each version altered.")
@options.as_json
@options.pass_invocation
def log(
    invocation: Invocation,
    target: str | None,
    pr: str | None,
    patch: bool,
    as_json: bool,
    git_args: list[str],
) -> None:
    """List a pull request's versions, reviews and threads.

    TARGET is by default HEAD's PR, with your unsubmitted changes on top. With any
    further argument, such as --oneline or --stat, `git log` lists the PR's commits
    instead.
    """
    if target is not None and pr is not None:
        raise click.UsageError("TARGET and --pr both name the PR. Put paths after `--`.")
    if as_json and git_args:
        raise click.UsageError(f"--json goes without arguments for git, such as {git_args[0]}.")
    from stacktool.cli import pager
    from stacktool.cli.views.patch import patch_lines
    from stacktool.cli.views.versions import show_log
    from stacktool.review import log as workflow

    context, words = invocation.context, pr if target is None else target
    if git_args:
        args = ["--patch"] * patch + git_args
        text = workflow.git_log(context, words, args, invocation.directory)
        pager.page(invocation, "log", list(patch_lines(text)) if text else [])
    else:
        show_log(invocation, workflow.log(context, words, with_patches=patch), as_json=as_json)
