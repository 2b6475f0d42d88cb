"""Where the token comes from, and where it may go."""

import pytest


def only(person, *names):
    """Keep the CA settings, and these variables."""
    person.env = {k: v for k, v in person.env.items() if k in names or "CA" in k or "CERT" in k}


def ghstackrc(host, token):
    return f"[ghstack]\ngithub_url = {host}\ngithub_oauth = {token}\n"


def whoami(person):
    found = person.run("auth", "--json").json
    return found["login"], found["source"]


def test_auth_says_who_you_are_and_never_shows_the_token(alice, sandbox):
    said = alice.run("auth").out

    assert said == f"You are alice on {sandbox.host}, with the token from GH_ENTERPRISE_TOKEN.\n"


def test_auth_works_outside_a_repository(alice, tmp_path):
    assert whoami(alice.at(tmp_path))[0] == "alice"


def test_sources_are_tried_in_order(alice, sandbox, sealed_home):
    rc = sealed_home / ".ghstackrc"
    rc.write_text(ghstackrc(sandbox.host, sandbox.token("bob")), encoding="utf-8-sig")
    gh = alice.install_program("gh", f'test "$4" = {sandbox.host} && echo {sandbox.token("carol")}')
    assert whoami(alice) == ("alice", "GH_ENTERPRISE_TOKEN")

    del alice.env["GH_ENTERPRISE_TOKEN"]
    assert whoami(alice) == ("bob", str(rc))

    rc.unlink()
    assert whoami(alice) == ("carol", "gh auth token")

    gh.write_text("#!/bin/sh\nexit 1\n")
    assert whoami(alice) == ("alice", "git's credential helper")


@pytest.mark.parametrize("command", ["auth", "submit", "status"])
def test_without_a_token_it_says_how_to_get_one(alice, command):
    only(alice)

    assert "gh auth login" in alice.refused(command, expect=2)


def test_a_token_goes_only_to_its_own_host(alice, github, sandbox, sealed_home):
    token = sandbox.token("alice")
    (sealed_home / ".ghstackrc").write_text(ghstackrc("github.com", token))
    only(alice, "GH_ENTERPRISE_TOKEN")
    alice.env |= {"GH_TOKEN": token, "GITHUB_TOKEN": token, "GH_HOST": "other.invalid"}
    alice.install_program("gh", 'echo "$GH_ENTERPRISE_TOKEN"')

    assert github.traffic(lambda: alice.run("auth", expect=2)) == []


def test_a_ghstackrc_from_the_repository_is_ignored(alice, sandbox):
    del alice.env["GH_ENTERPRISE_TOKEN"]
    alice.write({".ghstackrc": ghstackrc(sandbox.host, sandbox.token("mallory"))})
    assert whoami(alice)[0] == "mallory"

    alice.git("add", ".ghstackrc")
    assert whoami(alice)[0] == "alice"


def test_netrc_does_not_replace_the_token(alice, sealed_home):
    (sealed_home / ".netrc").write_text("machine 127.0.0.1 login bob password wrong\n")

    assert whoami(alice)[0] == "alice"


def test_an_expired_token_is_named_by_its_source_and_never_printed(alice, sandbox):
    alice.stack("A")
    sandbox.expire_token("alice")

    said = alice.refused("submit", "--debug", expect=2)

    assert "rejected the token from GH_ENTERPRISE_TOKEN" in said
    assert "Traceback" in said
    assert sandbox.token("alice") not in said


def test_a_malformed_token_or_ghstackrc_is_not_echoed(alice, sealed_home):
    alice.env["GH_ENTERPRISE_TOKEN"] = "hunter2\nhunter2"
    assert "hunter2" not in alice.refused("auth", "--debug", expect=2)

    (sealed_home / ".ghstackrc").write_text("github_oauth = hunter2\n")
    said = alice.refused("auth", "--debug", expect=2)
    assert ".ghstackrc cannot be read" in said
    assert "hunter2" not in said


@pytest.mark.long
def test_a_submit_works_with_gits_credential_helper_alone(clone_as, bob, sandbox):
    alice = clone_as("alice")
    alice.env = sandbox.env("alice")  # Other scenarios send the token before git is asked for it.
    bob.push_to_trunk("Newer")
    alice.stack("A")

    assert alice.submit().column("action") == ["created"]


def test_git_without_credentials_is_a_clear_error(alice, github):
    only(alice, "GH_ENTERPRISE_TOKEN", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL")
    alice.git("config", "user.name", "Alice")
    alice.git("config", "user.email", "alice@example.com")
    alice.stack("A")

    assert "gh auth setup-git" in alice.run("submit", expect=2).err
    assert github.branches() == {}
