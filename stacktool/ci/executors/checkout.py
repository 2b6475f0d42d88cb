"""A throwaway repository that holds one commit and knows nothing of the clone.

`git worktree` would share the clone's config, credentials and hooks, and stay registered there
after a kill. A copy also works on a Slurm node that cannot see the clone.
"""

import os
import subprocess
from pathlib import Path

from stacktool.errors import GitError
from stacktool.git.clone import Clone, as_lines
from stacktool.git.runner import Runner, decode, without_credentials

_SHA256_LENGTH = 64


def check_out(clone: Clone, revision: str, folder: Path) -> list[str]:
    """Returns notes on what the checkout lacks."""
    commit = clone.resolve(revision)
    if commit is None:
        raise GitError(f"Commit {revision} is not in this clone.", "Fetch it and try again.")
    listing = decode(clone.runner.run("ls-tree", "-r", "-t", "-z", commit).stdout)
    entries = [line.split(maxsplit=3) for line in listing.split("\0") if line]
    tree = clone.runner.run("rev-parse", f"{commit}^{{tree}}").text
    objects = [commit, tree, *(entry[2] for entry in entries if entry[1] != "commit")]

    # With no settings and no HOME, nobody's hooks, filters or attributes apply.
    sealed = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_ATTR_NOSYSTEM": "1"}
    copy = Runner(folder, {"PATH": clone.runner.env.get("PATH", os.defpath), **sealed})
    hashing = "sha256" if len(commit) == _SHA256_LENGTH else "sha1"
    copy.run("init", "--quiet", "--template=", f"--object-format={hashing}")
    pack = folder / ".git/objects/pack/pack-commit.pack"
    _write_pack(clone, objects, pack)
    copy.run("index-pack", str(pack))
    (folder / ".git/shallow").write_text(f"{commit}\n")
    copy.run("-c", "core.logAllRefUpdates=false", "checkout", "--quiet", "--detach", commit)

    notes = []
    if any(entry[1] == "commit" for entry in entries):
        notes.append("[submodules are left empty; the lane's command must fetch those it needs]")
    if ".gitattributes\0" in listing and _uses_lfs(copy):
        notes.append("[Git LFS files are left as pointers; the lane's command must fetch them]")
    return notes


def _write_pack(clone: Clone, objects: list[str], pack: Path) -> None:
    """Straight to the file, as a tree can be large. A partial clone fetches in one batch."""
    with pack.open("wb") as file:
        packing = subprocess.run(
            ["git", "--no-replace-objects", "pack-objects", "--quiet", "--window=0", "--stdout"],
            cwd=clone.runner.directory,
            env=clone.runner.env,
            input=as_lines(objects),
            stdout=file,
            stderr=subprocess.PIPE,
        )
    if packing.returncode:
        raise GitError(f"git pack-objects failed:\n{without_credentials(decode(packing.stderr))}")


def _uses_lfs(copy: Runner) -> bool:
    search = ("grep", "--cached", "--quiet", "filter=lfs", "--", "*.gitattributes")
    return copy.attempt(*search, env={"GIT_LITERAL_PATHSPECS": "0"}).ok
