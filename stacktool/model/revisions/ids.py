"""The spellings of a revision id."""

import re

_ID = re.compile(
    r"\[D([0-9]{1,12})\]\([^\s)]*\)"
    # Looking ahead first keeps a long word from being scanned again at each `/D1?` in it.
    r"|(?=[^\s>]*+>?\Z)<?(?:https?://[^\s>]+/)?D([0-9]{1,12})(?:/|[?#][^\s>]*)?>?",
    re.IGNORECASE | re.ASCII,
)
# Exports follow an id with the address of the commit that it became.
_COMMIT_URL = re.compile(r"\(https?://[^\s)]*\)")
_MENTION = re.compile(r"(?<![\w-])D([0-9]{1,12})\b", re.ASCII)


def parse_revision(text: str) -> str | None:
    """`D123` from a bare id, a URL or a Markdown link."""
    match = _ID.fullmatch(text.strip())
    return f"D{int(match[1] or match[2])}" if match else None


def parse_revisions(value: str) -> list[str]:
    """The ids of a field's value, or none if there is prose among them."""
    words = [word.rstrip(".") for word in value.replace(",", " ").split()]
    ids = [parse_revision(word) for word in words if not _COMMIT_URL.fullmatch(word)]
    return list(dict.fromkeys(filter(None, ids))) if all(ids) else []


def mentioned_revisions(text: str) -> list[str]:
    return list(dict.fromkeys(f"D{int(number)}" for number in _MENTION.findall(text)))
