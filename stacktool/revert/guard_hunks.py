"""Putting a plain revert behind a platform's condition, file by file."""

import re
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from stacktool.errors import RefusedError, UsageError
from stacktool.git import objects, trees
from stacktool.git.clone import Clone
from stacktool.git.runner import encode
from stacktool.model.reverts.note import Guards
from stacktool.model.reverts.pieces import FileChange, Piece, PieceKind
from stacktool.model.settings.config import CONFIG_FILE, Config
from stacktool.model.words import listed
from stacktool.revert import guards as engine
from stacktool.revert.guards import ConditionError, Guard, Syntax, UnguardableError
from stacktool.revert.hunk_inventory import HunkInventory
from stacktool.revert.request import Platform
from stacktool.revert.selection import flags_to_exclude

_MOST_NAMED = 10


class GuardedFile(NamedTuple):
    """A file that got a guard. The field names are the keys of the JSON output."""

    path: str
    syntax: str
    condition: str
    widened: bool


class GuardFailure(NamedTuple):
    """Why a hunk cannot be guarded."""

    reason: str
    is_of_condition: bool = False


class GuardFailedError(RefusedError):
    """The hunks that one attempt could not guard. Another attempt may find more."""

    def __init__(self, failures: Mapping[Piece, GuardFailure]) -> None:
        by_failure: dict[GuardFailure, list[str]] = {}
        for piece in sorted(failures):
            by_failure.setdefault(failures[piece], []).append(piece.name)
        lines = [
            f"Hunk{'s' * (len(names) > 1)} {listed(names, _MOST_NAMED)} "
            f"cannot be guarded: {failure.reason}."
            for failure, names in by_failure.items()
        ]
        if len(lines) > _MOST_NAMED:
            lines[_MOST_NAMED:] = ["There are more."]
        super().__init__("\n".join(lines))
        self.failures = failures


def guard_refusal(
    inventory: HunkInventory, failures: Mapping[Piece, GuardFailure], chosen: Collection[Piece]
) -> RefusedError:
    flags = flags_to_exclude(inventory, failures)
    hints = []
    if any(failure.is_of_condition for failure in failures.values()):
        hints.append("Say how this code tells the platform, with --condition EXPR.")
    if failures.keys() >= set(chosen):
        hints.append(
            "No other hunk is chosen: change --path or --exclude, or revert on every platform."
        )
    else:
        hints.append(f"To guard the rest and leave that as it is, add `{flags}`.")
    return RefusedError(GuardFailedError(failures).message, " ".join(hints))


def choose_guards(
    clone: Clone,
    config: Config,
    platform: Platform,
    inventory: HunkInventory,
    pieces: Collection[Piece],
) -> Guards:
    """The condition for each syntax that these pieces need, checked against the repository."""
    if platform.name not in config.platforms and platform.condition is None:
        raise UsageError(
            f"There is no platform {platform.name}, only {listed(config.platforms)}.",
            f"Describe it under [platforms] in {CONFIG_FILE}, or add --condition EXPR.",
        )
    contents = _contents(clone, inventory, pieces)
    syntaxes = _syntaxes(platform, inventory, contents)
    if failures := _unguardable(pieces, syntaxes, platform):
        raise GuardFailedError(failures)
    needed = sorted({syntax for syntax in syntaxes.values() if syntax})
    if platform.condition is not None and len(needed) > 1:
        raise UsageError(
            f"One --condition cannot serve both {listed(needed)} files.",
            "Revert each kind by itself, with --path.",
        )
    conditions = tuple((str(syntax), _condition(config, platform, syntax)) for syntax in needed)
    for syntax, condition in conditions if platform.condition is None else ():
        for name in engine.condition_names(Syntax(syntax), condition):
            if not _is_mentioned(clone, inventory.today, contents.values(), name):
                reason = (
                    f"the repository does not mention {name}, so `{condition}` says nothing here"
                )
                failures |= {
                    p: GuardFailure(reason, True) for p in pieces if syntaxes[p.file] == syntax
                }
                break
    if failures:
        raise GuardFailedError(failures)
    trims = config.trim_blocks and Syntax.JINJA in needed
    return Guards(platform.name, platform.keeps_change, conditions, trims)


def guardable(
    clone: Clone, platform: Platform, inventory: HunkInventory, pieces: Collection[Piece]
) -> list[Piece]:
    """The hunks of text in files whose syntax has a condition."""
    syntaxes = _syntaxes(platform, inventory, _contents(clone, inventory, pieces))
    return sorted(set(pieces) - _unguardable(pieces, syntaxes, platform).keys())


def overrides_syntax(
    clone: Clone, platform: Platform, inventory: HunkInventory, pieces: Collection[Piece]
) -> bool:
    """Whether `--guard` names a syntax that some file's content does not show."""
    contents = _contents(clone, inventory, pieces) if platform.syntax else {}
    found = (engine.detect_syntax(inventory.path_today(f), text) for f, text in contents.items())
    return any(syntax != platform.syntax for syntax in found)


def guard_for(guards: Guards, path: str, content: bytes) -> Guard | None:
    conditions = {Syntax(name): text for name, text in guards.conditions if name in tuple(Syntax)}
    # With only one, it may have been named by --guard.
    syntax = next(iter(conditions)) if len(conditions) == 1 else engine.detect_syntax(path, content)
    if syntax is None or syntax not in conditions:
        return None
    return Guard(syntax, conditions[syntax], guards.keeps_change, guards.trim_blocks)


def guard_tree(
    clone: Clone,
    inventory: HunkInventory,
    guards: Guards,
    pieces: Collection[Piece],
    sides: tuple[str, str],
    conflicts: Collection[str],
) -> tuple[str, list[GuardedFile]]:
    """One tree from two: with the pieces, and without. Files in conflict keep their markers."""
    changes = [c for c in trees.changed_files(clone, *sides) if c.path not in conflicts]
    oids = [file.oid for change in changes for file in (change.old, change.new) if file]
    blobs = dict(zip(oids, objects.read_blobs(clone, oids), strict=True))
    contents, guarded, failures = {}, [], dict[Piece, GuardFailure]()
    for _, path, kept, gone in changes:
        own = [p for p in pieces if inventory.path_today(p.file) == path] or list(pieces)
        today, reverted = (blobs[file.oid] if file else None for file in (kept, gone))
        if (
            not kept
            or today is None
            or reverted is None
            or not (guard := guard_for(guards, path, today))
        ):
            failures |= dict.fromkeys(own, GuardFailure(f"{path} has no syntax for a condition"))
            continue
        try:
            result = engine.apply_guard(today, reverted, guard)
        except UnguardableError as error:
            reason = f"at line {error.line}, {error.reason}"
            failures[_nearest(inventory, own, error.line - 1)] = GuardFailure(reason)
            continue
        except ConditionError as error:
            reason = f"`{guard.condition}` will not do, since {error.reason}"
            failures |= dict.fromkeys(own, GuardFailure(reason, is_of_condition=True))
            continue
        contents[path] = kept.mode, result.content
        is_widened = any(region.widened for region in result.regions)
        guarded.append(GuardedFile(path, guard.syntax, guard.condition, is_widened))
    if failures:
        raise GuardFailedError(failures)
    return trees.with_files(clone, sides[1], trees.stored(clone, contents)), guarded


def _contents(
    clone: Clone, inventory: HunkInventory, pieces: Iterable[Piece]
) -> dict[FileChange, bytes]:
    today = {p.file: inventory.file_today(p.file) for p in pieces if p.kind is PieceKind.LINES}
    oids = {file: now.oid for file, now in today.items() if now and now.is_regular}
    blobs = objects.read_blobs(clone, list(oids.values()))
    return {file: blob or b"" for file, blob in zip(oids, blobs, strict=True)}


def _syntaxes(
    platform: Platform, inventory: HunkInventory, contents: Mapping[FileChange, bytes]
) -> dict[FileChange, Syntax | None]:
    if platform.syntax:
        named = Syntax(platform.syntax)
        return {
            f: named if engine.can_take(named, inventory.path_today(f)) else None for f in contents
        }
    return {f: engine.detect_syntax(inventory.path_today(f), text) for f, text in contents.items()}


def _unguardable(
    pieces: Iterable[Piece], syntaxes: Mapping[FileChange, Syntax | None], platform: Platform
) -> dict[Piece, GuardFailure]:
    def reason(piece: Piece) -> str | None:
        if piece.kind is not PieceKind.LINES:
            return f"it is {piece.about}"
        if piece.file not in syntaxes:
            return "the file is gone"
        lacking = f"{platform.syntax} syntax" if platform.syntax else "syntax"
        return None if syntaxes[piece.file] else f"such a file has no {lacking} for a condition"

    return {piece: GuardFailure(words) for piece in pieces if (words := reason(piece))}


def _condition(config: Config, platform: Platform, syntax: Syntax) -> str:
    if platform.condition is not None:
        return platform.condition.strip()
    if (condition := config.platforms[platform.name].get(syntax)) is None:
        raise UsageError(
            f"The platform {platform.name} has no condition for {syntax} files.",
            f"Add one under [platforms.{platform.name}] in {CONFIG_FILE}, or add --condition EXPR.",
        )
    return condition


def _is_mentioned(clone: Clone, tree: str, at_hand: Iterable[bytes], name: str) -> bool:
    word = re.compile(rb"\b%b\b" % re.escape(encode(name)))
    return any(map(word.search, at_hand)) or trees.has_word(clone, tree, name)


def _nearest(inventory: HunkInventory, pieces: Iterable[Piece], line: int) -> Piece:
    def distance(piece: Piece) -> int:
        lines = inventory.lines_today(piece)
        return max(lines.start - line, line + 1 - lines.stop, 0)

    return min(sorted(pieces), key=distance)
