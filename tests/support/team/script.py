"""What all kinds of step share: the record, seeded chance, new lines, and the step in hand."""

from dataclasses import dataclass, field
from itertools import count
from random import Random

from tests.support.team.people import People
from tests.support.team.record import SETTINGS, TeamRecord, settings_for
from tests.support.team.trees import NAME, SHARED_FILES, SLOTS, WHOLE, Spot


@dataclass
class TeamStep:
    """One step, ready to be carried out."""

    kind: str
    words: list[str] = field(default_factory=list)
    actions: list[tuple] = field(default_factory=list)  # a method of `People`, and its arguments
    subjects: list = field(default_factory=list)  # the logins and changes that it is about


class TeamScript:
    """Writes steps from the record alone, so a seed always gives the same ones."""

    def __init__(self, seed):
        self.random = Random(seed)
        self.step = TeamStep("opening")
        self.cores = set()
        self.taken_out = set()  # Each line is replaced or removed by one change at most.
        self._serial = count(1)
        self._free = [Spot(file, slot) for file in SHARED_FILES for slot in range(SLOTS)]
        self.random.shuffle(self._free)
        tree = {Spot(file, NAME): f"{file}.cu" for file in SHARED_FILES}
        tree |= {self._free.pop(): self.new("line") for _ in range(4)}
        self.record = TeamRecord(tree | {SETTINGS: settings_for("push")})

    def do(self, *action):
        self.step.actions.append(action)

    def say(self, words, *subjects):
        self.step.words.append(words)
        self.step.subjects += subjects

    def close(self, change):
        change.is_open = False
        self.do(People.close, change.pr)

    def chance(self, probability):
        return self.random.random() < probability

    def new(self, word):
        return f"{word}{next(self._serial)}"

    def addition(self, in_shared_file=False):
        line = self.new("line")
        if self._free and (in_shared_file or self.chance(0.5)):
            return {self._free.pop(): (None, line)}
        return {Spot(f"{line}.txt", WHOLE): (None, line)}

    def renaming(self, tree, file):
        spot = Spot(file, NAME)
        return {spot: (tree[spot], f"{self.new(file)}.cu")}

    def edit(self, tree, spots, may_remove):
        """Replaces or removes another change's line at one of these spots."""
        lines = [spot for spot in spots if spot in tree and spot != SETTINGS and spot.slot != NAME]
        if not (lines := [spot for spot in lines if tree[spot] not in self.taken_out]):
            return {}
        spot = self.random.choice(lines)
        self.taken_out.add(tree[spot])
        is_removal = may_remove and spot not in self.cores and self.chance(0.5)
        return {spot: (tree[spot], None if is_removal else self.new("line"))}
