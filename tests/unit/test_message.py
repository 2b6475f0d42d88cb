import subprocess
from hashlib import sha256

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stacktool.model.commits.commit import Commit
from stacktool.model.commits.message import Message
from stacktool.model.commits.tracking import ChangeTrailer
from stacktool.model.pulls.layout import Slot

TRAILERS = [
    "ghstack-source-id: 4b825dc6",
    "Pull-Request: https://github.com/o/r/pull/7",
    "Stacktool-Change: v1 id=0a1b at=gh/alice/3 text=11 on=22 base=release/2 synced=33.44",
]
LINES = st.sampled_from(
    [
        "",
        " ",
        "prose",
        "  indented",
        "Key: value",
        "Two words: value",
        "Signed-off-by: A <a@example.com>",
        "(cherry picked from commit abc)",
        "---",
        "* bullet",
        "caf\udce9",
        "Differential Revision: D1",
    ]
)
MESSAGES = st.builds(
    lambda lines, newline: Message(newline.join(["Title", *lines]) + newline),
    st.lists(LINES, max_size=8),
    st.sampled_from(["\n", "\r\n"]),
)


def gits_trailers(message):
    parsed = subprocess.run(
        ["git", "interpret-trailers", "--parse", "--no-divider"],
        input=message.text.encode(errors="surrogateescape"),
        capture_output=True,
        check=True,
    )
    return parsed.stdout.decode(errors="replace").splitlines()


@given(MESSAGES)
def test_adding_and_removing_our_trailers_loses_no_byte(message):
    stamped = message.with_trailers(TRAILERS)

    assert stamped.without(stamped.tracking_groups) == message
    assert stamped.description == message.description


@settings(max_examples=150)
@given(MESSAGES)
def test_git_reads_our_trailers_and_still_reads_the_authors(message):
    assert gits_trailers(message.with_trailers(TRAILERS)) == gits_trailers(message) + TRAILERS


def test_version_1_of_the_trailers_reads_whole():
    (tracking,) = Message("Title\n\n" + "\n".join(TRAILERS)).tracking_groups

    assert tracking.change_trailer == ChangeTrailer(
        "0a1b", Slot("alice", 3), "11", "22", "release/2", "33.44"
    )
    assert (tracking.source_id, tracking.link.number) == ("4b825dc6", 7)
    assert tracking.trailers() == TRAILERS


def test_the_digest_of_version_1_never_changes():
    raw = f"Title\r\n\r\nBody.\r\n\r\n{TRAILERS[0]}".encode()
    commit = Commit("", "", (), b"A <a@example.com> 1 +0000", raw)

    assert commit.digest == sha256(b"A <a@example.com>\nTitle\n\nBody.").hexdigest()[:10]


def test_trailers_that_were_moved_apart_still_form_one_claim():
    message = Message(f"Title\n\n{TRAILERS[1]}\n\nReviewed By: bob\n\n{TRAILERS[0]}\n")

    (tracking,) = message.tracking_groups
    assert (tracking.source_id, tracking.link.number) == ("4b825dc6", 7)


@pytest.mark.parametrize(
    "field",
    [
        "Differential Revision: D12",
        "differential revision:  d12 \r",
        "Differential Revision: https://phab.example/D12",
        "Differential Revision: [D12](https://phab.example/diff/D12)",
        "Differential Revision:\nD12",
    ],
)
def test_a_revision_in_any_spelling(field):
    message = Message(f"Title\n\nLike D99.\n\n{field}\n\nMore.\n")

    assert [found.id for found in message.revisions] == ["D12"]
    assert message.description == "Like D99.\n\nMore."


@given(st.text())
def test_no_text_breaks_the_parser(text):
    message = Message(text)

    assert "".join(message.lines) == text
    assert message.with_trailers(TRAILERS).text.count(TRAILERS[2]) == 1
    assert "\n" not in message.title
    assert message.description == message.description.rstrip()
