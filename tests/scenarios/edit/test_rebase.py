"""`rebase` follows the trunk, and drops a commit only if its content has landed."""

import pytest

from tests.support.landing import approved_stack


def lines(*edits):
    """Twenty numbered lines, with words in place of some."""
    return "".join(f"{dict(edits).get(number, f'line {number}')}\n" for number in range(1, 21))


def titles(person):
    return person.git("log", "--reverse", "--format=%s", "origin/main..").splitlines()


def on_trunk(person, *commits, branch="main"):
    """Each is a message and its files. The clone does not learn of them."""
    person.git("switch", "--detach", "origin/main")
    for message, files in commits:
        person.commit(message, files)
    person.git("push", person.github.sandbox.git_dir, f"HEAD:refs/heads/{branch}")
    person.git("switch", "topic")


def start_with(person, files):
    person.commit("Start\n", files)
    person.git("push", "origin", "HEAD:main")


def test_a_landed_commit_goes_and_the_rest_keep_their_pulls(alice, bob, github, tmp_path):
    alice.commit(b"A\n")
    alice.commit(
        b"B \n\n# Heading\n\n\ncaf\xe9  \n", {"b.txt": "b\n"}, "--author=Zo <z@example.com>"
    )
    alice.commit("Empty\n", {})
    alice.stack("C")
    alice.submit()
    github.review(1)
    bob.run("land", "1")
    bob.push_to_trunk("News\n")
    alice.git("worktree", "add", tmp_path / "stale", "main")
    alice.git("worktree", "add", "-b", "upper", tmp_path / "upper")
    alice.git("config", "commit.cleanup", "strip")
    alice.write({"c.txt": "staged\n", "notes": "untracked\n"})
    alice.git("add", "c.txt")
    alice.write({"c.txt": "unstaged\n"})

    def state():
        times = [(alice.path / name).stat().st_mtime_ns for name in ("a.txt", "b.txt", "c.txt")]
        authors = alice.git("log", "-3", "--format=%an %ae %ad")
        work = alice.git("diff"), alice.git("diff", "--cached"), alice.git("status", "--short")
        return times, authors, work, [alice.raw_message(f"HEAD~{n}") for n in range(3)]

    before, refs, upper = state(), alice.git("for-each-ref"), alice.head()
    planned = alice.run("rebase", "--dry-run", "--json")
    assert alice.git("for-each-ref") == refs
    results = []
    github.assert_cost(lambda: results.append(alice.run("rebase", "--json")), fetch=1)

    assert results[0].column("action") == planned.column("action") == ["dropped", *["rebased"] * 3]
    assert f"upper (in {tmp_path / 'upper'})" in results[0].err
    assert (state(), alice.head("upper")) == (before, upper)
    assert alice.head("HEAD~3") == github.git("rev-parse", "main")
    assert (alice.path / "news.txt").exists()
    top = alice.head()
    assert "Already on main" in alice.run("rebase").out
    assert alice.head() == top
    assert alice.submit().column("pr") == [2, None, 3]


def test_a_squash_is_known_by_its_content_even_after_later_edits(alice):
    start_with(alice, {"f": lines()})
    alice.commit("First\n", {"f": lines((2, "draft")), "g": "new\n"})
    alice.commit("Apart\n", {"apart": "mine\n"})
    alice.commit("Second\n", {"f": lines((2, "final"), (9, "nine"))})
    alice.commit("Debug\n", {"f": lines((2, "final"), (9, "nine"), (15, "print"))})
    alice.commit("Undebug\n", {"f": lines((2, "final"), (9, "nine"))})
    alice.commit("Claimed\n", {"claimed": "never landed\n"})
    on_trunk(
        alice,
        ("Other words\n", {"f": lines((2, "final"), (9, "nine")), "g": "new\n", "h": "extra\n"}),
        ("Polish\n", {"f": lines((2, "polished"), (9, "nine")), "g": "newer\n"}),
        ("Claimed\n", {"other": "same title\n"}),
    )

    alice.run("rebase")

    assert titles(alice) == ["Apart", "Debug", "Undebug", "Claimed"]
    assert alice.git("diff", "--name-only", "origin/main").split() == ["apart", "claimed"]


@pytest.mark.long
def test_what_was_reverted_or_amended_since_it_landed_is_kept(alice, bob, github):
    approved_stack(alice, "A", "B", "C")
    bob.run("land", "3")
    bob.check_out("main")
    bob.git("revert", "--no-commit", "HEAD~2")
    bob.commit("Says nothing of a revert\n", {})
    bob.git("push", "origin", "HEAD:main")
    alice.amend({"b.txt": "b\nand more\n"}, at="HEAD~")

    result = alice.run("rebase", "--json")

    assert result.column("action") == ["rebased", "rebased", "dropped"]
    assert "reverted it, so it is kept" in result.err
    assert "#2 has landed. What you changed since is kept." in result.err
    assert alice.git("diff", "--numstat", "origin/main") == "1\t0\ta.txt\n1\t0\tb.txt"


@pytest.mark.long
def test_onto_moves_the_stack_but_not_its_trunk(alice, bob, github):
    alice.stack("A", "B")
    bob.push_to_trunk("Green\n")
    bob.git("push", "origin", "HEAD:refs/heads/viable/strict")
    green = bob.head()
    bob.push_to_trunk("A\n")
    alice.git("config", "stacktool.rebaseOnto", "viable/strict")

    result = alice.run("rebase", "--json")

    assert (result.json["onto"], result.json["trunk"]) == (green, "main")
    assert result.column("action") == ["rebased", "rebased"]  # B needs A, which green lacks.
    assert alice.run("rebase", "--onto", "main", "--json").column("action")[0] == "dropped"
    assert alice.head("HEAD~") == bob.head()
    assert "neither a branch" in alice.refused("rebase", "--onto", "nowhere", expect=2)
    bob.push_to_trunk("Astray\n", branch="viable/strict")
    assert "cannot serve as stacktool.rebaseOnto" in alice.refused("rebase", expect=2)


@pytest.mark.long
def test_a_conflict_is_handed_to_git(alice):
    start_with(alice, {"f": lines()})
    alice.stack("A")
    alice.commit("B\n\n# Heading\n", {"f": lines((2, "mine"))})
    alice.stack("Landed")
    alice.commit("Empty\n", {})
    on_trunk(alice, ("Theirs\n", {"f": lines((2, "theirs"))}), ("Landed\n", None))
    for setting in ("rebase.autoStash", "rebase.updateRefs", "rebase.autoSquash"):
        alice.git("config", setting, "true")
    alice.git("branch", "marker", "HEAD~")
    top = alice.head()

    alice.write({"a.txt": "unsaved\n"})
    assert "uncommitted work in a.txt" in alice.refused("rebase", expect=4)
    alice.git("restore", "a.txt")
    assert alice.run("rebase", "--json", expect=4).json["conflicts"] == ["f"]
    assert "rebase is waiting" in alice.refused("rebase")
    alice.git("rebase", "--abort")
    assert alice.head() == top
    assert "nothing to undo" in alice.run("undo").err

    assert "stacktool rebase --continue" in alice.run("rebase", expect=4).err
    alice.write({"f": lines((2, "both"))})
    alice.git("add", "f")
    alice.git("rebase", "--continue", env={"GIT_EDITOR": "true"})

    assert titles(alice) == ["A", "B", "Empty"]
    assert alice.message("HEAD~") == "B\n\n# Heading\n"
    assert alice.head("marker") == alice.head(f"{top}~")
    alice.run("undo")
    assert (alice.head(), alice.git("status", "--short")) == (top, "")


@pytest.mark.long
def test_a_shallow_clone_and_a_trunk_that_was_rewound(alice, clone_as):
    start_with(alice, {"f": "one\n"})
    alice.push_to_trunk("Mistake\n")
    shallow = clone_as("bob", "--depth=1")
    shallow.stack("A")
    alice.git("reset", "--hard", "HEAD~")
    alice.stack("Better")
    alice.git("push", "--force", "origin", "HEAD:main")

    result = shallow.run("rebase", "--json")
    assert result.column("title") == ["A"]
    assert "forced off main" in result.err
    assert shallow.head("HEAD~") == alice.head()


@pytest.mark.parametrize(("choice", "kept"), [("keep", ["Mine", "A"]), ("drop", ["A"])])
def test_ones_own_commit_that_was_forced_off_the_trunk_needs_a_choice(alice, bob, choice, kept):
    bob.push_to_trunk("Secret\n")
    alice.rebase_on_trunk()
    alice.stack("Mine", "Reworded")
    alice.git("push", "origin", "HEAD:main")
    alice.stack("A")
    bob.git("reset", "--hard", "HEAD~")
    bob.commit("In other words\n", {"reworded.txt": "reworded\n"})
    bob.git("push", "--force", "origin", "HEAD:main")

    for _ in range(2):
        said = alice.refused("rebase")
        assert ('"Mine"' in said, "Secret" in said, "Reworded" in said) == (True, False, False)

    assert '"Secret"' in alice.run("rebase", "--forced-off", choice).err
    assert titles(alice) == kept
    assert "Already on main" in alice.run("rebase").out


def stack_on_a_removed_secret(alice, bob):
    alice.git("config", "core.logAllRefUpdates", "true")
    bob.push_to_trunk("Secret\n")
    alice.rebase_on_trunk()
    alice.stack("A")
    bob.git("push", "--force", "origin", "HEAD~:main")


@pytest.mark.parametrize("has_fetched", [True, pytest.param(False, marks=pytest.mark.long)])
def test_a_commit_that_was_forced_off_the_trunk_does_not_come_back(alice, bob, has_fetched):
    stack_on_a_removed_secret(alice, bob)
    if has_fetched:
        alice.git("fetch", "origin")

    for command in (["pull"], ["submit"], ["submit", "--single"]):
        assert '"Secret" from main' in alice.refused(*command)
    assert "forced off main" in alice.run("rebase").err
    assert alice.submit().column("title") == ["A"]


@pytest.mark.long
def test_a_force_push_is_noticed_in_a_clone_that_has_fetched_only_once(bob, clone_as):
    bob.push_to_trunk("Secret\n")
    alice = clone_as("alice", "--config", "core.logAllRefUpdates=true")
    alice.stack("A")
    bob.git("push", "--force", "origin", "HEAD~:main")
    assert '"Secret" from main' in alice.refused("submit")

    alice.git("fetch", "origin")
    alice.run("rebase")
    assert titles(alice) == ["A"]


@pytest.mark.long
def test_ones_own_forced_off_commit_is_asked_about_once_even_if_it_need_not_move(alice):
    alice.git("config", "core.logAllRefUpdates", "true")
    alice.stack("Mine")
    alice.git("push", "origin", "HEAD:main")
    alice.git("push", "--force", "origin", "HEAD~:main")

    assert "--forced-off keep" in alice.refused("rebase")
    alice.run("rebase", "--forced-off", "keep")
    assert "Already on main" in alice.run("rebase").out
    assert alice.submit().column("title") == ["Mine"]


@pytest.mark.long
def test_a_partial_revert_brings_back_what_it_took_and_a_reland_has_the_last_word(alice, bob):
    alice.commit("A\n", {"one": "1\n", "two": "2\n"})
    bob.push_to_trunk("Landed\n", {"one": "1\n", "two": "2\n"})
    bob.run("revert", "HEAD", "--path", "two", "-m", "Broke the build")
    bob.git("push", "origin", "HEAD:main")

    assert "so it is kept" in alice.run("rebase").err
    assert alice.git("diff", "--name-only", "origin/main") == "two"

    alice.run("undo")
    bob.commit("Again\n", {"two": "2\n"})
    bob.commit("Polish\n", {"two": "II\n"})
    bob.git("push", "origin", "HEAD:main")
    assert alice.run("rebase", "--json").column("action") == ["dropped"]


def test_git_keeps_a_message_that_was_edited_and_a_commit_can_be_skipped(alice):
    start_with(alice, {"f": lines(), "g": lines()})
    alice.commit("A\n\n# One\n", {"f": lines((2, "mine"))})
    alice.commit("B\n\n# Two\n", {"g": lines((2, "mine"))})
    on_trunk(alice, ("Theirs\n", {"f": lines((2, "theirs")), "g": lines((2, "theirs"))}))
    alice.git("config", "core.editor", "echo Edited >")
    alice.run("rebase", expect=4)
    alice.git("checkout", "--theirs", "f")
    alice.git("add", "f")
    with pytest.raises(AssertionError, match="conflict in g"):
        alice.git("rebase", "--continue")
    alice.git("rebase", "--skip")

    assert (titles(alice), alice.message()) == (["Edited"], "Edited\n")


def test_a_change_that_the_stack_takes_back_and_makes_again_is_kept(alice):
    start_with(alice, {"f": lines()})
    alice.commit("On\n", {"f": lines((2, "on"))})
    alice.commit("Off\n", {"f": lines(), "g": "why\n"})
    alice.commit("Again\n", {"f": lines((2, "on"))})
    on_trunk(alice, ("Landed\n", {"f": lines((2, "on"))}))
    tree = alice.head("HEAD^{tree}")

    alice.run("rebase")

    assert (titles(alice), alice.head("HEAD^{tree}")) == (["Off", "Again"], tree)


@pytest.mark.long
def test_undoing_part_of_a_commit_that_has_not_landed_is_no_landing(alice, github):
    start_with(alice, {"f": lines()})
    alice.commit("A\n", {"f": lines((2, "debug"), (9, "nine"))})
    alice.commit("B\n", {"f": lines((9, "nine"))})
    alice.submit()
    on_trunk(alice, ("News\n", {"f": lines((18, "news"))}))
    github.edit(2, state="closed")
    assert "#2 was closed without landing" in alice.refused("submit")

    alice.amend({"g": "more\n"})
    assert "has landed" not in alice.run("rebase").err
    assert (alice.path / "f").read_text() == lines((9, "nine"), (18, "news"))


def test_git_is_not_handed_a_stack_that_passes_through_an_ignored_file(alice):
    alice.commit("Mine\n", {"f": "mine\n"})
    alice.commit("Oops\n", {"local.env": "old\n"})
    alice.git("rm", "local.env")
    alice.commit("Ignore\n", {".gitignore": "local.env\n"})
    on_trunk(alice, ("Theirs\n", {"f": "theirs\n"}))
    alice.write({"local.env": "precious\n"})

    assert "uncommitted work in local.env" in alice.refused("rebase")
