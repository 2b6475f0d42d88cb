import pytest

from stacktool.errors import GitError
from stacktool.model.commits.commit import Commit


def commit(message, encoding):
    return Commit("1" * 40, "2" * 40, (), b"A <a@example.com> 1 +0000", message, encoding)


@pytest.mark.parametrize(
    ("encoding", "raw", "title"),
    [
        (None, "Café\n".encode(), "Café"),
        (None, b"Caf\xe9\n", "Café"),
        ("ISO-8859-1", b"Caf\xe9\n", "Café"),
        ("ISO-2022-JP", "高速化\n".encode("iso-2022-jp"), "高速化"),
        ("EUC-JP", "高速".encode("euc-jp") + b" \xff\n", "高速 ÿ"),
        *[(name, b"A +b \\n\n", "A +b \\n") for name in ("UTF-16", "utf-7", "idna", "hex")],
        *[(name, b"A \\n\n", "A \\n") for name in ("unicode_escape", "no\0name", "unknown")],
    ],
)
def test_a_message_is_read_as_its_header_says_and_keeps_its_bytes(encoding, raw, title):
    original = commit(raw, encoding)

    edited = original.with_message(original.message.with_trailers(["Key: value"]))

    assert original.message.title == title
    assert edited.raw_message == raw + b"\nKey: value\n"


def test_a_message_that_cannot_be_decoded_is_named_with_its_encoding():
    with pytest.raises(GitError, match="Commit 1111111111 says that its text is ISO-2022-JP"):
        _ = commit(b"\x1b$B\x7f\x7f\n", "ISO-2022-JP").message
