"""`land`. It asks its first question at once, and loads the rest while GitHub answers."""

from functools import partial
from importlib import import_module

from stacktool.changes.find_pull import find_pull
from stacktool.changes.targets import parse_target
from stacktool.context import Context
from stacktool.git.runner import load_gitpython
from stacktool.land.options import LandOptions
from stacktool.land.outcome import Landed


def land(context: Context, target: str | None, options: LandOptions) -> Landed:
    """Raises `StoppedError` once it knows the PRs, so that each one's state can be shown."""
    named = None if target is None else parse_target(context, target)
    github = context.github
    loader = github.loader(context.remote.repo)
    github.meanwhile(partial(import_module, "stacktool.land.rounds"))
    if named and named.number:
        find_pull(context, named, loader)
    if not options.dry_run:
        github.meanwhile(load_gitpython)
    from stacktool.land.target import find_land_target

    if isinstance(land_target := find_land_target(context, loader, named, options), Landed):
        return land_target
    from stacktool.land.rounds import Landing

    return Landing(context, land_target, options).run()
