"""The user's hooks run, and commits are signed."""

import pytest

from tests.support.faults import OPEN_PULLS, PUSH, meanwhile
from tests.support.promises import assert_nothing_is_stray


def test_pre_push_runs_once_and_hears_of_every_change(alice, sandbox):
    alice.submitted_stack("A", "B")
    alice.amend({"a.txt": "new\n"}, at="HEAD~")
    alice.stack("C")
    alice.install_hook("pre-push", 'echo "hook: $1 $2"; cat')

    said = alice.submit().err

    assert said.count("hook: ") == 1
    assert f"hook: origin {sandbox.clone_url}\n" in said
    pushed = {line.split()[2] for line in said.splitlines()[1:]}
    assert pushed >= {f"refs/heads/gh/alice/{number}/orig" for number in (1, 2, 3)}
    assert alice.submit().err == ""


@pytest.mark.parametrize("hook", ["pre-push", "pre-ghstack"])
@pytest.mark.long
def test_a_failing_hook_stops_everything_unless_it_is_skipped(alice, hook):
    alice.stack("A")
    alice.install_hook(hook, "echo 'lint: bad indent' >&2; exit 7")

    said = alice.refused("submit")

    assert said.startswith(f"lint: bad indent\nerror: The {hook} hook failed with status 7")
    assert alice.submit("--no-verify").column("action") == ["created"]


def test_pre_ghstack_gets_the_trunk_and_the_top_from_the_hooks_path(alice):
    alice.stack("A")
    alice.write({"tools/pre-ghstack": 'echo "$@"\n'})
    (alice.path / "tools/pre-ghstack").chmod(0o755)
    alice.git("config", "core.hooksPath", "tools")
    top = alice.head()

    assert alice.submit().err == f"origin/main {top}\n"


def test_a_hook_that_commits_is_not_undone(alice, github):
    alice.stack("A")
    alice.install_hook("pre-ghstack", "git commit --quiet --allow-empty -m Formatted")

    assert "moved while stacktool was working" in alice.run("submit", expect=4).err
    assert (alice.message(), github.branches()) == ("Formatted\n", {})


@pytest.mark.parametrize("place", [PUSH, OPEN_PULLS], ids=str)
@pytest.mark.long
def test_a_commit_made_while_submit_runs_is_not_lost(alice, github, sandbox, place):
    alice.stack("A")

    with meanwhile(sandbox, place, "after", lambda: alice.stack("B")):
        alice.run("submit", expect=4)

    result = alice.submit()
    assert result.column("title") == ["A", "B"]
    assert_nothing_is_stray(github, result.changes)


FAKE_GPG = """cat > /dev/null
printf '\\n[GNUPG:] SIG_CREATED \\n' >&2
printf -- '-----BEGIN PGP SIGNATURE-----\\n\\nsigned\\n-----END PGP SIGNATURE-----\\n'"""


@pytest.mark.long
def test_every_commit_made_is_signed(alice, github, sandbox):
    sandbox.require_signatures()
    alice.git("config", "commit.gpgSign", "false")
    alice.git("config", "gpg.format", "openpgp")
    alice.git("config", "gpg.program", alice.install_program("fake-gpg", FAKE_GPG))
    alice.commit("A\n", None, "--date=2001-02-03T04:05:06+0930", "--author=Zoë <z@example.com>")
    alice.stack("B")
    assert "signatures" in alice.run("submit", "--json", expect=5).json["error"]["message"]
    alice.run("unlink")

    alice.git("config", "commit.gpgSign", "true")
    alice.submit()
    alice.amend({"a.txt": "new\n"}, at="HEAD~")
    alice.submit()

    commits = github.git("rev-list", "--branches=gh/*", "^main").split()
    assert len(commits) == 9
    assert all("gpgsig " in github.git("cat-file", "commit", commit) for commit in commits)
    author = alice.git("log", "-1", "--format=%an %ae %aI", "HEAD~")
    assert author == "Zoë z@example.com 2001-02-03T04:05:06+09:30"


@pytest.mark.parametrize(("raw", "title"), [(b"Caf\xe9", "Café"), (b"\xe9 \xc3\xa9", "é é")])
def test_signing_keeps_the_bytes_and_the_meaning_of_a_message(alice, github, raw, title):
    alice.git("config", "commit.gpgSign", "false")
    alice.stack("A")
    commit = alice.git_bytes("cat-file", "commit", "HEAD").partition(b"\n\n")[0] + b"\n\n" + raw
    alice.git("reset", alice.git("hash-object", "-w", "-t", "commit", "--stdin", stdin=commit))
    alice.git("config", "commit.gpgSign", "true")
    alice.git("config", "gpg.format", "openpgp")
    alice.git("config", "gpg.program", alice.install_program("fake-gpg", FAKE_GPG))

    alice.submit()

    assert (github.pull(1)["title"], alice.raw_message().split(b"\n")[0]) == (title, raw)


def test_a_signing_failure_changes_nothing(alice):
    alice.stack("A")
    alice.git("config", "commit.gpgSign", "true")
    alice.git("config", "gpg.format", "openpgp")
    alice.git("config", "gpg.program", "false")

    assert "could not sign" in alice.refused("submit", expect=2)
