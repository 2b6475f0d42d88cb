"""Putting a plain revert behind a platform's condition, file by file."""

import re
from collections.abc import Collection, Iterable
from typing import NamedTuple

from stacktool.errors import RefusedError, UsageError
from stacktool.git import objects, trees
from stacktool.git.clone import Clone
from stacktool.git.runner import encode
from stacktool.model.config import CONFIG_FILE, Config
from stacktool.model.pieces import Kind, Piece
from stacktool.model.revert_note import Guards
from stacktool.model.words import listed
from stacktool.revert import guards as engine
from stacktool.revert.guards import ConditionError, Guard, Syntax, UnguardableError
from stacktool.revert.inventory import Inventory
from stacktool.revert.request import Platform
from stacktool.revert.selection import flags_to_exclude

_MOST_FAULTS_NAMED = 10


class GuardedFile(NamedTuple):
    """These field names are the keys of the JSON output."""

    path: str
    syntax: str
    condition: str
    widened: bool


def choose_guards(
    clone: Clone,
    config: Config,
    platform: Platform,
    inventory: Inventory,
    pieces: Collection[Piece],
) -> Guards:
    """The condition for each syntax that these pieces need, checked against the repository."""
    if platform.name not in config.platforms and platform.condition is None:
        raise UsageError(
            f"There is no platform {platform.name}, only {listed(config.platforms)}.",
            f"Describe it under [platforms] in {CONFIG_FILE}, or add --condition EXPR.",
        )
    files = {
        p.file: now for p in pieces if (now := inventory.file_today(p.file)) and now.is_regular
    }
    blobs = objects.read_blobs(clone, [now.oid for now in files.values()])
    contents = {file: blob or b"" for file, blob in zip(files, blobs, strict=True)}
    syntaxes = {
        file: Syntax(platform.syntax)
        if platform.syntax
        else engine.detect_syntax(inventory.path_today(file), content)
        for file, content in contents.items()
    }
    faults = {p: f"it is {p.about}" for p in pieces if p.kind is not Kind.LINES}
    faults |= {
        p: "its file has no syntax for a condition" if p.file in files else "its file is gone"
        for p in pieces
        if p not in faults and not syntaxes.get(p.file)
    }
    if faults:
        raise _refusal(inventory, faults, pieces)
    needed = sorted({syntax for syntax in syntaxes.values() if syntax})
    if platform.condition is not None and len(needed) > 1:
        raise UsageError(
            f"One --condition cannot serve both {listed(needed)} files.",
            "Revert each kind by itself, with --path.",
        )
    conditions = tuple(
        (
            str(syntax),
            _condition(clone, config, platform, syntax, inventory.today, contents.values()),
        )
        for syntax in needed
    )
    trims = config.trim_blocks and Syntax.JINJA in needed
    return Guards(platform.name, platform.keeps_change, conditions, trims)


def guard_for(guards: Guards, path: str, content: bytes) -> Guard | None:
    conditions = {Syntax(name): text for name, text in guards.conditions if name in tuple(Syntax)}
    # With only one, it may have been named by --guard.
    syntax = next(iter(conditions)) if len(conditions) == 1 else engine.detect_syntax(path, content)
    if syntax is None or syntax not in conditions:
        return None
    return Guard(syntax, conditions[syntax], guards.keeps_change, guards.trim_blocks)


def guard_tree(
    clone: Clone,
    inventory: Inventory,
    guards: Guards,
    pieces: Collection[Piece],
    sides: tuple[str, str],
    conflicts: Collection[str],
) -> tuple[str, list[GuardedFile]]:
    """One tree from two: with the pieces, and without. Files in conflict keep their markers."""
    changes = [c for c in trees.changed_files(clone, *sides) if c.path not in conflicts]
    oids = [file.oid for change in changes for file in (change.old, change.new) if file]
    blobs = dict(zip(oids, objects.read_blobs(clone, oids), strict=True))
    contents, guarded, faults = {}, [], dict[Piece, str]()
    for _, path, kept, gone in changes:
        own = [p for p in pieces if inventory.path_today(p.file) == path] or list(pieces)
        today, reverted = (blobs[file.oid] if file else None for file in (kept, gone))
        if (
            not kept
            or today is None
            or reverted is None
            or not (guard := guard_for(guards, path, today))
        ):
            faults |= dict.fromkeys(own, f"{path} has no syntax for a condition")
            continue
        try:
            result = engine.apply_guard(today, reverted, guard)
        except UnguardableError as error:
            faults[_nearest(inventory, own, error.line - 1)] = (
                f"at line {error.line}, {error.reason}"
            )
            continue
        except ConditionError as error:
            raise _bad_condition(
                guard.condition, f"cannot be used in {path}: {error.reason}"
            ) from error
        contents[path] = kept.mode, result.content
        is_widened = any(region.widened for region in result.regions)
        guarded.append(GuardedFile(path, guard.syntax, guard.condition, is_widened))
    if faults:
        # The engine stops at a file's first fault, so only leaving out the file is sure to do.
        files = {piece.file for piece in faults}
        raise _refusal(inventory, faults, pieces, [p for p in inventory.pieces if p.file in files])
    return trees.with_files(clone, sides[1], trees.stored(clone, contents)), guarded


def _condition(
    clone: Clone,
    config: Config,
    platform: Platform,
    syntax: Syntax,
    tree: str,
    texts: Collection[bytes],
) -> str:
    if platform.condition is not None:
        return platform.condition.strip()
    if (condition := config.platforms[platform.name].get(syntax)) is None:
        raise UsageError(
            f"The platform {platform.name} has no condition for {syntax} files.",
            f"Add one under [platforms.{platform.name}] in {CONFIG_FILE}, or add --condition EXPR.",
        )
    for name in engine.condition_names(syntax, condition):
        word = re.compile(rb"\b%b\b" % re.escape(encode(name)))
        if not (any(map(word.search, texts)) or trees.has_word(clone, tree, name)):
            raise _bad_condition(
                condition, f"may never hold: the repository does not mention {name}"
            )
    return condition


def _bad_condition(condition: str, fault: str) -> RefusedError:
    return RefusedError(
        f"The condition `{condition}` {fault}.",
        "Say how this code tells the platform, with --condition EXPR.",
    )


def _nearest(inventory: Inventory, pieces: Iterable[Piece], line: int) -> Piece:
    def distance(piece: Piece) -> int:
        lines = inventory.lines_today(piece)
        return max(lines.start - line, line + 1 - lines.stop, 0)

    return min(sorted(pieces), key=distance)


def _refusal(
    inventory: Inventory,
    faults: dict[Piece, str],
    chosen: Collection[Piece],
    unwanted: Collection[Piece] = (),
) -> RefusedError:
    lines = [f"Hunk {piece.name} cannot be guarded: {faults[piece]}." for piece in sorted(faults)]
    if len(lines) > _MOST_FAULTS_NAMED:
        lines[_MOST_FAULTS_NAMED:] = [f"Nor can {len(lines) - _MOST_FAULTS_NAMED} more."]
    unwanted = set(unwanted or faults)
    if unwanted >= set(chosen):
        hint = "Choose other hunks with --path, --exclude or --hunk, or revert on every platform."
    else:
        hint = f"To leave that as it is, add `{flags_to_exclude(inventory, unwanted)}`."
    return RefusedError("\n".join(lines), hint)
