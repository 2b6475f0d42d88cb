"""From what a message says to the earlier commits that it really reverts or relands."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache

from stacktool.changes.history.index import Index, IndexedCommit
from stacktool.changes.history.revert_diffs import RevertDiffs
from stacktool.model.commits.identifiers import RepoNames
from stacktool.model.reverts.note import RevertNote
from stacktool.model.reverts.relation import (
    Reference,
    ReferenceKind,
    bare_title,
    is_revert_title,
    references_of,
)


@dataclass(frozen=True)
class Link:
    """One commit reverts or relands another."""

    source: IndexedCommit
    target: IndexedCommit
    undoes: bool
    reference: Reference
    note: RevertNote | None = None

    @property
    def how(self) -> str:
        kind, value = self.reference.kind, self.reference.value
        return {
            ReferenceKind.COMMIT: f"names commit {value[:10]}",
            ReferenceKind.CHANGESET: (
                f"names changeset {value[:12]}, which starts its fbshipit-source-id"
            ),
            ReferenceKind.REVISION: f"names {value}",
            ReferenceKind.PULL: f"names #{value.rpartition('#')[2]}",
            ReferenceKind.TITLE: "repeats its title",
        }[kind]


class Links:
    """Resolves and checks the links of each commit, on demand."""

    def __init__(self, index: Index, evidence: RevertDiffs, home: RepoNames) -> None:
        self._index = index
        self._evidence = evidence
        self._home = home
        self.of = cache(self._resolve)

    def to(self, target: IndexedCommit) -> list[Link]:
        sources = self._index.mentioning(target)
        return [link for source in sources for link in self.of(source) if link.target == target]

    def through_merges(self, target: IndexedCommit) -> Iterator[Link]:
        """Reverting a merge reverts the commits that it brought in, and the other way round."""
        for relative in [*self._index.merge_of(target), *self._index.merged_by(target)]:
            for link in self.to(relative):
                extent = self._evidence.extent(target, link.source) if link.undoes else None
                if not link.undoes or extent is None or extent.is_related:
                    yield replace(link, target=target)

    def own_revisions(self, entry: IndexedCommit) -> list[str]:
        """A revert often quotes the fields of what it reverts, which does not make them its own."""
        quoted = {revision for target in self._undone_by(entry) for revision in target.revisions}
        quoted |= entry.relation.undone_revisions if entry.relation else set()
        return [revision for revision in entry.revisions if revision not in quoted]

    def own_pull(self, entry: IndexedCommit) -> int | None:
        is_quoted = any(target.pull == entry.pull for target in self._undone_by(entry))
        if relation := entry.relation:
            is_quoted |= any(note.scope and note.pr == entry.pull for note in relation.notes)
        return None if is_quoted else entry.pull or None

    def _undone_by(self, entry: IndexedCommit) -> list[IndexedCommit]:
        links = self.of(entry) if entry.message else ()
        # Reverting a revert brings the change back, with the ids that it had.
        return [link.target for link in links if link.undoes and not self._is_revert(link.target)]

    def _is_revert(self, entry: IndexedCommit) -> bool:
        return entry.message != "" and any(link.undoes for link in self.of(entry))

    def _resolve(self, source: IndexedCommit) -> list[Link]:
        relation = source.relation
        if relation and relation.notes:
            return [link for note in relation.notes if (link := self._declared(source, note))]
        links: dict[IndexedCommit, Link] = {}
        # A title is the last resort, for when the hash was rebased away or never landed. But
        # the marks in the revert of a revert may be the inner one's, so there it always counts.
        references = relation.references if relation else ()
        for reference in sorted(references, key=lambda each: each.kind is ReferenceKind.TITLE):
            if (
                reference.kind is ReferenceKind.TITLE
                and links
                and not is_revert_title(reference.value)
            ):
                continue
            if target := self._find(source, reference):
                # A reland that copies a revert's marks still puts its target back.
                is_redo = relation and relation.titled_reland and not self._is_revert(target)
                link = Link(source, target, reference.undoes and not is_redo, reference)
                if target not in links and self._is_borne_out(link):
                    links[target] = link
        # The revert of a revert may quote the inner message, whose target it restores.
        inner = {
            below.target
            for link in links.values()
            if link.undoes
            for below in self.of(link.target)
            if below.undoes
        }
        return [link for link in links.values() if link.target not in inner]

    def _declared(self, source: IndexedCommit, note: RevertNote) -> Link | None:
        for reference in references_of(note):
            if target := self._find(source, reference):
                return Link(source, target, reference.undoes, reference, note)
        return None

    def _find(self, source: IndexedCommit, reference: Reference) -> IndexedCommit | None:
        """The newest earlier commit that fits, since one id can land more than once."""
        earlier = [entry for entry in self.candidates(reference) if entry.place < source.place]
        if reference.kind is ReferenceKind.TITLE:
            exact = [entry for entry in earlier if entry.title == reference.value]
            earlier = exact or earlier
        if not reference.undoes and len(earlier) > 1:
            earlier = [entry for entry in earlier if self._was_reverted(entry, source)] or earlier
        fitting = (entry for entry in reversed(earlier) if self._owns(entry, reference))
        return next(fitting, None)

    def _was_reverted(self, entry: IndexedCommit, before: IndexedCommit) -> bool:
        sources = (
            source for source in self._index.mentioning(entry) if source.place < before.place
        )
        return any(k.undoes and k.target == entry for source in sources for k in self.of(source))

    def candidates(self, reference: Reference) -> Iterator[IndexedCommit]:
        index, value = self._index, reference.value
        match reference.kind:
            case ReferenceKind.COMMIT:
                yield from index.with_oid(value)
            case ReferenceKind.CHANGESET:
                yield from index.with_shipit_id(value)
            case ReferenceKind.REVISION:
                yield from index.with_revision(value)
            case ReferenceKind.PULL:
                slug, _, number = value.rpartition("#")
                yield from (
                    index.with_pull(int(number)) if not slug or self._home.is_ours(slug) else ()
                )
            case ReferenceKind.TITLE:
                yield from (
                    e for e in index.with_title(value) if bare_title(e.title) == bare_title(value)
                )

    def _owns(self, entry: IndexedCommit, reference: Reference) -> bool:
        if reference.kind is ReferenceKind.REVISION:
            return reference.value in self.own_revisions(entry)
        return reference.kind is not ReferenceKind.PULL or self.own_pull(entry) is not None

    def _is_borne_out(self, link: Link) -> bool:
        if not link.reference.is_hearsay:
            return True
        if not link.undoes:
            return self._evidence.repeats(link.target, link.source)
        extent = self._evidence.extent(link.target, link.source)
        if link.reference.kind is ReferenceKind.TITLE:
            return extent is None or extent.is_related
        # A forward fix touches the same lines, and likes to say what it avoids reverting.
        return extent is not None and (extent.undone > 0 or extent.guarded > 0)
