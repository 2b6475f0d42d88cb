"""From `--path`, `--exclude` and `--hunk` to the pieces that they mean."""

import re
import shlex
from collections.abc import Collection, Iterable

from stacktool.errors import UsageError
from stacktool.model.reverts.pieces import FileChange, Piece
from stacktool.model.reverts.ranges import parse_runs, runs
from stacktool.model.settings.globs import Globs
from stacktool.model.words import counted, listed
from stacktool.revert.hunk_inventory import HunkInventory
from stacktool.revert.request import HunkSelection

_HUNKS = re.compile(r"(.+):([0-9][0-9,-]*)", re.DOTALL)
_SPECIAL_IN_A_GLOB = re.compile(r"[*?\[\]\\]|\A[!#]| \Z")


def select(inventory: HunkInventory, selection: HunkSelection) -> tuple[list[Piece], list[str]]:
    """The pieces, and notes. A file that `--hunk` names counts for those hunks alone."""
    by_number = {piece for words in selection.hunks for piece in _numbered(inventory, words)}
    files = set() if selection.paths or by_number else set(inventory.files)
    for pattern in selection.paths:
        if not (matched := _matching(inventory, pattern)):
            raise _no_match(inventory, f"--path {shlex.quote(pattern)} matches nothing")
        files |= matched
    files -= {piece.file for piece in by_number}
    chosen = by_number | {piece for piece in inventory.pieces if piece.file in files}
    notes = []
    for words in selection.excluded:
        if matched := _matching(inventory, words):
            chosen = {piece for piece in chosen if piece.file not in matched}
        elif _HUNKS.fullmatch(words):
            chosen -= _numbered(inventory, words)
        elif selection.is_strict:
            raise _no_match(inventory, f"--exclude {shlex.quote(words)} matches nothing")
        else:
            notes.append(f"--exclude {shlex.quote(words)} matches no file of the change.")
    if inventory.pieces and not chosen:
        raise _no_match(inventory, "The selection leaves nothing")
    return sorted(chosen), notes


def flags_to_exclude(inventory: HunkInventory, unwanted: Collection[Piece]) -> str:
    """The `--exclude` flags that leave these hunks out, quoted for a shell."""
    flags = []
    for file in dict.fromkeys(piece.file for piece in sorted(unwanted)):
        own = [piece for piece in inventory.pieces if piece.file == file]
        if all(piece in unwanted for piece in own):
            words = _SPECIAL_IN_A_GLOB.sub(r"\\\g<0>", file.path)
            words = words if _matching(inventory, words) == {file} else f"/{words}"
        else:
            words = f"{file.path}:{runs(piece.number for piece in own if piece in unwanted)}"
        flags.append(f"--exclude {shlex.quote(words)}")
    return " ".join(flags)


def _names(inventory: HunkInventory, file: FileChange) -> Iterable[str]:
    return file.path, file.old_path, inventory.path_today(file)


def _matching(inventory: HunkInventory, pattern: str) -> set[FileChange]:
    if pattern in (".", "./"):
        return set(inventory.files)
    globs = Globs([pattern[1:] if pattern.startswith("./") else pattern])
    return {file for file in inventory.files if any(map(globs.matches, _names(inventory, file)))}


def _numbered(inventory: HunkInventory, words: str) -> set[Piece]:
    if not (match := _HUNKS.fullmatch(words)):
        raise UsageError(f"{words!r} is not a hunk.", f"Write FILE:N. {_listing_hint(inventory)}")
    path, files = match[1].removeprefix("./"), inventory.files
    found = (
        [file for file in files if file.path == path]
        or [file for file in files if path in _names(inventory, file)]
        or [f for f in files if any(name.endswith(f"/{path}") for name in _names(inventory, f))]
    )
    if not found:
        raise _no_match(inventory, f"There is no file {path}")
    if len(found) > 1:
        raise UsageError(
            f"{path} could be {listed(f.path for f in found)}.", "Give its whole path."
        )
    own = [piece for piece in inventory.pieces if piece.file == found[0]]
    if (numbers := parse_runs(match[2], len(own))) is None:
        raise UsageError(
            f"There is no hunk {words}: that file has {counted(len(own), 'hunk')}.",
            _listing_hint(inventory),
        )
    return {own[number - 1] for number in numbers}


def _no_match(inventory: HunkInventory, what: str) -> UsageError:
    paths = listed(file.path for file in inventory.files) or "no file"
    return UsageError(
        f"{what} in {inventory.original.name}, which changes {paths}.", _listing_hint(inventory)
    )


def _listing_hint(inventory: HunkInventory) -> str:
    return f"`stacktool revert {inventory.original.argument} --list-hunks` numbers its hunks."
