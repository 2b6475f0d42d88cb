"""The actions of authors and reviewers, and the status that follows from them."""

from stacktool.sandbox.differential.errors import invalid
from stacktool.sandbox.differential.records import RevisionRecord

NAMES = {
    "draft": "Draft",
    "needs-review": "Needs Review",
    "needs-revision": "Needs Revision",
    "changes-planned": "Changes Planned",
    "accepted": "Accepted",
    "published": "Closed",
    "abandoned": "Abandoned",
}
_VERDICTS = {"accept": "accepted", "reject": "rejected"}
_OPEN = ("draft", "needs-review", "needs-revision", "changes-planned", "accepted")
# What only the author may do: the statuses that it starts from, and the one that it leads to.
_MOVES = {
    "plan-changes": (_OPEN, "changes-planned"),
    "request-review": (_OPEN, "needs-review"),
    "abandon": (_OPEN, "abandoned"),
    "reclaim": (("abandoned",), "needs-review"),
    "close": (("accepted",), "published"),
}
ACTIONS = (*_VERDICTS, *_MOVES, "reopen")


def act(revision: RevisionRecord, actor_phid: str, action: str) -> None:
    refusal = f"You can not {action.replace('-', ' ')} this revision because"
    is_author = actor_phid == revision.author_phid
    if action == "reopen":
        raise invalid(f"{refusal} configuration prevents any revision from being reopened.")
    if action in _VERDICTS:
        if revision.is_closed:
            raise invalid(f"{refusal} it has already been closed.")
        if is_author:
            raise invalid(f"{refusal} you are the revision author.")
        revision.reviewers[actor_phid] = _VERDICTS[action]
        return
    allowed, status = _MOVES[action]
    if action == "close" and revision.is_closed:
        raise invalid(f"{refusal} it has already been closed.")
    if revision.status not in allowed:
        why = "it has not been accepted" if action == "close" else "of its status"
        raise invalid(f"{refusal} {why}.")
    if not is_author:
        raise invalid(f"{refusal} you are not the author.")
    if action == "request-review":
        _void(revision, "rejected", "rejected-older")
        if revision.status != "changes-planned":
            _void(revision, "accepted", "added")
    revision.status = status


def take_new_diff(revision: RevisionRecord) -> None:
    """An acceptance outlives the diff, an abandoned revision revives, a closed one stays closed."""
    _void(revision, "rejected", "rejected-older")
    if revision.status in ("needs-revision", "changes-planned", "abandoned"):
        revision.status = "needs-review"


def follow_reviewers(revision: RevisionRecord) -> None:
    if revision.status not in ("needs-review", "needs-revision", "accepted"):
        return
    opinions = set(revision.reviewers.values())
    if "rejected" in opinions:
        revision.status = "needs-revision"
    elif "accepted" in opinions and not opinions & {"rejected-older", "blocking"}:
        revision.status = "accepted"
    else:
        revision.status = "needs-review"


def _void(revision: RevisionRecord, old: str, new: str) -> None:
    revision.reviewers |= {who: new for who, said in revision.reviewers.items() if said == old}
