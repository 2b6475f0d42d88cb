"""The journal as `undo` reads it: one item for each command, and which were taken back."""

from dataclasses import dataclass, replace

from stacktool.git import sequencer
from stacktool.git.clone import Clone, Head
from stacktool.state.journal import JournalEntry

_EDITS = {"rebase", "amend", "absorb", "pull"}


@dataclass(frozen=True)
class PastCommand:
    """One command in the journal, and whether it has been taken back."""

    entry: JournalEntry
    is_undone: bool = False


class UndoHistory:
    """The commands that `undo` can list and take back."""

    def __init__(self, clone: Clone, entries: list[JournalEntry]) -> None:
        self.commands: list[PastCommand] = []  # oldest first
        # The tip that an undo made, and the one that it stands for. They differ in trailers alone.
        self._stand_ins: dict[str, str] = {}
        previous = None
        for place, entry in enumerate(entries):
            if entry.undoes:
                self._note_undo(entry)
            elif previous and _is_one_submit(previous, entry):
                self.commands[-1] = PastCommand(self.commands[-1].entry._replace(new=entry.new))
            elif entry.old and not entry.new:
                # A rebase that paused. It counts here only if git finished it.
                later = next((e for e in entries[place + 1 :] if e.ref == entry.ref), None)
                is_superseded = later and not later.undoes and later.old == entry.old
                if not is_superseded and (
                    new := sequencer.rebase_result(clone, entry.ref, entry.old)
                ):
                    self.commands.append(PastCommand(entry._replace(new=new)))
            else:
                self.commands.append(PastCommand(entry))
            previous = entry

    def next_to_undo(self, head: Head) -> JournalEntry | None:
        """Each branch has its own history, but a landing just made counts on all of them."""
        standing = [command.entry for command in self.commands if not command.is_undone]
        if standing and standing[-1].way_back:
            return standing[-1]
        return next((entry for entry in reversed(standing) if entry.ref == head.ref), None)

    def published_by(self, submit: JournalEntry) -> JournalEntry | None:
        """The edit whose result this submit sent, with nothing in between."""
        own = [
            command.entry
            for command in self.commands
            if not command.is_undone and command.entry.ref == submit.ref
        ]
        if submit.command != "submit" or len(own) < 2 or own[-1] != submit:
            return None
        return own[-2] if own[-2].command in _EDITS and own[-2].new == submit.old else None

    def stands_for(self, tip: str, earlier: str | None) -> bool:
        seen = set()
        while tip != earlier and tip in self._stand_ins and tip not in seen:
            seen.add(tip)
            tip = self._stand_ins[tip]
        return tip == earlier

    def _note_undo(self, undo: JournalEntry) -> None:
        for place, command in reversed(list(enumerate(self.commands))):
            if (command.entry.key, command.entry.ref, command.is_undone) == (
                undo.undoes,
                undo.ref,
                False,
            ):
                # Any later command of this branch is the submit that published it.
                self.commands[place:] = [
                    replace(later, is_undone=True)
                    if later is command
                    or (later.entry.command, later.entry.ref) == ("submit", undo.ref)
                    else later
                    for later in self.commands[place:]
                ]
                if undo.new and command.entry.old and undo.new != command.entry.old:
                    self._stand_ins[undo.new] = command.entry.old
                return


def _is_one_submit(first: JournalEntry, second: JournalEntry) -> bool:
    """It moves the branch once to add trailers to new commits, and again to link them."""
    is_chained = (first.ref, first.new) == (second.ref, second.old)
    return first.command == second.command == "submit" and is_chained and bool(second.new)
