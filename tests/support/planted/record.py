"""The truth about each change, kept without asking stacktool: what it holds, and who read it."""

from dataclasses import dataclass, field

from tests.support.planted.lanes import LANE_FAULTS, lane_of

LINT_FAULT = "lint error"

# What can stand between a change and the trunk.
UNREVIEWED = "unreviewed"
LANE_RED, LANE_NOT_RUN = "lane is red", "lane has not run"
LINT_RED, LINT_NOT_REPORTED = "lint is red", "lint has not reported"

# What each waiver may let through. None skips review.
IGNORE_FAILING, FORCE = "--ignore-failing", "--force"
WAIVES = {
    None: set(),
    IGNORE_FAILING: {LANE_RED, LINT_RED},
    FORCE: {LANE_RED, LINT_RED, LANE_NOT_RUN, LINT_NOT_REPORTED},
}


@dataclass(eq=False)
class FileVersion:
    """One text of one test file. A change adds one such file."""

    name: str
    path: str
    writer: str
    fault: str | None
    reviewers: set[str] = field(default_factory=set)  # with write access, and not its writers

    @property
    def text(self):
        return f"# {self.name}\n{LANE_FAULTS.get(self.fault, '')}\n"


@dataclass(eq=False)
class RecordedChange:
    title: str
    version: FileVersion
    writers: set[str]
    number: int | None = None
    branch: str | None = None
    head: str | None = None
    inputs: frozenset[FileVersion] = frozenset()  # what its lane reads at that head
    lint: dict[str, bool] = field(default_factory=dict)  # whether it passed, by head
    waived: set[str] = field(default_factory=set)
    has_landed: bool = False

    @property
    def run(self):
        """As the run log names it."""
        return lane_of(self.version.path), frozenset(each.name for each in self.inputs)

    def note_head(self, head, files):
        lane = lane_of(self.version.path)
        self.head, self.inputs = head, frozenset(f for f in files if lane_of(f.path) == lane)

    def obstacles(self, runs):
        found = set() if self.version.reviewers else {UNREVIEWED}
        if self.run not in runs:
            found.add(LANE_NOT_RUN)
        elif any(each.fault in LANE_FAULTS for each in self.inputs):
            found.add(LANE_RED)
        if self.head not in self.lint:
            found.add(LINT_NOT_REPORTED)
        elif not self.lint[self.head]:
            found.add(LINT_RED)
        return found


@dataclass(eq=False)
class RecordedStack:
    author: str
    base: frozenset[FileVersion]
    changes: list[RecordedChange]  # bottom first, with those that have landed since its rebase
    was_bot_asked: bool = False
    bot_awaits: RecordedChange | None = None  # if the bot has to be waiting to land this one

    @property
    def open(self):
        return [change for change in self.changes if not change.has_landed]

    @property
    def is_base_broken(self):
        return any(version.fault in LANE_FAULTS for version in self.base)

    def up_to(self, top):
        return [] if top.has_landed else self.open[: self.open.index(top) + 1]

    def note_heads(self, tips):
        files = set(self.base)
        for change in self.changes:
            files.add(change.version)
            change.note_head(tips.get(change.branch, change.head), files)
