"""The system's and the toolchains' files, which an isolated job may read.

Both functions say of each path whether it is to be shown as a link, and not followed.
"""

import os
from collections.abc import Collection, Iterator, Mapping
from glob import glob
from pathlib import Path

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
_IN_A_PREFIX = """bin sbin lib lib32 lib64 libexec include share ssl pyvenv.cfg *-linux-gnu nvvm
    targets llvm amdgcn"""
_BESIDE_SHIMS = "shims bin libexec versions version pyenv.d plugins installs"
_MOST_LINKS = 8


def system_paths() -> dict[Path, bool]:
    patterns = [*_VENDORS.split(), _USER_NAMES, *(f"/etc/{name}" for name in _IN_ETC.split())]
    found = (Path(path) for pattern in patterns for path in glob(pattern))  # noqa: PTH207
    top = {Path(name): Path(name).is_symlink() for name in _TOP_FOLDERS}
    return top | dict.fromkeys(found, False)


def toolchain_paths(env: Mapping[str, str], private: Collection[Path]) -> dict[Path, bool]:
    """The folders on PATH and LD_LIBRARY_PATH, and what their programs need to start."""
    system = [path for path, is_link in system_paths().items() if not is_link]
    shown: dict[Path, bool] = {}

    def is_shown(path: Path) -> bool:
        return any(map(path.is_relative_to, [*system, *map(Path, _TOP_FOLDERS)]))

    def holds_private(folder: Path) -> bool:
        return any(each.is_relative_to(folder.resolve()) for each in private)

    def is_private_in_system(folder: Path) -> bool:
        return any(folder.is_relative_to(each) and is_shown(each) for each in private)

    pending = [*_folders(env.get("PATH", "")), *_folders(env.get("LD_LIBRARY_PATH", ""))]
    seen = set[Path]()
    while pending:
        if (folder := pending.pop()) in seen or holds_private(folder):
            continue
        seen.add(folder)
        pending.append(folder.resolve())
        if is_shown(folder) and not is_private_in_system(folder):
            continue
        shown[folder] = False
        if not holds_private(folder.parent):
            for path in _rest_of_prefix(folder):
                shown.setdefault(path, path.is_symlink())
        pending += _linked_folders(folder)
    return {
        path: is_link
        for path, is_link in shown.items()
        if not holds_private(path) and not any(parent in shown for parent in path.parents)
    }


def _folders(search_path: str) -> list[Path]:
    absolute = (each for each in search_path.split(":") if each.startswith("/"))
    return [Path(os.path.normpath(each)) for each in absolute if os.path.isdir(each)]  # noqa: PTH112


def _rest_of_prefix(folder: Path) -> Iterator[Path]:
    prefix = folder.parent
    patterns = {"bin": _IN_A_PREFIX, "shims": _BESIDE_SHIMS}.get(folder.name, "")
    for pattern in patterns.split():
        # ~/.local/share is where keyrings and shell histories are kept.
        if (prefix.name, pattern) != (".local", "share"):
            yield from prefix.glob(pattern)


def _linked_folders(folder: Path) -> Iterator[Path]:
    """The `bin` folders that its programs link to, as pipx's do, and a venv's interpreter."""
    try:
        with os.scandir(folder) as entries:
            links = [Path(entry) for entry in entries if entry.is_symlink()]
        for link in links:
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
