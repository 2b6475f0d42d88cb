"""Everything that the rest of stacktool may ask of Phabricator."""

import json
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cached_property
from typing import Literal, TypeVar

from stacktool.model.runtime import Clock
from stacktool.phabricator.conduit import PAGE_SIZE, ApplicationUnavailableError, Conduit, Json
from stacktool.phabricator.credentials import find_credentials
from stacktool.phabricator.harbormaster import Harbormaster
from stacktool.phabricator.values import (
    TEXT_FIELDS,
    PhabricatorUser,
    Revision,
    RevisionDiff,
    RevisionEdit,
)

# Few, since each diff comes with all its hunks.
_REVISIONS_PER_DIFF_QUERY = 10
T = TypeVar("T")


class Phabricator:
    """A typed client for one Phabricator or Phorge server."""

    def __init__(self, conduit: Conduit) -> None:
        self._conduit = conduit
        self.url = conduit.url
        self._repositories: dict[tuple[str, str], dict[str, str]] = {}

    def close(self) -> None:
        self._conduit.close()

    def url_of(self, revision: str) -> str:
        return f"{self.url}/{revision}"

    @property
    def harbormaster(self) -> Harbormaster:
        return Harbormaster(self._conduit)

    @cached_property
    def viewer(self) -> PhabricatorUser:
        with self._conduit.parsing():
            found = self._conduit.read("user.whoami")
            return PhabricatorUser(found["phid"], found["userName"], found["realName"])

    def users(self, phids: Collection[str]) -> dict[str, PhabricatorUser]:
        users = {}
        with self._conduit.parsing():
            for batch in _batches(phids, PAGE_SIZE):
                for found in self._conduit.read_pages("user.search", constraints={"phids": batch}):
                    phid, fields = found["phid"], found["fields"]
                    users[phid] = PhabricatorUser(
                        phid, fields["username"], fields["realName"] or ""
                    )
        return users

    def look_up(self, names: Collection[str]) -> dict[str, str]:
        """The PHID of each `@user` and `#project` that exists."""
        with self._conduit.parsing():
            found = self._conduit.read("phid.lookup", names=sorted(names)) if names else None
            return {name: handle["phid"] for name, handle in (found or {}).items()}

    def repositories(self, constraint: Literal["callsigns", "uris"], value: str) -> dict[str, str]:
        """The names of those that match and that the user may see, by PHID. Asks only once."""
        if (key := (constraint, value)) not in self._repositories:
            wanted = {constraint: [value]}
            try:
                with self._conduit.parsing():
                    found = self._conduit.read_pages(
                        "diffusion.repository.search", constraints=wanted
                    )
                    names = {each["phid"]: each["fields"]["name"] for each in found}
            except ApplicationUnavailableError:
                names = {}
            self._repositories[key] = names
        return self._repositories[key]

    def revisions(self, ids: Collection[str]) -> dict[str, Revision]:
        """By id. A revision that does not exist, or that the user may not see, is absent."""
        batches = _batches(map(_number, ids), PAGE_SIZE)
        return {found.id: found for batch in batches for found in self._search({"ids": batch})}

    def has_landed(self, phid: str) -> bool:
        return any(found.status == "published" for found in self._search({"phids": [phid]}))

    def revisions_since(self, time: int, author_phid: str | None = None) -> Iterator[Revision]:
        """Newest first. This reads the database, not the full-text index, which lags."""
        author = {"authorPHIDs": [author_phid]} if author_phid else {}
        return self._search({"createdStart": time, **author})

    def diffs(self, ids: Collection[str]) -> dict[str, list[RevisionDiff]]:
        """All the diffs of each revision, the current one first."""
        diffs: dict[str, list[RevisionDiff]] = {revision: [] for revision in ids}
        with self._conduit.parsing():
            for batch in _batches(map(_number, ids), _REVISIONS_PER_DIFF_QUERY):
                # PHP writes an empty map as a list.
                found = self._conduit.read("differential.querydiffs", revisionIDs=batch) or {}
                for key in sorted(found, key=int, reverse=True):
                    diffs[f"D{found[key]['revisionID']}"].append(_diff(found[key]))
        return diffs

    def patch(self, diff: RevisionDiff) -> str:
        return str(self._conduit.read("differential.getrawdiff", diffID=diff.id))

    def parents(self, phids: Collection[str]) -> dict[str, set[str]]:
        parents: dict[str, set[str]] = {phid: set() for phid in phids}
        with self._conduit.parsing():
            for batch in _batches(phids, PAGE_SIZE):
                wanted = {"sourcePHIDs": batch, "types": ["revision.parent"]}
                for edge in self._conduit.read_pages("edge.search", **wanted):
                    parents[edge["sourcePHID"]].add(edge["destinationPHID"])
        return parents

    def upload_diff(self, patch: str, repository_phid: str | None, about: str) -> tuple[int, str]:
        """Returns the diff's id and PHID. Nobody else sees it until a revision takes it."""
        with self._conduit.parsing():
            place = {"repositoryPHID": repository_phid} if repository_phid else {}
            purpose = f"take the diff of {about}"
            made = self._conduit.write("differential.createrawdiff", purpose, diff=patch, **place)
            return int(made["id"]), made["phid"]

    def set_diff_property(self, diff_id: int, name: str, data: object) -> None:
        params = {"diff_id": diff_id, "name": name, "data": json.dumps(data)}
        self._conduit.write("differential.setdiffproperty", f"annotate diff {diff_id}", **params)

    def edit_revision(
        self, revision: str | None, edit: RevisionEdit, about: str
    ) -> tuple[str, str]:
        """Edit a revision, or with None create one. Returns its id and PHID."""
        purpose = f"update {revision} for {about}" if revision else f"create a revision for {about}"
        target = {"objectIdentifier": revision} if revision else {}
        with self._conduit.parsing():
            edited = self._conduit.write(
                "differential.revision.edit", purpose, transactions=edit.transactions, **target
            )
            return f"D{int(edited['object']['id'])}", edited["object"]["phid"]

    def _search(self, constraints: Json) -> Iterator[Revision]:
        wanted = {"constraints": constraints, "attachments": {"reviewers": True}}
        with self._conduit.parsing():
            yield from map(
                _revision, self._conduit.read_pages("differential.revision.search", **wanted)
            )


def _number(revision: str) -> int:
    return int(revision.removeprefix("D"))


def _batches(items: Iterable[T], size: int) -> list[list[T]]:
    distinct = list(dict.fromkeys(items))
    return [distinct[start : start + size] for start in range(0, len(distinct), size)]


def _revision(found: Json) -> Revision:
    fields, reviewers = found["fields"], found["attachments"]["reviewers"]["reviewers"]
    return Revision(
        id=f"D{int(found['id'])}",
        phid=found["phid"],
        url=fields["uri"],
        author_phid=fields["authorPHID"],
        status=fields["status"]["value"],
        is_closed=fields["status"]["closed"],
        texts={name: fields.get(name) or "" for name in TEXT_FIELDS},
        reviewers={reviewer["reviewerPHID"]: reviewer["status"] for reviewer in reviewers},
        repository_phid=fields.get("repositoryPHID"),
    )


def _diff(found: Json) -> RevisionDiff:
    return RevisionDiff(
        id=int(found["id"]),
        created=int(found["dateCreated"]),
        author_name=found.get("authorName"),
        author_email=found.get("authorEmail"),
        properties=found.get("properties") or {},
    )


def connect(url: str | None, env: Mapping[str, str], clock: Clock) -> Phabricator:
    """`url` is the one in the trunk's files. Nothing is sent yet."""
    return Phabricator(Conduit(find_credentials(url, env), env, clock))
