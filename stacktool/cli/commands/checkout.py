import click

from stacktool.cli import options
from stacktool.cli.invocation import Invocation


@click.command()
@click.argument("target")
@click.option(
    "--same-base",
    is_flag=True,
    help="Refuse if the PR stands on another trunk commit than HEAD does.",
)
@options.dry_run
@options.as_json
@options.pass_invocation
def checkout(invocation: Invocation, target: str, same_base: bool, as_json: bool) -> None:
    """Check out a pull request and those beneath it.

    A stacked PR detaches HEAD at the author's commit, so that an amend and a
    submit continue the same PRs. An ordinary PR gets a local branch. Uncommitted
    work comes along; if it is in the way, nothing changes.
    """
    from stacktool.cli.terminal import inert
    from stacktool.cli.views.rows import show_outcome
    from stacktool.review import checkout as workflow

    done = workflow.checkout(invocation.context, target, same_base=same_base)
    oid, branch = done.head.oid, done.head.branch
    place = f"on {inert(branch)}" if branch else "detached"
    has_left = not (invocation.dry_run or branch) and done.outcome.rows[-1].action != "unchanged"
    way_back = " `git checkout -` goes back." if has_left else ""
    show_outcome(
        invocation.terminal,
        done.outcome,
        as_json=as_json,
        more_json={"commit": oid, "branch": branch},
        last_line=f"HEAD {'would be' if invocation.dry_run else 'is'} {place} at {oid[:10]}."
        + way_back,
    )
