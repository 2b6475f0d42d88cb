"""Running a job under bubblewrap, so that it sees only the files that it needs."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from shlex import join, quote
from typing import NamedTuple, Self

from stacktool.ci.executors.output import plain
from stacktool.ci.executors.toolchains import system_paths, toolchain_paths
from stacktool.errors import ConfigError

_CHECK_SECONDS = 60
# There is no --new-session or --die-with-parent: the job has no terminal anyway, and must stay in
# our process group to be given TERM before KILL. It keeps our variables, which are only its own.
_OPTIONS = ("--unshare-all", "--cap-drop", "ALL", "--as-pid-1", "--dev", "/dev", "--proc", "/proc")
# Process 1 of the job. When it ends, the kernel kills all the others, daemons included.
_INIT = """exec 3>&2 2>/dev/null
(exec /bin/sh -c "$1" 2>&3 3>&-)
status=$? ticks=50
kill -s TERM -- -1 &&
    while [ $((ticks -= 1)) -gt 0 ] && kill -s 0 -- -1; do sleep 0.1; done
exit $status"""


class Mount(NamedTuple):
    """A path that the operator lets isolated jobs see."""

    path: Path
    is_writable: bool = False

    @classmethod
    def parse(cls, text: str) -> Self:
        path = Path(os.path.expanduser(re.sub(":r[ow]$", "", text)))  # noqa: PTH111 (never raises)
        if not path.is_absolute() or path == Path("/") or ".." in path.parts:
            raise ConfigError(
                f"The mount {text!r:.100} is not an absolute path below /.",
                "Write it like /data/models, or like ~/.cache/ccache:rw to let jobs write there.",
            )
        return cls(path, text.endswith(":rw"))


class NoIsolation(NamedTuple):
    """Why this machine cannot isolate a job, and how to change that."""

    reason: str
    cure: str


@dataclass(frozen=True)
class Isolation:
    """How one job is confined."""

    program: str
    mounts: tuple[Mount, ...] = ()
    private: tuple[Path, ...] = ()  # hidden even where a folder around them is shown
    has_network: bool = True

    def script(
        self,
        inner: str,
        root: Path | None,
        env: Mapping[str, str],
        devices: Collection[str] = (),
        writable: Collection[Path] = (),
    ) -> str:
        """For any `sh`: run `inner` in the workspace `root`. `devices` are patterns of files.

        The script looks for each path itself, since it may run on a node or as another user.
        """
        lines = [f"set -- {join([*_OPTIONS, *['--share-net'] * self.has_network])}"]
        for path, option in self._layout([*filter(None, [root]), *writable], env):
            if option == "--symlink":
                lines.append(f'set -- "$@" {join([option, str(path.readlink()), str(path)])}')
            else:
                words = join([option, *[str(path)] * (1 if option == "--tmpfs" else 2)])
                lines.append(f'[ -e {quote(str(path))} ] && set -- "$@" {words}')
        if devices:
            bind = '[ -e "$file" ] && set -- "$@" --dev-bind "$file" "$file"'
            lines.append(f"for file in {' '.join(devices)}; do {bind}; done")
        # The operator may have passed a HOME or TMPDIR, which must at least exist.
        folders = (env[name] for name in ("HOME", "TMPDIR") if env.get(name, "").startswith("/"))
        rest = [word for folder in folders for word in ("--dir", folder)]
        rest += ["--chdir", str(root / "checkout") if root else "/"]
        command = join([*rest, "--", "/bin/sh", "-c", _INIT, "stacktool-job", inner])
        return "\n".join([*lines, f'exec {quote(self.program)} "$@" {command}'])

    def _layout(self, own: Collection[Path], env: Mapping[str, str]) -> list[tuple[Path, str]]:
        """What to mount where, outer folders first. Other jobs' folders lie beside its `own`."""
        private = {path.resolve() for path in (*self.private, *(each.parent for each in own))}
        layout = dict.fromkeys((Path("/tmp"), Path("/var/tmp")), "--tmpfs")
        shown = {**system_paths(), **toolchain_paths(env, private)}
        layout |= {path: "--symlink" if is_link else "--ro-bind" for path, is_link in shown.items()}
        allowed = {m.path: "--bind" if m.is_writable else "--ro-bind" for m in self.mounts}
        bound = [*(path for path, is_link in shown.items() if not is_link), *allowed]
        layout |= dict.fromkeys(_inside(private | {Path("/usr/local/etc")}, bound), "--tmpfs")
        layout |= allowed | dict.fromkeys(own, "--bind")
        return [
            (path, option)
            for path, option in sorted(layout.items(), key=lambda pair: pair[0].parts)
            if not (option == "--symlink" and _is_bound_already(path, layout))
        ]


def _inside(private: Collection[Path], bound: Collection[Path]) -> Iterator[Path]:
    """Where the private folders would show within the bound ones."""
    for folder in bound:
        real = folder.resolve()
        yield from (folder / each.relative_to(real) for each in private if real in each.parents)


def _is_bound_already(link: Path, layout: Mapping[Path, str]) -> bool:
    nearest = next((layout[folder] for folder in link.parents if folder in layout), "--tmpfs")
    return nearest != "--tmpfs"


def find_bubblewrap(env: Mapping[str, str], switch_user: Collection[str] = ()) -> str | NoIsolation:
    """The path of a bwrap that works here. `switch_user` begins a command as the jobs' account."""
    if sys.platform != "linux":
        cure = "Run such lanes on Linux, or on Actions."
        return NoIsolation("bubblewrap runs only on Linux", cure)
    folders = (each for each in env.get("PATH", os.defpath).split(":") if each.startswith("/"))
    if (program := shutil.which("bwrap", path=":".join(folders))) is None:
        cure = "Install the package bubblewrap, from your distribution or from conda-forge."
        return NoIsolation("bwrap is not on PATH", cure)
    if error := error_of(Isolation(program).script("true", None, {}), env, switch_user):
        cure = (
            "Allow user namespaces: see the sysctls user.max_user_namespaces and "
            "kernel.apparmor_restrict_unprivileged_userns, or a container's seccomp profile."
        )
        return NoIsolation(f"bwrap does not work here ({error})", cure)
    return program


def error_of(script: str, env: Mapping[str, str], switch_user: Collection[str] = ()) -> str | None:
    """Run a script that only starts bwrap, and return its complaint if it fails."""
    try:
        ended = subprocess.run(
            [*switch_user, "/bin/sh", "-s"],
            cwd="/",
            env={"PATH": env.get("PATH", os.defpath)},
            input=os.fsencode(script),
            capture_output=True,
            timeout=_CHECK_SECONDS,
        )
    except subprocess.TimeoutExpired:
        return "it did not start in time"
    said = " ".join(plain(ended.stderr.decode(errors="replace")).split())[-300:]
    return (said or f"status {ended.returncode}") if ended.returncode else None
