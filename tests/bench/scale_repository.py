"""The large repository of the scale benchmark. It is generated once, and kept under .tools/."""

import os
import random
import shutil
import subprocess
import sys
from pathlib import Path

from tests.bench.history import History

COMMITS, FILES, SLOTS = 100_000, 20_000, 10_000  # a slot has three branches

_CACHE = Path(__file__).parents[2] / ".tools" / f"scale-v1-{COMMITS}-{FILES}-{SLOTS}.git"
_USERS = ["alice", "alice", *(f"dev{n}" for n in range(18))]
_NEWEST_FORKS = 5_000
_SORTED = "# pack-refs with: peeled fully-peeled sorted \n"


def git(directory, *args, stdin=None):
    command = ["git", "-C", str(directory), *args]
    return subprocess.run(command, input=stdin, check=True, text=True, capture_output=True).stdout


def path_of(number):
    return f"kernels/{number % 40}/k{number}.cu"


def commit_text(ref, message, files, parent="", mark=None):
    """For `git fast-import`."""
    lines = [f"commit {ref}", *([f"mark :{mark}"] if mark else [])]
    lines += ["committer Dev <dev@example.com> now", f"data {len(message)}", message]
    lines += [f"from {parent}"] if parent else []
    for path, content in files.items():
        lines += [f"M 644 inline {path}", f"data {len(content)}", content]
    return "\n".join(lines) + "\n"


def import_commits(directory, texts, *options):
    git(directory, "fast-import", "--quiet", "--date-format=now", *options, stdin="".join(texts))


def add_files(directory, count):
    files = {path_of(n): f"// {path_of(n)}\nint step = 0;\n" for n in range(count)}
    text = commit_text("refs/heads/main", "Reset the steps", files, "refs/heads/main^0")
    import_commits(directory, [text])


class LargeRepository:
    def __init__(self):
        if not _CACHE.exists():
            print(f"Generating {COMMITS:,} commits into {_CACHE}", file=sys.stderr)
            draft = _CACHE.with_suffix(".new")
            shutil.rmtree(draft, ignore_errors=True)
            _generate(draft)
            draft.rename(_CACHE)
        rows = (line.split() for line in (_CACHE / "packed-refs").read_text().splitlines()[1:])
        self._tips = {ref.removeprefix("refs/heads/"): oid for oid, ref in rows}
        self._trunk_packs = (_CACHE / "trunk-packs").read_text().split()

    def copy_to(self, git_dir, prefix, *, whole=True):
        """As a clone would have it: all branches under `prefix`, or only the trunk."""
        for file in (_CACHE / "objects/pack").iterdir():
            if whole or file.name in self._trunk_packs:
                try:
                    os.link(file, git_dir / "objects/pack" / file.name)
                except OSError:
                    shutil.copy(file, git_dir / "objects/pack")
        (git_dir / prefix / "main").unlink(missing_ok=True)
        _pack_refs(git_dir, prefix, self._tips if whole else {"main": self._tips["main"]})


def _generate(directory):
    directory.mkdir(parents=True)
    git(directory, "init", "--quiet", "--bare", "--initial-branch=main")
    History(files=FILES).extend(directory, COMMITS - 1)
    add_files(directory, FILES)
    packs = (file.name for file in (directory / "objects/pack").iterdir())
    (directory / "trunk-packs").write_text("\n".join(packs))
    forks = git(directory, "rev-list", f"--max-count={_NEWEST_FORKS}", "main").split()
    chance, names, texts = random.Random(1), [], []
    for number in range(SLOTS):
        slot = f"gh/{_USERS[number % len(_USERS)]}/{number + 1}"
        fork, edit = chance.choice(forks), {path_of(chance.randrange(FILES)): f"// {slot}\n"}
        base = f":{len(names) + 1}"
        for kind, files, parent in (("base", {}, fork), ("head", edit, base), ("orig", edit, fork)):
            names.append(f"{slot}/{kind}")
            # One ref for all, since git would write each branch as a file of its own.
            texts.append(commit_text("refs/draft", names[-1], files, parent, len(names)))
    import_commits(directory, texts, f"--export-marks={directory / 'marks'}")
    marks = (line[1:].split() for line in (directory / "marks").read_text().splitlines())
    tips = {names[int(mark) - 1]: oid for mark, oid in marks}
    for loose in ("refs/draft", "refs/heads/main"):
        (directory / loose).unlink()
    _pack_refs(directory, "refs/heads/", {**tips, "main": forks[0]})


def _pack_refs(git_dir, prefix, tips):
    lines = (f"{tips[name]} {prefix}{name}\n" for name in sorted(tips))
    (git_dir / "packed-refs").write_text(_SORTED + "".join(lines))
