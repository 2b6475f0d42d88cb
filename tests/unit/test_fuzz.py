"""No text crashes a parser. `python -m tests.bench.parsers` shows that none is slow."""

import json
import shlex
from contextlib import suppress

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from pathspec import PathSpec

from stacktool.bot.parse_comment import read_commands, split_words
from stacktool.errors import ConfigError, UsageError
from stacktool.model.decoding import keys_of
from stacktool.model.remote import RepoId, parse_remote_url
from stacktool.model.reverts.ranges import parse_runs, runs
from stacktool.model.settings import config
from stacktool.model.settings.globs import Globs
from stacktool.model.settings.schema import ConfigFile, LaneTable, RuleTable
from tests.support.parsers import PARSERS, texts_of

pytestmark = pytest.mark.filterwarnings("ignore:Possible nested set")  # pathspec, on `[[`


def joined(pieces, most=8, least=0):
    return st.lists(st.sampled_from(pieces), min_size=least, max_size=most).map("".join)


@pytest.mark.long
@pytest.mark.parametrize("name", PARSERS)
@given(data=st.data())
def test_a_parser_answers_or_refuses_with_an_error_of_ours(name, data):
    parser = PARSERS[name]

    parser.try_on(data.draw(texts_of(parser.pieces, noise=not parser.is_written_by_git)))


NAME = st.from_regex(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,8}", fullmatch=True)
HOST = st.sampled_from(["github.com", "ghe.example.com", "10.0.0.1", "[::1]"])
FORM = st.sampled_from(
    ["https://{}/", "https://a:b@{}:443/", "ssh://git@{}:22/", "git@{}:", "{}:/"]
)


@given(FORM, HOST, NAME, NAME, st.sampled_from([".git", ".git/"]))
def test_every_spelling_of_a_remote_names_its_repository(form, host, owner, name, end):
    url = parse_remote_url(f"{form.format(host.upper())}{owner}/{name}{end}")

    assert url.repo == RepoId(host, owner, name)


WORDS = st.lists(joined(["a", "-m", " ", "'", '"', "\\", "#", "$x", "é"], 4), max_size=4)


@given(WORDS)
def test_a_command_is_split_as_it_was_quoted(words):
    (command,) = read_commands(f"Thanks!\n\n@stackbot revert {shlex.join(words)}", "stackbot")

    assert split_words(command) == ["revert", *words]


@given(texts_of(PARSERS["bot-command"].pieces))
def test_nothing_in_a_quotation_is_a_command(text):
    lines = f"{text}\n@stackbot land".replace("\r\n", "\n").replace("\r", "\n").split("\n")

    assert read_commands("".join(f"> {line}\n" for line in lines), "stackbot") == []


ANY_VALUE = st.recursive(
    st.sampled_from(["0", "1", "-1", "1e999", "nan", "9" * 400, "true", "1979-05-27", '""', '"a"'])
    | st.sampled_from(['"actions"', '"tag"', '"3d"', '"["', '"\\u0000"', '"https://a"']),
    lambda inner: (
        st.lists(inner, max_size=2).map(lambda values: f"[{', '.join(values)}]")
        | inner.map("{{ a = {} }}".format)
    ),
    max_leaves=3,
)
TABLES = {
    "[ci.lanes.a]\nrun = 'x'": keys_of(LaneTable),
    "[[land.rules]]": keys_of(RuleTable),
    **{f"[{name}]": keys_of(kind) for name, kind in keys_of(ConfigFile).items()},
}
KEYS = [(table, key) for table, keys in TABLES.items() for key in keys]


@pytest.mark.long
@settings(max_examples=500)
@given(st.sampled_from(KEYS), ANY_VALUE)
def test_any_value_for_a_known_key_is_read_or_refused(place, value):
    with suppress(ConfigError):
        read = config.parse_config(f"{place[0]}\n{place[1]} = {value}\n".encode(), "The file")
        for lane in read.lanes.values():
            assert lane.cells
            assert json.dumps(lane.definition) and lane.max_age > 0


def test_a_key_too_deep_for_the_toml_library_is_refused():
    with pytest.raises(ConfigError, match="more than 64 parts"):
        config.parse_config(b"a." * 100 + b"a = 1", "The file")


@pytest.mark.long
@settings(max_examples=300)
@given(
    st.lists(joined(["a", "b", "*", "*", "?", "/", "/**/", "**/", "!", "[ab]"], 7, 1), max_size=2),
    st.lists(st.lists(joined("ab", 3, 1), min_size=1, max_size=5).map("/".join), min_size=5),
)
@example(["**/a/**/b/**/a"], ["ab/a/b/a", "a/ba/b/b/a", "a/a/b"])
def test_globs_match_what_the_library_matches(patterns, paths):
    with suppress(UsageError):
        ours, theirs = Globs(patterns), PathSpec.from_lines("gitignore", patterns)

        assert list(map(ours.matches, paths)) == list(map(theirs.match_file, paths))


def test_no_file_name_stalls_or_slips_past_a_glob():
    assert not Globs(["*a*a*a*a*a*b"]).matches("a" * 4000)
    assert Globs(["*.cu"]).matches("new\nline/a.cu")


@given(st.frozensets(st.integers(1, 20), min_size=1))
def test_runs_of_hunks_read_back(numbers):
    read = parse_runs(runs(numbers), 20)

    assert (read, list(read), hash(read)) == (numbers, sorted(numbers), hash(numbers))
