"""Matches the trunk's commits with a line of changes, by what they say and by what they do.

Where the match is not exact, a change's other versions tell which one landed, and what remains.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import dropwhile, takewhile
from typing import NamedTuple

from stacktool.changes.change import Change
from stacktool.changes.landed.by_content import ContentMatch, ContentSearch
from stacktool.changes.landed.by_message import Mention, find_mentions
from stacktool.changes.landed.other_versions import OtherVersion, OtherVersions
from stacktool.changes.landed.remainder import Remainder
from stacktool.changes.landed.reverts import Reverts, find_reverts
from stacktool.changes.landed.state import Evidence, LandState
from stacktool.changes.local_stack import Trunk
from stacktool.context import Context
from stacktool.git import diffs, objects
from stacktool.git.clone import Head
from stacktool.git.diffs import TreePair
from stacktool.git.merging import Merger
from stacktool.model.commits.landing_note import LandingNote
from stacktool.model.commits.message import Message
from stacktool.model.reverts.relation import bare_title, is_revert_title


class LandSearchResult(NamedTuple):
    """What the search of the trunk found for one change."""

    state: LandState | None = None
    is_partly_there: bool = False  # It has not landed, but a trunk commit makes some of its edits.


def search_trunk(
    context: Context,
    trunk: Trunk,
    onto: str,
    changes: Sequence[Change],
    forks: Sequence[str],
    branch: Head | None,
) -> list[LandSearchResult]:
    """For a line of changes, bottom first, among the commits from each one's fork to `onto`."""
    if set(forks) <= {onto} and all(c.pull is None or c.pull.is_open for c in changes):
        return [LandSearchResult()] * len(changes)
    with Merger(context.clone, trunk.tip) as merger:
        return _LandSearch(context, merger, trunk, onto, changes, forks, branch).results()


@dataclass(frozen=True)
class _Found:
    """A trunk commit that landed some version of a change."""

    mention: Mention  # its evidence includes what its content shows
    version: OtherVersion
    content: TreePair  # what the trunk holds for as long as that stands
    is_squashed: bool = False
    is_in_parts: bool = False


class _LandSearch:
    def __init__(
        self,
        context: Context,
        merger: Merger,
        trunk: Trunk,
        onto: str,
        changes: Sequence[Change],
        forks: Sequence[str],
        branch: Head | None,
    ) -> None:
        self._context = context
        self._clone = clone = context.clone
        self._merger = merger
        self._trunk = trunk
        self._onto = onto
        self._changes = changes
        self._forks = forks
        self._mentions = find_mentions(context, trunk, onto, changes, forks)
        self._content = ContentSearch(clone, merger, [c.trees for c in changes], forks, onto)
        self._versions = OtherVersions(context, trunk, changes, branch)
        self._states: list[LandState | None] = []

    def results(self) -> list[LandSearchResult]:
        # The usual landing names its PR, has its very diff and stands. That takes no search.
        newest = {place: own[-1] for place, own in enumerate(self._mentions) if own}
        pairs = {place: (self._changes[place].trees, m.trees) for place, m in newest.items()}
        same = diffs.same_diffs(self._clone, self._trunk.tip, pairs)
        standing = diffs.contained_in(self._clone, self._onto, {newest[n].trees for n in same})
        for place, change in enumerate(self._changes):
            is_plain = place in same and newest[place].trees in standing
            if is_plain and not self._is_last_part(change, newest[place]):
                commit, made, evidence = newest[place]
                evidence |= Evidence.CONTENT
                self._states.append(LandState(commit, True, (), made, evidence, change.trees))
            else:
                self._states.append(self._search_for(place))
        return [
            LandSearchResult(state, state is None and bool(self._content.related(place)))
            for place, state in enumerate(self._states)
        ]

    def _search_for(self, place: int) -> LandState | None:
        """The latest landing of one change, unless an earlier one stands and is better proved."""
        best: LandState | None = None
        for found in self._landings(place):
            evidence = found.mention.evidence
            if best and best.is_landed and not best.partial_reverts:
                # The same lines again, after a PR above took them out, belong to one further up.
                is_repeat = not evidence & ~Evidence.CONTENT & Evidence.PROOF
                if Evidence.CONTENT not in evidence or (is_repeat and self._landed_above(place)):
                    continue
            if best and self._only_restores(place, best, found):
                continue
            state = self._state(place, found)
            best = (
                replace(state, first_commit=best.first_commit or best.commit.oid) if best else state
            )
        return best or self._landed_in_parts(place)

    def _only_restores(self, place: int, earlier: LandState, found: _Found) -> bool:
        """Whether it just restores a landed version's lines, like the revert of a later edit."""
        is_named = found.mention.evidence & (Evidence.MERGE | Evidence.TRAILER)
        if is_named or not found.is_squashed or earlier.version != found.version.trees:
            return False
        touching = self._content.touching(place)
        since = dropwhile(lambda each: each.commit.oid != earlier.commit.oid, touching)
        between = takewhile(lambda each: each.commit.oid != found.mention.commit.oid, since)
        return not any(self._content.undoes(each, found.content) for each in between)

    def _landings(self, place: int) -> Iterator[_Found]:
        """Each trunk commit that landed some version of the change, oldest first."""
        change, content = self._changes[place], self._content
        named = {mention.commit.oid: mention for mention in self._mentions[place]}
        matches = {m.by.commit.oid: m for m in content.matches if place in m.members}
        suspects = {each.commit.oid for each in content.related(place)} | matches.keys()
        touching = content.touching(place)
        if touching and self._is_amended(change):
            suspects |= {each.commit.oid for each in touching}
        taken = {s.commit.oid for s in self._states if s and not s.is_squashed}
        order = {each.commit.oid: each.place for each in touching}
        unnamed = [
            Mention(each.commit, each.diff.trees, Evidence.NONE)
            for each in touching
            if each.commit.oid in suspects - named.keys() - taken
            # The commit that a merge brought in tells more than the merge.
            and not (len(each.commit.parents) > 1 and named.keys() - order.keys())
        ]
        landed: list[OtherVersion] = []
        for mention in sorted(
            [*named.values(), *unnamed], key=lambda m: order.get(m.commit.oid, -1)
        ):
            match = matches.get(mention.commit.oid)
            found = self._version_landed(place, mention, match.trees if match else None, landed)
            if found and (mention.evidence or self._is_safe_to_count(place, found)):
                landed.append(found.version)
                yield found

    def _is_safe_to_count(self, place: int, found: _Found) -> bool:
        """Whether an unnamed commit may count as the landing, without `rebase` losing work."""
        if self._outlasts(place, found.mention, found.content):
            return True
        return bool(self._reverts(place, found).whole)

    def _is_amended(self, change: Change) -> bool:
        """Whether the commit's diff has changed since it was last submitted."""
        last = self._versions.last_submitted(change)
        return last is not None and not self._is_same(last.trees, change.trees)

    def _version_landed(
        self, place: int, mention: Mention, matched: TreePair | None, landed: list[OtherVersion]
    ) -> _Found | None:
        """Which version of the change this commit landed, or None if it landed none.

        In order of certainty: the commit has the diff of the version in hand, or of another
        version; it has one of those among other changes; or it names the PR and was altered.
        `matched` is the version in hand, with the changes that overlap it, if the commit has that.
        `landed` are the versions that earlier commits landed.
        """
        change, made, content = self._changes[place], mention.trees, self._content
        in_hand = OtherVersion(change.trees)
        is_titled = bare_title(mention.commit.message.title) == bare_title(_title(change))
        evidence = mention.evidence | (Evidence.TITLE if is_titled else Evidence.NONE)
        proved = mention._replace(evidence=evidence | Evidence.CONTENT)
        if self._is_last_part(change, mention):
            return _Found(proved, in_hand, change.trees, is_in_parts=True)
        if (matched or mention.evidence) and self._is_same(change.trees, made):
            return _Found(proved, in_hand, made)
        if matched and self._is_whole_squash(mention):
            return _Found(proved, in_hand, matched, is_squashed=True)
        is_ordinary = change.pull is not None and change.pull.slot is None
        # An ordinary PR's earlier heads are its first commits, which anyone may pick.
        others = self._versions.all(change) if mention.evidence or not is_ordinary else []
        is_alike = matched or is_titled or mention.commit.author_name == change.commit.author_name
        if change.number is None and is_alike:
            others += self._versions.of_pull_named_by(mention.commit, change)
        note = LandingNote.of(mention.commit.message)
        others.sort(key=lambda each: not (note and each.head == note.head))
        if note and change.number and not mention.evidence:  # `land` put another PR there.
            if any(self._is_same(each.trees, made) for each in landed):
                return None  # A reland, which says nothing about the version in hand.
            others = []
        exact = diffs.same_diffs(self._clone, self._trunk.tip, {v: (v.trees, made) for v in others})
        if version := next((each for each in others if each in exact), None):
            return _Found(proved, version, made)
        content.read([made, *(each.trees for each in others)])
        held = [in_hand] * bool(matched) + [v for v in others if content.brings(made, v.trees)]
        # Someone else's larger commit may well have all of a small, abandoned version.
        if held and not (matched or evidence or self._is_made_of_the_stack(made)):
            held = []
        if held:
            version = min(held, key=lambda each: content.distance(each.trees, made))
            pair = matched if matched and version is in_hand else version.trees
            return _Found(proved, version, pair, is_squashed=not self._has_no_other_change(mention))
        if squashed := self._in_squash_as_submitted(place, proved):
            return squashed
        if not self._may_be_altered(change, mention, is_titled):
            return None
        if Evidence.MERGE in evidence or note:
            heads = [note.head] if note else [change.pull and change.pull.head_oid]
            others = [each for each in others if each.head in heads] or others
        version = min(others or [in_hand], key=lambda each: content.distance(each.trees, made))
        return _Found(mention._replace(evidence=evidence), version, made)

    def _is_last_part(self, change: Change, mention: Mention) -> bool:
        """Whether this is the last of an ordinary PR's commits, merged without a squash."""
        remote = change.remote
        if not (remote and remote.fork and Evidence.MERGE in mention.evidence) or remote.pull.slot:
            return False
        if len(mention.commit.parents) > 1 or remote.head.parents[:1] in ((), (remote.fork.oid,)):
            return False
        below = objects.read_commit(self._clone, remote.head.parents[0])
        return self._is_same((below.tree, remote.head.tree), mention.trees)

    def _is_made_of_the_stack(self, made: TreePair) -> bool:
        """Whether each line of a commit is from some version of one of the stack's changes."""
        versions = [v.trees for change in self._changes for v in self._versions.all(change)]
        return self._content.consists_of(made, [*versions, *(c.trees for c in self._changes)])

    def _in_squash_as_submitted(self, place: int, mention: Mention) -> _Found | None:
        """Look for the stack as it was submitted: one local amend hides a squash of it."""
        for match in self._submitted_matches:
            is_squash = match.by.commit.oid == mention.commit.oid and len(match.members) > 1
            if is_squash and place in match.members:
                return _Found(mention, self._as_submitted[place], match.trees, is_squashed=True)
        return None

    @cached_property
    def _as_submitted(self) -> list[OtherVersion]:
        return [self._versions.last_submitted(c) or OtherVersion(c.trees) for c in self._changes]

    @cached_property
    def _submitted_matches(self) -> list[ContentMatch]:
        pairs = [version.trees for version in self._as_submitted]
        if len(pairs) < 2 or pairs == [change.trees for change in self._changes]:
            return []
        return ContentSearch(self._clone, self._merger, pairs, self._forks, self._onto).matches

    def _is_whole_squash(self, mention: Mention) -> bool:
        """Whether the stack's changes account for all of a commit."""
        found = (m for m in self._content.matches if m.by.commit.oid == mention.commit.oid)
        whole = self._content.squash(sorted({place for match in found for place in match.members}))
        return whole is not None and self._is_same(whole, mention.trees)

    def _has_no_other_change(self, mention: Mention) -> bool:
        """Whether the commit names this change and holds no other of the stack."""
        oid = mention.commit.oid
        shared = {n for m in self._content.matches if m.by.commit.oid == oid for n in m.members}
        shared |= {n for n, own in enumerate(self._mentions) if oid in (m.commit.oid for m in own)}
        return bool(mention.evidence) and len(shared) == 1

    def _may_be_altered(self, change: Change, mention: Mention, is_titled: bool) -> bool:
        """Whether a commit with another diff is still this change, as an importer edited it."""
        if Evidence.MERGE in mention.evidence:
            return True
        message = mention.commit.message
        if (message.revert_marks or is_revert_title(message.title)) and not is_titled:
            return False  # It may quote the fields of what it reverts.
        if not (Evidence.TRAILER in mention.evidence or (mention.evidence and is_titled)):
            return False
        own, made = self._content.read([change.trees, mention.trees])
        return not own.paths.isdisjoint(made.paths)

    def _state(self, place: int, found: _Found) -> LandState:
        change, (commit, made, evidence) = self._changes[place], found.mention
        reverts, partial_reverts = self._reverts(place, found)
        if found.is_in_parts and not self._content.holds(self._onto_tree, change.trees[::-1]):
            reverts, partial_reverts = (), reverts or partial_reverts
        left = Remainder(
            self._clone, self._merger, self._trunk.tip, change, found.version, self._squashed(place)
        )
        remainder = left.edits
        if remainder and self._content.holds(self._onto_tree, remainder):
            remainder = None
        is_current = remainder is None
        if reverts or partial_reverts:
            remainder = left.after_revert(self._onto_tree, is_whole=bool(reverts))
        elif Evidence.CONTENT not in evidence and is_current:
            # Whoever altered it and closed the PR had the last word, but `rebase` drops nothing
            # on a message alone.
            is_current = change.pull is not None and not change.pull.is_open
            remainder = None if found.version.common else change.trees
        elif Evidence.CONTENT not in evidence:
            remainder = left.with_missing_parts(self._onto_tree)
        return LandState(
            commit,
            is_current,
            reverts,
            made,
            evidence,
            found.version.trees,
            remainder,
            partial_reverts,
            found.is_squashed,
            found.is_in_parts,
        )

    def _squashed(self, place: int) -> list[TreePair]:
        """The landings of the other PRs whose trailers a local squash has left in the commit."""
        change = self._changes[place]
        others = [
            Change(change.commit.with_message(Message("")), change.parent_tree, tracking)
            for tracking in change.spent_tracking
            if tracking.link and tracking.link.number != change.number
        ]
        forks = [self._forks[place]] * len(others)
        found = (
            find_mentions(self._context, self._trunk, self._onto, others, forks) if others else []
        )
        proved = ([m for m in own if m.evidence & Evidence.PROOF] for own in found)
        return [own[-1].trees for own in proved if own]

    def _reverts(self, place: int, found: _Found) -> Reverts:
        if self._content.holds(self._onto_tree, found.content):
            return Reverts()
        return find_reverts(
            self._context,
            self._trunk._replace(tip=self._onto),
            self._content,
            place,
            found.mention.commit.oid,
            found.content,
            # A stack that holds a change and its revert expects that change to be gone.
            expected=self._landed_above(place),
            # Lines that a commit merely shared with the change did not land once they are gone.
            among_other_changes=found.mention.evidence is Evidence.CONTENT and found.is_squashed,
        )

    def _landed_above(self, place: int) -> set[str]:
        """The trunk commits that are the landings of changes further up the stack."""
        named = {mention.commit.oid for own in self._mentions[place + 1 :] for mention in own}
        return named | {m.by.commit.oid for m in self._content.matches if m.members[0] > place}

    def _landed_in_parts(self, place: int) -> LandState | None:
        """No one commit has it all, but the trunk does. The last part counts as its landing."""
        change, content = self._changes[place], self._content
        touching = content.touching(place)
        related = content.related(place)
        if not (related[1:] or (touching and content.holds(self._onto_tree, change.trees))):
            return None
        holding = (t for t in related or touching if content.holds(t.commit.tree, change.trees))
        if (last := next(holding, None)) is None:
            return None
        mention = Mention(last.commit, last.diff.trees, Evidence.CONTENT)
        if content.holds(mention.trees[0], change.trees):
            return None
        if not self._outlasts(place, mention, change.trees):
            return None
        is_in_parts = len(related) > 1  # Or else one squash has it, along with a lower change.
        found = _Found(
            mention, OtherVersion(change.trees), change.trees, not is_in_parts, is_in_parts
        )
        return self._state(place, found)

    def _outlasts(self, place: int, mention: Mention, content: TreePair) -> bool:
        """Whether the change stays in effect once the unlanded ones below it are replayed."""
        staying = [
            (state and state.remainder) or lower.trees
            for lower, state in zip(self._changes, self._states, strict=False)
            if not state or (state.remainder and state.commit.oid != mention.commit.oid)
        ]
        return self._content.outlasts(place, staying, mention.commit.tree, content)

    def _is_same(self, old: TreePair, new: TreePair) -> bool:
        return diffs.same_diff(self._clone, self._trunk.tip, old, new)

    @cached_property
    def _onto_tree(self) -> str:
        return objects.read_commit(self._clone, self._onto).tree


def _title(change: Change) -> str:
    return change.pull.title if change.pull else change.commit.message.title
