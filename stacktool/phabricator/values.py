"""What Phabricator says about revisions, diffs and users, and the edits it takes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

# The keys of a revision's texts, which are also the names of the transactions that set them.
TITLE, SUMMARY, TEST_PLAN = TEXT_FIELDS = ("title", "summary", "testPlan")
TEXT_NAMES = {TITLE: "title", SUMMARY: "summary", TEST_PLAN: "test plan"}
Texts = Mapping[str, str]


@dataclass(frozen=True)
class Revision:
    """A Differential revision."""

    id: str  # like D123
    phid: str
    url: str
    author_phid: str
    status: str
    is_closed: bool  # landed or abandoned
    texts: Texts
    reviewers: Mapping[str, str]  # the status of each, by PHID
    repository_phid: str | None

    @property
    def ending(self) -> str:
        return "abandoned" if self.status == "abandoned" else "closed"


@dataclass(frozen=True)
class RevisionDiff:
    """One version of a revision's change."""

    id: int
    created: int
    # Of the commit that it was made from, where the uploader said so.
    author_name: str | None
    author_email: str | None
    properties: Mapping[str, Any]


@dataclass(frozen=True)
class PhabricatorUser:
    """An account in Phabricator."""

    phid: str
    login: str
    real_name: str


@dataclass(frozen=True)
class RevisionEdit:
    """One atomic edit of a revision. What is left out stays as it is."""

    diff_phid: str | None = None
    texts: Texts = field(default_factory=dict)
    add_reviewers: tuple[str, ...] = ()
    remove_parents: tuple[str, ...] = ()
    add_parents: tuple[str, ...] = ()
    comment: str | None = None
    closes: bool = False

    @property
    def transactions(self) -> list[dict[str, object]]:
        lists: dict[str, object] = {
            "reviewers.add": self.add_reviewers,
            "parents.remove": self.remove_parents,
            "parents.add": self.add_parents,
        }
        given = {"update": self.diff_phid, **lists, "comment": self.comment, "close": self.closes}
        pairs = [*self.texts.items(), *(pair for pair in given.items() if pair[1])]
        return [{"type": kind, "value": value} for kind, value in pairs]
