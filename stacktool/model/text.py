"""Text helpers: decoding a file, splitting lines without losing a byte, and digests."""

import re
from collections.abc import Collection, Sequence

from stacktool.errors import ConfigError

_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_LEADING_BLANK_LINES = re.compile(r"\A(?:[ \t]*+\n)+")
# Python keeps an undecodable byte B as U+DC00+B. `git commit` reads it as the character B.
# The digests in trailers depend on our doing the same.
_ESCAPED_BYTES = {0xDC00 + byte: byte for byte in range(0x80, 0x100)}


def decode_file(raw: bytes, errors: str = "strict") -> str:
    """A file that a person saved in an editor: UTF-8, or what its byte order mark declares."""
    import webencodings

    return webencodings.decode(raw, webencodings.UTF8, errors)[0]


def not_utf8(name: str, error: UnicodeDecodeError) -> ConfigError:
    line = error.object.count(b"\n", 0, error.start) + 1
    return ConfigError(
        f"{name} is not UTF-8 text: line {line} has the byte 0x{error.object[error.start]:02x}.",
        "Save the file as UTF-8.",
    )


def split_lines(text: str) -> list[str]:
    """Split at newlines alone, unlike `str.splitlines`, and keep them."""
    return _LINE.findall(text)


def is_blank(line: str) -> bool:
    return not line.strip(" \t\r\n")


def drop_lines(lines: Sequence[str], indexes: Collection[int]) -> list[str]:
    """Remove lines. A paragraph that vanishes takes the blank lines above it along."""
    dropped = set(indexes)
    kept: list[str] = []
    for index, line in enumerate(lines):
        if index not in dropped:
            kept.append(line)
        elif index + 1 == len(lines) or is_blank(lines[index + 1]):
            while kept and is_blank(kept[-1]):
                kept.pop()
    return kept


def readable(text: str) -> str:
    """Valid Unicode for a text that may hold undecodable bytes."""
    return text.translate(_ESCAPED_BYTES)


def normalize(text: str) -> str:
    """The form in which texts are compared: LF endings and no blank edges."""
    return _LEADING_BLANK_LINES.sub("", readable(text).replace("\r\n", "\n")).rstrip()


def digest(text: str) -> str:
    import hashlib  # Slow to load, and reading the ledger takes no digest.

    return hashlib.sha256(text.encode("utf-8", "surrogatepass")).hexdigest()[:10]


def parse_fields(text: str) -> dict[str, str]:
    """Read `key=value` words, the form of our trailer and of the marker in a PR body."""
    return dict(word.split("=", 1) for word in text.split() if "=" in word)


def format_fields(**fields: object) -> str:
    return " ".join(f"{key}={value}" for key, value in fields.items() if value is not None)
