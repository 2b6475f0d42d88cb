"""Titles and descriptions: the three-way merge, the stack list, revisions and `sync`."""

import re

import pytest

from tests.support.faults import PUSH, meanwhile

PARAGRAPHS = "A\n\nFirst.\n\nSecond.\n\nThird.\n"


def submit_paragraphs(alice):
    alice.commit(PARAGRAPHS)
    alice.submit()


@pytest.fixture
def submitted(alice):
    alice.set_up(submit_paragraphs)


def description(github, number=1):
    return github.body(number).replace("\r\n", "\n").partition("-->\n\n")[2]


def test_a_local_edit_reaches_the_pull_request(alice, github, submitted):
    alice.amend(replace=("A\n\nFirst.", "Better title\n\nOne."))

    alice.submit()

    assert github.pull(1)["title"] == "Better title"
    assert description(github) == "One.\n\nSecond.\n\nThird.\n"


def test_web_edits_survive_byte_for_byte(alice, github, submitted):
    github.edit(1, title="From the web")
    github.edit_body(1, "Stack from", "Read me first  \n\nStack from")
    github.edit_body(1, "Third.\n", "Third.\n\n\n![plot](plot.png) \t")
    before = github.body(1)
    alice.amend({"a.txt": "new\n"})
    alice.stack("B")

    alice.submit()

    assert github.pull(1)["title"] == "From the web"
    assert github.body(1) == before.replace("* __->__ #1", "* #2\r\n* __->__ #1")


@pytest.mark.long
def test_edits_in_different_places_are_merged(alice, github, submitted):
    github.edit(1, title="From the web")
    github.edit_body(1, "Third.", "Three.")
    alice.amend(replace=("First.", "One."))

    assert alice.submit().err == ""
    alice.amend(replace=("One.", "Uno."))
    alice.submit()

    assert github.pull(1)["title"] == "From the web"
    assert description(github) == "Uno.\n\nSecond.\n\nThree.\n"


@pytest.fixture
def conflict(alice, github, submitted):
    github.edit(1, title="Web title")
    github.edit_body(1, "Second.", "Web.")
    alice.amend(replace=("A\n\nFirst.\n\nSecond.", "Local title\n\nFirst.\n\nLocal."))


@pytest.mark.long
def test_a_conflict_keeps_the_web_text_and_is_reported_every_time(alice, github, conflict):
    for _ in range(2):
        said = alice.submit().err
        assert "Conflict in the title and description of #1" in said
        assert (github.pull(1)["title"], "Web." in github.body(1)) == ("Web title", True)

    alice.submit(*re.search(r"`stacktool submit (.*?)`", said)[1].split())

    assert github.pull(1)["title"] == "Local title"
    assert description(github) == "First.\n\nLocal.\n\nThird.\n"
    assert alice.submit().err == ""


def test_sync_settles_a_conflict_for_the_web(alice, github, conflict):
    old = alice.head()

    assert old[:10] in alice.run("sync").err

    assert alice.message().startswith("Web title\n\nFirst.\n\nWeb.\n\nThird.\n\nghstack-source")
    assert alice.submit().err == ""


def test_a_fresh_clone_can_still_merge_after_a_conflict(alice, clone_as, github, conflict):
    alice.submit()
    carol = clone_as("carol")
    carol.check_out("gh/alice/1/orig")
    carol.amend(
        replace=("Local title\n\nFirst.\n\nLocal.\n\nThird.", "A\n\nFirst.\n\nSecond.\n\n3.")
    )

    assert carol.submit().err == ""
    assert description(github) == "First.\n\nWeb.\n\n3.\n"


def test_an_edit_made_while_submit_runs_is_kept(alice, github, sandbox, submitted):
    alice.amend(replace=("First.", "One."))

    with meanwhile(sandbox, PUSH, "after", lambda: github.edit_body(1, "Third.", "Three.")):
        alice.submit()

    assert description(github) == "One.\n\nSecond.\n\nThree.\n"


def test_a_body_without_our_marker_merges_against_orig(alice, github, submitted):
    github.edit(
        1, body="Stack from [ghstack](x) (oldest at bottom):\n* __->__ #1\n\n" + PARAGRAPHS[3:]
    )
    assert github.writes_by(alice.submit) == []
    github.edit_body(1, "Third.", "Three.")
    alice.amend(replace=("First.", "One."))

    alice.submit()

    assert description(github) == "One.\n\nSecond.\n\nThree.\n"
    assert github.body(1).startswith("Stack from [ghstack]")


def test_sync_copies_web_edits_and_keeps_the_trailers(alice, github):
    alice.commit(PARAGRAPHS + "\nCo-authored-by: Bob <bob@example.com>\n")
    alice.submitted_stack("B")
    github.edit(1, title="Web title")
    github.edit_body(1, "Third.", "# Three")
    alice.amend(at="HEAD~", replace=("First.", "One."))

    assert alice.run("sync", "--dry-run", "--json").column("action") == ["updated", "unchanged"]
    assert alice.message("HEAD~").startswith("A\n")
    assert github.writes_by(lambda: alice.run("sync")) == []

    assert alice.message("HEAD~").startswith("Web title\n\nOne.\n\nSecond.\n\n# Three\n\nCo-auth")
    assert len(alice.trailers("HEAD~")) == 4
    assert alice.run("sync", "--json").column("action") == ["unchanged", "unchanged"]


def test_synced_text_can_be_edited_further_without_a_conflict(alice, github, submitted):
    github.edit(1, title="Web title")
    github.edit_body(1, "Second.", "Web.")
    alice.run("sync")
    alice.amend(replace=("Web", "Polished"))

    assert alice.submit().err == ""
    assert github.pull(1)["title"] == "Polished title"
    assert description(github) == "First.\n\nPolished.\n\nThird.\n"


def test_sync_takes_neither_trailers_nor_poison_from_the_web(alice, github):
    url = alice.submitted_stack("A", "B").changes[1]["url"]
    github.edit_body(1, "About A.", f"New.\n\nghstack-source-id: abc\nPull-Request: {url}")
    github.edit_body(2, "About B.", "[ghstack-poisoned]")

    assert "#2 was left alone" in alice.run("sync").err
    assert alice.submit().column("pr") == [1, 2]


def test_a_leading_bullet_list_stays_apart_from_the_stack_list(alice, github):
    alice.commit("A\n\n* one\n* two\n\nStack trace:\n* #0 main\n* #1 run\n")
    alice.submit()
    alice.stack("B")

    alice.submit()

    assert github.body(1).startswith(
        "Stack from stacktool (oldest at bottom):\n* #2\n* __->__ #1\n\n"
    )
    assert description(github) == "----\n\n* one\n* two\n\nStack trace:\n* #0 main\n* #1 run\n"
    assert alice.run("sync", "--json").column("action") == ["unchanged", "unchanged"]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("bottom):\n", "bottom):\nSome prose.\n"),
        ("Stack from stacktool (oldest at bottom):\n* __->__ #1\n", "Some prose.\n"),
        ("Third.", "Some prose.\n\nStack from stacktool (oldest at bottom):\n* __->__ #1"),
    ],
)
@pytest.mark.long
def test_a_damaged_stack_list_is_mended_and_stands_once(alice, github, submitted, old, new):
    github.edit_body(1, old, new)
    alice.stack("B")

    assert alice.submit().column("pr") == [1, 2]

    body = github.body(1)
    assert len(re.findall(r"Stack.*:\r\n\* #2\r\n\* __->__ #1\r\n\r\n", body)) == 1
    assert (body.count("Stack from"), body.count("__->__"), body.count("Some prose.")) == (1, 1, 1)


def test_credit_stays_in_the_commit_and_out_of_the_pull_request(alice, github):
    alice.commit("A\n\nUse @property.\n\nFixes: #9\nCo-Authored-By: Bob <bob@example.com>\n")

    alice.submit()

    assert alice.trailers()["Co-Authored-By"] == "Bob <bob@example.com>"
    assert "Use @property." in alice.message()
    assert description(github) == "Use @property.\n\nFixes: #9\n"


def test_heading_lines_survive_any_cleanup_setting(alice, github):
    alice.git("config", "commit.cleanup", "scissors")
    alice.git("config", "core.commentChar", "#")
    alice.commit("A\n\n# Heading\ntext  \n\n\n\nend\n")
    alice.submit()
    assert alice.message().startswith("A\n\n# Heading\ntext  \n\n\n\nend\n\nghstack")

    alice.git("commit", "--amend", env={"GIT_EDITOR": "true"})
    alice.submit()

    assert "# Heading" in alice.message()
    assert "# Heading" in github.body(1)


@pytest.mark.long
def test_a_revision_in_the_commit_is_shown_and_stands_once(alice, github):
    alice.commit("A\n\nFirst.\n\nDifferential Revision: D123\n")

    assert alice.submit().column("revision") == ["D123"]
    link = "Differential Revision: [D123](https://phab.example/D123)"
    github.edit_body(1, "Differential Revision: D123", f"{link}\n\nDifferential Revision: D123")
    alice.amend(replace=("First.", "One."))
    alice.submit("-u")

    assert description(github) == f"One.\n\n{link}\n"
    assert alice.message().count("D123") == 1
    assert "D123" in alice.run("submit").out
    assert "D123" in alice.run("status", "--local").out


def test_a_revision_added_on_the_web_survives_every_rewrite(alice, github, submitted):
    github.edit_body(1, "Third.\n", "Third.\n\nDifferential Revision: D77\n")
    alice.amend(replace=("Third.", "Three."))

    assert alice.submit().column("revision") == ["D77"]
    alice.submit("-u")

    assert description(github).endswith("Three.\n\nDifferential Revision: D77\n")
    assert "D77" in alice.run("status").out
    alice.run("sync")
    assert alice.message().count("Differential Revision: D77") == 1


def test_two_different_revisions_are_an_error_that_shows_both(alice, github):
    alice.commit("A\n\nDifferential Revision: D1\n")
    alice.submit()
    alice.amend(replace=("D1\n", "D2\n"))

    assert "D2 and D1" in alice.refused("submit", expect=2)

    alice.submit("-u")
    assert description(github) == "Differential Revision: D2\n"


@pytest.mark.long
def test_text_too_long_for_github_is_cut_and_the_commit_keeps_it(alice, github):
    message = "é" * 300 + "\n\nStart.\n\n" + "A long line.\n" * 6000 + "End.\n"
    alice.commit(message, {"a.txt": "a\n"})

    assert "no room for the whole title and description of #1" in alice.submit().err

    assert github.pull(1)["title"] == "é" * 255 + "…"
    assert github.body(1).endswith("The commit message has the whole text.)*\n")
    assert github.writes_by(alice.submit) == []
    github.edit(1, body=github.body(1).replace("Start.", "Begin."))
    alice.run("sync")
    assert alice.message().startswith(message.replace("Start.", "Begin."))


def test_a_crlf_message_keeps_its_bytes(alice, github):
    alice.commit(b"A\r\n\r\nFirst.\r\nSecond.\r\n")

    alice.submit()

    assert alice.raw_message().startswith(b"A\r\n\r\nFirst.\r\nSecond.\r\n\nghstack-source-id")
    assert (github.pull(1)["title"], description(github)) == ("A", "First.\nSecond.\n")
    assert "Pull-Request" in alice.trailers()
    assert github.writes_by(alice.submit) == []


@pytest.mark.parametrize(
    ("header", "raw", "title"),
    [
        (b"encoding ISO-8859-1\n", b"Caf\xe9\n", "Café"),
        (b"encoding Shift_JIS\n", "高速化\n".encode("shift_jis"), "高速化"),
        (b"encoding no-such-thing\n", b"Caf\xe9\n", "Café"),
        (b"", b"Caf\xe9 \xc3\xa9\n", "Café é"),
    ],
)
@pytest.mark.long
def test_a_message_that_is_not_utf8_keeps_its_bytes(alice, github, header, raw, title):
    alice.stack("A")
    headers = alice.git_bytes("cat-file", "commit", "HEAD").partition(b"\n\n")[0]
    commit = headers + b"\n" + header + b"\n" + raw
    alice.git("reset", alice.git("hash-object", "-w", "-t", "commit", "--stdin", stdin=commit))

    assert alice.submit().column("title") == [title]

    assert github.pull(1)["title"] == title
    assert header in alice.git_bytes("cat-file", "commit", "HEAD")
    assert alice.raw_message().startswith(raw)
    assert github.writes_by(alice.submit) == []
    github.edit(1, title="Now with ✓")
    alice.run("sync")
    assert alice.submit().column("title") == ["Now with ✓"]


def test_synced_text_is_the_merge_base_until_it_is_submitted(alice, github, submitted):
    github.edit(1, title="Web")
    alice.run("sync")
    github.edit(1, title="A")
    assert (alice.submit().err, github.pull(1)["title"]) == ("", "A")

    alice.amend(replace=("Web\n", "Local\n"))
    assert "Conflict in the title" in alice.submit().err


def test_an_old_sync_does_not_excuse_overwriting_a_later_web_edit(alice, github, submitted):
    github.edit(1, title="Web")
    alice.run("sync")
    alice.amend(replace=("Web\n", "X\n"))
    alice.submit()
    github.edit(1, title="Web")
    alice.amend(replace=("X\n", "Y\n"))

    assert "Conflict in the title" in alice.submit().err


def test_credit_added_on_the_web_becomes_one_trailer(alice, github, submitted):
    github.edit_body(1, "Third.", "Third.\n\nReported-by: Dana <dana@example.com>")

    alice.run("sync")

    assert alice.run("sync", "--json").column("action") == ["unchanged"]
    assert alice.trailers()["Reported-by"] == "Dana <dana@example.com>"
    assert alice.message().count("Dana") == 1


@pytest.mark.parametrize(
    "prose", ["----\n\n* x", "As in\n* __->__ #1\n* #9", "Stand-by: not credit"]
)
@pytest.mark.long
def test_prose_that_looks_like_ours_survives_submit_and_sync(alice, github, prose):
    alice.commit(f"A\n\n{prose}\n")
    alice.submit()

    assert description(github).endswith(f"{prose}\n")
    assert alice.run("sync", "--json").column("action") == ["unchanged"]
