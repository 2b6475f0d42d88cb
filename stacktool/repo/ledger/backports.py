"""Backports on the clone's other branches, found by the field that `backport` writes."""

from typing import NamedTuple

from stacktool.errors import ConfigError
from stacktool.git import branches, history, objects
from stacktool.model.identifiers import Home, read_with_parser
from stacktool.model.revert_note import Action, RevertNote
from stacktool.model.story import Backport, State, Story
from stacktool.repo.context import Context
from stacktool.repo.ledger.index import Index
from stacktool.repo.local_stack import Trunk

BRANCH_PREFIX = "backport-"


class _Pick(NamedTuple):
    commit: str
    original: str
    onto: str
    pr: int | None


def backports_of(
    context: Context, trunk: Trunk, index: Index, home: Home, story: Story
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
        if pick.original not in (story.commit, *story.landings):
            continue
        if pick.onto in tips and history.is_ancestor(context.clone, pick.commit, tips[pick.onto]):
            found[pick.onto] = Backport(pick.onto, State.LANDED, pick.commit, pick.pr)
        elif pick.commit in proposed:
            found.setdefault(pick.onto, Backport(pick.onto, State.IN_REVIEW, pick.commit, None))
    return sorted(found.values())


def _picks(context: Context, trunk: Trunk, index: Index, home: Home, tips: set[str]) -> list[_Pick]:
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
