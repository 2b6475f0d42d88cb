"""Which commits hold only code that was written in this clone, or that is trusted.

Anyone can write any name into a commit, so the evidence is the reflogs, which only this clone
writes. A commit is ours if it was made here from commits that are ours, or if it has the tree or
the diff of one that is. Without evidence, it is not.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from stacktool.git import diffs, history, objects
from stacktool.git.clone import Clone, as_lines
from stacktool.git.runner import decode
from stacktool.model.commits.commit import Ancestry

_REFLOG_ENTRIES = 5000
_FETCHED_COMMITS = 1000  # the newest, among which copied files are looked for
_ORIGINALS = 5  # that a copy's diff is compared with
_SECONDS_TO_MOVE = 60  # from making a commit to moving the branch to it

# A commit's title follows the first ": ", and must not be able to pass for the action.
_COMMITTED = re.compile(r"(commit( \((initial|merge|amend)\))?|revert): ")
_MERGED = re.compile(r"(merge|pull)[^(]*: Merge made by ")
_REBASED = re.compile(r"(?:rebase|pull)[^(]*\(finish\): refs/heads/\S+ onto ([0-9a-f]+)$")
_FOLDED = ("stacktool amend", "stacktool absorb")
_REVERTED = ("stacktool revert", "stacktool reland", "stacktool backport")
_SUBMITTED = "refs/remotes/*/gh/*/head", "refs/remotes/*/gh/*/base"


class _CommitFacts(NamedTuple):
    tree: str
    parents: tuple[str, ...]
    authorship: str  # the author and the date, which a rewrite keeps
    committer: str
    time: int


class _RefMove(NamedTuple):
    old: str | None
    new: str
    action: str
    by: str
    time: int


def own_commits(
    clone: Clone, wanted: Collection[str], trunks: Collection[str], trusted: Collection[str] = ()
) -> set[str]:
    """Those of `wanted` that are ours. So are `trunks` and `trusted`, with their history."""
    here = objects.present(clone, {*wanted, *trunks, *trusted}).intersection
    return _Provenance(clone, here(wanted), here(trunks), here(trusted)).own_commits()


def commit_that_wrote(clone: Clone, path: str, trunks: Collection[str]) -> str | None:
    """A commit outside the trunks that has a file as it is in the working tree, if it is edited."""
    blob = clone.runner.attempt("hash-object", "--", path).text
    if not blob or blob == clone.runner.attempt("rev-parse", f"HEAD:{path}").text:
        return None
    options = ["--format=%H", "--no-show-signature", "--no-patch", "--no-follow", "--full-history"]
    options += [f"--find-object={blob}", "--ignore-missing", "--reflog", "FETCH_HEAD", "--all"]
    found = clone.runner.run("log", *options, "--not", *trunks, "--", path).text.split()
    return found[-1] if found else None


class _Provenance:
    def __init__(self, clone: Clone, wanted: set[str], trunks: set[str], trusted: set[str]) -> None:
        self._clone = clone
        self._wanted = wanted
        self._trunks = trunks
        self._trusted = trusted
        self._reflogs = _read_reflogs(clone)
        self._held = {move.new for moves in self._reflogs for move in moves}
        self._commits, self._trunk_trees = _read_commits(
            clone, wanted | trusted | self._held, trunks
        )
        self._ancestry = Ancestry({oid: each.parents for oid, each in self._commits.items()})
        self._sources: dict[str, set[str]] = {}  # of each commit made here, besides its parents
        self._from_files: set[str] = set()  # those of them that took in staged files
        self._reset_from: dict[str, set[str]] = {}  # what a reset may have left staged for each

    def own_commits(self) -> set[str]:
        for moves in self._reflogs:
            self._note_moves(moves)
        related = self._related()
        own = {oid for tip in self._trusted for oid in self._beyond(tip)}
        self._note_copied_files(self._from_files.intersection(related), own)
        while True:
            self._spread(related, own)
            if not (doubted := self._wanted.intersection(self._commits) - own):
                return self._wanted
            ready = [
                oid
                for oid in related
                if oid not in own and self._are_own(self._commits[oid].parents, own)
            ]
            if not (copies := {oid for oid in ready if self._repeats_own_diff(oid, own)}):
                return self._wanted - doubted
            own |= copies

    def _note_moves(self, moves: Sequence[_RefMove]) -> None:
        reset_from: set[str] = set()
        for move in moves:
            old, new, action = move.old, move.new, move.action
            if action.startswith("reset: ") and old:
                reset_from.add(old)
            elif new not in self._commits:
                continue
            elif _COMMITTED.match(action):
                self._note_commit(move, reset_from)
                reset_from = set()
            elif _MERGED.match(action) or action in _REVERTED:
                for oid in self._made_by(move) if action in _REVERTED else [new]:
                    self._sources.setdefault(oid, set())
            elif old and (rebased := _REBASED.match(action)):
                self._note_rewrite(old, self._beyond(new, old) - self._beyond(rebased[1]))
            elif old and action in (*_FOLDED, "stacktool rebase"):
                made = self._note_rewrite(old, self._made_by(move))
                self._from_files |= made if action in _FOLDED else set()

    def _note_commit(self, move: _RefMove, reset_from: set[str]) -> None:
        commit, sources = self._commits[move.new], set()
        if move.action.startswith("commit (amend)"):
            amended = self._commits.get(move.old or "")
            if move.old is None or (amended and amended.parents != commit.parents):
                return  # The entry before it has expired.
            sources.add(move.old)
        self._sources.setdefault(move.new, set()).update(sources)
        self._from_files.add(move.new)
        self._reset_from.setdefault(move.new, set()).update(reset_from)

    def _note_rewrite(self, old: str, rewritten: set[str]) -> set[str]:
        """A commit that `old` has no forerunner of was picked from elsewhere, or committed anew."""
        forerunners = {self._commits[oid].authorship for oid in self._beyond(old)}
        made = {
            oid
            for oid in rewritten
            if oid in self._sources or self._commits[oid].authorship in forerunners
        }
        for oid in made:
            self._sources.setdefault(oid, set()).add(old)
        return made

    def _made_by(self, move: _RefMove) -> set[str]:
        """Not what it was put on top of, whose committer cannot have foreseen this moment."""
        return {
            oid
            for oid in self._beyond(move.new, move.old)
            if (commit := self._commits[oid]).committer == move.by
            and 0 <= move.time - commit.time <= _SECONDS_TO_MOVE
        }

    def _beyond(self, tip: str, stop: str | None = None) -> set[str]:
        reached = self._ancestry.ancestors(tip).intersection(self._commits)
        return reached - self._ancestry.ancestors(stop) if stop else reached

    def _related(self) -> list[str]:
        """All that the wanted commits could have come from, oldest first."""
        alike = defaultdict(list)
        for oid, commit in self._commits.items():
            alike[commit.tree].append(oid)
            alike[commit.authorship].append(oid)
        seen, pending = set[str](), list(self._wanted)
        while pending:
            if (oid := pending.pop()) in self._commits and oid not in seen:
                seen.add(oid)
                commit = self._commits[oid]
                pending += [*commit.parents, *self._sources.get(oid, ())]
                pending += self._reset_from.get(oid, ())
                pending += [*alike.pop(commit.tree, ()), *alike.pop(commit.authorship, ())]
        return [oid for oid in self._commits if oid in seen]

    def _note_copied_files(self, made: set[str], own: set[str]) -> None:
        """`merge --squash`, `cherry-pick -n` and `reset --soft` stage files and leave no trace."""
        if not made:
            return
        others = _fetched_commits(self._clone, self._held, self._trunks)
        others = {oid: authorship for oid, authorship in others.items() if oid not in self._sources}
        left = {o: {r: self._beyond(r, o) for r in self._reset_from.get(o, ())} for o in made}
        dropped = {oid for resets in left.values() for each in resets.values() for oid in each}
        files = _written_files(self._clone, {*made, *others, *dropped})
        writers = defaultdict(list)
        for oid in others:
            for file in files[oid].items():
                writers[file].append(oid)
        for oid in made:
            authorship = self._commits[oid].authorship  # Others' copies of this very commit.
            same = (other for file in files[oid].items() for other in writers[file])
            copied = {other for other in same if others[other] != authorship} - own
            self._sources[oid] |= copied
            for tip, commits in left[oid].items():
                if any(files[oid].keys() & files[each].keys() for each in commits):
                    self._sources[oid].add(tip)
            if not copied.issubset(self._commits):  # It would pass for a commit of the trunk.
                del self._sources[oid]

    def _spread(self, related: Sequence[str], own: set[str]) -> None:
        """Add the commits that were made here from ours, or that have the tree of one of ours."""
        trees = {*self._trunk_trees.values(), *(self._commits[oid].tree for oid in own)}
        count = None
        while count != len(own):
            count = len(own)
            for oid in related:
                commit, sources = self._commits[oid], self._sources.get(oid)
                is_made = sources is not None and self._are_own([*commit.parents, *sources], own)
                if is_made or commit.tree in trees:
                    own.add(oid)
                    trees.add(commit.tree)

    def _are_own(self, oids: Collection[str], own: set[str]) -> bool:
        return all(oid in own or oid not in self._commits for oid in oids)

    def _repeats_own_diff(self, oid: str, own: set[str]) -> bool:
        """Whether it is a clean cherry-pick or rebase of one of ours, or a clean merge of two."""
        commit = self._commits[oid]
        if not commit.parents:
            return False
        new = (self._tree(commit.parents[-1]), commit.tree)
        versions = {old: (old, new) for old in self._originals(commit, own)}
        return bool(diffs.same_diffs(self._clone, commit.parents[-1], versions))

    def _originals(self, commit: _CommitFacts, own: set[str]) -> Iterator[diffs.TreePair]:
        if len(commit.parents) == 2:
            if base := history.any_merge_base(self._clone, *commit.parents):
                yield self._tree(base), self._tree(commit.parents[0])
        elif len(commit.parents) == 1:
            alike = [
                each
                for oid, each in self._commits.items()
                if each.authorship == commit.authorship and oid in own and each.parents
            ]
            yield from ((self._tree(each.parents[0]), each.tree) for each in alike[-_ORIGINALS:])

    def _tree(self, oid: str) -> str:
        if oid in self._commits:
            return self._commits[oid].tree
        return self._trunk_trees.get(oid) or objects.read_commit(self._clone, oid).tree


def _read_reflogs(clone: Clone) -> list[list[_RefMove]]:
    """HEAD's and each branch's, oldest first."""
    options = ["--walk-reflogs", "--no-show-signature", "--no-color", "--date=unix"]
    options += [f"--max-count={_REFLOG_ENTRIES}", "--format=%gD%x00%H%x00%ge%x00%gs"]
    found = clone.runner.attempt("log", *options, "--ignore-missing", "HEAD", "--branches", "--")
    reflogs: dict[str, list[_RefMove]] = defaultdict(list)
    for line in reversed(found.text.split("\n") if found.text else ()):
        selector, oid, by, action = line.split("\0")
        ref, _, time = selector.removesuffix("}").rpartition("@{")
        old = reflogs[ref][-1].new if reflogs[ref] else None
        reflogs[ref].append(_RefMove(old, oid, action, by, int(time)))
    return list(reflogs.values())


def _rev_list(clone: Clone, fields: str, revisions: list[str], *options: str) -> list[list[str]]:
    layout = ["--no-commit-header", f"--format={fields.replace(' ', '%x00')}"]
    found = clone.runner.run("rev-list", *layout, "--stdin", *options, stdin=as_lines(revisions))
    return [line.split("\0") for line in found.text.split("\n") if line]


def _read_commits(
    clone: Clone, tips: set[str], trunks: set[str]
) -> tuple[dict[str, _CommitFacts], dict[str, str]]:
    """The history outside the trunks, oldest first, and the trees of their commits next to it."""
    revisions = [*tips, *(f"^{oid}" for oid in trunks)]
    rows = _rev_list(
        clone, "%m %H %T %P %an%ae%at %ce %ct", revisions, "--boundary", "--date-order"
    )
    commits = {}
    trees = {oid: commit.tree for oid, commit in objects.read_commits(clone, trunks).items()}
    for side, oid, tree, parents, authorship, committer, time in reversed(rows):
        if side == "-":
            trees[oid] = tree
        else:
            facts = (tree, tuple(parents.split()), authorship, committer, int(time or 0))
            commits[oid] = _CommitFacts(*facts)
    return commits, trees


def _fetched_commits(clone: Clone, held: set[str], trunks: set[str]) -> dict[str, str]:
    """The authorship of each commit outside the trunks, but for the copies that `submit` makes."""
    revisions = [*held, *(f"^{oid}" for oid in trunks)]
    options = [f"--max-count={_FETCHED_COMMITS}", "--no-merges", "--ignore-missing", "FETCH_HEAD"]
    options += ["--remotes", "--glob=refs/pull", "--not", *(f"--glob={g}" for g in _SUBMITTED)]
    rows = _rev_list(clone, "%H %an%ae%at", revisions, *options, "--")
    return {row[0]: row[1] for row in rows}


def _written_files(clone: Clone, oids: set[str]) -> dict[str, dict[str, str]]:
    """By path, the blob that each commit leaves in the files that it adds or edits."""
    options = ["-r", "-z", "--raw", "--root", "--no-abbrev", "--no-renames", "--diff-filter=d"]
    found = clone.runner.run("diff-tree", "--stdin", *options, stdin=as_lines(oids))
    files: dict[str, dict[str, str]] = {oid: {} for oid in oids}
    words, current = iter(decode(found.stdout).split("\0")[:-1]), dict[str, str]()
    for word in words:
        if word.startswith(":"):
            current[next(words)] = word.split()[3]
        else:
            current = files[word]
    return files
