"""How many lane runs the life of a ten-commit stack takes. Run by `make bench`."""

import os
import tempfile
from pathlib import Path
from typing import NamedTuple

from stacktool.sandbox import Sandbox
from tests.support.ci import Runs, lane, set_lanes
from tests.support.github import GitHubWebsite, open_session
from tests.support.person import Person

LANES = ("cuda", "rocm", "tpu")
FOLDERS = ["cuda"] * 3 + ["rocm"] * 2 + ["tpu"] * 2 + ["common"] + ["docs"] * 2


class Cost(NamedTuple):
    event: str
    every_lane: int  # on every head that was pushed
    by_paths: int
    taken: int  # as the lanes themselves logged it


class Life(list):
    @property
    def totals(self):
        return tuple(map(sum, list(zip(*self, strict=True))[1:]))


def replay_life(author, colleague, folder):
    github, life = author.github, Life()
    set_lanes(author, *map(lane, LANES))
    runs = Runs(folder).counted_for(author)
    heads = set()

    def submit(event):
        author.submit("--ci")
        pushed = [pull for pull in github.pulls() if pull["head"]["sha"] not in heads]
        heads.update(pull["head"]["sha"] for pull in pushed)
        touched = [{path.split("/")[0] for path in github.files(p["number"])} for p in pushed]
        by_paths = sum(bool({name, "common"} & folders) for folders in touched for name in LANES)
        life.append(Cost(event, len(pushed) * len(LANES), by_paths, len(runs.new())))

    for number, name in enumerate(FOLDERS, 1):
        author.commit(f"Change {number}", {f"{name}/{number}": "first\n"})
    submit("submit")
    author.amend({"cuda/1": "second\n"}, at="HEAD~9")
    submit("amend 1")
    author.amend(at="HEAD~6", replace=("Change 4", "Better change 4"))
    submit("reword 4")
    for number in range(3):
        colleague.push_to_trunk("Docs", {f"docs/trunk-{number}": "words\n"})
        author.rebase_on_trunk()
        submit("rebase")
    author.amend({"docs/9": "second\n"}, at="HEAD~")
    submit("amend 9")
    assert set(author.run("land", "--json").column("action")) == {"landed"}
    life.append(Cost("land", 0, 0, len(runs.new())))
    return life


def main():
    with tempfile.TemporaryDirectory() as name, Sandbox(Path(name, "sandbox")) as sandbox:
        os.environ |= {"HOME": name, "GIT_CONFIG_NOSYSTEM": "1"}
        with open_session(sandbox) as session:
            github = GitHubWebsite(sandbox, session)
            people = [Person.cloning(github, who, Path(name, who)) for who in ("alice", "bob")]
            life = replay_life(*people, name)
    print(f"{'':10}{'every lane':>12}{'path filters':>14}{'stacktool':>11}")
    for cost in (*life, Cost("total", *life.totals)):
        print(f"{cost.event:10}{cost.every_lane:12}{cost.by_paths:14}{cost.taken:11}")


if __name__ == "__main__":
    main()
