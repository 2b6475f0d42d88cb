"""Backports on the clone's other branches, found by the field that `backport` writes."""

from typing import NamedTuple

from stacktool.changes.history.index import Index
from stacktool.changes.local_stack import Trunk
from stacktool.context import Context
from stacktool.errors import ConfigError
from stacktool.git import branches, history, objects
from stacktool.model.commits.identifiers import RepoNames, read_with_parser
from stacktool.model.reverts.history import Backport, ChangeState, Timeline
from stacktool.model.reverts.note import Action, RevertNote

BRANCH_PREFIX = "backport-"


class _Pick(NamedTuple):
    commit: str
    original: str
    onto: str
    pr: int | None


def backports_of(
    context: Context, trunk: Trunk, index: Index, home: RepoNames, timeline: Timeline
) -> list[Backport]:
    """One for each branch: as it landed there, or else as it was proposed."""
    try:
        prefix = context.tracking_ref("")
    except ConfigError:
        prefix = "refs/heads/"
    tips = {
        name: oid
        for name, oid in branches.tips_under(context.clone, prefix).items()
        if name != "HEAD" and not name.startswith("gh/") and oid != trunk.tip
    }
    proposed = {oid for name, oid in tips.items() if name.startswith(BRANCH_PREFIX)}
    found: dict[str, Backport] = {}
    for pick in _picks(context, trunk, index, home, set(tips.values())):
        if pick.original not in (timeline.commit, *timeline.landings):
            continue
        if pick.onto in tips and history.is_ancestor(context.clone, pick.commit, tips[pick.onto]):
            found[pick.onto] = Backport(pick.onto, ChangeState.LANDED, pick.commit, pick.pr)
        elif pick.commit in proposed:
            found.setdefault(
                pick.onto, Backport(pick.onto, ChangeState.IN_REVIEW, pick.commit, None)
            )
    return sorted(found.values())


def _picks(
    context: Context, trunk: Trunk, index: Index, home: RepoNames, tips: set[str]
) -> list[_Pick]:
    """Each commit is read once."""
    scanned, known = index.recall("backports") or ([], [])
    picks = [_Pick(*each) for each in known]
    if new_tips := tips - set(scanned):
        field = f"Stacktool-{Action.BACKPORT}: v"
        oids = branches.commits_saying(context.clone, field, new_tips, [trunk.tip, *scanned])
        for oid, commit in objects.read_commits(context.clone, reversed(oids)).items():
            pull = read_with_parser(commit.message.text, home)[2] or None
            notes = RevertNote.all_in(commit.message.text)
            picks += [_Pick(oid, note.commit, note.onto, pull) for note in notes if note.onto]
        index.remember("backports", [sorted(tips), list(dict.fromkeys(picks))])
    return picks
