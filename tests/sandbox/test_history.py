"""The in-memory commit graph answers as git does, and keeps a push's cost flat."""

import random

from stacktool.sandbox.forge.gitstore import GitStore
from stacktool.sandbox.forge.history import CommitGraph
from tests.sandbox.actors import in_git_dir


def commit_script(branch, parents):
    script = f"commit refs/heads/{branch}\ncommitter A <a@example.com> 1700000000 +0000\n"
    script += f"data <<END\n{branch}\nEND\n"
    for keyword, parent in zip(("from", "merge"), parents, strict=False):
        script += f"{keyword} refs/heads/{parent}\n"
    return script + "\n"


def test_ancestry_agrees_with_git_on_a_tangle_of_merges(box):
    chance, names, script = random.Random(1), ["main"], ""
    for index in range(40):
        parents = chance.sample(names[-8:], min(len(names), chance.randint(1, 2)))
        script += commit_script(f"c{index}", parents)
        names.append(f"c{index}")
    in_git_dir(box, "fast-import", "--quiet", stdin=script)
    git = GitStore(box.git_dir)
    history, commits = CommitGraph(git), sorted(git.read_refs().values())
    ancestors = {oid: set(git.lines("rev-list", oid)) for oid in commits}
    for base in commits:
        for head in commits:
            assert history.contains(base, head) == (head in ancestors[base])
            assert set(history.commits_between(base, head)) == ancestors[head] - ancestors[base]
            common, best = ancestors[base] & ancestors[head], history.merge_base(base, head)
            assert [oid for oid in common if best in ancestors[oid]] == [best]


def test_git_processes_do_not_grow_with_the_refs_in_a_push(box, author, monkeypatch):
    heads = [f"head{index}" for index in range(8)]
    script = "".join(commit_script(head, ["main"]) for head in heads)
    script += "".join(commit_script(f"next-{head}", [head]) for head in heads)
    in_git_dir(box, "fast-import", "--quiet", stdin=script)
    for head in heads:
        author.open_pull(head, "main")
    author.push(warm="HEAD")
    spawned, spawn = [], GitStore._spawn
    monkeypatch.setattr(GitStore, "_spawn", lambda *args: spawned.append(args) or spawn(*args))

    def cost_of_moving(branches):
        spawned.clear()
        author.push(**{branch: f"origin/next-{branch}" for branch in branches})
        return len(spawned)

    assert cost_of_moving(heads[:1]) == cost_of_moving(heads[1:]) > 0
