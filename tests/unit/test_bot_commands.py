import pytest

from stacktool.bot.parse_comment import read_commands, split_words
from stacktool.errors import UsageError


@pytest.mark.parametrize(
    ("text", "commands"),
    [
        ("@stackbot land", ["land"]),
        ("Looks good.\r\n@StackBot land -i\r\n\r\nThanks", ["land -i"]),
        ("\ufeff@stackbot[bot]: status", ["status"]),
        ("@stackbot\u00a0land", ["land"]),
        ("@stackbot rebase\n@stackbot land", ["rebase", "land"]),
        ("@stackbot", [""]),
        ("> @stackbot land\n\n@stackbot cancel", ["cancel"]),
        ("```\n@stackbot land\n```\n@stackbot status", ["status"]),
        ("Fixed `x`.\n@stackbot land", ["land"]),
        ("<details>\n\nA log\n\n</details>\n\n@stackbot land", ["land"]),
    ],
)
def test_a_line_that_starts_with_the_name_is_a_command(text, commands):
    assert read_commands(text, "stackbot") == commands


@pytest.mark.parametrize(
    "text",
    [
        "Shall I say @stackbot land?",
        "@stackbot2 land",
        "@stackbot-staging land",
        "> @stackbot land",
        "> Bob wrote:\n@stackbot land",
        "    @stackbot land",
        "\t@stackbot land",
        "`@stackbot land`",
        "Say `this:\n@stackbot land\n` there",
        "```sh\n@stackbot land\n```",
        "````\n```\n@stackbot land\n````",
        "~~~\n@stackbot land",
        "- item\n  ```\n  @stackbot land\n  ```",
        "<!--\n\n@stackbot land\n\n-->",
        "A note <!--\n@stackbot land\n-->",
        "<pre>\n\n@stackbot land\n</pre>",
        "<blockquote>\n\n@stackbot land\n\n</blockquote>",
        "Prose\u2028@stackbot land",
    ],
)
def test_mentions_quotes_and_code_are_not_commands(text):
    assert read_commands(text, "stackbot") == []


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("revert -m \u201cit\u2019s broken\u201d", ["revert", "-m", "it\u2019s broken"]),
        (
            "revert -m \u2018it\u2019s slow\u2019 -c x",
            ["revert", "-m", "it\u2019s slow", "-c", "x"],
        ),
        ("backport \u2014onto release/2", ["backport", "--onto", "release/2"]),
        ("land -f 'a \u2014 b'", ["land", "-f", "a \u2014 b"]),
        (r"land -f $(id) #1 a\b", ["land", "-f", "$(id)", "#1", r"a\b"]),
    ],
)
def test_words_are_split_as_typed(command, words):
    assert split_words(command) == words


def test_an_open_quote_is_a_usage_error():
    with pytest.raises(UsageError, match="not closed"):
        split_words('revert -m "it broke')
