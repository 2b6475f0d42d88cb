"""What Windows or a browser saved reads like the clean text."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stacktool.bot.parse_comment import read_commands
from stacktool.ci.executors.junit import outcome_of
from stacktool.errors import ConfigError
from stacktool.model.commits.identifiers import read_identifiers
from stacktool.model.commits.landing_note import LandingNote
from stacktool.model.commits.message import Message
from stacktool.model.pulls.body import Body
from stacktool.model.pulls.code_owners import CodeOwners
from stacktool.model.reverts.relation import read_relation
from stacktool.model.settings.config import parse_config
from tests.support.parsers import HOME, PARSERS, texts_of

ENCODINGS = ["utf-8", "utf-8-sig", "utf-16"]


def clean_texts(name):
    pieces = [piece for piece in PARSERS[name].pieces if not {"\r", "\ufeff"} & set(piece)]
    return texts_of(pieces, noise=False)


def crlf(text):
    return text.replace("\n", "\r\n")


def read_message(text):
    message = Message(text)
    return (
        (message.title, message.description, message.summary, message.credits),
        (
            message.tracking_groups,
            message.revisions,
            LandingNote.of(message),
            read_relation(message),
        ),
        read_identifiers(text, text.lower(), HOME),
    )


def read_body(text):
    body = Body(text, 1)
    return body.stack, body.marker, body.description, [field.id for field in body.revisions]


READERS = {
    "message": read_message,
    "body": read_body,
    "bot-command": lambda text: read_commands(text, "stackbot"),
    "code-owners": lambda text: [CodeOwners(text).of(p) for p in ("a1", "a.cu", "kernels/1/a")],
}


@pytest.mark.long
@pytest.mark.parametrize("name", READERS)
@given(data=st.data())
def test_line_endings_change_nothing(name, data):
    text = data.draw(clean_texts(name))

    assert READERS[name](crlf(text)) == READERS[name](text)


@pytest.mark.parametrize(("title", "expected"), [("Title", 2), ("Title (#1)", 1)])
def test_the_pull_request_of_a_landed_commit(title, expected):
    url = "https://github.com/o/r/pull"
    text = f"{title}\n\nSee {url}/0\nAs {url}/1\n\nPull Request resolved: {url}/2\n"

    assert [read_message(each)[2][2] for each in (text, crlf(text))] == [expected] * 2


def read_config(raw):
    try:
        config = parse_config(raw, "The file")
        return config.approvals, config.platforms, config.ci_table, list(config.lanes)
    except ConfigError as error:
        return error.message


@pytest.mark.parametrize("encoding", ENCODINGS)
@settings(max_examples=40)
@given(clean_texts("config"))
def test_a_config_file(encoding, text):
    text = f'ci.lanes.gpu = {{ run = """\nmake\nmake test""" }}\n{text}'

    assert repr(read_config(crlf(text).encode(encoding))) == repr(read_config(text.encode()))


@pytest.mark.parametrize("encoding", ENCODINGS)
@settings(max_examples=40)
@given(st.lists(st.sampled_from(PARSERS["report"].pieces[:4])))
def test_a_report(encoding, cases):
    failure = '<testcase name="é"><failure>two\nlines</failure></testcase>'
    text = "\n".join(["<testsuite>", failure, *cases, "</testsuite>\n"])

    saved = outcome_of(True, [crlf(text).encode(encoding)], 0)

    assert saved == outcome_of(True, [text.encode()], 0)
    assert saved.failures[0] == ("é", "two\nlines")
