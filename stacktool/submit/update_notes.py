"""The note on each new version: the author's, or what their `stacktool.noteCommand` writes."""

from stacktool.changes.change import Change
from stacktool.changes.local_stack import Trunk
from stacktool.changes.remote_change import Branches
from stacktool.context import Context
from stacktool.errors import OldGitError
from stacktool.git.diffs import TreePair
from stacktool.model.pulls.layout import POISON
from stacktool.submit.options import SubmitOptions

_SETTING = "stacktool.notecommand"


class UpdateNotes:
    """Writes each version's note, running the command at most once for each change."""

    def __init__(self, context: Context, options: SubmitOptions) -> None:
        self._context = context
        self._options = options
        self._command = "" if context.dry_run else context.clone.settings.get(_SETTING, "").strip()
        self._written: dict[tuple[TreePair | None, TreePair], str | None] = {}
        self.problems: list[str] = []

    def of(self, trunk: Trunk, change: Change, branches: Branches) -> str:
        if note := (self._options.note or "").strip():
            return note
        key = branches.shown, change.trees
        if key not in self._written:
            self._written[key] = self._write(trunk, change, *key) if self._command else None
        return self._written[key] or ("Update" if branches.head else "First version")

    def _write(
        self, trunk: Trunk, change: Change, old: TreePair | None, new: TreePair
    ) -> str | None:
        from stacktool.git import interdiffs, note_command
        from stacktool.git.merging import Merger

        clone, trees = self._context.clone, new
        if old and old[0] == new[0]:
            trees = old[1], new[1]
        elif old:
            try:
                with Merger(clone, trunk.tip) as merger:
                    trees = interdiffs.interdiff(clone, merger, old, new).trees
            except OldGitError as error:
                self._give_up(f"has no interdiff to read. {error.message}")
                return None
        if trees[0] == trees[1]:
            return None
        self._context.progress.working(f"Writing the note for {change.name}")
        facts = {
            "STACKTOOL_TITLE": change.commit.message.title,
            "STACKTOOL_PR": str(change.number or ""),
            "STACKTOOL_COMMIT": change.commit.oid,
        }
        note, problem = note_command.run(clone, self._command, trees, facts)
        if problem:
            self._give_up(problem)
        return note.replace(POISON, "").strip()

    def _give_up(self, problem: str) -> None:
        """A note is not worth a failed submit, nor the same wait for each further change."""
        self.problems.append(f"The default notes were used, since stacktool.noteCommand {problem}")
        self._command = ""
