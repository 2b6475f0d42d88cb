"""A command pauses at a conflict, until its own or git's `--continue` or `--abort`."""

import json
from contextlib import nullcontext

import pytest

HASHES = "B\n\n# Heading\n\n#1 comes first\n"


def two_conflicts(alice):
    """A to D on `topic`, in review. B and D conflict with the trunk, where `other` is."""
    alice.stack("A")
    alice.commit(HASHES, {"f": "mine\n"})
    alice.stack("C")
    alice.commit("D\n\n# Also\n", {"g": "mine too\n"})
    alice.submit()
    alice.push_to_trunk("Theirs\n", {"f": "theirs\n", "g": "theirs\n"})
    alice.git("branch", "other")
    alice.git("switch", "topic")


def pause(alice, command):
    """Returns the branch, its commit and the messages of the stack, as they were."""
    alice.set_up(two_conflicts)
    messages = [alice.message(f"topic~{n}") for n in range(4)]
    if command == "cherry-pick":
        alice.git("switch", "other")
    start = alice.git("branch", "--show-current"), alice.head(), messages
    words = ["cherry-pick", 4, "--stack"] if command == "cherry-pick" else [command]
    assert alice.run(*words, "--json", expect=4).json["conflicts"] == ["f"]
    return start


def resolve(person, path):
    person.write({path: "both\n"})
    person.git("add", path)


def go_on(person, program, command, expect):
    if program == "stacktool":
        return person.run(command, "--continue", "--json", expect=expect)
    with pytest.raises(AssertionError, match="CONFLICT") if expect else nullcontext():
        person.git(command, "--continue", env={"GIT_EDITOR": "true"})
    return None


@pytest.mark.long
@pytest.mark.parametrize("command", ["rebase", "cherry-pick"])
@pytest.mark.parametrize(
    "programs", ["stacktool stacktool", "git stacktool", "stacktool git", "git git"]
)
def test_either_program_continues_and_every_line_of_a_message_stays(alice, command, programs):
    branch, start, messages = pause(alice, command)
    first, second = programs.split()

    resolve(alice, "f")
    go_on(alice, first, command, expect=4)
    resolve(alice, "g")
    result = go_on(alice, second, command, expect=0)

    assert [alice.message(f"HEAD~{n}") for n in range(4)] == messages
    assert alice.head("HEAD~4") == alice.head("origin/main")
    assert (alice.git("branch", "--show-current"), alice.git("status", "--short")) == (branch, "")
    assert alice.git("show", "HEAD~2:f", "HEAD:g") == "both\nboth"
    assert "commentchar" not in alice.git("config", "--list", "--local", "--includes")
    if result:
        assert result.column("commit") == alice.git("rev-list", "--reverse", "-4", "@").split()
    if result or command == "rebase":
        alice.run("undo")
        assert alice.head() == start
    assert "No " in alice.refused(command, "--continue", expect=2)
    assert "includeif" not in alice.git("config", "--list", "--local")


@pytest.mark.long
@pytest.mark.parametrize("command", ["rebase", "cherry-pick"])
@pytest.mark.parametrize("program", ["stacktool", "git"])
def test_either_program_aborts_all_the_way(alice, command, program):
    branch, start, _ = pause(alice, command)
    resolve(alice, "f")
    alice.run(command, "--continue", expect=4)

    (alice.git if program == "git" else alice.run)(command, "--abort")

    assert (alice.git("branch", "--show-current"), alice.head()) == (branch, start)
    assert alice.git("status", "--short") == ""
    alice.run("unlink")


@pytest.mark.parametrize("ending", ["--continue", "--abort"])
def test_a_rebase_of_a_detached_head_stays_detached(alice, bob, ending):
    alice.stack("A", "B")
    alice.git("switch", "--detach")
    bob.push_to_trunk("Theirs\n", {"b.txt": "theirs\n"})
    alice.run("rebase", expect=4)
    resolve(alice, "b.txt")

    alice.run("rebase", ending)

    assert alice.git("status", "--short", "--branch") == "## HEAD (no branch)"
    assert alice.head("HEAD~2") == (alice.head("topic~2") if ending == "--abort" else bob.head())


@pytest.mark.long
@pytest.mark.parametrize("program", ["stacktool", "git"])
def test_what_was_changed_since_a_landing_survives_a_conflict_below_it(alice, bob, program):
    alice.stack("A")
    alice.commit("B\n", {"k.cu": "fast\n", "debug.txt": "oops\n"})
    alice.submit()
    bob.push_to_trunk("Theirs\n", {"a.txt": "theirs\n"})
    bob.push_to_trunk("Imported\n", {"k.cu": "fast\n", "debug.txt": "oops\n"})
    alice.git("rm", "debug.txt")
    alice.amend()
    alice.run("rebase", expect=4)
    resolve(alice, "a.txt")

    go_on(alice, program, "rebase", expect=0)

    assert alice.git("show", "--name-status", "--format=%s").split() == ["B", "D", "debug.txt"]


def test_continue_takes_only_a_whole_resolution_also_one_that_was_committed(alice):
    pause(alice, "rebase")
    assert "still a conflict in f" in alice.refused("rebase", "--continue", expect=4)
    alice.git("add", "f")
    assert "still a conflict in f" in alice.refused("rebase", "--continue", expect=4)
    alice.write({"f": "both\n"})
    assert "unstaged changes in f" in alice.refused("rebase", "--continue")
    alice.git("commit", "--all", env={"GIT_EDITOR": "true"})
    assert "do not go together" in alice.refused("rebase", "--continue", "--abort", expect=2)
    alice.run("rebase", "--continue", expect=4)
    alice.git("checkout", "--ours", "g")
    alice.git("add", "g")

    planned = alice.run("rebase", "--continue", "--dry-run", "--json")
    done = alice.run("rebase", "--continue", "--json")

    assert planned.column("action") == done.column("action") == [*["rebased"] * 3, "dropped"]
    assert alice.message("HEAD~").startswith(HASHES)
    assert alice.git("log", "--format=%s", "origin/main..").split() == ["C", "B", "A"]


@pytest.mark.parametrize("command", ["rebase", "cherry-pick"])
def test_what_a_merge_driver_of_the_clone_resolves_needs_no_pause(alice, command):
    alice.write({".git/info/attributes": "f merge=union\n"})
    alice.commit("A\n", {"f": "mine\n"})
    alice.stack("B")
    alice.submit()
    alice.push_to_trunk("Theirs\n", {"f": "theirs\n"})
    alice.git("switch", *(["topic"] if command == "rebase" else ["--create", "other"]))
    start = alice.head()

    alice.run(*([command] if command == "rebase" else [command, 2, "--stack"]))

    assert alice.git("log", "--format=%s", "origin/main..").split() == ["B", "A"]
    assert (alice.git("show", "@:f"), alice.git("status", "--short")) == ("theirs\nmine", "")
    alice.run("undo")
    assert alice.head() == start


def test_a_pre_rebase_hook_can_stop_the_rebase_before_anything_moves(alice):
    alice.set_up(two_conflicts)
    alice.install_hook("pre-rebase", "false")

    assert "pre-rebase hook failed" in alice.refused("rebase")
    assert alice.git("status", "--short", "--branch") == "## topic"


WRITERS = ["submit", "submit --dry-run", "sync", "unlink", "link D1", "revert @ -m Why"]


@pytest.mark.long
@pytest.mark.parametrize("paused", ["stacktool rebase", "git rebase", "git merge"])
def test_commands_that_write_refuse_meanwhile_and_those_that_read_do_not(alice, paused):
    if paused == "stacktool rebase":
        pause(alice, "rebase")
    else:
        alice.set_up(two_conflicts)
        with pytest.raises(AssertionError, match="CONFLICT"):
            alice.git(paused.split()[1], "other")

    for words in WRITERS:
        assert f"`{paused} --continue`" in alice.refused(*words.split())
    assert f"`{paused} --abort`" in alice.refused("pull", "--abort", expect=2)
    alice.run("diff", 1)


def write_released(person, name, **fields):
    person.write({f".git/stacktool-{name}.json": json.dumps({"version": 1, **fields})})


def tree_with(person, files):
    """Leaves the files staged."""
    person.write(files)
    person.git("add", *files)
    return person.git("write-tree")


def assert_nothing_is_left(person):
    assert person.git("status", "--short") == ""
    assert list((person.path / ".git").glob("stacktool-*")) == []


@pytest.mark.parametrize("ending", ["--continue", "--abort"])
def test_a_revert_that_version_0_1_left_for_editing_can_be_ended(alice, ending):
    alice.stack("A")
    head, tree = alice.head(), tree_with(alice, {"a.txt": "proposed\n"})
    messages = {"message": "Plain\n", "edited_message": "Edited\n", "partial_message": "Edited\n"}
    fields = {"head": head, "parent": head, "tree": tree, "author": None, "conflicts": []}
    write_released(alice, "edit", command="revert", own_work=[], **fields, **messages)
    alice.write({"a.txt": "edited\n"})
    assert "revert is waiting" in alice.refused("submit")

    alice.run("revert", ending)

    expected = ("Edited", "edited") if ending == "--continue" else ("A", "a")
    assert (alice.git("log", "-1", "--format=%s"), alice.git("show", "@:a.txt")) == expected
    assert_nothing_is_left(alice)


@pytest.mark.parametrize("ending", ["--continue", "--abort"])
@pytest.mark.parametrize("is_written", [True, False])
def test_a_pull_that_version_0_1_paused_can_be_ended(alice, ending, is_written):
    alice.commit("A\n", {"f": "mine\n"})
    head, base = alice.head(), alice.head("HEAD~")
    below, ours = alice.head("HEAD~^{tree}"), alice.head("HEAD^{tree}")
    marked = "<<<<<<< yours\nmine\n=======\ntheirs\n>>>>>>> theirs\n"
    old, theirs, merged = (tree_with(alice, {"f": text}) for text in ("old\n", "theirs\n", marked))
    if not is_written:
        alice.git("reset", "--hard")
    summary = dict.fromkeys(["url", "head", "base", "revision"]) | {"title": "A", "pr": 1}
    layer = {"commit": head, "parent_tree": below, "summary": summary | {"commit": head}}
    layer |= {"action": "pulled", "reason": "a newer submit", "message": "A, pulled\n"}
    layer |= {"updates": [[below, old, below, theirs]], "authored_like": head, "twin": None}
    plan = {"head": head, "ref": "refs/heads/topic", "trunk": base, "base": base, "notes": []}
    conflict = {"sides": f"{old} {ours} {theirs}", "merged": merged, "paths": ["f"]}
    write_released(
        alice,
        "pull",
        plan=plan | {"layers": [layer]},
        settled={},
        is_written=is_written,
        **conflict,
    )
    assert "still a conflict in f" in alice.refused("pull", "--continue", expect=4)
    assert (alice.path / "f").read_text() == marked
    resolve(alice, "f")

    alice.run("pull", ending)

    expected = ("A, pulled\n", "both") if ending == "--continue" else ("A\n", "mine")
    assert (alice.message(), alice.git("show", "@:f")) == expected
    assert_nothing_is_left(alice)


def test_a_move_that_version_0_1_was_killed_in_is_finished(alice):
    alice.commit("A\n", {"one": "1\n", "two": "2\n"})
    new, old = alice.head(), alice.head("HEAD~")
    alice.git("reset", "--hard", old)
    alice.write({"one": "1\n", "two": ""})
    entry = ["rebase", 1, "refs/heads/topic", old, new, None, None, None, None]
    write_released(alice, "move", entry=entry, files=True)

    assert "Finished the rebase" in alice.run("rebase").err

    assert alice.head() == new
    assert_nothing_is_left(alice)
    assert alice.run("undo", "--json").json["undone"]["old"] == old


@pytest.mark.parametrize(
    ("content", "words"), [('{"version": 2}', "newer stacktool"), ('{"move": 4}', "is damaged")]
)
def test_a_state_file_that_cannot_be_read_is_named(alice, content, words):
    alice.write({".git/stacktool-operation.json": content})

    assert words in alice.refused("undo", expect=2)
