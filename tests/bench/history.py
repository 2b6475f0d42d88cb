"""Generates a long history in the export dialect, with reverts and relands that really are.

python -m tests.bench.history DIR COMMITS
"""

import random
import subprocess
import sys
from collections import deque
from dataclasses import dataclass
from pathlib import Path

SLUG = "acme/kernels"
FIRST_REVISION = 10_000_000
_WORDS = [
    "kernel",
    "tile",
    "warp",
    "stride",
    "embedding",
    "gradient",
    "fuse",
    "launch",
    "buffer",
    "index",
    "table",
    "shard",
    "weight",
    "cache",
    "block",
    "stream",
    "device",
    "layout",
    "offset",
    "pool",
    "the",
    "a",
    "of",
    "for",
    "when",
    "with",
    "is",
    "to",
    "and",
    "in",
    "that",
]


@dataclass(frozen=True)
class Edit:
    number: int
    title: str
    path: str
    before: str
    after: str
    shipit_id: str


class History:
    """About one commit in thirty is a revert or a reland, as in an exported kernel library."""

    def __init__(self, seed=1, files=2000):
        self.count = 0
        self.guarded = []  # the revisions that were reverted on one platform only
        self._random = random.Random(seed)
        self._paths = [f"kernels/{n % 40}/k{n}.cu" for n in range(files)]
        self._contents = {}
        self._recent = deque(maxlen=200)
        self._reverted = []

    def extend(self, directory, commits):
        command = ["git", "-C", str(directory), "fast-import", "--quiet"]
        parent = "from refs/heads/main^0\n" if self.count else ""
        with subprocess.Popen(command, stdin=subprocess.PIPE, text=True) as importer:
            for _ in range(commits):
                self.count += 1
                edit, message = self._next()
                self._contents[edit.path] = edit.after
                person = f"Dev {self.count % 97} <dev{self.count % 97}@example.com>"
                time = 1_500_000_000 + 2000 * self.count
                importer.stdin.write(
                    f"commit refs/heads/main\ncommitter {person} {time} +0000\n"
                    f"data {len(message)}\n{message}{parent}"
                    f"M 644 inline {edit.path}\ndata {len(edit.after)}\n{edit.after}\n"
                )
                parent = ""
        assert importer.returncode == 0

    def _next(self):
        roll = self._random.random()
        target = self._random.choice(self._recent) if self._recent else None
        if roll < 0.03 and target and self._contents[target.path] == target.after:
            return self._revert(target, roll)
        if roll < 0.035 and self._reverted:
            old = self._reverted.pop()
            if self._contents[old.path] == old.before:
                return self._commit(f"Reland {_id(old.number)}", old.path, old.after, "")
        path = self._random.choice(self._paths)
        content = f"// {path}\nint step = {self.count};\n"
        edit, message = self._commit(self._prose(7).capitalize(), path, content, "")
        self._recent.append(edit)
        return edit, message

    def _revert(self, target, roll):
        revision = _id(target.number)
        marks = (
            f"Original commit changeset: {target.shipit_id[:12]}\n\n"
            f"Original Phabricator Diff: {revision}\n\n"
        )
        if roll < 0.003 and target.before.count("\n") == 2:
            self.guarded.append(revision)
            (header, new), old = target.after.splitlines(), target.before.splitlines()[1]
            guarded = f"{header}\n#if USE_ROCM\n{new}\n#else\n{old}\n#endif\n"
            return self._commit(f"Partial revert {revision}", target.path, guarded, marks)
        self._reverted.append(target)
        if roll < 0.02:
            return self._commit(f'Back out "{target.title}"', target.path, target.before, marks)
        return self._commit(f"Revert {revision}: {target.title}", target.path, target.before, "")

    def _commit(self, title, path, content, marks):
        number, shipit_id = self.count, f"{self._random.getrandbits(160):040x}"
        below = "\n" if self._random.random() < 0.01 else " "
        message = (
            f"{title} (#{number})\n\nSummary:\n"
            f"Pull Request resolved: https://github.com/{SLUG}/pull/{number}\n\n"
            + f"X-link: https://github.com/acme/models/pull/{number + 7}\n\n"
            * (number % 2)
            + f"{self._prose(14)}\n{self._prose(self._random.randrange(60))}\n\n{marks}"
            f"Reviewed By: dev{number % 89}\n\nDifferential Revision:{below}{_id(number)}\n\n"
            f"fbshipit-source-id: {shipit_id}\n"
        )
        return Edit(number, title, path, self._contents.get(path, ""), content, shipit_id), message

    def _prose(self, words):
        return " ".join(self._random.choices(_WORDS, k=words))


def _id(number):
    return f"D{FIRST_REVISION + number}"


def generate(directory, commits):
    subprocess.run(["git", "init", "--quiet", "--initial-branch=main", directory], check=True)
    history = History()
    history.extend(directory, commits)
    return history


if __name__ == "__main__":
    generate(Path(sys.argv[1]), int(sys.argv[2]))
