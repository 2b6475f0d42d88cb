"""Each of our parsers with the pieces of its grammar, for the fuzz tests and `tests.bench.parsers`.

`§` in a piece stands for a number. A reader may refuse with one of our errors, and no other.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

from hypothesis import strategies as st

from stacktool.bot.parse_comment import read_commands, split_words
from stacktool.ci.executors import junit
from stacktool.cli.views.patch import patch_lines
from stacktool.errors import StacktoolError
from stacktool.git import hunks
from stacktool.git.runner import encode, without_credentials
from stacktool.model.commits import identifiers, quoting
from stacktool.model.commits.fields import Label
from stacktool.model.commits.landed_message import LandedMessage
from stacktool.model.commits.landing_note import LandingNote
from stacktool.model.commits.message import Message
from stacktool.model.pulls.body import Body, Marker
from stacktool.model.pulls.code_owners import CodeOwners
from stacktool.model.remote import parse_pull_url, parse_remote_url
from stacktool.model.reverts import extent, relation
from stacktool.model.reverts.notice import backport_announced_in
from stacktool.model.revisions import announcement
from stacktool.model.revisions.field import RevisionField
from stacktool.model.secrets import scrubber
from stacktool.model.settings.config import parse_config
from stacktool.model.settings.globs import Globs
from stacktool.phabricator.credentials import server_url
from stacktool.submit.phab.revision_text import revision_texts

HOME = identifiers.RepoNames(frozenset({"o/r"}), "r")
MARKER = Marker("aa", "bb", "c" * 40)
OID = "0123456789" * 4
PULL = "https://github.com/o/r/pull/§"


class Parser(NamedTuple):
    read: Callable[[str], object]
    pieces: Sequence[str]
    start: str = ""
    end: str = ""
    is_written_by_git: bool = False  # and so never malformed
    suspects: Sequence[tuple[str, ...]] = ()  # a lead, what to repeat and perhaps an end

    def try_on(self, text):
        with suppress(StacktoolError):
            self.read(self.start + text + self.end)


def texts_of(pieces, *, noise=True):
    """Pieces in any order. With noise, some are cut short, and any character may stand between."""
    numbers = st.sampled_from(
        ["1", "2", "12", "0", "007", "9" * 13, "9" * 5000, "\u0663", "\u00b2"]
    )
    piece = st.builds(str.replace, st.sampled_from(pieces), st.just("§"), numbers)
    cut = st.builds(lambda text, end: text[:end], piece, st.integers(-3, 30))
    parts = st.one_of(piece, piece.map(str), cut, st.text(max_size=2)) if noise else piece
    return st.lists(parts, max_size=16).map("".join)


def _lines(*lines):
    return [f"{line}\n" for line in lines]


def _read_message(text):
    message = Message(text)
    return message.title, message.description, message.summary, message.revisions


def _edit_message(text):
    message = Message(text).with_field(Label.TEST_PLAN, "Ran it").without_revision("D1")
    return message.with_description("Words", None).with_title("Title")


def _read_history(text):
    identifiers.read_identifiers(text, text.lower(), HOME)
    return relation.mention_keys(text), relation.read_relation(Message(text))


def _reuse_message(text):
    note = LandingNote("bob", OID, is_unproven=True)
    LandedMessage("Title", 1, "url", text, None, (), (), None, (), note).whole("phabricator")
    quoting.as_prose(quoting.without_closing_keywords(text))
    return quoting.description_of_landed(text), revision_texts(Message(text), None)


def _edit_body(text):
    body = Body(text, 1).with_stack([1, 2]).with_marker(MARKER)
    return body.stack, body.with_revision(RevisionField.of("D1")).description


def _read_comment(text):
    announcement.importer_in(text)
    return announcement.read_announcement(text), backport_announced_in(text)


def _read_url(text):
    return parse_remote_url(text), parse_pull_url(text), server_url(text), without_credentials(text)


def _read_diff(text):
    """Against its own inverse, and against itself."""
    change = hunks.parse_patch(text)
    inverse = {
        path: [extent.Hunk(h.new_start, h.old_start, h.added, h.removed) for h in found]
        for path, found in change.items()
    }
    before = {
        path: "\n".join(s for h in found for s in h.removed) for path, found in change.items()
    }
    after = {path: "\n".join(s for h in found for s in h.added) for path, found in change.items()}
    for other in (inverse, change):
        extent.exact_inverse(change, other)
        extent.measure(change, other, before, after)
    return extent.seal_of(change), list(patch_lines(encode(text)))


def _read_commands(text):
    return [split_words(command) for command in read_commands(text, "stackbot")]


_MESSAGE = [
    *_lines("", " \r", "prose §", "  indented", "> quoted", "* D§", "```", "~~~", "Key: value"),
    *_lines("Summary:", "Test Plan: ran", "Reviewers:", "Reviewed By: a, b", "Depends on D§"),
    *_lines("Differential Revision: D§", "Differential Revision:", "[D§](https://p/D§)"),
    *_lines(f"Summary: Pull Request resolved: {PULL}", f"X-link: {PULL}", f"Pull-Request: {PULL}"),
    *_lines("ghstack-source-id: §", "ghstack-comment-id: §", "gh-metadata: o r § gh/a/§/head"),
    *_lines("Stacktool-Change: v1 id=§ at=gh/a/§ base=x", "Stacktool-Landed: v1 below=§ unproven="),
    *_lines(f"Stacktool-Revert: v1 commit={OID} pr=§ hunks=1-999999 of=999999 left=0 seal=a"),
    *_lines("Signed-off-by: A <§@example.com>", "fbshipit-source-id: abcdef§"),
    *_lines(f"This reverts commit {OID}.", "Original Phabricator Diff: D§", "Reverts o/r#§"),
    *["Differential Revision: ", "D§, ", 'Revert "', "[Reland] ", " (#§)", "fixes #§ ", "abcdef§ "],
    *["This reverts commit ", "reland of ", "[ghstack-poisoned]", "caf\udce9", "\ufeff", "\0"],
]
_SUSPECT_MESSAGES = [
    ("Title\n\n```", " ", "`"),
    ("Title\n\nDifferential Revision: ", "D§, "),
    ("Title\n\nDifferential Revision: https://", "/D1?", ">>"),
]
_BODY = [
    *_lines("", "\r", "prose", "----", "* bullet", "```", "Stack:", "* (to be filled)", "* #§"),
    *_lines("Stack from stacktool (oldest at bottom):", "* __->__ #1", "* **#1 Title**", "* #§ T"),
    *_lines(str(MARKER), "<!-- stacktool v§ base=%ff -->", "Differential Revision: D§", "Summary:"),
    *["Stack:\n* __->__ #1\n", "----\n\n", "<!-- stacktool v1 ", " -->", "Stack from ghstack", ":"],
]
_COMMENT = [
    *["@bob", " has imported this pull request", "was exported from Phabricator", "`", "\n", "> "],
    *["D§ ", " was detached from this pull request", "<!-- stacktool-remark v1 backport #§ -->"],
]
_URL = [
    *["https://", "ssh://", "git+ssh://", "git@", "a:b@", "github.com", "[::1]", "[", "]", ":§"],
    *[":", "/", "o/r", ".git", "/pull/§", "/api", "..", "%2f", "?", "#", "\u2100", "\\", "\udce9"],
]
_DIFF = [
    "diff --git a/f§ b/f§\n@@ -1 +1 @@\n",
    'diff --git "a/\\303\\t§" "b/\\303\\t§"\n@@ -1 +1 @@\n',
    *_lines("@@ -§ +§,2 @@ f()", "+new §", "-old §", "+#if A§", "+if x:", "+}", "+", "-\r"),
    *_lines("\\ No newline at end of file", "+diff --git a b", "-@@ -1 +1 @@", "+\udce9\x1b[2J"),
    "@@ -§ +§ @@\n-old §\n+new §\n",
    "@@ -§ +§ @@\n+#if A§\n+new §\n",
]
_COMMANDS = [
    *["@stackbot ", "\n@stackbot land\n", "@StackBot[bot]: ", "revert -m ", "--dry-run ", "word"],
    *["\n", "\r", "\n\n", "> ", "- ", "1. ", "    ", "```", "`", "~~~\n", "===\n", "[a]: ", "["],
    *["<!--", "-->", "<pre>", "</pre>", "<a ", '"', "'", "\\", "\u2018", "\u2019 ", " \u2014on"],
]
_OWNERS = [
    *[
        "\n",
        "\r\n",
        "*",
        "**/",
        "/",
        "a§",
        "?",
        "[",
        "!",
        "#",
        "\\",
        "\\*",
        " ",
        "\ufeff",
        "\udce9",
    ],
    *[" @bob§", " @o/team", " a@b.c", "@", "*.cu @bob\n", "/kernels/§/ @o/gpu\n"],
]
_GLOB = ["*", "**/", "/", "a", "*a", "?", "[a-z]", "[", "]", "[z-a]", "!", "#", "\\", " ", "\n"]
_CONFIG = [
    *_lines("", "# note", "[land]", "[[land.rules]]", "[platforms.p§]", "[bot]", "key§ = 1"),
    *_lines(
        '[ci.lanes.l§]\nrun = "x"', '[ci.lanes.l§]\nrun = "x"\nneeds = ["l1"]', "paths = ['*']"
    ),
    *_lines("approvals = §", "max_age = inf", "timeout_minutes = nan", "matrix = { a = [§] }"),
    *["needs = [", '"l§", ', "]\n", "a.", "= ", "{ a = ", "}", "[", '"""', "\\", "9", "\ufeff"],
]
_REPORT = [
    *['<testcase name="t§"/>', '<testcase name="t§"><failure message="a b c"/></testcase>'],
    *['<testcase name="t"><error>text</error></testcase>', "<testcase><skipped/></testcase>"],
    *["<testsuite>", "</testsuite>", '<testsuite failures="x"/>', "<testcase ", 'a§="b" ', "/>"],
    *[
        "<testcase>",
        "</testcase>",
        "<failure/>",
        "<![CDATA[",
        "]]>",
        "<!--",
        "&amp;",
        "&#27;",
        "\n",
    ],
]
_LOG = [
    *["https://", "a:b", "@", "a.", "ghp_", "sk-", "Bearer ", "Authorization: ", "TOKEN", "=", " "],
    *["--", "github_oauth", "-----BEGIN ", "PRIVATE KEY", "-----", "-----END ", "'", "\n"],
]

PARSERS = {
    "message": Parser(_read_message, _MESSAGE, suspects=_SUSPECT_MESSAGES),
    "message-edits": Parser(_edit_message, _MESSAGE, "Title\n\n"),
    "message-history": Parser(_read_history, _MESSAGE),
    "message-reuse": Parser(_reuse_message, _MESSAGE),
    "body": Parser(_edit_body, _BODY),
    "comment": Parser(_read_comment, _COMMENT),
    "url": Parser(_read_url, _URL),
    "diff": Parser(_read_diff, _DIFF, "diff --git a/f b/f\n@@ -1 +1 @@\n", is_written_by_git=True),
    "bot-command": Parser(
        _read_commands,
        _COMMANDS,
        end="\n@stackbot help",
        suspects=[("@stackbot ", "word"), ("[a]: b '", "a\n"), ("[", "a\n"), ("", "[a§]: b\n")],
    ),
    "code-owners": Parser(lambda text: CodeOwners(text).of("kernels/a1/a.cu"), _OWNERS),
    "glob": Parser(lambda text: Globs([text]).matches("kernels/a/a.cu"), _GLOB),
    "globbed-path": Parser(lambda text: Globs(["**/a/**/*a*a*b"]).matches(text), ["a", "/", "a/"]),
    "config": Parser(
        lambda text: parse_config(encode(text), "The file").ci,
        _CONFIG,
        suspects=[("", '"a" . '), ("[", "a.", "a]"), ("x = { ", "a.", "a = 1 }")],
    ),
    "report": Parser(
        lambda text: junit.outcome_of(True, [encode(text)], 0),
        _REPORT,
        "<testsuite>",
        "</testsuite>",
    ),
    "secrets": Parser(scrubber([]), _LOG),
}
