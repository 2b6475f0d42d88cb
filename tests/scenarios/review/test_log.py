"""`log`: versions with their notes, and the reviews and threads among them."""

import pytest


def versions(outcome, *keys):
    return [tuple(version[key] for key in keys) for version in outcome.json["versions"]]


def test_a_stacked_pull_request_has_only_its_own_versions(alice, bob, github, sandbox):
    alice.submitted_stack("A", "B")
    remark = {"path": "b.txt", "line": 1, "body": "Why \x1b[31mb?"}
    github.rest("POST", "pulls/2/reviews", event="REQUEST_CHANGES", body="No.", comments=[remark])
    alice.amend({"a.txt": "a2\n"}, at="HEAD~")
    alice.submit("-m", "Fix A")
    alice.amend({"b.txt": "b2\n"})
    alice.submit("-m", "Fix B")
    github.review(2, login="carol")
    sandbox.delete_user("carol")

    log = bob.run("log", "--pr", 2, "--json")
    assert versions(log, "version", "note", "kind", "files") == [
        (1, "First version", "first", ["b.txt"]),
        (2, "Fix A", "rebased", []),
        (3, "Fix B", "changed", ["b.txt"]),
    ]
    assert [(r["version"], r["author"]) for r in log.json["reviews"]] == [(1, "bob"), (3, None)]

    alice.amend({"b.txt": "b3\n"})
    text = alice.run("log", "-p").out
    order = ["Local pending", "+b3", "v3", "a deleted user approved", "+b2", "v2", "mere rebase"]
    order += ["v1", "bob requested changes", "b.txt:1  unresolved", "bob: Why \\x1b[31mb?"]
    assert sorted(order, key=text.index) == order
    assert "Local pending" not in alice.run("log", 2).out

    titles = alice.run("log", "--format=%s", "-n", 9).out.splitlines()
    assert titles == [
        "Local pending changes (not yet submitted)",
        "Fix B",
        "Fix A",
        "First version",
    ]
    patches = bob.run("log", 2, "--oneline", "-p").out
    assert ("+b2" in patches, "a.txt" in patches) == (True, False)
    assert alice.run("log", "--oneline", "-Sb2", "--", "a.txt").out == ""
    assert "--nonsense" in alice.refused("log", "--nonsense", expect=2)


@pytest.mark.parametrize("from_fork", [False, True])
@pytest.mark.long
def test_an_ordinary_pull_request_has_its_force_pushes(alice, bob, github, sandbox, from_fork):
    def publish():
        if from_fork:
            sandbox.propose_from_fork("mallory", alice.path, "topic", "Plain", "")
        else:
            alice.git("push", "--force", "origin", "topic")

    alice.stack("A")
    publish()
    if not from_fork:
        github.rest("POST", "pulls", "alice", title="Plain", head="topic", base="main")
    github.review(1)
    bob.push_to_trunk("Elsewhere")
    for change in (alice.rebase_on_trunk, lambda: alice.amend({"a.txt": "a2\n"})):
        change()
        publish()
    alice.stack("B")
    publish()

    assert versions(bob.run("log", 1, "--json"), "kind", "forced", "files") == [
        ("first", False, ["a.txt"]),
        ("rebased", True, []),
        ("changed", True, ["a.txt"]),
        ("changed", False, ["b.txt"]),
    ]
    assert bob.run("diff", 1, "--since-review", "--json").column("files") == [["a.txt", "b.txt"]]


@pytest.mark.long
def test_heads_that_stand_on_each_other_are_told_apart(alice, bob, github):
    """As in ghstack's direct layout and in its shapes of 2020."""

    def head(message, tree, *parents):
        options = [word for parent in parents for word in ("-p", parent)]
        text = f"{message}\n\n[ghstack-poisoned]"
        return alice.git("commit-tree", f"{tree}^{{tree}}", *options, "-m", text)

    def push(**tips):
        names = {name: name.replace("_", "/") for name in tips}
        alice.git("push", "origin", *(f"{tips[n]}:refs/heads/gh/{names[n]}" for n in tips))

    alice.stack("A", "B")
    a1 = head("[INITIAL] Update", "HEAD~", "origin/main")
    direct, old = head("Update", "HEAD", a1), head("B\n\nAbout B.", "HEAD", a1)
    push(alice_1_head=a1, alice_2_head=direct, alice_3_head=old, alice_3_base=a1)
    for number, base in enumerate(["main", "gh/alice/1/head", "gh/alice/3/base"], 1):
        github.rest("POST", "pulls", "alice", title="T", head=f"gh/alice/{number}/head", base=base)
    alice.amend({"a.txt": "a2\n"}, at="HEAD~")
    a2 = head("[UPDATE] Fix A", "HEAD~", a1)
    direct = head("[UPDATE] Fix A", "HEAD", direct, a2)
    old = head('Fix A on "B"\n\nAbout B.', "HEAD", old, a2)
    push(alice_1_head=a2, alice_2_head=direct, alice_3_head=old, alice_3_base=a2)

    def story(number):
        return versions(bob.run("log", number, "--json"), "note", "kind", "files")

    assert story(1) == [("Update", "first", ["a.txt"]), ("Fix A", "changed", ["a.txt"])]
    assert story(3) == [("B", "first", ["b.txt"]), ("Fix A", "rebased", [])]

    # GitHub now shows the lower change in #2 as well, which is noise only once that has landed.
    push(alice_2_orig=alice.head())
    github.edit(2, base="main")
    assert bob.run("diff", 2, "--json").column("files") == [["a.txt", "b.txt"]]
    bob.push_to_trunk("A (#1)", {"a.txt": "a2\n"})
    assert bob.run("diff", 2, "--json").column("files") == [["b.txt"]]

    alice.rebase_interactively("pick 1")
    direct = head("[UPDATE] Drop A", "HEAD", direct)
    alice.amend({"b.txt": "b2\n"})
    push(alice_2_head=head("[UPDATE] Fix B", "HEAD", direct))
    assert [step[1:] for step in story(2)] == [
        ("first", ["b.txt"]),
        ("rebased", []),
        ("rebased", []),
        ("changed", ["b.txt"]),
    ]


@pytest.mark.long
def test_a_landed_pull_request_keeps_its_past(alice, bob, github):
    alice.submitted_stack("A", "B")
    alice.amend({"b.txt": "b2\n"})
    alice.submit()
    github.review(1)
    github.review(2)
    alice.run("land")

    assert versions(bob.run("log", 2, "--json"), "kind") == [("first",), ("changed",)]
    assert bob.run("diff", 2, "--json").column("files") == [["b.txt"]]
    assert "#2 is merged" in bob.refused("checkout", 2)
    assert "#2 is merged" in bob.refused("review", 2, "--approve")
