"""Evidence that a commit took in someone else's files, as `merge --squash` does without a trace."""

import re
from contextlib import suppress
from itertools import chain
from typing import NamedTuple

from stacktool.git import history, objects
from stacktool.git.clone import Clone, as_lines
from stacktool.git.runner import decode

_REMOTE_REFLOG_ENTRIES = 5000
_FETCHED_COMMITS = 1000  # the newest, among which copied files are looked for
_EDITS_AT_ONCE = 200  # whose blobs are in memory
_ORIGINS_FOLDER = "stacktool/copied-from"
_SUBMITTED = "refs/remotes/*/gh/*/head", "refs/remotes/*/gh/*/base"


class BlobEdit(NamedTuple):
    """A file's blob before and after a commit."""

    old: str
    new: str


def fetched_commits(clone: Clone, held: set[str], trunks: set[str]) -> dict[str, tuple[str, int]]:
    """The authorship and time of each commit outside the trunks, but for `submit`'s copies."""
    revisions = [*held, *_earlier_fetches(clone), *(f"^{oid}" for oid in trunks)]
    options = [f"--max-count={_FETCHED_COMMITS}", "--no-merges", "--ignore-missing", "--stdin"]
    options += ["FETCH_HEAD", "--remotes", "--glob=refs/pull"]
    options += ["--not", *(f"--glob={g}" for g in _SUBMITTED)]
    rows = history.commit_fields(clone, "%H %an%ae%at %ct", revisions, *options, "--")
    return {oid: (authorship, int(time or 0)) for oid, authorship, time in rows}


def _earlier_fetches(clone: Clone) -> set[str]:
    """What the remote-tracking branches have held, unless this clone pushed it there."""
    options = ["--walk-reflogs", "--no-show-signature", "--no-color", "--format=%gD%x00%H%x00%gs"]
    found = clone.runner.attempt(
        "log", *options, f"--max-count={_REMOTE_REFLOG_ENTRIES}", "--remotes"
    )
    tips, oldest = set(), {}
    for line in found.text.split("\n") if found.text else ():
        selector, oid, action = line.split("\0")
        ref, _, place = selector.removesuffix("}").rpartition("@{")
        oldest[ref] = place, action
        if action != "update by push":
            tips.add(oid)
    # `git clone` writes no entry, so what it fetched is only the old value of the next one.
    forced = ((ref, at) for ref, (at, action) in oldest.items() if action.endswith("forced-update"))
    return tips | {f"{ref}@{{{int(at) + 1}}}" for ref, at in forced if at.isdigit()}


def written_files(clone: Clone, oids: set[str]) -> dict[str, dict[str, BlobEdit]]:
    """By path, the files that each commit adds or edits."""
    options = ["-r", "-z", "--raw", "--root", "--no-abbrev", "--no-renames", "--diff-filter=d"]
    found = clone.runner.run("diff-tree", "--stdin", *options, stdin=as_lines(oids))
    files: dict[str, dict[str, BlobEdit]] = {oid: {} for oid in oids}
    words, current = iter(decode(found.stdout).split("\0")[:-1]), dict[str, BlobEdit]()
    for word in words:
        if word.startswith(":"):
            current[next(words)] = BlobEdit(*word.split()[2:4])
        else:
            current = files[word]
    return files


def added_lines(clone: Clone, edits: set[BlobEdit]) -> dict[BlobEdit, set[bytes]]:
    """Without indentation and mere punctuation. What a partial clone lacks was never merged."""
    if not edits:
        return {}
    options = ["--objects", "--no-walk", "--ignore-missing", "--missing=allow-any", "--stdin"]
    listed = clone.runner.run("rev-list", *options, stdin=as_lines(set(chain(*edits))))
    here, pending, added = set(listed.text.split()), list(edits), {}
    for start in range(0, len(pending), _EDITS_AT_ONCE):
        batch = pending[start : start + _EDITS_AT_ONCE]
        oids = list(here.intersection(chain(*batch)))
        blobs = dict(zip(oids, objects.read_blobs(clone, oids), strict=True))
        for edit in batch:
            old, new = (set(map(bytes.strip, (blobs.get(o) or b"").splitlines())) for o in edit)
            added[edit] = {line for line in new - old if re.search(rb"\w", line)}
    return added


def remembered_origins(clone: Clone, oid: str) -> str:
    with suppress(OSError):
        return decode((clone.common_dir / _ORIGINS_FOLDER / oid).read_bytes())
    return ""


def remember_origins(clone: Clone, origins: dict[str, set[str]], own: set[str]) -> None:
    """Git forgets FETCH_HEAD at the next fetch, and a deleted branch along with its reflog."""
    folder = clone.common_dir / _ORIGINS_FOLDER
    for oid in origins.keys() - own:
        known = remembered_origins(clone, oid)
        if new := [each for each in origins[oid] - own if each not in known]:
            with suppress(OSError):  # The clone may be read-only.
                folder.mkdir(parents=True, exist_ok=True)
                with (folder / oid).open("a") as file:
                    file.writelines(f"commit {each}\n" for each in new)
