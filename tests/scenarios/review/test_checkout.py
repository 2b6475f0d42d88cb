"""`checkout` and `cherry-pick`: others' commits come in, and nothing of one's own is lost."""

import shutil

import pytest

AUTHOR = ("log", "-2", "--format=%an %ae %ad")


def work_in_progress(person):
    return person.git("diff"), person.git("diff", "--cached"), person.git("status", "--short")


def start_work(person):
    person.write({"README.md": "staged\n", "notes": "untracked\n"})
    person.git("add", "README.md")
    person.write({"README.md": "unstaged\n"})
    return work_in_progress(person)


def test_checkout_amend_and_submit_continue_the_authors_pull_requests(alice, bob, github, tmp_path):
    alice.submitted_stack("A", "B")
    bob.git("worktree", "add", "-b", "side", tmp_path / "linked")
    bob = bob.at(tmp_path / "linked")
    work = start_work(bob)
    bob.write({"a.txt": "in the way\n"})
    assert "uncommitted work in a.txt" in bob.refused("checkout", 2)
    (bob.path / "a.txt").unlink()
    bob.refused("checkout", 2, "--dry-run", expect=0)

    done = bob.run("checkout", github.pull(2)["html_url"], "--same-base", "--json")
    assert (done.column("pr"), done.json["branch"]) == ([1, 2], None)
    assert (bob.head(), work_in_progress(bob)) == (alice.head(), work)
    assert (bob.head("side"), bob.head("@{-1}")) == (bob.head("main"),) * 2
    assert bob.run("checkout", 2, "--json").column("action") == ["unchanged"] * 2

    bob.git("reset", "--hard")
    bob.amend({"b.txt": "by bob\n"})
    submitted = bob.submit()
    assert (submitted.column("pr"), submitted.column("action")[1]) == ([1, 2], "updated")
    assert github.git(*AUTHOR, "gh/alice/2/orig") == alice.git(*AUTHOR)

    bob.push_to_trunk("Elsewhere")
    assert "--same-base was given" in bob.refused("checkout", 2, "--same-base")
    bob.stack("Loose")
    assert "git branch NAME" in bob.run("checkout", 1).err


@pytest.mark.long
def test_an_ordinary_pull_request_gets_a_branch_unless_that_would_cost_something(
    alice, bob, github, sandbox, tmp_path
):
    def update(text):
        alice.amend({"a.txt": text})
        alice.git("push", "--force", "origin", "topic")

    alice.stack("A")
    alice.git("push", "origin", "topic")
    github.rest("POST", "pulls", "alice", title="Plain", head="topic", base="main")
    assert bob.run("checkout", 1, "--json").json["branch"] == "topic"
    update("a2\n")
    bob.run("checkout", 1)
    assert (bob.head("topic"), work_in_progress(bob)) == (alice.head(), ("", "", ""))

    before = alice.head()
    update("a3\n")
    bob.git("worktree", "add", "--detach", tmp_path / "linked")
    linked = bob.at(tmp_path / "linked")
    assert f"is checked out in {bob.path}" in linked.run("checkout", 1).err
    assert (bob.head("topic"), linked.head()) == (before, alice.head())

    bob.stack("Mine")
    mine = bob.head()
    assert "+mine" in bob.run("diff", "--local").out
    assert "has commits that #1 lacks" in bob.run("checkout", 1).err
    assert (bob.head("topic"), bob.head()) == (mine, alice.head())

    alice.git("switch", "main")
    alice.stack("F", "G")
    sandbox.propose_from_fork("mallory", alice.path, "main", "From a fork", "")
    assert bob.run("checkout", 2, "--json").json["branch"] is None
    assert bob.run("diff", "--json").column("files") == [["f.txt", "g.txt"]]
    bob.git("switch", "topic")
    assert bob.run("cherry-pick", 2, "--json").column("title") == ["F", "G"]


@pytest.mark.long
def test_a_shallow_clone_gets_the_stack_and_its_large_files(alice, bob, clone_as):
    if not shutil.which("git-lfs"):
        pytest.skip("git-lfs is not installed")
    alice.git("lfs", "install")
    alice.git("lfs", "track", "*.png")
    alice.git("add", ".gitattributes")
    alice.commit("A", {"a.png": b"picture"})
    alice.submit()
    bob.push_to_trunk("Elsewhere")
    carol = clone_as("carol", "--depth=1")
    carol.git("config", "attr.tree", "")  # Else git may ignore a `.gitattributes` that arrives.

    for command in ("cherry-pick", "checkout"):
        carol.git("switch", "--detach", "origin/main")
        assert carol.run(command, 1, "--json").column("pr") == [1]
        assert (carol.path / "a.png").read_bytes() == b"picture"


@pytest.mark.long
def test_cherry_pick_takes_one_pull_request_or_its_stack_once(alice, bob):
    alice.submitted_stack("A", "B", "C")
    bob.stack("Mine")
    work = start_work(bob)
    assert "--no-fetch" in bob.refused("cherry-pick", 2, "--no-fetch")
    bob.refused("cherry-pick", 2, "--dry-run", expect=0)

    assert bob.run("cherry-pick", 2, "--no-fetch", "--json").column("action") == ["picked"]
    assert bob.message() == alice.message("HEAD~")
    picked = bob.run("cherry-pick", 3, "-s", "--json")
    assert picked.column("action") == ["picked", "unchanged", "picked"]
    assert bob.git("log", "-4", "--format=%s %ae").split("\n") == [
        f"{title} {person.git('var', 'GIT_AUTHOR_IDENT').split('<')[1].split('>')[0]}"
        for title, person in [("C", alice), ("A", alice), ("B", alice), ("Mine", bob)]
    ]
    assert work_in_progress(bob) == work
    bob.refused("cherry-pick", 3, "--stack", expect=0)

    alice.amend({"c.txt": "c2\n"})
    alice.submit()
    assert "another version of #3" in bob.refused("cherry-pick", 3)
    bob.run("undo")
    assert (bob.message(), work_in_progress(bob)) == (alice.message("HEAD~"), work)


@pytest.mark.long
def test_a_conflict_goes_to_git_unless_there_is_uncommitted_work(alice, bob):
    alice.submitted_stack("A", "B", "C")
    bob.commit("Mine", {"b.txt": "mine\n"})
    start, work = bob.head(), start_work(bob)
    assert "nothing was changed" in bob.refused("cherry-pick", 3, "--stack", expect=4)
    assert work_in_progress(bob) == work
    bob.git("reset", "--hard")

    assert "#2 conflicts with main in b.txt" in bob.run("cherry-pick", 3, "--stack", expect=4).err
    assert "cherry-pick is waiting" in bob.refused("checkout", 1)
    bob.git("cherry-pick", "--abort")
    assert bob.head() == start

    bob.run("cherry-pick", 3, "--stack", expect=4)
    bob.write({"b.txt": "both\n"})
    bob.git("add", "b.txt")
    bob.git("cherry-pick", "--continue")
    assert bob.git("log", "--format=%s", f"{start}..").split() == ["C", "B", "A"]


def test_a_submodule_is_a_clone_like_any_other(alice, bob, sandbox):
    alice.submitted_stack("A")
    bob.git("submodule", "add", sandbox.clone_url, "inner")
    inner = bob.at(bob.path / "inner")
    inner.run("cherry-pick", 1)
    assert (inner.head("main"), bob.head()) == (alice.head(), bob.head("origin/main"))
    assert inner.run("diff", "--json").column("files") == [["a.txt"]]


@pytest.mark.long
def test_a_pull_request_cannot_run_its_hooks_or_hide_its_code(alice, bob):
    hook = "hooks/reference-transaction"
    alice.write({hook: "#!/bin/sh\ntouch ran\n", ".gitattributes": "*.cu -diff\n"})
    (alice.path / hook).chmod(0o755)
    alice.git("add", ".")
    alice.commit("A\n", {"k.cu": "hidden\n"})
    alice.submit()
    bob.git("config", "core.hooksPath", "hooks")

    bob.run("checkout", 1)
    assert "+hidden" in bob.run("diff", 1).out
    assert not (bob.path / "ran").exists()

    bob.git("switch", "main")
    (bob.path / "ran").unlink(missing_ok=True)
    bob.run("cherry-pick", 1)
    assert not (bob.path / "ran").exists()
