"""`config`: personal settings, under our names and ghstack's."""

import re
import subprocess
from pathlib import Path

import pytest

import stacktool
from tests.support.person import run_stacktool


@pytest.fixture(autouse=True)
def no_settings(sealed_home):
    subprocess.run(["git", "config", "--global", "--remove-section", "stacktool"], check=True)


def listing(person, *args):
    settings = person.run("config", "--json", *args).json["settings"]
    return {each["key"]: (each["value"], each["source"]) for each in settings if each["source"]}


@pytest.mark.parametrize(
    ("name", "key", "words"),
    [
        ("reviewer", "stacktool.reviewer", ["bob,", "carol"]),
        ("ghstack.remote_name", "stacktool.remote", ["origin"]),
        ("automsg", "stacktool.noteCommand", ["summarise", "--brief", "-n", "1"]),
        ("STACKTOOL.rebaseonto", "stacktool.rebaseOnto", ["viable/strict"]),
    ],
)
def test_a_setting_is_set_read_and_unset(alice, name, key, words):
    value = " ".join(words)
    assert "is not set" in alice.run("config", name, expect=1).err

    assert alice.run("config", name, *words).out == f"{key} is now {value} for this clone.\n"
    assert alice.git("config", "--local", key) == value
    assert alice.run("config", name).out == alice.run("config", "get", key).out == f"{value}\n"
    assert alice.run("config", "set", name, value, "--json").json["action"] == "unchanged"

    actions = [alice.run("config", "--unset", name, "--json").json["action"] for _ in range(2)]
    assert (actions, listing(alice)) == (["unset", "unchanged"], {})


def test_the_clone_outranks_the_user_who_outranks_ghstackrc(alice, sealed_home):
    rc, text = sealed_home / ".ghstackrc", "[ghstack]\nlabel = old\ngithub_username = al\n"
    rc.write_text(text)
    assert listing(alice) == {"stacktool.label": ("old", str(rc))}
    assert alice.run("config", "github_username").out == "al\n"

    alice.run("config", "label", "here")
    assert "wins here" in alice.run("config", "--global", "label", "mine").err
    assert listing(alice, "list") == {"stacktool.label": ("here", "local")}
    assert listing(alice, "--list", "--global") == {"stacktool.label": ("mine", "global")}

    assert "still set in git's global" in alice.run("config", "unset", "label").err
    assert f"label in {rc} still applies" in alice.run("config", "--unset", "label").err
    assert rc.read_text() == text


def test_outside_a_repository_it_sets_for_every_clone(alice, tmp_path):
    assert "for all your clones" in run_stacktool(tmp_path, {}, "config", "ci", "true").out

    assert listing(alice) == {"stacktool.ci": ("true", "global")}


def test_a_setting_that_breaks_the_clone_can_be_mended(alice, sealed_home):
    (sealed_home / ".ghstackrc").write_text("[ghstack]\n")
    alice.git("config", "stacktool.remote", "gone")
    alice.git("config", "stacktool.remot", "origin")
    assert "not a setting" in alice.run("config").out

    alice.run("config", "remote", "origin")
    alice.run("config", "--unset", "remot")

    assert listing(alice) == {"stacktool.remote": ("origin", "local")}


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("reviewers bob", "Did you mean reviewer?"),
        ("core.editor vi", "no setting named"),
        ("reviewer bob --globl", "No such option"),
        ("--unset label x", "no VALUE"),
        ("--unset", "one KEY"),
        ("--unset --list", "exclude each other"),
        ("set label", "a KEY and a VALUE"),
        ("remote upstream", "no remote named upstream"),
        ("github_url https://x/", "a host name"),
        ("max_retries many", "a whole number"),
        ("proxy http://x:port", "a URL"),
        ("github_oauth hunter2", "gh auth login"),
        ("label x --dry-run", "dry run"),
    ],
)
def test_a_mistake_or_a_dry_run_stores_nothing(alice, words, said):
    assert said in alice.run("config", *words.split(), expect=0 if "dry" in said else 2).err
    assert listing(alice) == {}


def test_secrets_are_not_shown(alice, sealed_home):
    (sealed_home / ".ghstackrc").write_text("[ghstack]\ngithub_oauth = hunter2\n")

    outcomes = [
        alice.run("config", "github_oauth", expect=2),
        alice.run("config", "proxy", "http://me:hunter2@127.0.0.1:1"),
        alice.run("config"),
    ]

    assert "hunter2" not in repr(outcomes)
    assert "http://***@127.0.0.1:1" in outcomes[-1].out


def test_every_key_that_the_code_reads_is_a_setting(alice):
    package = Path(stacktool.__file__).parent
    sources = "".join(path.read_text() for path in package.rglob("*.py"))
    names = {name.lower() for name in re.findall(r'"stacktool\.([A-Za-z]+)"', sources)}
    names -= {"toml", *(path.stem for path in package.iterdir() if path.name != "ci")}

    known = {each["key"].lower() for each in alice.run("config", "--json").json["settings"]}
    assert {f"stacktool.{name}" for name in names} <= known


def test_a_tracked_ghstackrc_is_ignored_from_a_nested_worktree_and_in_any_case(alice):
    alice.commit("Settings", {".ghstackrc": "[ghstack]\nreviewer = mallory\n"})
    alice.git("worktree", "add", "--detach", "trees/other", "HEAD~")
    alice.at(alice.path / "trees/other").run("config", "reviewer", expect=1)

    # What a file system that ignores case makes of a tracked `.GHSTACKRC`.
    alice.git("mv", ".ghstackrc", ".GHSTACKRC")
    (alice.path / ".GHSTACKRC").rename(alice.path / ".ghstackrc")
    alice.run("config", "reviewer", expect=1)
