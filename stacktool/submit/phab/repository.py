"""Which of Phabricator's repositories a diff belongs to. Its view policy covers the revision."""

from typing import TYPE_CHECKING

from stacktool.changes.local_stack import Trunk
from stacktool.context import Context
from stacktool.errors import ConfigError
from stacktool.git import objects
from stacktool.model.words import listed
from stacktool.phabricator.arcconfig import ARC_CONFIG, arc_setting
from stacktool.submit.phab.revision_update import RevisionPlan

if TYPE_CHECKING:
    from stacktool.phabricator.client import Phabricator

_CALLSIGN = "repository.callsign"


def plan_repository(
    context: Context, phabricator: "Phabricator", trunk: Trunk, plan: RevisionPlan
) -> None:
    """A revision takes the repository of each new diff, so a diff without one would remove it."""
    if plan.uploads:
        present = plan.found.revision.repository_phid if plan.found else None
        plan.repository_phid = present or _look_up(context, phabricator, trunk)


def _look_up(context: Context, phabricator: "Phabricator", trunk: Trunk) -> str | None:
    """As `arc` does: by the callsign, or else by the remote's URL."""
    raw = objects.read_file(context.clone, trunk.tip, ARC_CONFIG)
    if callsign := arc_setting(raw, trunk.name, _CALLSIGN):
        if not (found := phabricator.repositories("callsigns", callsign)):
            raise ConfigError(
                f"You can see no repository with the callsign {callsign} at {phabricator.url}. "
                "A diff without its repository could be open to everyone, so none was sent.",
                f"Ask for access, or correct {_CALLSIGN} in {ARC_CONFIG} on {trunk.name}.",
            )
    else:
        repo = context.remote.repo
        found = phabricator.repositories("uris", f"https://{repo.host}/{repo.slug}")
        if len(found) > 1:
            raise ConfigError(
                f"{phabricator.url} has {repo.slug} more than once: {listed(found.values())}.",
                f"Choose one with {_CALLSIGN} in {ARC_CONFIG} on {trunk.name}.",
            )
    return next(iter(found), None)
