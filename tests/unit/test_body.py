from hypothesis import given
from hypothesis import strategies as st

from stacktool.model.pulls.body import Body, Marker
from stacktool.model.text import normalize

MARKER = Marker("aa", "bb", "c" * 40, "dd")
PROSE = st.lists(
    st.sampled_from(
        ["", "text", "* bullet", "* #5", "Stack trace:", "Stack:", "```", "<!-- x -->"]
    ),
    max_size=8,
).map(lambda lines: normalize("\n".join(lines)))
STACKS = st.permutations([1, 2, 3, 40])


@given(PROSE, STACKS, STACKS)
def test_the_list_changes_and_the_prose_does_not(prose, first, second):
    body = Body(Body.draft(prose, None, MARKER), 2).with_stack(first)

    changed = body.with_stack(second)

    assert (changed.stack, changed.marker, changed.description) == (tuple(second), MARKER, prose)
    assert changed.with_stack(first) == body


@given(st.text(), STACKS)
def test_any_body_can_take_a_list_and_keeps_its_text(text, stack):
    body = Body(text, 2).with_stack(stack).with_marker(MARKER)

    assert body.text.endswith(text)
    assert body.with_stack(stack).with_marker(MARKER) == body


def test_version_1_of_the_marker_reads_whole():
    line = f"<!-- stacktool v1 title=aa text=bb template=dd source={'c' * 40} -->"

    assert (Marker.parse(line), str(MARKER)) == (MARKER, line)


def test_the_list_of_2020_is_read_without_the_numbers_in_its_titles():
    header = "Stack from [ghstack](https://github.com/ezyang/ghstack):\n"
    body = Body(f"{header}* #9 Fix #123\n* **#8 Mine**\n\nText\n", 8)

    assert (body.stack, body.description) == ((8, 9), "Text")
    assert body.with_stack([8]).text == f"{header}* __->__ #8\n\nText\n"
