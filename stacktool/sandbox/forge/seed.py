"""Makes the pristine repository that a sandbox starts from and is reset to."""

import contextlib
import os
import shutil
from pathlib import Path

from stacktool.sandbox.errors import SandboxError
from stacktool.sandbox.forge.gitstore import GitFailure, GitStore
from stacktool.sandbox.forge.ref_names import BRANCH_PREFIX

_CONFIG = """\
[core]
\tfsync = none
[gc]
\tauto = 0
[receive]
\tautogc = false
\thideRefs = refs/pull
\tadvertisePushOptions = true
[uploadpack]
\tallowFilter = true
\tallowAnySHA1InWant = true
"""
_README = "# kernels\n\nGPU and TPU kernels.\n"
_FIRST_COMMIT = f"""\
commit refs/heads/main
committer Carol <carol@example.com> 1700000000 +0000
data <<END
Start the kernel library
END
M 100644 inline README.md
data {len(_README)}
{_README}
"""
_SOURCE_HINT = "Give the path of a local git repository with at least one commit."


def create_template(path: Path, source: str | None) -> None:
    git = GitStore(path)
    git.run("init", "--quiet", "--bare", "--template=", "--initial-branch=main")
    with (path / "config").open("a") as config:
        config.write(_CONFIG)
    if source is None:
        git.run("fast-import", "--quiet", stdin=_FIRST_COMMIT.encode())
    else:
        _copy_branches(git, source)


def default_branch(template: Path) -> str:
    return (template / "HEAD").read_text().strip().removeprefix(f"ref: {BRANCH_PREFIX}")


def restore(template: Path, git_dir: Path) -> None:
    def copy(source: str, target: str) -> None:
        # Objects never change, so even a large repository can share them with its template.
        if Path(source).is_relative_to(template / "objects"):
            with contextlib.suppress(OSError):
                os.link(source, target)
                return
        shutil.copyfile(source, target)

    if git_dir.exists():
        shutil.rmtree(git_dir)
    shutil.copytree(template, git_dir, copy_function=copy)


def _copy_branches(git: GitStore, source: str) -> None:
    location = source if source.startswith("file://") else str(Path(source).absolute())
    options = ("--quiet", "--no-tags", "--update-shallow", "--no-write-fetch-head")
    try:
        git.run("fetch", *options, location, "+refs/heads/*:refs/heads/*")
    except GitFailure as failure:
        reason = str(failure).partition("\n")[0].removeprefix("fatal: ") or "it has no branches"
        raise SandboxError(f"Cannot copy {source}: {reason}.", _SOURCE_HINT) from failure
    branches = git.read_refs()
    if not branches:
        raise SandboxError(f"Cannot copy {source}: it has no branches.", _SOURCE_HINT)
    listing = git.lines("ls-remote", "--symref", location, "HEAD")
    checked_out = [line.split()[1] for line in listing if line.startswith("ref: ")]
    candidates = ["refs/heads/main", "refs/heads/master", *checked_out, *branches]
    git.run("symbolic-ref", "HEAD", next(ref for ref in candidates if ref in branches))
