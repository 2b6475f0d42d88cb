"""Taking secrets out of text that is going to be kept or shared."""

import re
from collections.abc import Iterable, Mapping
from functools import cache

HIDDEN = "***"

_SHORTEST = 6  # A shorter value would blank out ordinary words.
_SECRET_NAME = r"(?:TOKEN|SECRET|PASSW(?:OR)?D|OAUTH|CREDENTIALS?|(?:API|PRIVATE|ACCESS)[-_]?KEY)"
_SECRET_VARIABLE = rf"{_SECRET_NAME}|(?:^|_)(?:PAT|PASS|PASSPHRASE|KEY)$"
# Each keeps its first group. The bounds keep a very long word from taking minutes.
_SHAPES = (
    r"(://)[^/\s]+(?=@)",
    r"()(?<![^\s'\"=])[\w.%-]{1,100}:[^/\s]{1,300}(?=@[\w.-]+)",
    r"()\b(?:gh[opsur]_\w{16,}|github_pat_\w{16,}|(?:api|cli)-[a-z0-9]{28}\b|sk-[\w-]{20,})",
    r"(\b(?:Authorization: *\w+|Bearer) +)[\w.~+/=-]{8,}",
    rf"((?:{_SECRET_NAME}\w{{0,40}} *=|--[\w-]{{0,40}}{_SECRET_NAME} ) *+)\S+",
    # A key of ghstack's, whose files take a colon and whose `config` a space.
    r"((?:github_oauth|circle_token)(?: *: *| +(?!is\b|in\b)))[^\s'\"]+",
    r"()-----BEGIN [A-Z ]*PRIVATE KEY-----[\s\S]*?(?:-----END [A-Z ]*-----|\Z)",
)


def secrets_in(env: Mapping[str, str]) -> list[str]:
    return [value for name, value in env.items() if re.search(_SECRET_VARIABLE, name.upper())]


def scrubbed(text: str, known: Iterable[str]) -> str:
    """Without the known secrets, and without whatever has the shape of one."""
    for secret in sorted({each.strip() for each in known}, key=len, reverse=True):
        if len(secret) >= _SHORTEST:
            text = text.replace(secret, HIDDEN)
    for shape in shapes():
        text = shape.sub(rf"\1{HIDDEN}", text)
    return text


@cache
def shapes() -> list[re.Pattern[str]]:
    return [re.compile(shape, re.IGNORECASE) for shape in _SHAPES]
