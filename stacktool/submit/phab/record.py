"""What stacktool last sent to a revision. It is kept on the diff, where any clone can read it."""

from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

from stacktool.errors import RefusedError
from stacktool.model.text import normalize
from stacktool.phabricator.values import TEXT_FIELDS, Revision, RevisionDiff, Texts

PROPERTY = "stacktool"
VERSION = 1


@dataclass(frozen=True)
class SentFields:
    """The fields as we last sent them, which tells our edits from those made in Phabricator."""

    texts: Texts
    reviewers: tuple[str, ...] = ()
    parent: str | None = None

    @classmethod
    def parse(cls, data: Any) -> Self:
        texts = {name: str(data["texts"][name]) for name in TEXT_FIELDS}
        parent = data["parent"] and str(data["parent"])
        return cls(texts, tuple(map(str, data["reviewers"])), parent)


@dataclass(frozen=True)
class ExportRecord:
    """The PR that a revision follows, and what was last sent. Field names are stored as JSON."""

    pull_id: str  # GitHub's node id, which outlives a rename of the repository
    pull_url: str
    fingerprint: str
    sent: SentFields
    # Written ahead of an edit that brings no new diff, and so cannot bring a new record along.
    sending: SentFields | None = None

    def as_property(self) -> dict[str, object]:
        return {"version": VERSION, **asdict(self)}

    def settled(self, revision: Revision, parents: Collection[str]) -> SentFields:
        """What was sent, including whatever part of an interrupted edit the revision shows."""
        if (sending := self.sending) is None:
            return self.sent
        arrived = {
            name: text
            for name, text in sending.texts.items()
            if text == normalize(revision.texts[name])
        }
        is_moved = sending.parent in parents if sending.parent else self.sent.parent not in parents
        parent = sending.parent if is_moved else self.sent.parent
        return replace(self.sent, texts={**self.sent.texts, **arrived}, parent=parent)


def latest_record(
    revision: Revision, diffs: Sequence[RevisionDiff]
) -> tuple[RevisionDiff, ExportRecord] | None:
    """A diff that another tool uploaded has none."""
    for diff in diffs:
        data = diff.properties.get(PROPERTY)
        if not isinstance(data, dict):
            continue
        if data.get("version") != VERSION:
            raise RefusedError(
                f"{revision.id} was last updated by a newer stacktool.", "Upgrade stacktool."
            )
        try:
            names = (str(data[name]) for name in ("pull_id", "pull_url", "fingerprint"))
            pull_id, pull_url, fingerprint = names
            sending = SentFields.parse(data["sending"]) if data["sending"] else None
            return diff, ExportRecord(
                pull_id, pull_url, fingerprint, SentFields.parse(data["sent"]), sending
            )
        except (KeyError, TypeError):
            continue
    return None
