"""Creating and editing a revision: all of an edit's transactions take effect, or none."""

import re
import time
from collections.abc import Collection, Sequence
from copy import deepcopy
from typing import Any

from stacktool.sandbox.differential import statuses
from stacktool.sandbox.differential.errors import ConduitError, invalid
from stacktool.sandbox.differential.records import Differential, RevisionComment, RevisionRecord

TITLE_BYTES = 255
_FIELD_LABEL = re.compile(
    r"^(?:title|summary|test ?plan|tested|tests|reviewers?|reviewed by|auditors?|subscribers?|ccs?"
    r"|project tags|tags?|projects?|(?:maniphest )?tasks?|blame rev(?:ision)?|jira(?: issues?)?"
    r"|differential revision|revert plan|conflicts|git-svn-id):",
    re.IGNORECASE | re.MULTILINE,
)
_DEPENDS_ON = re.compile(r"\bdepends on:?\s+((?:D[0-9]+\b[,\s]*)+)", re.IGNORECASE)
_LIST_EDIT = re.compile(r"(reviewers|parents)\.(add|remove|set)")


class RevisionEditor:
    """One edit of a revision, made on a copy that `apply` stores once every rule is met."""

    def __init__(
        self, store: Differential, actor_phid: str, name: object, reviewers: Collection[str]
    ) -> None:
        self._store = store
        self._actor = actor_phid
        self._possible_reviewers = reviewers
        self._now = int(time.time())
        self._original = None if name is None else store.revision(name)
        if name is not None and self._original is None:
            raise ConduitError(f'No object exists with ID "{name}".')
        fresh = RevisionRecord(len(store.revisions) + 1, actor_phid, self._now, self._now)
        self.revision = deepcopy(self._original or fresh)

    def apply(self, transactions: Sequence[tuple[str, Any]]) -> list[int]:
        """Returns the ids of the transactions that changed something."""
        store, revision = self._store, self.revision
        effective: list[int] = []
        for kind, value in transactions:
            before, number = deepcopy(revision), store.last_transaction_id + len(effective) + 1
            self._apply_one(kind, value, number)
            if revision != before:
                effective.append(number)
        self._check_whole()
        statuses.follow_reviewers(revision)
        if effective:
            revision.modified_at = self._now
            store.last_transaction_id = effective[-1]
            store.revisions[revision.id - 1 : revision.id] = [revision]
            if diff := store.diff(revision.diff_phid):
                diff.revision_id = revision.id
        return effective

    def _apply_one(self, kind: str, value: Any, number: int) -> None:
        revision = self.revision
        if kind in statuses.ACTIONS:
            if _typed(kind, value, bool):
                statuses.act(revision, self._actor, kind)
        elif match := _LIST_EDIT.fullmatch(kind):
            names = [_typed(kind, name, str) for name in _typed(kind, value, list)]
            (self._edit_parents if match[1] == "parents" else self._edit_reviewers)(match[2], names)
        elif kind == "update":
            self._attach(_typed(kind, value, str))
        elif kind == "repositoryPHID":
            if value is not None and not self._store.repository(value, self._actor):
                raise invalid(f'Repository "{value}" is not a valid repository.')
            revision.repository_phid = value
        elif kind == "title":
            revision.title = _typed(kind, value, str)
        elif kind == "summary":
            revision.summary = self._prose("Summary", revision.summary, _typed(kind, value, str))
        elif kind == "testPlan":
            plan = _typed(kind, value, str)
            revision.test_plan = self._prose("Test Plan", revision.test_plan, plan)
        elif kind == "comment":
            if _typed(kind, value, str):
                revision.remarks.append(RevisionComment(number, self._actor, value, self._now))
        else:
            raise ConduitError(
                f'Transaction has invalid type "{kind}". This type is not recognized.'
            )

    def _attach(self, diff_phid: str) -> None:
        diff = self._store.diff(diff_phid)
        if diff is None or diff.phid != diff_phid:
            raise invalid(f'Specified diff ("{diff_phid}") does not exist.')
        if diff_phid == self.revision.diff_phid:
            return
        if diff.revision_id is not None:
            raise invalid(f'The diff ("{diff_phid}") is already attached to a revision.')
        self.revision.diff_phid = diff_phid
        self.revision.repository_phid = diff.repository_phid  # also where the diff has none
        statuses.take_new_diff(self.revision)

    def _prose(self, field: str, old: str, new: str) -> str:
        if _FIELD_LABEL.search(new):
            raise invalid(
                f'The value you have entered in "{field}" can not be parsed unambiguously when '
                "rendered in a commit message."
            )
        if new != old:
            names = re.findall(r"D[0-9]+", " ".join(_DEPENDS_ON.findall(new)).upper())
            found = filter(None, map(self._store.revision, names))
            self._edit_parents("add", [r.phid for r in found if r.id != self.revision.id])
        return new

    def _edit_reviewers(self, how: str, names: list[str]) -> None:
        old = self.revision.reviewers
        new = {} if how == "set" else dict(old)
        for name in names:
            blocking = re.fullmatch(r"blocking\((.*)\)", name)
            who = blocking[1] if blocking else name
            if how == "remove":
                new.pop(who, None)
            elif who not in self._possible_reviewers:
                raise invalid(f'Reviewer "{who}" is not a valid object.')
            elif who == self.revision.author_phid:
                raise invalid("The author of a revision can not be a reviewer.")
            elif who in old and (old[who] == "blocking") == bool(blocking):
                new[who] = old[who]
            else:
                new[who] = "blocking" if blocking else "added"
        self.revision.reviewers = new

    def _edit_parents(self, how: str, phids: list[str]) -> None:
        for name in phids:
            if not name.startswith("PHID-") or self._store.revision(name) is None:
                raise ConduitError(f'Edge transactions must have destination PHIDs, not "{name}".')
        kept = [] if how == "set" else self.revision.parent_phids
        if how == "remove":
            self.revision.parent_phids = [name for name in kept if name not in phids]
        else:
            self.revision.parent_phids = list(dict.fromkeys(kept + phids))

    def _check_whole(self) -> None:
        revision = self.revision
        if revision.diff_phid is None:
            raise invalid("You must specify an initial diff when creating a revision.")
        if not revision.title.strip():
            raise invalid("Revisions must have a title.")
        if len(revision.title.encode()) > TITLE_BYTES:
            raise invalid(f"Revision title is too long: the maximum is {TITLE_BYTES} bytes.")
        if not revision.test_plan.strip():
            raise invalid("You must provide a test plan.")
        parents = {each.phid: each.parent_phids for each in self._store.revisions}
        pending, seen = list(revision.parent_phids), set()
        while pending:
            if (ancestor := pending.pop()) == revision.phid:
                raise ConduitError(f"Graph cycle detected (type=5, cycle={revision.phid}).")
            if ancestor not in seen:
                seen.add(ancestor)
                pending += parents[ancestor]


def _typed(kind: str, value: Any, wanted: type) -> Any:
    if not isinstance(value, wanted):
        raise ConduitError(f'Exception when processing transaction of type "{kind}": wrong type.')
    return value
