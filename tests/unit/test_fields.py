import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stacktool.model.commits.fields import Label, parse_segments
from stacktool.model.commits.identifiers import RepoNames, read_identifiers, read_with_parser
from stacktool.model.commits.message import Message
from stacktool.model.reverts.relation import (
    ReferenceKind,
    may_have_relation,
    mention_keys,
    read_relation,
    title_key,
)

URL = "https://github.com/acme/kernels/pull/7"
LINE = st.sampled_from(
    [
        *["", "", "", " ", "prose on D9", "  indented", "```", "caf\udce9", "Key: value", "D4"],
        *["Summary:", "Summary: text", "Tests: ran them", "Test Plan:", "Reviewed By: a, b"],
        *["Reviewers:", "Depends on D3", "Pulled By: a", "Signed-off-by: A <a@example.com>"],
        *["Differential Revision: D1", "Differential Revision:", " differential revision : d2 "],
        *[f"Pull Request resolved: {URL}", f"Summary: Pull Request resolved: {URL}", f"See {URL}"],
        *["X-link: https://github.com/acme/other/pull/8", "fbshipit-source-id: abcdef012345"],
        *[
            "Original commit changeset: abcdef012345",
            "This diff backs out D5",
            "landed, rolled out",
        ],
    ]
)
TITLE = st.sampled_from(["Title", "Title (#7)", "Title (#8)", "Revert D1", "[Reland] x", " Title "])
TEXT = st.builds(
    lambda title, lines, newline, end: newline.join([title, *lines]) + newline * end,
    TITLE,
    st.lists(LINE, max_size=10),
    st.sampled_from(["\n", "\n", "\r\n"]),
    st.booleans(),
)
EXPORTED = f"""Fuse the loops (#7)

Summary: Pull Request resolved: {URL}

X-link: https://github.com/acme/other/pull/8

One launch
instead of two.

Depends on D3

Test Plan:
Ran the benchmark.

Result: faster

Reviewed By: a, b

Differential Revision: D12

Pulled By: a

Original Phabricator Diff: D2

fbshipit-source-id: abcdef012345
"""


@settings(max_examples=500)
@given(TEXT | st.text())
def test_parse_then_print_gives_the_same_bytes(text):
    for has_title in (True, False):
        assert "".join(part.text for part in parse_segments(text, has_title=has_title)) == text


@settings(max_examples=500)
@given(TEXT, st.sampled_from([Label.REVISION, Label.TEST_PLAN, Label.REVIEWED_BY, Label.X_LINK]))
def test_setting_one_field_disturbs_nothing_else(text, label):
    before = Message(text)

    after = before.with_field(label, "D77")

    assert after.values(label) == ["D77"]
    assert after.title == before.title
    if len(before.values(label)) < 2:
        assert all(after.values(other) == before.values(other) for other in set(Label) - {label})
    if not before.values(label) and text.endswith("\n"):
        assert after.with_field(label, None) == before


def test_the_export_dialect():
    message = Message(EXPORTED)

    assert {label.value: message.field(label) for label in Label if message.field(label)} == {
        "Pull Request resolved": URL,
        "X-link": "https://github.com/acme/other/pull/8",
        "Depends on": "D3",
        "Test Plan": "Ran the benchmark.\n\nResult: faster",
        "Reviewed By": "a, b",
        "Differential Revision": "D12",
        "Pulled By": "a",
        "Original Phabricator Diff": "D2",
        "fbshipit-source-id": "abcdef012345",
    }
    assert message.summary == "One launch\ninstead of two."


@pytest.mark.parametrize(
    ("alias", "label"),
    [
        *[(alias, Label.TEST_PLAN) for alias in ("Testplan", "TESTED", "tests")],
        *[(alias, Label.SUBSCRIBERS) for alias in ("CC", "CCs", "Subscriber")],
        *[(alias, Label.PROJECT_TAGS) for alias in ("Tag", "Tags", "Project", "Projects")],
        *[(alias, Label.TASKS) for alias in ("Task", "Tasks", "Maniphest Task")],
        *[(alias, Label.JIRA_ISSUES) for alias in ("JIRA", "JIRA Issue")],
        ("Reviewer", Label.REVIEWERS),
        ("Auditor", Label.AUDITORS),
        ("Blame Rev", Label.BLAME_REVISION),
    ],
)
def test_an_alias_is_read_and_keeps_its_spelling(alias, label):
    message = Message(f"Title\n\n{alias}:  old \r\n")

    assert message.with_field(label, "new").text == f"Title\n\n{alias}:  new \r\n"


@pytest.mark.parametrize(
    ("line", "ids"),
    [
        ("  DIFFERENTIAL  REVISION :D007", ["D7"]),
        ("Differential Revision:\r\n\r\n D7 (https://github.com/o/r/commit/abc)", ["D7"]),
        ("Differential Revision: https://phab.example:8443/diff/D7/", ["D7"]),
        ("Differential Revision: D7, D8", ["D7", "D8"]),
        ("Differential Revision: D7 was a mistake", []),
        ("See Differential Revision: D7", []),
        ("> Differential Revision: D7", []),
        ("Summary: ```\nlog\n```\nDifferential Revision: D7\n```\nx\n```", ["D7"]),
    ],
)
def test_an_id_is_the_commits_own_only_as_a_field(line, ids):
    assert [field.id for field in Message(f"Title\n\n{line}\n").revisions] == ids


@settings(max_examples=1000)
@given(
    TEXT,
    st.sampled_from([RepoNames(frozenset({"acme/kernels"}), ""), RepoNames(frozenset(), "other")]),
)
def test_the_fast_reader_agrees_with_the_parser(text, home):
    text = text.replace("\udce9", "é")

    assert read_identifiers(text, text.lower(), home) == read_with_parser(text, home)


@settings(max_examples=500)
@given(TEXT)
def test_the_index_can_find_every_commit_that_a_message_refers_to(text):
    relation = read_relation(Message(text))

    for reference in relation.references if relation else ():
        value = reference.value
        keys = {
            ReferenceKind.REVISION: value,
            ReferenceKind.PULL: f"#{value.rpartition('#')[2]}",
            ReferenceKind.TITLE: f"t{title_key(value)}",
        }
        assert may_have_relation(text.lower())
        assert keys.get(reference.kind, value[:7]) in mention_keys(text)
