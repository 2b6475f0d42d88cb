"""Unmodified ghstack and stacktool take turns on one stack, in both layouts."""

import os
import subprocess

import pytest

from tests.conformance import tools
from tests.support.landing import titles_on
from tests.support.promises import assert_lists_are_complete, assert_nothing_is_stray

layouts = pytest.mark.parametrize("layout", ["--no-direct", "--direct"])


@pytest.fixture
def ghstack_as(sandbox, sealed_home):
    def run(person, *args):
        login = person.env["GIT_AUTHOR_NAME"].lower()
        (sealed_home / ".ghstackrc").write_text(
            f"[ghstack]\ngithub_url = {sandbox.host}\n"
            f"github_oauth = {sandbox.token(login)}\ngithub_username = {login}\n"
        )
        command = [tools.installed(tools.GHSTACK), *args]
        env = {**os.environ, **person.env}
        finished = subprocess.run(command, cwd=person.path, env=env, capture_output=True, text=True)
        assert finished.returncode == 0, finished.stdout + finished.stderr

    return run


def stacktool_as(person, *args):
    person.run(*args)


def assert_shown(person, layout, *titles):
    """These PRs, bottom first, are the only ones, and each shows and lists what it should."""
    github = person.github
    pulls = {pull["title"]: pull for pull in github.pulls()}
    assert sorted(pull["title"] for pull in github.pulls("open")) == sorted(pulls) == sorted(titles)
    below, numbers = "main", [pulls[title]["number"] for title in reversed(titles)]
    for depth, title in zip(reversed(range(len(titles))), titles, strict=True):
        pull = pulls[title]
        number, head, text = pull["number"], pull["head"]["ref"], pull["body"]
        if layout == "--direct":
            (text,) = (each["body"] for each in github.rest("GET", f"issues/{number}/comments"))
        base = below if layout == "--direct" else head.replace("/head", "/base")
        rows = [line[2:] for line in text.splitlines() if line.startswith("* ")]
        assert pull["base"]["ref"] == base
        assert rows == [f"{'__->__ ' * (n == number)}#{n}" for n in numbers]
        assert github.files(number) == [f"{title.lower()}.txt"]
        assert github.git("rev-parse", f"{head}^{{tree}}") == person.head(f"HEAD~{depth}^{{tree}}")
        below = head


@layouts
@pytest.mark.parametrize("opener", ["ghstack", "stacktool"])
def test_each_tool_continues_and_lands_the_others_work(
    alice, bob, github, ghstack_as, layout, opener
):
    first, second = (ghstack_as, stacktool_as)[:: 1 if opener == "ghstack" else -1]
    alice.stack("A", "B")
    first(alice, "submit", layout)

    alice.amend({"a.txt": "two\n"}, at="HEAD~")
    alice.stack("C")
    second(alice, "submit")
    assert_shown(alice, layout, "A", "B", "C")

    alice.rebase_interactively("pick 1", "pick 2", "pick 0")
    first(alice, "submit")
    assert_shown(alice, layout, "B", "C", "A")

    bob.push_to_trunk("Newer")
    second(bob, "checkout", github.pull(1)["html_url"])
    bob.rebase_on_trunk()
    bob.amend({"c.txt": "by bob\n"}, at="HEAD~")
    bob.rebase_interactively("pick 0", "pick 2", "pick 1")
    second(bob, "submit")
    assert_shown(bob, layout, "B", "A", "C")

    first(alice, "checkout", github.pull(3)["html_url"])
    alice.git("fetch")  # ghstack's submit never fetches the trunk.
    alice.amend({"b.txt": "three\n"}, at="HEAD~2")
    first(alice, "submit")
    assert_shown(alice, layout, "B", "A", "C")

    for number in (1, 2, 3):
        github.review(number, login="carol")
    second(alice, "land", github.pull(3)["html_url"])

    assert titles_on(github) == ["Newer", "B (#2)", "A (#1)", "C (#3)"]
    assert github.git("rev-parse", "main^{tree}") == alice.head("HEAD^{tree}")
    assert github.pulls("open") == []
    assert second is ghstack_as or github.branches() == {}  # ghstack leaves `next` behind.
    assert alice.run("status", "--json").column("local") == ["landed"] * 3
    assert alice.run("rebase", "--json").column("action") == ["dropped"] * 3


@layouts
def test_a_stack_that_only_changes_hands_needs_no_push(alice, github, ghstack_as, layout):
    def code():
        return {name: tip for name, tip in github.branches().items() if "orig" not in name}

    alice.stack("A", "B")
    ghstack_as(alice, "submit", layout)
    before = code()

    assert github.writes_by(lambda: alice.run("submit")) == []
    alice.run("amend", "HEAD", "-m", "B\n\nReworded.")
    alice.run("submit")
    ghstack_as(alice, "submit")

    assert github.writes_by(lambda: alice.run("submit")) == []
    assert code() == before


def test_each_tool_pulls_what_the_other_submitted(alice, bob, github, ghstack_as):
    alice.submitted_stack("A")
    bob.run("checkout", "1")
    bob.amend({"by-bob.txt": "one\n"})
    ghstack_as(bob, "submit")
    alice.amend({"by-alice.txt": "one\n"})
    assert "newer submit" in alice.refused("submit")

    alice.run("pull")
    alice.submit()
    bob.amend({"by-bob.txt": "two\n"})
    ghstack_as(bob, "pull")
    ghstack_as(bob, "submit")

    assert github.files(1) == ["a.txt", "by-alice.txt", "by-bob.txt"]
    assert len(github.pulls()) == 1


def test_ghstacks_unlink_and_sync_act_on_a_stack_of_ours(alice, github, ghstack_as):
    alice.submitted_stack("A", "B")
    github.edit_body(1, "About A.", "From the web.")

    ghstack_as(alice, "sync")
    assert alice.submit().column("pr") == [1, 2]
    assert github.body(1).count("From the web.") == github.body(1).count("<!-- stacktool") == 1

    ghstack_as(alice, "unlink", "HEAD")
    assert alice.run("status", "--local", "--json").column("local")[-1] == "new"
    assert alice.submit().column("pr") == [1, 3]
    assert alice.message().count("Stacktool-Change") == 1

    ghstack_as(alice, "unlink", "HEAD")
    ghstack_as(alice, "submit")
    assert alice.submit().column("pr") == [1, 4]


def test_a_stack_made_by_ghstack_is_continued_and_not_needlessly_touched(alice, github, ghstack_as):
    alice.stack("A", "B")
    ghstack_as(alice, "submit")
    head = alice.head()

    assert github.writes_by(alice.submit) == []
    assert alice.head() == head

    alice.amend({"a.txt": "new\n"}, at="HEAD~", replace=("About A", "More on A"))
    result = alice.submit()
    assert "More on A" in github.body(1)
    assert_nothing_is_stray(github, result.changes)


def test_the_two_tools_take_turns_and_ghstack_lands(alice, github, ghstack_as):
    alice.submitted_stack("A", "B")
    alice.amend({"a.txt": "two\n"}, at="HEAD~", replace=("About A", "Two"))
    alice.stack("C")
    ghstack_as(alice, "submit")
    alice.amend({"a.txt": "three\n"}, at="HEAD~2", replace=("Two", "Three"))

    github.rest("POST", "issues/3/comments", body="@bob has imported this pull request: D5")

    result = alice.submit()

    assert_nothing_is_stray(github, result.changes)
    assert_lists_are_complete(github, result.changes)
    assert github.body(1).endswith("Three.\n")
    ghstack_as(alice, "land", result.changes[-1]["url"])
    assert github.git("show", "main:a.txt") == "three"
    assert alice.run("show", "D5", "--json").json["commit"] == github.git("rev-parse", "main")
    assert "Differential Revision: D5" in github.git("log", "-1", "--format=%B", "main")


def test_a_colleagues_rewording_through_ghstack_is_not_undone(alice, bob, ghstack_as):
    alice.submitted_stack("A")
    bob.check_out("gh/alice/1/orig")
    bob.amend(replace=("About A", "By bob"))
    ghstack_as(bob, "submit")

    assert "newer submit" in alice.refused("submit")
