"""The field in which a revert, a reland or a backport says what it is."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stacktool.model.commits.message import Message
from stacktool.model.reverts.note import Action, Guards, RevertNote, RevertScope

OID = "ab" * 20
WORDS = st.text(min_size=1, max_size=20)
GUARDS = st.builds(
    Guards, WORDS, st.booleans(), st.tuples(st.tuples(st.just("cpp"), WORDS)), st.booleans()
)
SCOPES = st.builds(
    RevertScope,
    st.frozensets(st.integers(1, 9), min_size=1),
    st.just(9),
    st.integers(0, 9),
    st.none() | GUARDS,
    st.sampled_from([None, "7ce9da10f8"]),
)
NOTES = (
    SCOPES.map(lambda scope: RevertNote(Action.REVERT, OID, 7, "D100", "weird", scope))
    | WORDS.map(lambda branch: RevertNote(Action.BACKPORT, OID, onto=branch))
    | st.just(RevertNote(Action.RELAND, OID, 7))
)


@given(NOTES)
def test_a_note_is_read_as_it_was_written(note):
    assert RevertNote.of(Message(f"Title\r\n\r\n{note.statement}\r\n\r\n{note}\r\n")) == note


@pytest.mark.parametrize(
    "text",
    [
        f"> Stacktool-Reland: v1 commit={OID}",
        f"```\nStacktool-Reland: v1 commit={OID}\n```",
        f"Stacktool-Reland: v2 commit={OID}",
        "Stacktool-Reland: v1 commit=--help",
        f"Stacktool-Backport: v1 commit={OID}",
        f"Stacktool-Revert: v1 commit={OID} hunks=3 of=2 left=0",
        f"Stacktool-Revert: v1 commit={OID} hunks=0 of=2 left=0",
        f"Stacktool-Revert: v1 commit={OID} hunks=1-99999999999 of=99999999999 left=0",
    ],
)
def test_a_quoted_newer_or_malformed_note_is_text(text):
    assert RevertNote.of(Message(f"Title\n\n{text}\n")) is None
