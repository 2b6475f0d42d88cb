"""`submit --single`: one ordinary PR for the branch, from a fork if need be."""

import pytest

from tests.support.landing import ordinary_pull, titles_on


def single(person, *args):
    (change,) = person.run("submit", "--single", "--json", *args).changes
    return change


def head_of(github, number):
    head = github.pull(number)["head"]
    return head["label"], head["sha"]


@pytest.fixture
def mallory(clone_as):
    """She may read the repository, but not push to it."""
    person = clone_as("mallory")
    person.git("switch", "--create", "topic")
    return person


def test_a_branch_gets_one_pull_request_and_its_commits_stay_as_they_are(alice, github):
    alice.stack("A", "B")
    head = alice.head()
    flags = ["--reviewer", "bob,acme/gpu", "--label", "perf"]
    assert github.writes_by(lambda: alice.run("submit", "--single", "--dry-run")) == []

    change = single(alice, "--draft", *flags)

    assert (change["action"], change["head"], change["base"]) == ("created", "topic", "main")
    assert head_of(github, 1) == ("acme:topic", head) == ("acme:topic", alice.head())
    pull = github.pull(1)
    assert (pull["title"], pull["draft"]) == ("A", True)
    assert pull["body"].endswith("About A.\n\n## B\n\nAbout B.\n")
    assert len(pull["labels"]) == len(pull["requested_reviewers"]) == 1
    assert github.writes_by(lambda: single(alice, *flags)) == []

    github.edit_body(1, "About A.", "All about A.")
    alice.amend({"b.txt": "new\n"}, replace=("About B.", "More on B."))
    assert single(alice, "--ready")["action"] == "updated"
    assert head_of(github, 1)[1] == alice.head()
    assert github.body(1).replace("\r", "").endswith("All about A.\n\n## B\n\nMore on B.\n")
    assert not github.pull(1)["draft"]


@pytest.mark.long
def test_plain_submit_refuses_a_branch_that_has_an_ordinary_pull_request(alice, bob, github):
    alice.stack("A")
    ordinary_pull(alice, "topic", "By hand", "Written on the web.")
    alice.amend({"a.txt": "new\n"})

    assert "`stacktool submit --single`" in alice.refused("submit")

    assert single(alice)["action"] == "updated"
    assert (github.pull(1)["title"], github.body(1)) == ("By hand", "Written on the web.")
    single(alice, "-u")
    assert github.pull(1)["title"] == "A"

    bob.git("switch", "--force-create", "topic")
    bob.stack("Unrelated")
    bob.submit()


@pytest.mark.long
def test_a_colleagues_push_is_not_overwritten(alice, bob, github):
    alice.stack("A")
    single(alice)
    bob.push_to_trunk("Typo", branch="topic")
    alice.amend({"a.txt": "new\n"})

    assert bob.head()[:10] in alice.refused("submit", "--single")

    alice.git("cherry-pick", bob.head())
    single(alice)
    bob.push_to_trunk("Another", branch="topic")
    single(alice, "--force")
    assert head_of(github, 1)[1] == alice.head()


@pytest.mark.long
def test_someone_who_cannot_push_is_refused_a_stack_and_gets_a_fork(mallory, alice, github):
    mallory.stack("A", "B")
    assert "`stacktool submit --single`" in mallory.refused("submit")
    assert github.writes_by(lambda: mallory.run("submit", "--single", "--dry-run")) == []

    assert single(mallory)["action"] == "created"
    mallory.amend({"b.txt": "new\n"})
    assert single(mallory)["action"] == "updated"

    assert head_of(github, 1) == ("mallory:topic", mallory.head())
    assert github.files(1) == ["a.txt", "b.txt"]
    assert mallory.git("remote") == "origin"
    assert "topic" not in mallory.git("ls-remote", "origin")
    assert github.writes_by(lambda: single(mallory)) == []
    assert "#1, an ordinary PR" in mallory.refused("submit")

    github.review(1)
    alice.run("land", 1)
    assert titles_on(github) == ["A (#1)"]


@pytest.mark.long
def test_a_clone_of_a_fork_opens_the_pull_request_upstream(mallory, bob, github, sandbox):
    github.rest("POST", "forks", "mallory", name="mine")
    mallory.git(
        "remote", "set-url", "origin", sandbox.clone_url.replace("acme/kernels", "mallory/mine")
    )
    bob.push_to_trunk("Newer")
    mallory.stack("A")

    assert single(mallory)["url"].endswith("/acme/kernels/pull/1")
    assert head_of(github, 1) == ("mallory:topic", mallory.head("origin/topic"))

    bob.git("fetch", "origin", "refs/pull/1/head")
    bob.git("switch", "--force-create", "topic", "FETCH_HEAD")
    bob.stack("Fix")
    assert single(bob)["action"] == "updated"
    assert head_of(github, 1) == ("mallory:topic", bob.head())


def test_a_closed_pull_request_is_reopened_only_on_request(alice, github):
    alice.stack("A")
    single(alice)
    github.edit(1, state="closed")
    alice.stack("B")

    assert "--reopen" in alice.refused("submit", "--single")
    assert single(alice, "--reopen")["pr"] == 1
    assert github.files(1) == ["a.txt", "b.txt"]


@pytest.mark.long
def test_what_cannot_be_an_ordinary_pull_request_is_refused(alice, github):
    assert "Nothing to submit" in alice.run("submit", "--single").err
    alice.git("switch", "main")
    alice.stack("A")
    assert "straight to main" in alice.refused("submit", "--single")
    assert "exclude each other" in alice.refused("submit", "--single", "HEAD", expect=2)
    alice.git("switch", "--detach")
    assert "needs a branch" in alice.refused("submit", "--single", expect=2)
    alice.git("switch", "--create", "other")
    alice.install_hook("pre-push", "exit 1")
    assert "pre-push hook failed" in alice.refused("submit", "--single")
    alice.submit("--no-verify")
    assert "#1, a stacked PR" in alice.refused("submit", "--single")


@pytest.mark.long
def test_status_shows_the_branch_as_its_one_pull_request(alice, bob, github):
    def status(*args):
        result = alice.run("status", "--json", *args)
        return result.column("pr"), result.column("local"), result.json["next"]

    alice.stack("A", "B")
    single(alice)
    github.review(1)
    assert status() == status("HEAD~") == ([1], ["same"], "stacktool land 1")

    alice.amend({"b.txt": "new\n"})
    assert status() == ([1], ["changed"], "stacktool submit --single")

    bob.push_to_trunk("Typo", branch="topic")
    assert status() == ([1], ["behind"], "stacktool submit --single --dry-run")


@pytest.mark.parametrize(
    ("files", "words"), [({"a.txt": "  a\n"}, None), ({}, ("About A.", "Better."))]
)
@pytest.mark.long
def test_a_colleagues_rewording_or_indenting_is_not_overwritten(alice, bob, files, words):
    alice.stack("A")
    single(alice)
    bob.run("checkout", 1)
    bob.amend(files, replace=words)
    assert single(bob)["pr"] == 1
    alice.stack("B")

    assert bob.head()[:10] in alice.refused("submit", "--single")


@pytest.mark.long
def test_a_contributors_pull_request_gets_no_double_after_it_moves_on(mallory, bob, alice, github):
    mallory.stack("A")
    single(mallory)
    bob.run("checkout", 1)
    bob.git("switch", "--create", "review")
    bob.stack("Fix")
    assert "`git branch --move topic`" in bob.refused("submit", "--single")
    bob.git("branch", "-M", "topic")
    alice.git("pull", "origin", "refs/pull/1/head")

    mallory.stack("B")
    single(mallory)
    assert "1 commit that you lack" in alice.refused("submit", "--single")
    mallory.amend({"a.txt": "new\n"}, at="HEAD~")
    single(mallory)
    assert "2 commits that you lack" in bob.refused("submit", "--single")

    bob.git("reset", "--hard", mallory.head())
    bob.stack("Fix")
    assert single(bob)["pr"] == 1
    assert head_of(github, 1) == ("mallory:topic", bob.head())


@pytest.mark.long
def test_a_namesake_pull_request_does_not_draw_the_push(mallory, alice, github):
    alice.git("push", "origin", "HEAD:refs/heads/release")
    alice.push_to_trunk("Newer")
    mallory.rebase_on_trunk()
    single(mallory, "--base", "release")
    alice.git("switch", "--force-create", "topic")
    alice.stack("A")
    assert single(alice)["pr"] == 2

    # The same branch, proposed for a second base, and then renamed.
    github.rest("POST", "pulls", "alice", head="topic", base="release", title="Too")
    assert single(alice, "--base", "main")["pr"] == 2
    alice.git("branch", "--move", "better")
    alice.amend({"a.txt": "new\n"})
    assert "in review as #2" in alice.refused("submit", "--single")


@pytest.mark.parametrize("tip", ["cut from main", "by a colleague", "checked out"])
def test_a_shared_branch_is_not_pushed_to(alice, bob, github, tip):
    bob.git("push", "origin", "HEAD:refs/heads/release")
    if tip != "cut from main":
        (bob if tip == "by a colleague" else alice).push_to_trunk("Version", branch="release")
    alice.git("fetch")
    start = "origin/release" if tip == "checked out" else alice.head("origin/release")
    alice.git("switch", "--create", "release", start)
    alice.stack("A")

    assert "may be a shared branch" in alice.refused("submit", "--single")
    assert "may be a shared branch" in alice.refused("submit", "--single", "--force")


def test_ones_own_branch_gets_a_pull_request_after_a_push_by_hand(alice, github):
    alice.stack("A")
    alice.git("push", "origin", "HEAD")
    alice.stack("B")

    assert head_of(github, single(alice)["pr"])[1] == alice.head()


@pytest.mark.parametrize(
    ("branch", "sign"),
    [
        ("develop", "its name"),
        pytest.param("release/2.1", "its name", marks=pytest.mark.long),
        pytest.param("gpu-team", "its authors", marks=pytest.mark.long),
        pytest.param("gpu-team", "a PR into it", marks=pytest.mark.long),
    ],
)
def test_a_shared_branch_is_not_pushed_to_though_it_has_a_pull_request(
    alice, bob, github, branch, sign
):
    pusher = bob if sign == "its authors" else alice
    pusher.stack("Work")
    ordinary_pull(pusher, branch, "Promote")
    if sign == "a PR into it":
        bob.push_to_trunk("Other", branch="main")
        bob.git("push", "origin", "HEAD:refs/heads/other")
        github.rest("POST", "pulls", "bob", head="other", base=branch, title="Other")
    alice.check_out(branch)
    alice.git("switch", "--create", branch)
    alice.stack("A")

    assert "may be a shared branch" in alice.refused("submit", "--single", "--force")


@pytest.mark.long
@pytest.mark.parametrize("flags", [(), ("--single",)], ids=["stacked", "single"])
def test_a_hook_from_a_colleagues_pull_request_is_not_run(alice, bob, flags):
    alice.write({"hooks/pre-push": "#!/bin/sh\ntouch ran\n"})
    (alice.path / "hooks/pre-push").chmod(0o755)
    alice.git("add", "hooks")
    alice.stack("A")
    alice.run("submit", *flags)
    bob.git("config", "core.hooksPath", "hooks")
    bob.run("checkout", 1)
    bob.amend({"a.txt": "new\n"})

    assert "changes hooks/pre-push" in bob.refused("submit", *flags)

    bob.run("submit", "--no-verify", *flags)
    assert not (bob.path / "ran").exists()
