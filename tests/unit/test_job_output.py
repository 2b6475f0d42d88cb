import tracemalloc

import pytest

from stacktool.ci.executors.output import RELAYED_LINES, TAIL_LINES, OutputRelay


def relayed(chunks):
    lines = []
    transcript = OutputRelay(lines.append)
    for chunk in chunks:
        transcript.feed(chunk)
    transcript.finish()
    return lines, transcript.tail


@pytest.mark.parametrize(
    ("output", "shown"),
    [
        (b"\x1b[1;31mred\x1b[0m\x1b[2J\r\n", "red"),
        (b"\x1b]0;title\x07a\x1b]52;c;eA==\x1b\\b\x1bc\n", "ab"),
        ("\x9b2Ja\u202eb\0\b\tc é".encode(), "ab\tc é"),
        (b"10%\r50%\r100%\n", "100%"),
        (b"\xff", "\ufffd"),
    ],
)
def test_only_text_gets_through_however_it_is_split(output, shown):
    assert relayed([output]) == relayed(bytes([byte]) for byte in output) == ([shown], shown)


def test_a_flood_is_cut_but_its_end_is_shown():
    lines, tail = relayed([b"y\n" * 30_000] * 100 + [b"the cause\n"])
    assert len(lines) == RELAYED_LINES + 1 + TAIL_LINES
    assert lines[-1] == tail.split("\n")[-1] == "the cause"


def test_an_endless_line_takes_little_memory():
    tracemalloc.start()
    lines, _ = relayed([b"x" * 65_536] * 1_000 + [b"\nnext\n"])
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert lines == ["x" * 2_000 + " [cut]", "next"]
    assert peak < 1 << 20
