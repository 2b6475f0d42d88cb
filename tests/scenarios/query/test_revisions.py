"""Revisions with GitHub: the joined ledger, `link`, importers, and ids from PR numbers."""

import pytest

from tests.support.faults import REQUEST, failing
from tests.support.phabricator import phabricator_fixture  # noqa: F401

IMPORTED = "@bob has imported this pull request. You can view it [there](https://phab.invalid/{})."
BY_NUMBER = {".stacktool.toml": '[revisions]\nsource = "pull-request"\n'}


def comment(github, number, text, login="stackbot"):
    github.rest("POST", f"issues/{number}/comments", login, body=text)


def show(person, target, *flags):
    return person.run("show", target, "--json", *flags).json


def listed(person, *flags):
    found = person.run("revisions", "--json", *flags).json["revisions"]
    return [(each["revision"], each["pr"], each["state"]) for each in found]


def submit_d100(alice):
    alice.commit("A\n\nDifferential Revision: D100\n")
    return alice.submit().changes[0]


@pytest.fixture
def in_review(alice):
    return alice.set_up(submit_d100)


def test_a_change_is_followed_from_review_to_revert(alice, bob, clone_as, github, in_review):
    carol = clone_as("carol", "--single-branch")
    github.review(1)
    shown = show(carol, "D100")
    assert (shown["state"], shown["pr"], shown["commit"]) == ("in-review", 1, None)
    assert show(alice, "HEAD") == shown

    bob.push_to_trunk("A\n\nDifferential Revision: D100\n", {"a.txt": "a\n"})
    landed = bob.head()
    github.edit(1, state="closed")
    bob.git("revert", "--no-edit", "HEAD")
    bob.git("push", "origin", "HEAD:main")

    for target in ("D100", "1"):
        shown = show(carol, target)
        assert (shown["state"], shown["pr"], shown["commit"]) == ("reverted", 1, landed)
        kinds = [event["kind"] for event in shown["timeline"]]
        assert kinds == ["submitted", "reviewed", "landed", "reverted"]
    assert listed(carol) == [("D100", 1, "reverted")]
    assert show(carol, "D100", "--local")["state"] == "reverted"


def test_a_closed_pull_request_is_abandoned_unless_a_trusted_comment_names_its_landing(
    alice, bob, github
):
    alice.submitted_stack("A")
    github.edit(1, state="closed")
    bob.push_to_trunk("Retitled on the way")
    said = f"@alice merged this pull request in acme/kernels@{bob.head()}."

    comment(github, 1, said, "mallory")
    assert listed(alice) == listed(alice, "--state", "abandoned") == [(None, 1, "abandoned")]

    comment(github, 1, said)
    assert (show(alice, "1")["state"], show(alice, "1")["commit"]) == ("landed", bob.head())


@pytest.mark.long
def test_an_old_pull_request_is_found_by_search_and_every_open_one_is_listed(
    alice, github, in_review
):
    refs = [f"HEAD:refs/heads/branch{n}" for n in range(41)]
    alice.git("push", "origin", *refs)
    for number in range(41):
        github.rest("POST", "pulls", title="Other", head=f"branch{number}", base="main")
    alice.git("switch", "--detach", "origin/main")
    alice.git("update-ref", "-d", "refs/remotes/origin/gh/alice/1/orig")

    assert show(alice, "D100")["pr"] == 1
    assert len(listed(alice, "--state", "in-review")) == 42
    assert listed(alice, "--author", "alice") == [("D100", 1, "in-review")]
    assert alice.run("close", "D100", "--json").column("pr") == [1]
    assert "the pull requests of acme/kernels" in alice.run("show", "D7", expect=2).err


@pytest.mark.long
def test_a_stack_for_a_release_branch_is_listed_under_it(alice, bob):
    bob.git("push", "origin", "HEAD:refs/heads/release")
    alice.commit("A\n\nDifferential Revision: D100\n")
    alice.submit("--base", "release")

    assert (listed(bob), listed(bob, "--base", "release")) == ([], [("D100", 1, "in-review")])
    assert show(bob, "D100")["trunk"] == "release"


def test_when_github_fails_git_answers_at_once(alice, bob, sandbox, in_review):
    bob.git("fetch")
    for person in (alice, bob):
        with failing(sandbox, REQUEST):
            result = person.run("show", "D100", "--json")

        assert (result.json["state"], result.json["pr"], person.clock.slept) == ("in-review", 1, 0)
        assert "from git alone" in result.err


def test_a_revert_is_not_shown_as_the_pull_request_that_it_quotes(alice):
    alice.submitted_stack("A")
    alice.commit(f'Revert "A"\n\n{alice.message()}\n\nIt broke the build.\n')

    shown = alice.run("show", "HEAD", "--local", "--json").json

    assert (shown["title"], shown["pr"]) == ('Revert "A"', None)


def test_a_revert_that_ends_with_its_targets_fields_is_not_that_change(alice, bob, in_review):
    quoted = alice.message()
    bob.push_to_trunk(quoted, {"a.txt": "a\n"})
    alice.check_out("main")
    alice.commit(f'Revert "A"\n\n{quoted}')

    shown = alice.run("show", "HEAD", "--local", "--json").json

    assert (shown["title"], shown["pr"], shown["revision"]) == ('Revert "A"', None, None)


def test_every_command_takes_a_revision(alice, in_review):
    alice.stack("B")

    assert alice.submit("D100").column("action") == ["unchanged", "skipped"]
    for command in ("sync", "close", "unlink"):
        assert alice.run(command, "D100", "--json").column("pr") == [1]


@pytest.mark.long
def test_link_attaches_an_id_to_commit_and_pull_request_and_remove_undoes_it(alice, github):
    alice.commit("A\n\nWhy.\n\nSigned-off-by: Alice <alice@example.com>\n")
    alice.submitted_stack("B")
    message, body = alice.message("HEAD~"), github.body(1)
    alice.refused("link", "D5", "#1", "--dry-run", expect=0)

    result = alice.run("link", "https://phab.invalid/D5", "#1", "--json")

    field = "Differential Revision: https://phab.invalid/D5\n"
    assert (result.column("action"), result.column("revision")) == (["linked"], ["D5"])
    assert alice.message("HEAD~") == message.replace("Why.\n", f"Why.\n\n{field}")
    assert github.body(1) == f"{body}\n{field}"
    alice.refused("link", "D5", "HEAD~", expect=0)

    alice.run("link", "--remove", "D5")
    assert (alice.message("HEAD~"), github.body(1)) == (message, body)
    assert alice.submit().column("revision") == [None, None]


def test_link_needs_no_network_for_a_commit_without_a_pull_request(alice, github):
    alice.stack("A")

    assert github.traffic(lambda: alice.run("link", "d5")) == []
    assert show(alice, "D5", "--local")["state"] is None
    assert alice.submit().column("revision") == ["D5"]


def test_link_refuses_a_second_id_a_taken_id_and_nonsense(alice, in_review):
    alice.stack("B")

    assert "is D100 already, so it cannot also be D5" in alice.refused("link", "D5", "1", expect=2)
    assert "D100 belongs to #1" in alice.refused("link", "D100", expect=2)
    assert "not a revision" in alice.refused("link", "100", expect=2)
    assert "D9" in alice.refused("link", "--remove", "D9", expect=2)


def test_an_id_linked_from_another_clone_reaches_the_commit_at_the_next_submit(alice, bob, github):
    alice.submitted_stack("A")

    assert "next submit takes the id in" in bob.run("link", "D5", "1").err

    assert alice.submit().column("action") == ["updated"]
    assert "\nDifferential Revision: D5\n" in github.git(
        "log", "-1", "--format=%B", "gh/alice/1/orig"
    )
    github.assert_cost(lambda: alice.run("submit"), graphql=1)


@pytest.mark.parametrize(
    "text",
    [
        IMPORTED.format("D77"),
        "This pull request was **exported** from Phabricator. Differential Revision: D77",
    ],
)
@pytest.mark.long
def test_an_id_that_an_importer_announced_reaches_commit_and_body(alice, github, text):
    alice.submitted_stack("A")
    comment(github, 1, IMPORTED.format("D66"))
    comment(github, 1, text)
    comment(github, 1, IMPORTED.format("D88"), "mallory")
    comment(github, 1, "This is like D99.\n\n> " + IMPORTED.format("D99"), "bob")

    assert alice.run("status", "--json").column("revision") == ["D77"]
    assert alice.submit().column("revision") == ["D77"]

    assert alice.message().count("D77") == github.body(1).count("D77") == 1
    assert github.writes_by(alice.submit) == []


@pytest.mark.long
def test_an_announcement_is_found_behind_a_hundred_comments(alice, github):
    alice.submitted_stack("A")
    for text in [IMPORTED.format("D77"), *["ping"] * 100]:
        comment(github, 1, text)

    assert alice.submit().column("revision") == ["D77"]


def test_an_announced_id_that_differs_is_an_error_until_it_is_detached(
    alice, github, sandbox, in_review
):
    comment(github, 1, IMPORTED.format("D77"))

    assert "D100 and D77" in alice.refused("submit", "-u", expect=2)
    assert "D100 and D77" in alice.refused("show", "1", expect=2)

    alice.run("link", "--remove", "D77")
    alice.run("link", "--remove", "D77", "1")
    assert alice.submit().column("revision") == ["D100"]
    assert len(github.rest("GET", "issues/1/comments")) == 2


def test_after_a_split_the_id_stays_with_the_pull_request(alice, in_review):
    alice.commit(alice.message(), {"b.txt": "b\n"})

    assert alice.submit().column("revision") == ["D100", None]


@pytest.fixture
def by_number(alice, bob):
    bob.push_to_trunk("Number the changes", BY_NUMBER)
    alice.rebase_on_trunk()


@pytest.mark.long
def test_each_change_can_take_the_number_of_its_pull_request(alice, bob, github, by_number):
    assert alice.submitted_stack("A", "B", "C").column("revision") == ["D1", "D2", "D3"]
    assert "Differential Revision: D2\n" in alice.message("HEAD~")
    assert github.body(2).endswith("About B.\n\nDifferential Revision: D2\n")
    github.assert_cost(lambda: alice.run("submit"), graphql=1)

    alice.rebase_interactively("pick 0", "squash 1", "pick 2")
    alice.run("unlink", "D3")
    assert alice.submit().column("revision") == ["D1", "D4"]

    bob.push_to_trunk("Merged with the button (#40)")
    assert show(alice, "D40")["commit"] == bob.head()
    assert show(bob, "D4")["state"] == "in-review"


@pytest.mark.long
def test_numbering_refuses_an_id_that_the_history_has(alice, bob, by_number):
    bob.push_to_trunk("From Phabricator\n\nDifferential Revision: D2\n")
    alice.stack("A", "B")

    assert "#2 would become D2, but main has D2 already" in alice.refused("submit")

    alice.run("link", "D9000")
    assert alice.submit().column("revision") == ["D1", "D9000"]


@pytest.mark.long
def test_an_open_pull_request_that_repeats_a_landed_id_is_still_in_review(alice, bob):
    bob.env |= {"GIT_COMMITTER_DATE": "2020-01-01T00:00:00Z"}
    bob.push_to_trunk("Old\n\nDifferential Revision: D50\n")
    alice.rebase_on_trunk()
    alice.commit("Revert D50: Old\n\nDifferential Revision: D50\n")
    url = alice.submit().changes[0]["url"]

    assert show(alice, "1")["state"] == "in-review"
    assert (show(alice, "D50")["pr"], show(alice, "D50")["linked_prs"]) == (None, [url])
    assert listed(alice) == [("D50", None, "landed"), ("D50", 1, "in-review")]


def test_a_revision_that_only_phabricator_has_is_shown(alice, bob, phabricator):
    bob.push_to_trunk("Configure", {".stacktool.toml": '[revisions]\nsource = "phabricator"\n'})
    phabricator.create(title="Only there")

    shown = show(alice, "D1")

    assert (shown["title"], shown["state"], shown["pr"]) == ("Only there", "in-review", None)
    assert "Phabricator" in alice.run("show", "D2", expect=2).err
