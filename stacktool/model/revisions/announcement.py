"""The comments in which an importer or exporter says which revision a PR is."""

import re
from typing import NamedTuple

from stacktool.model.revisions.ids import mentioned_revisions

_ANNOUNCES = re.compile(
    r"has imported this pull request|was (?:\*\*)?exported(?:\*\*)? from Phabricator", re.IGNORECASE
)
_IMPORTER = re.compile(r"[@`]([\w\[\]-]{1,60})`? has imported this pull request")
_DETACHES = re.compile(r"(D[0-9]{1,12}) was detached from this pull request")
_QUOTED_LINE = re.compile(r"^ {0,3}>.*", re.MULTILINE)


class Announcement(NamedTuple):
    """What one comment says: that a revision was attached to its PR, or detached."""

    revision: str
    attaches: bool


def read_announcement(comment: str) -> Announcement | None:
    text = _QUOTED_LINE.sub("", comment)
    if detached := _DETACHES.match(text):
        return Announcement(detached[1], attaches=False)
    said = _ANNOUNCES.search(text)
    ids = mentioned_revisions(text[said.end() :]) or mentioned_revisions(text) if said else []
    return Announcement(ids[0], attaches=True) if ids else None


def importer_in(comment: str) -> str | None:
    found = _IMPORTER.search(_QUOTED_LINE.sub("", comment))
    return found[1] if found else None


def detachment(revision: str) -> str:
    return f"{revision} was detached from this pull request."
