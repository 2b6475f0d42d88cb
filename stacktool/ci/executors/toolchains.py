"""The system's and the toolchains' files, which an isolated job may read.

Of each path, `system_paths` and `toolchain_paths` say whether it is shown as a link, not followed.
"""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from glob import glob
from pathlib import Path
from typing import NamedTuple

_TOP_FOLDERS = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/sys")
_VENDORS = "/opt/rocm* /opt/amdgpu* /opt/cuda* /opt/nvidia /opt/intel /opt/rh /nix/store /gnu/store"
# The rest of /etc holds keys, and the passwords of proxies and package indexes.
_IN_ETC = """alternatives ld.so.* passwd group nsswitch.conf hosts host.conf resolv.conf gai.conf
    services protocols localtime timezone locale.alias *-release debian_version mime.types fonts
    terminfo ssl/certs ssl/cert.pem ssl/openssl.cnf pki/ca-trust pki/tls/certs/ca-* pki/tls/cert.pem
    pki/tls/openssl.cnf ca-certificates crypto-policies python3* java* perl OpenCL vulkan
    libibverbs.d"""
_USER_NAMES = "/var/lib/sss/pipes/nss"  # where users are in LDAP
# Of a prefix such as a venv, conda or CUDA. Its settings and caches, beside these, hold tokens.
_IN_A_PREFIX = """bin sbin lib lib32 lib64 libexec include share pyvenv.cfg *-linux-gnu nvvm
    targets extras llvm amdgcn"""
_BESIDE_SHIMS = "shims bin libexec versions version pyenv.d plugins installs"
# Files that mark a folder as a toolchain, and the parts of it that are then shown.
_TOOLCHAINS = {
    "conda-meta": f"{_IN_A_PREFIX} condabin ssl",
    "pyvenv.cfg lib*/py*/os.py lib/rustlib lib/node_modules include/node .spack": _IN_A_PREFIX,
    "bin/nvcc lib*/libcudart.so* bin/hipcc lib*/libamdhip64.so* lib/clang lib*/gcc": _IN_A_PREFIX,
    "shims/../versions shims/../installs": _BESIDE_SHIMS,  # pyenv, rbenv, asdf, mise
    "bin/cargo bin/rustup": "bin ../.rustup/toolchains ../.rustup/settings.toml",
    "bin/javac": "bin lib conf include release",
    "bin/gofmt": "bin lib pkg/tool pkg/include src VERSION go.env",
    "../node_modules/.bin": "../node_modules",
}
# ~/.local also holds the user's own scripts, keyrings and shell histories.
_IN_USER_BASE = """lib*/python* lib*/libpython* include/python* bin/python* bin/uv bin/uvx bin/mise
    bin/micromamba"""
_MOST_LINKS = 8


class Toolchain(NamedTuple):
    """A prefix such as a venv, and those of its files and folders that programs need."""

    prefix: Path
    parts: list[Path]


def system_paths() -> dict[Path, bool]:
    patterns = [*_VENDORS.split(), _USER_NAMES, *(f"/etc/{name}" for name in _IN_ETC.split())]
    found = (Path(path) for pattern in patterns for path in glob(pattern))  # noqa: PTH207
    top = {Path(name): Path(name).is_symlink() for name in _TOP_FOLDERS}
    return top | dict.fromkeys(found, False)


def toolchain_paths(
    env: Mapping[str, str], private: Collection[Path], scratch: Collection[Path] = ()
) -> dict[Path, bool]:
    """The folders on PATH and LD_LIBRARY_PATH, and what their programs need to start.

    In a `private` folder, only known toolchains. Never a folder around that, or around `scratch`.
    """
    system, closed = system_paths(), [*private, *scratch]
    shown: dict[Path, bool] = {}
    links: list[Path] = []
    for folder in searched_folders(env, closed):
        if _is_system(folder, system, closed) or _holds(folder, closed):
            continue
        toolchain = toolchain_around(folder, closed)
        if is_within(folder, private) or is_within(folder.resolve(), private):
            parts = toolchain.parts if toolchain else []
            links += links_in(folder)
        else:
            shown[folder] = False
            patterns = {"bin": _IN_A_PREFIX, "shims": _BESIDE_SHIMS}.get(folder.name, "")
            parts = [] if _holds(folder.parent, closed) else _matching(folder.parent, patterns)
            parts += toolchain.parts if toolchain else []
        for path in parts:
            shown.setdefault(path, path.is_symlink())
    bound = [*system, *(path for path, is_link in shown.items() if not is_link)]
    shown |= {link: True for link in links if is_within(Path(os.path.realpath(link)), bound)}
    return {
        path: is_link
        for path, is_link in shown.items()
        if ".git" not in path.parts and not _holds(path, closed)
        if not any(parent in shown for parent in path.parents)
    }


def searched_folders(env: Mapping[str, str], private: Collection[Path]) -> Iterator[Path]:
    """The folders on PATH and LD_LIBRARY_PATH, and those that their programs link to."""
    pending = [*_folders(env.get("PATH", "")), *_folders(env.get("LD_LIBRARY_PATH", ""))]
    system, seen = system_paths(), set[Path]()
    while pending:
        if (folder := pending.pop()) not in seen:
            seen.add(folder)
            yield folder
            pending.append(folder.resolve())
            if not _is_system(folder, system, private):
                pending += _linked_folders(folder)


def toolchain_around(folder: Path, private: Collection[Path]) -> Toolchain | None:
    """The nearest one. A private folder is never one itself, whatever it holds."""
    for prefix in folder.parents:
        if _holds(prefix, private):
            break
        if prefix.name == ".local":
            if folder.parent != prefix:
                break
            return Toolchain(prefix, [*_matching(prefix, _IN_USER_BASE), *_pip_scripts(prefix)])
        for marks, patterns in _TOOLCHAINS.items():
            if any(mark.is_relative_to(prefix) for mark in _matching(prefix, marks)):
                return Toolchain(prefix, _matching(prefix, patterns))
    return None


def git_folders(shown: Iterable[Path]) -> Iterator[Path]:
    """The repositories among these folders and their subfolders, such as pyenv's plugins."""
    for folder in shown:
        for path in _matching(folder, ".git */.git"):
            if path.is_dir() and not any(map(Path.is_symlink, {path, path.parent} - {folder})):
                yield path


def is_within(path: Path, folders: Iterable[Path]) -> bool:
    return any(map(path.is_relative_to, folders))


def links_in(folder: Path) -> list[Path]:
    with suppress(OSError), os.scandir(folder) as entries:
        return [Path(entry) for entry in entries if entry.is_symlink()]
    return []


def _is_system(folder: Path, system: Collection[Path], private: Collection[Path]) -> bool:
    """A home may lie in a system folder, as /usr/home does."""
    homes = (each for each in private if folder.is_relative_to(each))
    return is_within(folder, system) and not any(is_within(each, system) for each in homes)


def _holds(folder: Path, private: Collection[Path]) -> bool:
    real = os.path.realpath(folder)
    return any(each.is_relative_to(real) or each.is_relative_to(folder) for each in private)


def _folders(search_path: str) -> list[Path]:
    absolute = (each for each in search_path.split(":") if each.startswith("/"))
    return [Path(os.path.normpath(each)) for each in absolute if os.path.isdir(each)]  # noqa: PTH112


def _matching(prefix: Path, patterns: str) -> list[Path]:
    found = (name for each in patterns.split() for name in glob(each, root_dir=prefix))  # noqa: PTH207
    return [Path(os.path.normpath(prefix / name)) for name in found]


def _pip_scripts(user_base: Path) -> Iterator[Path]:
    """The programs that `pip install --user` put beside the user's own."""
    for record in _matching(user_base, "lib*/python*/site-packages/*.dist-info/RECORD"):
        with suppress(OSError):
            listed = record.read_text(errors="replace")
            for name in re.findall(r"(?m)^\.\./\.\./\.\./bin/(\w[^/,]*),", listed):
                yield user_base / "bin" / name


def _linked_folders(folder: Path) -> Iterator[Path]:
    """The `bin` folders that its programs link to, as pipx's do, and a venv's interpreter."""
    try:
        for link in links_in(folder):
            for _ in range(_MOST_LINKS):
                link = Path(os.path.normpath(link.parent / link.readlink()))
                if link.parent.name == "bin" and os.access(link, os.X_OK):
                    yield link.parent
                if not os.path.islink(link):  # noqa: PTH114 (never raises)
                    break
        settings = (folder.parent / "pyvenv.cfg").read_text(errors="replace")
    except OSError:
        return
    homes = (line.partition("=")[2].strip() for line in settings.split("\n") if line[:4] == "home")
    yield from (home for home in _folders(":".join(homes)) if home.name == "bin")
