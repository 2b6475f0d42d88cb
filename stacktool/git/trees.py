"""Reading and editing trees file by file, away from the index and the working tree."""

import tempfile
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from stacktool.git.clone import Clone, as_lines, pathspec
from stacktool.git.runner import decode, encode
from stacktool.model.reverts.pieces import File, FileChange

FIND_RENAMES = ["--find-renames=50%", "-l30000"]

_RAW = ["-r", "-z", "--raw", "--no-abbrev", "--ignore-submodules=none"]
_OWN_INDEX = [
    word
    for setting in (
        "splitIndex=false",
        "sparseCheckout=false",
        "fsmonitor=false",
        "ignoreCase=false",
        "hooksPath=/dev/null",
    )
    for word in ("-c", f"core.{setting}")
]


def empty_tree(clone: Clone) -> str:
    return clone.runner.run("mktree").text


def changed_files(clone: Clone, old: str, new: str, *, renames: bool = False) -> list[FileChange]:
    options = FIND_RENAMES if renames else ["--no-renames"]
    listing = clone.runner.run("diff-tree", *_RAW, *options, old, new, "--").stdout
    return [change for _, change in _read_raw(listing)]


def later_changes(
    clone: Clone, since: str, tip: str, paths: Collection[str]
) -> list[tuple[str, FileChange]]:
    """Each commit's change to each of these files, newest first. Merges are left out."""
    named = ["--", *pathspec(paths)]
    walk = ["--no-merges", "--topo-order", "--full-history", tip, f"^{since}"]
    commits = clone.runner.run("rev-list", *walk, *named).stdout
    listing = clone.runner.run("diff-tree", "--stdin", *_RAW, "--no-renames", *named, stdin=commits)
    return [(oid, change) for oid, change in _read_raw(listing.stdout) if change.path in paths]


def changes_to(clone: Clone, tip: str, path: str) -> list[tuple[str, FileChange]]:
    """Each change that the tip's first-parent line has made to this file, newest first."""
    commits = clone.runner.run("rev-list", "--first-parent", tip, "--", path).stdout
    options = ["--stdin", "-m", *_RAW, "--no-renames"]
    listing = clone.runner.run("diff-tree", *options, "--", path, stdin=commits).stdout
    return [(oid, change) for oid, change in _read_raw(listing) if change.path == path]


def files_in(clone: Clone, tree: str, paths: Collection[str]) -> dict[str, File]:
    if not paths:
        return {}
    named = pathspec(paths)
    listing = clone.runner.run("ls-tree", "-r", "-z", "--full-tree", tree, "--", *named).stdout
    entries = (entry.partition("\t") for entry in decode(listing).split("\0") if entry)
    return {path: File(*about.split()[::2]) for about, _, path in entries if path in paths}


def paths_named(clone: Clone, commit: str, name: str) -> list[str]:
    """The regular files with this name in any folder. `ls-tree` would have to list every file."""
    import hashlib

    nothing = hashlib.new("sha1" if len(commit) == 40 else "sha256", b"tree 0\0").hexdigest()
    words = ("-r", "-z", "--raw", "--no-renames", nothing, commit, "--", f":(top,glob)**/{name}")
    found = clone.runner.run("diff-tree", *words, env={"GIT_LITERAL_PATHSPECS": "0"})
    fields = decode(found.stdout).split("\0")
    entries = zip(fields[::2], fields[1::2], strict=False)
    return [path for about, path in entries if about.startswith(":000000 100")]


def with_files(clone: Clone, tree: str, files: Mapping[str, File | None]) -> str:
    """The tree with these files in it. None removes a file."""
    if not files:
        return tree
    gone = File("0", "0" * len(tree))
    removals_first = sorted(files.items(), key=lambda item: item[1] is not None)
    entries = "".join(f"{' '.join(file or gone)}\t{path}\0" for path, file in removals_first)
    with tempfile.TemporaryDirectory(prefix="stacktool-") as folder:
        env, run = {"GIT_INDEX_FILE": str(Path(folder, "index"))}, clone.runner.run
        run(*_OWN_INDEX, "read-tree", "--no-recurse-submodules", tree, env=env)
        run(*_OWN_INDEX, "update-index", "-z", "--index-info", stdin=encode(entries), env=env)
        return run(*_OWN_INDEX, "write-tree", "--missing-ok", env=env).text


def stored(clone: Clone, contents: Mapping[str, tuple[str, bytes]]) -> dict[str, File]:
    """From a mode and bytes for each path. No filter or line-ending setting applies."""
    if not contents:
        return {}
    with tempfile.TemporaryDirectory(prefix="stacktool-") as folder:
        drafts = [Path(folder, str(number)) for number in range(len(contents))]
        for draft, (_, content) in zip(drafts, contents.values(), strict=True):
            draft.write_bytes(content)
        options = ["-w", "--no-filters", "--stdin-paths"]
        oids = clone.runner.run("hash-object", *options, stdin=as_lines(map(str, drafts))).text
    pairs = zip(contents.items(), oids.split(), strict=True)
    return {path: File(mode, oid) for (path, (mode, _)), oid in pairs}


def numbered_trees(clone: Clone, *columns: Sequence[str]) -> list[str]:
    """A tree for each list of blobs, whose files are named 0, 1, 2 and so on."""
    listings = (
        "".join(f"100644 blob {oid}\t{number}\n" for number, oid in enumerate(blobs))
        for blobs in columns
    )
    made = clone.runner.run("mktree", "--batch", "--missing", stdin=as_lines(listings))
    return made.text.split()


def has_word(clone: Clone, tree: str, word: str) -> bool:
    options = ["--quiet", "--text", "--word-regexp", "--fixed-strings", "--no-recurse-submodules"]
    return clone.runner.attempt("grep", *options, "-e", word, tree, "--").ok


def _read_raw(listing: bytes) -> list[tuple[str, FileChange]]:
    """Each change, with the commit whose id was echoed above it, if any."""
    words, commit, changes = iter(decode(listing).split("\0")), "", []
    for word in words:
        if not word.startswith(":"):
            commit = word
            continue
        old_mode, new_mode, old, new, status = word[1:].split()
        old_path = next(words)
        path = next(words) if status.startswith("R") else old_path
        before = File(old_mode, old) if int(old_mode) else None
        after = File(new_mode, new) if int(new_mode) else None
        changes.append((commit, FileChange(old_path, path, before, after)))
    return changes


def find_tree(clone: Clone, name: str | None) -> str | None:
    """The tree that a trailer names, in full or by its first digits, if this clone has it."""
    if not name or name.strip("0123456789abcdef"):
        return None
    found = clone.runner.attempt("rev-parse", "--verify", "--quiet", f"{name}^{{tree}}")
    return found.text if found.ok else None


def paths_between(clone: Clone, old: str, new: str) -> set[str]:
    return {change.path for change in changed_files(clone, old, new)}
