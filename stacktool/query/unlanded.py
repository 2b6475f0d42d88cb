"""What git alone knows about changes that are not on the trunk."""

from collections.abc import Iterator

from stacktool.changes.history.ledger import Ledger
from stacktool.changes.pull_of_commit import is_ours_offline, pull_of_commit
from stacktool.changes.targets import Target
from stacktool.errors import UsageError
from stacktool.git import history, objects
from stacktool.model import limits
from stacktool.model.commits.commit import Commit
from stacktool.model.reverts.history import ChangeState, Timeline
from stacktool.model.reverts.relation import bare_title
from stacktool.query.sources import Sources


def find_unlanded(sources: Sources, ledger: Ledger, target: Target) -> Timeline | None:
    """A named commit, or one of the current stack or of a fetched `orig` branch."""
    clone = sources.context.clone
    oids = [target.commit] if target.commit else list(_candidates(sources, target))
    commits = objects.read_commits(clone, oids).values()
    timelines = (_timeline(sources, ledger, commit) for commit in commits)
    return next(
        (
            timeline
            for timeline in timelines
            if target.commit
            or target.revision in timeline.revisions
            or (timeline.pr or 0) == target.number
        ),
        None,
    )


def _candidates(sources: Sources, target: Target) -> Iterator[str]:
    context = sources.context
    try:
        head = context.clone.head().oid
        yield from history.walk(
            context.clone, [head], [sources.trunk.tip], limits.STACK_COMMITS
        ).parents
        phrase = target.revision or f"/pull/{target.number}"
        yield from history.tips_mentioning(
            context.clone, context.tracking_ref("gh/*/*/orig"), phrase
        )
    except UsageError:  # No commit yet, or no remote.
        return


def _timeline(sources: Sources, ledger: Ledger, commit: Commit) -> Timeline:
    def is_another(landed: Timeline | None) -> bool:
        return landed is not None and bare_title(landed.title) != bare_title(commit.message.title)

    number = pull_of_commit(commit, is_ours_offline(sources.context))
    ids = tuple(dict.fromkeys(field.id for field in commit.message.revisions))
    if commit.message.revert_marks:  # It may quote the fields of what it reverts.
        ids = tuple(each for each in ids if not is_another(ledger.of_revision(each)))
        number = None if number and is_another(ledger.of_pull(number)) else number
    state = ChangeState.IN_REVIEW if number else None
    return Timeline(ids, number, commit.message.title, None, state, commit.author_name, 0)
