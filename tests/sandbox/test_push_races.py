"""Eight clients that all saw the same tip push to it at once."""

import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from stacktool.sandbox.web.receive_pack import PushRequest

RACERS = 8


@pytest.mark.parametrize(
    ("options", "is_protected"),
    [
        ((), True),
        (("--atomic",), False),
        (("--force-with-lease",), False),
        (("--atomic", "--force-with-lease"), True),
    ],
)
def test_exactly_one_racing_push_wins(box, author, monkeypatch, options, is_protected):
    if is_protected:
        box.protect("main")
    commits = [author.git("commit-tree", "-p", "@", "-m", str(n), "@:") for n in range(RACERS)]
    everyone, parse = threading.Barrier(RACERS, timeout=60), PushRequest.parse

    def parse_together(body):
        everyone.wait()  # So that none learns of its loss from the list of refs.
        return parse(body)

    def push(commit):
        refspecs = [f"{commit}:refs/heads/main", f"{commit}:refs/heads/side/{commit}"]
        command = ["git", "push", *options, "origin", *refspecs]
        return subprocess.run(
            command, cwd=author.clone, env=author.env, capture_output=True, text=True
        )

    monkeypatch.setattr(PushRequest, "parse", parse_together)
    with ThreadPoolExecutor(RACERS) as pool:
        results = dict(zip(commits, pool.map(push, commits), strict=True))
    (winner,) = (commit for commit, result in results.items() if result.returncode == 0)
    branches = author.branches()
    assert branches.pop("main") == winner
    assert set(branches.values()) == ({winner} if "--atomic" in options else set(commits))
    del results[winner]
    for result in results.values():
        assert f"cannot lock ref 'refs/heads/main': is at {winner}" in result.stderr
