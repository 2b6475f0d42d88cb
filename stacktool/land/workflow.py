"""`land`. It asks its first question at once, and loads the rest while GitHub answers."""

from functools import partial
from importlib import import_module

from stacktool.git.runner import load_gitpython
from stacktool.land.options import LandOptions
from stacktool.land.outcome import Landed
from stacktool.repo.context import Context
from stacktool.repo.pull_targets import find_pull
from stacktool.repo.targets import parse_target


def land(context: Context, target: str | None, options: LandOptions) -> Landed:
    """Raises `StoppedError` once it knows the PRs, so that each one's state can be shown."""
    named = None if target is None else parse_target(context, target)
    github = context.github
    survey = github.survey(context.remote.repo)
    github.meanwhile(partial(import_module, "stacktool.land.rounds"))
    if named and named.number:
        find_pull(context, named, survey)
    if not options.dry_run:
        github.meanwhile(load_gitpython)
    from stacktool.land.aiming import aim_at

    if isinstance(aim := aim_at(context, survey, named, options), Landed):
        return aim
    from stacktool.land.rounds import Landing

    return Landing(context, aim, options).run()
