"""How fast `revert` finds a change 5,000 commits back, and what stands on it."""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.bench.history import generate
from tests.bench.ledger import STACKTOOL, measure, run

BELOW = 5_000
ABOVE = 5_000


def kernel(**changed):
    return "".join(f"int v{n} = {changed.get(f'v{n}', n)};\n" for n in range(400))


def main():
    with tempfile.TemporaryDirectory(prefix="stacktool-bench-") as name:
        directory = Path(name, "kernels")
        print(f"Generating {BELOW + ABOVE:,} commits", file=sys.stderr)
        history = generate(directory, BELOW)

        def git(*args):
            subprocess.run(["git", "-C", directory, *args], check=True, stdout=subprocess.DEVNULL)

        def land(revision, text, more=""):
            git("reset", "--hard")
            (directory / "hot.cu").write_text(text)
            git("add", "hot.cu")
            git("commit", "-m", f"Tune\n\n{more}\n\nDifferential Revision: D{revision}")

        git("config", "user.name", "Mona")
        git("config", "user.email", "mona@example.com")
        git("config", "gc.auto", "0")
        # Of 50 later edits to the target's file, one conflicts and one says that it depends.
        values = {}
        land(1, kernel())
        values |= {"v10": "fix", "v20": "fix"}
        land(2, kernel(**values))
        for step in range(50):
            history.extend(directory, ABOVE // 50 - 1)
            values["v20" if step == 25 else f"v{100 + 4 * step}"] = "later"
            land(10 + step, kernel(**values), "Depends on D2" if step == 40 else "")

        def forget():
            shutil.rmtree(directory / ".git/stacktool", ignore_errors=True)

        revert = [STACKTOOL, "revert", "D2", "-m", "NaN", "--dry-run"]
        whole = [*revert, "--with-dependents"]
        found = json.loads(subprocess.check_output([*whole, "--json"], cwd=directory))
        assert [each["revision"] for each in found["dependents"]] == ["D35", "D50"]
        cases = {
            "revert --with-dependents, first": (whole, 5, forget),
            "revert --with-dependents, later": (whole, 9),
            "revert --hunk, later": ([*revert, "--hunk", "hot.cu:1"], 9),
        }
        run(directory, whole)
        for label, case in cases.items():
            print(f"{label:33}{measure(directory, *case)}")


if __name__ == "__main__":
    main()
