"""Text is fitted to a terminal by its cells, and loses nothing when it is wrapped."""

from hypothesis import given
from hypothesis import strategies as st

from stacktool.cli.views.fitting import cells, cut, hanging, wrap
from stacktool.cli.views.notes import gathered


def test_only_what_is_too_wide_is_cut():
    assert cut("softmax", 7) == "softmax"
    assert cut("softmax", 6) == "softm…"
    assert cut("行の最大値", 6) == "行の…"
    assert cut("softmax" * 99, None) == "softmax" * 99


def test_escapes_are_made_inert_before_they_are_measured():
    assert cut("\x1b[2Jabc", 8) == "\\x1b[2J…"
    assert wrap("a \x1b[2J", 7) == ["a", "\\x1b[2J"]


def test_commands_and_urls_stay_whole():
    text = "Run `stacktool ci trigger 12` or see https://example.com/acme/kernels/pull/12"

    assert hanging(text, 2, 24).split("\n") == [
        "Run",
        "  `stacktool ci trigger 12`",
        "  or see",
        "  https://example.com/acme/kernels/pull/12",
    ]


def test_a_script_without_spaces_breaks_anywhere():
    assert wrap("#1 行の最大値を引く", 10) == ["#1 行の最", "大値を引く"]


def test_one_note_on_many_pull_requests_is_said_once():
    notes = ["#1: cuda was emulated.", "It moved.", "#2: cuda was emulated.", "#2: It moved."]

    assert gathered(notes) == ["#1 and #2: cuda was emulated.", "It moved.", "#2: It moved."]


@given(st.lists(st.text("ab最", min_size=1, max_size=5)), st.integers(10, 40))
def test_wrapped_text_fits_and_keeps_its_words(words, room):
    lines = wrap(" ".join(words), room)

    assert max(map(cells, lines)) <= room
    assert " ".join(lines).split() == words
