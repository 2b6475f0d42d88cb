"""The journal as `undo` reads it: one act for each command, and which were taken back."""

from dataclasses import dataclass, replace

from stacktool.git import rebasing
from stacktool.git.clone import Clone, Head
from stacktool.state.journal import JournalEntry

_EDITS = {"rebase", "amend", "absorb", "pull"}


@dataclass(frozen=True)
class Act:
    entry: JournalEntry
    is_undone: bool = False


class History:
    def __init__(self, clone: Clone, entries: list[JournalEntry]) -> None:
        self.acts: list[Act] = []  # oldest first
        # The tip that an undo made, and the one that it stands for. They differ in trailers alone.
        self._stand_ins: dict[str, str] = {}
        previous = None
        for entry in entries:
            if entry.undoes:
                self._note_undo(entry)
            elif previous and _is_one_submit(previous, entry):
                self.acts[-1] = Act(self.acts[-1].entry._replace(new=entry.new))
            elif entry.old and not entry.new:
                # git took this rebase over. If it never finished, nothing happened.
                if new := rebasing.result_of(clone, entry.ref, entry.old):
                    self.acts.append(Act(entry._replace(new=new)))
            else:
                self.acts.append(Act(entry))
            previous = entry

    def next_to_undo(self, head: Head) -> JournalEntry | None:
        """Each branch has its own history, but a landing just made counts on all of them."""
        standing = [act.entry for act in self.acts if not act.is_undone]
        if standing and standing[-1].way_back:
            return standing[-1]
        return next((entry for entry in reversed(standing) if entry.ref == head.ref), None)

    def published_by(self, submit: JournalEntry) -> JournalEntry | None:
        """The edit whose result this submit sent, with nothing in between."""
        own = [act.entry for act in self.acts if not act.is_undone and act.entry.ref == submit.ref]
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
        for place, act in reversed(list(enumerate(self.acts))):
            if (act.entry.key, act.entry.ref, act.is_undone) == (undo.undoes, undo.ref, False):
                # Any later act of this branch is the submit that published it.
                self.acts[place:] = [
                    replace(later, is_undone=True)
                    if later is act
                    or (later.entry.command, later.entry.ref) == ("submit", undo.ref)
                    else later
                    for later in self.acts[place:]
                ]
                if undo.new and act.entry.old and undo.new != act.entry.old:
                    self._stand_ins[undo.new] = act.entry.old
                return


def _is_one_submit(first: JournalEntry, second: JournalEntry) -> bool:
    """It moves the branch once to stamp new commits, and again to link them."""
    is_chained = (first.ref, first.new) == (second.ref, second.old)
    return first.command == second.command == "submit" and is_chained and bool(second.new)
