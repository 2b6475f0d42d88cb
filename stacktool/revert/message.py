"""The messages of reverts, relands and backports."""

from collections.abc import Collection, Iterable
from itertools import groupby

from stacktool.model.commits.message import Message
from stacktool.model.commits.quoting import (
    as_end_of_title,
    as_prose,
    description_of_landed,
    without_closing_keywords,
)
from stacktool.model.reverts.note import RevertNote, without_notes
from stacktool.model.reverts.pieces import Piece
from stacktool.model.reverts.ranges import runs
from stacktool.model.text import readable
from stacktool.revert.hunk_inventory import HunkInventory
from stacktool.revert.landed_change import LandedChange

_MOST_FILES_LISTED = 20


def revert_message(
    inventory: HunkInventory, note: RevertNote, pieces: Collection[Piece], reason: str
) -> str:
    assert note.scope is not None
    title = without_closing_keywords(inventory.original.title)
    if note.is_partial:
        title = f"Partial revert {note.name}: {as_end_of_title(title)}"
    else:
        title = f'Revert "{title}"' + (f" (#{note.pr})" if note.pr else "")
    if note.scope.seal is None:
        scope = "The revert was edited by hand."
    else:
        where = f" {note.scope.guards.words}" if note.scope.guards else ""
        scope = "\n".join([f"Undone{where}:", *_files(inventory, pieces)]) * note.is_partial
    scope = without_closing_keywords(scope)
    return _joined(title, as_prose(reason), _asked(note), scope, note.statement, str(note))


def reland_message(original: LandedChange, note: RevertNote, reason: str | None) -> str:
    title = original.title
    if not title.startswith('Reland "'):
        title = f'Reland "{title}"'
    reverts = ", ".join(revert.commit[:10] for revert in original.reverts)
    statement = f"{note.statement}\nIt restores what {reverts} took out."
    described = without_notes(description_of_landed(original.commit.message.text))
    text = _joined(title, as_prose(reason or ""), _asked(note), statement, described)
    return _with_credits(text, note)


def backport_message(original: LandedChange, note: RevertNote) -> str:
    described = description_of_landed(original.commit.message.text)
    reverts = ", ".join(revert.commit[:10] for revert in original.reverts)
    less = f" It leaves out what {reverts} took back." if reverts else ""
    names = f"{note.name} (#{note.pr})" if note.pr and note.revision else note.name
    lead = f"Backport of {names}.{less}\n{note.statement}"
    title = f"[{note.onto}] {as_end_of_title(original.title)}"
    text = _joined(title, lead, _asked(note), described)
    return _with_credits(without_closing_keywords(text), note)


def _asked(note: RevertNote) -> str:
    return str(note.asking or "")


def _files(inventory: HunkInventory, pieces: Iterable[Piece]) -> list[str]:
    lines = []
    for file, group in groupby(sorted(pieces), lambda piece: piece.file):
        numbers = [piece.number for piece in group]
        total = sum(piece.file == file for piece in inventory.pieces)
        part = f", hunk{'s' * (len(numbers) > 1)} {runs(numbers)} of {total}" * (
            len(numbers) < total
        )
        lines.append(f"- {file.path if file.path.isprintable() else ascii(file.path)}{part}")
        if len(lines) == _MOST_FILES_LISTED:
            return [*lines, "- and perhaps more"]
    return lines


def _with_credits(text: str, note: RevertNote) -> str:
    """The note joins the trailers that the text ends in, so that git still reads those."""
    return Message(text).with_trailers([str(note)]).text


def _joined(*paragraphs: str) -> str:
    return readable("\n\n".join(filter(None, paragraphs))) + "\n"
