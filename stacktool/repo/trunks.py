"""Finding the trunk for commands that are not about the current stack."""

from stacktool.errors import UsageError
from stacktool.git import objects
from stacktool.github.reads import Survey
from stacktool.repo.context import Context
from stacktool.repo.local_stack import Trunk, branch_name


def find_trunk(context: Context, base: str | None, survey: Survey | None = None) -> Trunk:
    """As it is on GitHub now, fetched if need be."""
    survey = survey or context.github.survey(context.remote.repo)
    named = branch_name(context, base)
    survey.ask(branches=[named] if named else [])
    trunk = remote_trunk(survey, named or survey.repository.default_branch)
    if not objects.present(context.clone, [trunk.tip]):
        context.progress.working(f"Fetching {trunk.name}")
        context.transport.fetch([trunk.tip])
    return trunk


def remote_trunk(survey: Survey, name: str | None) -> Trunk:
    slug = survey.repository.id.slug
    if name is None:
        raise UsageError(f"{slug} has no branches yet.", "Push its trunk first.")
    survey.ask(branches=[name])
    if (tip := survey.tips[name]) is None:
        raise UsageError(f"{slug} has no branch {name}.", "Name the trunk with --base BRANCH.")
    return Trunk(name, tip)
