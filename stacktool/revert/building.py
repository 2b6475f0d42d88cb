"""Plan: the commits that revert a change and, if asked, what stands on it. No ref moves."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from stacktool.changes.local_stack import Trunk
from stacktool.context import Context
from stacktool.errors import ConflictError, RefusedError
from stacktool.git import hunks, objects, trees
from stacktool.git.merging import Merger
from stacktool.model import limits
from stacktool.model.commits.commit import Commit
from stacktool.model.reverts.extent import seal_of
from stacktool.model.reverts.pieces import Piece
from stacktool.model.settings.config import CONFIG_FILE
from stacktool.model.words import counted, listed
from stacktool.revert.conflict_blame import Culprit, find_culprits
from stacktool.revert.dependents import Dependent, Successors
from stacktool.revert.drafting import Draft, draft_revert, still_there
from stacktool.revert.guarding import guardable, overrides_syntax
from stacktool.revert.inventory import Inventory
from stacktool.revert.landed_change import LandedChange, TrunkHistory
from stacktool.revert.listing import Chooser, describe
from stacktool.revert.request import RevertRequest
from stacktool.revert.selection import select
from stacktool.rewrite.engine import Rebuilder

_POLICY_NAMES = {CONFIG_FILE, "CODEOWNERS", ".gitattributes", ".gitmodules"}
_POLICY_FOLDERS = (".github/workflows/", ".github/actions/")
_MOST_CAUSES_NAMED = 12


@dataclass(frozen=True)
class Reverts:
    """Both lists run bottom first, so the target's own revert is the last."""

    subject: LandedChange
    onto: Commit
    drafts: tuple[Draft, ...]  # none if it is gone already
    commits: tuple[Commit, ...]  # in a dry run they are not stored
    dependents: tuple[Dependent, ...]  # newest first, whether reverted or not
    needs_review: tuple[str, ...]  # why it is not purely mechanical
    notes: tuple[str, ...]
    joint_seal: str | None = None  # of all the commits' diffs together, if there are several

    @property
    def is_mechanical(self) -> bool:
        return not self.needs_review

    @property
    def is_clean_whole(self) -> bool:
        is_whole = all(draft.scope.is_whole for draft in self.drafts)
        return self.is_mechanical and is_whole and not self.left_standing

    @property
    def left_standing(self) -> list[Dependent]:
        reverted = {draft.subject.commit.oid for draft in self.drafts}
        return [later for later in self.dependents if later.subject.commit.oid not in reverted]


def build_reverts(
    context: Context, trunk: Trunk, onto: str, request: RevertRequest, choose: Chooser | None = None
) -> Reverts:
    past = TrunkHistory(context, trunk, onto)
    return build_for(past, past.find(request.target), request, choose)


def build_for(
    past: TrunkHistory, subject: LandedChange, request: RevertRequest, choose: Chooser | None
) -> Reverts:
    clone = past.context.clone
    onto = objects.read_commit(clone, past.onto)
    nothing = Reverts(subject, onto, (), (), (), (), (*past.problems, _already_gone(subject)))
    if subject.is_reverted and past.lacking(subject):
        return nothing
    past.check_has(subject)
    inventory = Inventory(clone, subject, onto.tree)
    pieces, notes = select(inventory, request.selection)
    if not (pieces := sorted(still_there(inventory, pieces, request.platform))):
        return nothing
    if choose and request.platform:
        pieces = guardable(clone, request.platform, inventory, pieces) or pieces
    if choose and not (pieces := [each.piece for each in choose(describe(inventory, pieces))]):
        return replace(nothing, notes=("No hunk was picked, so nothing was reverted.",))
    past.context.progress.working(f"Reverting {subject.name}")
    with Merger(clone, attributes_from=past.trunk.tip) as merger:
        builder = _Builder(past, merger, inventory, pieces, request)
        drafts = builder.drafts()
    if not drafts:
        return nothing
    built = Rebuilder(clone, onto, dry_run=past.context.dry_run or request.dry_run)
    commits = tuple(built.create(draft.tree, draft.message) for draft in drafts)
    built.finish()
    dependents = builder.dependents()
    if request.with_dependents and request.platform and dependents:
        notes.append("The later changes are reverted on every platform.")
    changed = (
        c.path for d in drafts for c in trees.changed_files(clone, d.inventory.today, d.tree)
    )
    platform = request.platform
    has_own_syntax = bool(platform and overrides_syntax(clone, platform, inventory, pieces))
    needs_review = _needs_review(request, changed, has_own_syntax)
    return Reverts(
        subject,
        onto,
        tuple(drafts),
        commits,
        dependents,
        needs_review,
        (*past.problems, *notes),
        seal_of(hunks.patch_of_trees(clone, onto.tree, drafts[-1].tree)) if drafts[1:] else None,
    )


class _Builder:
    """Adds each later change that is found in the way, and starts again."""

    def __init__(
        self,
        past: TrunkHistory,
        merger: Merger,
        inventory: Inventory,
        pieces: Sequence[Piece],
        request: RevertRequest,
    ) -> None:
        self._past = past
        self._clone = past.context.clone
        self._merger = merger
        self._inventory = inventory
        self._pieces = pieces
        self._request = request
        self._successors = Successors(past, inventory.subject)
        self._found: dict[str, Dependent] = {}

    def dependents(self) -> tuple[Dependent, ...]:
        newest_first = sorted(self._found, key=self._successors.places.__getitem__, reverse=True)
        return tuple(self._found[oid] for oid in newest_first)

    def drafts(self) -> list[Draft]:
        request, subject = self._request, self._inventory.subject
        self._add(self._successors.standing_on(subject))
        while True:
            drafts = self._attempt()
            if not (drafts and drafts[-1].conflicts):
                return drafts
            last = drafts[-1]
            culprits = find_culprits(
                self._clone, last.inventory, last.pieces, last.conflicts, self._past.onto
            )
            # Its own reverts and relands mostly cancel out, so they are suspected last.
            others = [c for c in culprits if c.commit not in last.subject.sequels]
            has_grown = any(
                self._add(self._behind(last.subject, each)) for each in (others, culprits)
            )
            if has_grown and request.with_dependents:
                continue
            if request.edit and last.subject is subject:
                return drafts
            raise self._conflict(
                last,
                culprits,
                can_go_on=has_grown or (bool(self._found) and not request.with_dependents),
            )

    def _attempt(self) -> list[Draft]:
        """Up to the first conflict."""
        request, inventory = self._request, self._inventory
        drafts, tree = list[Draft](), inventory.today
        for later, why in self.dependents() if request.with_dependents else ():
            self._past.check_has(later)
            reason = (
                f"It {why}, and goes with the revert of {inventory.subject.name}:\n{request.reason}"
            )
            own = Inventory(self._clone, later, tree)
            whole = replace(request, reason=reason, platform=None)
            if draft := self._draft(own, own.pieces, whole):
                drafts, tree = [*drafts, draft], draft.tree
                if draft.conflicts:
                    return drafts
        if drafts:
            inventory = Inventory(self._clone, inventory.subject, tree)
        draft = self._draft(inventory, self._pieces, request)
        return [*drafts, draft] if draft else []

    def _draft(
        self, inventory: Inventory, pieces: Sequence[Piece], request: RevertRequest
    ) -> Draft | None:
        return draft_revert(
            self._clone, self._merger, self._past.config, inventory, pieces, request
        )

    def _behind(self, subject: LandedChange, culprits: Iterable[Culprit]) -> Iterable[Dependent]:
        for culprit in culprits:
            if culprit.is_certain and (later := self._successors.live(culprit.commit)):
                yield Dependent(later, f"edits what {subject.name} changed in {culprit.path}")

    def _add(self, dependents: Iterable[Dependent]) -> bool:
        """With all that stands on them in turn. Returns whether any is new."""
        pending, known = list(dependents), len(self._found)
        while pending:
            dependent = pending.pop(0)
            if (oid := dependent.subject.commit.oid) not in self._found:
                self._found[oid] = dependent
                pending += self._successors.standing_on(dependent.subject)
        if self._request.with_dependents and len(self._found) >= limits.STACK_COMMITS:
            raise RefusedError(
                f"More changes stand on {self._inventory.subject.name} "
                f"than the limit of {limits.STACK_COMMITS}.",
                "Revert it alone, with --edit in place of --with-dependents.",
            )
        return len(self._found) > known

    def _conflict(
        self, draft: Draft, culprits: Sequence[Culprit], *, can_go_on: bool
    ) -> ConflictError:
        lines = [f"Reverting {draft.subject.label} conflicts in {listed(draft.conflicts, 20)}."]
        causes = [f"{later.label} {why}" for later, why in self.dependents()] * can_go_on
        explained = self._found.keys() | draft.subject.sequels if can_go_on else set()
        others = {c.commit: c.path for c in culprits if c.commit not in explained}
        for oid, commit in objects.read_commits(self._clone, others).items():
            causes.append(f"{commit.label} changes {others[oid]}")
        if len(causes) > _MOST_CAUSES_NAMED:
            causes[_MOST_CAUSES_NAMED:] = [f"and {len(causes) - _MOST_CAUSES_NAMED} more"]
        lines += [f"- {cause}" for cause in causes]
        if draft.subject is not self._inventory.subject:
            command = f"stacktool revert {draft.subject.commit.short} --edit -m REASON"
            hint = f"Revert that one first, and settle it by hand: `{command}`"
        elif can_go_on:
            them = counted(len(self._found), "later change")
            hint = f"Add --with-dependents to revert {them} first, or --edit to settle it by hand."
        else:
            hint = "Add --edit to settle it by hand, or leave those files out with --exclude."
        return ConflictError("\n".join([*lines, "Nothing was changed."]), hint)


def _already_gone(subject: LandedChange) -> str:
    reverts = listed(revert.commit[:10] for revert in subject.reverts)
    by = reverts and f", by {reverts}"
    if subject.parent_tree == subject.commit.tree:
        return f"{subject.name} changes no file, so there is nothing to revert."
    what = subject.name if subject.is_reverted else f"What you chose of {subject.name}"
    return f"{what} is already reverted{by}. There is nothing to do."


def _needs_review(
    request: RevertRequest, paths: Iterable[str], has_own_syntax: bool
) -> tuple[str, ...]:
    policy = [
        p for p in paths if p.rpartition("/")[2] in _POLICY_NAMES or p.startswith(_POLICY_FOLDERS)
    ]
    reasons = {
        "it is edited by hand": request.edit,
        "it has its own --condition": request.platform and request.platform.condition is not None,
        "its --guard is not the file's own syntax": has_own_syntax,
        f"it changes {listed(dict.fromkeys(policy))}": policy,
    }
    return tuple(reason for reason, holds in reasons.items() if holds)
