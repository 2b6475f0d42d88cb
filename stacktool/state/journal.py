"""What this clone has done, and what it was about to do when it was last interrupted."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

from stacktool.context import Context
from stacktool.model.commits.commit import OID
from stacktool.model.decoding import decoded
from stacktool.model.pulls.layout import Slot
from stacktool.state.files import read_state, refuse_if_newer, write_state

JOURNAL_VERSION = 1

_KEPT = 200


@dataclass(frozen=True)
class PushAttempt:
    """A push that may have happened without the local commit having learnt of it."""

    change_id: str
    slot: str
    tree: str
    text: str
    from_tree: str | None
    from_text: str | None
    opens: bool
    branch: str
    title: str
    author: str  # a digest of the name, address and date

    @property
    def place(self) -> Slot | None:
        return Slot.parse(self.slot)

    def __post_init__(self) -> None:
        if self.place is None:
            raise ValueError(self.slot)


class JournalEntry(NamedTuple):
    """A command that moved a branch or, if it has a `way_back`, one that acted elsewhere."""

    command: str
    time: int
    ref: str
    old: str | None = None
    new: str | None = None  # None while git finishes a rebase
    words: str | None = None
    way_back: str | None = None
    undoes: str | None = None  # the `key` of the entry that this one took back
    left: str | None = None  # a checkout moved no branch, but HEAD from this ref to `ref`

    @property
    def key(self) -> str:
        return f"{self.command} {self.time} {self.old}"


@dataclass(frozen=True)
class _StoredJournal:
    attempts: list[PushAttempt]
    stacks: dict[str, list[int]]

    def __post_init__(self) -> None:
        if not all(0 < number < 2**31 for pulls in self.stacks.values() for number in pulls):
            raise ValueError(self.stacks)


class Journal:
    """The clone's journal file. `stacks` has each branch's PRs, as of its last submit."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._path = context.state_dir / "journal.json"
        self._load()

    def _load(self) -> None:
        state = read_state(self._path)
        refuse_if_newer(self._path, state, JOURNAL_VERSION)
        stored = _StoredJournal([], {})
        if state:
            with suppress(ValueError):
                stored = decoded(_StoredJournal, state | {"moves": None})
        self.attempts = stored.attempts
        self.stacks: dict[str, list[int]] = stored.stacks
        # Each is checked as it is read, so that one damaged entry does not cost the others.
        self._moves = moves if isinstance(moves := state.get("moves"), list) else []

    def begin(self, attempts: Iterable[PushAttempt]) -> None:
        if new := [attempt for attempt in attempts if attempt not in self.attempts]:
            self.attempts = (self.attempts + new)[-10 * _KEPT :]
            self._save()

    def settle(self, slots: Collection[Slot | None]) -> None:
        remaining = [attempt for attempt in self.attempts if attempt.place not in slots]
        if remaining != self.attempts:
            self.attempts = remaining
            self._save()

    def disown(self, slots: Collection[Slot | None]) -> None:
        """These slots still need tidying, but no commit may be matched to them again."""
        attempts = [
            replace(a, tree="", title="", author="") if a.place in slots else a
            for a in self.attempts
        ]
        if attempts != self.attempts:
            self.attempts = attempts
            self._save()

    def record_stack(self, ref: str, pulls: list[int]) -> None:
        # A detached HEAD moves between stacks, so its last stack says nothing about the next.
        if ref != "HEAD" and pulls != self.stacks.get(ref, []):
            others = [(name, stack) for name, stack in self.stacks.items() if name != ref]
            self.stacks = dict([*others[-_KEPT:], (ref, pulls)])
            self._save()

    @property
    def entries(self) -> list[JournalEntry]:
        """Oldest first. A damaged one is left out."""
        return [entry for entry in map(_entry, self._moves) if entry]

    def record_move(self, command: str, ref: str, old: str, new: str) -> None:
        self.record(JournalEntry(command, int(self._context.clock.now()), ref, old, new))

    def record_remote_action(self, command: str, words: str, way_back: str) -> None:
        """Record a command that moved no local branch. `undo` stops at it, and hints `way_back`.

        Hold the clone's lock, which may have been released since this journal was read.
        """
        self._load()
        if not any(last.words == words for last in self.entries[-1:]):
            ref, time = self._context.clone.head_ref(), int(self._context.clock.now())
            self.record(JournalEntry(command, time, ref, words=words, way_back=way_back))

    def record(self, *entries: JournalEntry) -> None:
        self._moves = self._moves[-_KEPT:] + [
            {name: value for name, value in entry._asdict().items() if value is not None}
            for entry in entries
        ]
        self._save()

    def _save(self) -> None:
        attempts = [vars(attempt) for attempt in self.attempts]
        state = {"attempts": attempts, "stacks": self.stacks, "moves": self._moves}
        write_state(self._path, {"version": JOURNAL_VERSION, **state})


def _entry(fields: object) -> JournalEntry | None:
    if not isinstance(fields, dict):
        return None
    try:
        entry = decoded(JournalEntry, list(map(fields.get, JournalEntry._fields)))
    except ValueError:
        return None
    are_oids = all(OID.fullmatch(oid) for oid in (entry.old, entry.new) if oid)
    is_sound = are_oids and entry.time < 2**35 and "\0" not in entry.ref + (entry.left or "")
    return entry if is_sound and (entry.old or entry.way_back) else None
