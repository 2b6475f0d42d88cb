"""Finding what would make a job load the user's working tree in place of its own checkout."""

import os
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from glob import glob
from pathlib import Path
from typing import NamedTuple

from stacktool.ci.executors.toolchains import (
    is_within,
    links_in,
    searched_folders,
    system_paths,
    toolchain_around,
)
from stacktool.git.clone import Clone

SEARCH_PATHS = (
    "PATH",
    "PYTHONPATH",
    "LD_LIBRARY_PATH",
    "LIBRARY_PATH",
    "CPATH",
    "CMAKE_PREFIX_PATH",
    "PKG_CONFIG_PATH",
    "NODE_PATH",
    "CLASSPATH",
    "PERL5LIB",
    "RUBYLIB",
)
_ENVIRONMENTS = ("pyvenv.cfg", "conda-meta")
_SITES = "lib*/py*/*-packages"
# What setuptools, hatch, poetry, flit, uv, meson-python and scikit-build leave in site-packages.
_EDITABLE = re.compile(r".*\.(pth|egg-link)|_(?>.*?editable).*\.py")
_QUOTED_PATH = re.compile(r"""['"](/[^'"\n]+)['"]""")


class ClonePath(NamedTuple):
    """A path in a working tree of the clone, from which a job would load code."""

    source: str  # the variable, or the file of an editable install, that names it
    worktree: Path
    spelling: Path  # of the working tree; another one if the path leads through a link
    relative: Path


def worktrees_of(clone: Clone) -> list[Path]:
    """All of them, since one venv often serves several."""
    found = [clone.worktree, clone.common_dir.parent if clone.common_dir.name == ".git" else None]
    for file in clone.common_dir.glob("worktrees/*/gitdir"):
        with suppress(OSError):
            found.append((file.parent / os.fsdecode(file.read_bytes()).rstrip("\n")).parent)
    return list(dict.fromkeys(_real(folder) for folder in found if folder))


def environments_in(worktrees: Collection[Path], env: Mapping[str, str]) -> list[Path]:
    """Such as `.venv`, which a job still needs. Any other prefix may be a build of the code."""
    inside = (each for each in searched_folders(env, worktrees) if is_within(each, worktrees))
    found = filter(None, (toolchain_around(folder, worktrees) for folder in inside))
    return [
        prefix
        for prefix in dict.fromkeys(toolchain.prefix for toolchain in found)
        if prefix.name == "node_modules" or any((prefix / mark).exists() for mark in _ENVIRONMENTS)
    ]


def find_clone_paths(worktrees: Collection[Path], env: Mapping[str, str]) -> list[ClonePath]:
    """`env` is the job's."""
    environments = list(map(_real, environments_in(worktrees, env)))
    found = []
    for source, path in _loaded_paths(env):
        real = _real(path)
        around = [each for each in worktrees if real.is_relative_to(each)]
        if around and not is_within(real, environments):
            worktree = max(around, key=lambda each: len(each.parts))
            spellings = (each for each in (path, *path.parents) if _real(each) == worktree)
            spelling = next(spellings, worktree)
            found.append(ClonePath(source, worktree, spelling, real.relative_to(worktree)))
    return found


def _loaded_paths(env: Mapping[str, str]) -> Iterator[tuple[str, Path]]:
    """Where programs and modules are looked for, each with the variable or file that says so."""
    for name in SEARCH_PATHS:
        absolute = (each for each in env.get(name, "").split(":") if each.startswith("/"))
        yield from ((name, Path(os.path.normpath(each))) for each in absolute)
    system, folders = system_paths(), list(searched_folders(env, ()))
    for folder in folders:
        if not is_within(folder, system):
            yield from ((str(link), link) for link in links_in(folder))
    for site in dict.fromkeys(map(_real, _site_folders(folders, env))):
        yield from ((str(link), link) for link in links_in(site))
        for name in filter(_EDITABLE.fullmatch, sorted(glob("*", root_dir=site))):  # noqa: PTH207
            yield from ((str(site / name), path) for path in _paths_in(site / name))


def _site_folders(folders: Collection[Path], env: Mapping[str, str]) -> Iterator[Path]:
    """Those of each Python that the job could start by name."""
    patterns = {"bin": _SITES, "shims": f"versions/*/{_SITES} installs/python/*/{_SITES}"}
    prefixes = [(folder.parent, patterns.get(folder.name, "")) for folder in folders]
    if user_base := env.get("PYTHONUSERBASE") or (env.get("HOME") and f"{env['HOME']}/.local"):
        prefixes.append((Path(user_base), _SITES))
    for prefix, wanted in prefixes:
        for pattern in wanted.split():
            yield from (prefix / name for name in glob(pattern, root_dir=prefix))  # noqa: PTH207


def _paths_in(file: Path) -> Iterator[Path]:
    try:
        text = os.fsdecode(file.read_bytes()).replace("\0", "")
    except OSError:
        return
    for line in map(str.strip, text.splitlines()):
        is_code = file.suffix == ".py" or line.startswith(("import ", "import\t"))
        if line and not line.startswith("#"):
            for name in _QUOTED_PATH.findall(line) if is_code else [line]:
                yield Path(os.path.normpath(file.parent / name))


def _real(path: Path) -> Path:
    """Unlike `resolve`, it does not raise for a loop of links."""
    return Path(os.path.realpath(path))
