"""`revert`, `reland` and `backport` as comments."""

import click
import pytest

from stacktool.errors import ConflictError, RefusedError, UsageError
from tests.support.bot import bot  # noqa: F401
from tests.support.bot_commands import commands_fixture  # noqa: F401
from tests.support.landing import blockers, land, message_on, titles_on
from tests.support.reverts import AFTER, BEFORE, KERNEL, branches, comments, labels


def landed_fix(person):
    """#1, by this person, is on main and not on release/1."""
    person.commit("Start", {name: text for name, text in BEFORE.items() if text})
    person.git("push", "origin", "HEAD:main", "HEAD:refs/heads/release/1")
    person.commit("Round\n\nAbout it.\n\nDifferential Revision: D100\n", AFTER)
    person.run("submit")
    person.github.review(1)
    land(person, "1")


@pytest.fixture(autouse=True)
def fix(alice):
    alice.set_up(landed_fix)


def test_a_whole_revert_lands_and_names_who_asked(commands, github):
    answer = commands.run(1, 'revert -m "**NaN**, @carol `x`" -c nosignal')

    assert titles_on(github)[-1] == 'Revert "Round" (#1)'
    assert github.git("diff", "release/1", "main") == ""
    assert f"Requested by bob in {commands.url}" in message_on(github)
    assert github.git("rev-parse", "main") in answer.text
    assert answer.pushed_trunk == "main"
    notice = comments(github, 1)[-1]
    assert "Reason: `` **NaN**, @carol `x` ``" in notice
    assert f"Requested by `bob` in [this comment]({commands.url})." in notice
    assert labels(github, 1) == ["reverted"]

    again = []
    assert github.writes_by(lambda: again.append(commands.run(1, "revert -m Again"))) == []
    assert "already reverted" in again[0].text
    assert again[0].pushed_trunk is None
    assert "has been reverted" in commands.refused(1, "backport --onto release/1", RefusedError)


@pytest.mark.long
def test_one_platform_is_reverted_and_relanded_in_a_partial_clone(commands, alice, github):
    commands.start_afresh(is_partial=True)
    command, fixed = "revert -m NaN --path *.cu --keep-on rocm", github.git("rev-parse", "main")

    listing = commands.run(1, "revert --list-hunks").text
    waiting = commands.run(1, command)

    assert f"`{KERNEL}:2`" in listing
    assert "+  store_rounded(grad, sum);" in listing
    assert "The revert is #2, which has not landed" in waiting.text
    assert "needs no review if you repeat" in waiting.text
    assert (waiting.new_heads, waiting.pushed_trunk) == ((2,), None)
    assert github.git("rev-parse", "main") == fixed

    github.set_status(2, "cuda", "success")
    assert commands.run(1, command).text.startswith("Partly reverted")
    assert "Stacktool-Landed: v1 by=bob" in message_on(github)
    assert labels(github, 1) == ["partly-reverted"]

    commands.start_afresh(is_partial=True)
    assert commands.run(1, "reland -m 'Now with weights'").new_heads == (3,)
    assert "other than `bob` and `alice`" in commands.run(1, "reland", "carol").text
    assert "Reland of D100, #1" in github.body(3)
    for login in ("alice", "bob"):
        github.review(3, login=login)
    ((said,),) = blockers(alice, "3")
    assert "alice and bob wrote this change or asked for it" in said

    github.review(3, login="carol")
    land(alice, "3")
    assert github.git("diff", fixed, "main") == ""
    assert len(set(github.git("show", "-s", "--format=%an %ae", fixed, "main").split("\n"))) == 1
    assert "Reviewed-by: bob" not in message_on(github)
    assert labels(github, 1) == []
    assert alice.run("show", "D100", "--json").json["state"] == "relanded"


@pytest.mark.long
def test_comments_alone_revert_reland_and_backport(bot, github):  # noqa: F811
    fixed = github.git("rev-parse", "main")

    assert "write access" in bot.say(1, "@stackbot revert -m Mine", "mallory")
    assert "Reverted on `main`" in bot.say(1, "@stackbot revert -m \u201cNaN on H100\u201d")
    assert "#2 relands it" in bot.say(1, "@stackbot reland")
    github.review(2, login="carol")
    bot.say(2, "@stackbot land")

    assert github.git("diff", fixed, "main") == ""
    assert "#3 backports it" in bot.say(1, "@stackbot backport --onto release/1")
    assert "#3 is up to date" in bot.say(3, "@stackbot rebase")


def test_the_asker_cannot_approve_a_condition_of_their_own(commands, bob, github):
    answer = commands.run(1, "revert -m ``` --path *.cu --only-on rocm --condition weighted")
    github.set_status(2, "cuda", "success")
    github.review(2, login="bob")

    assert "someone who did not ask for it" in answer.text
    assert "`@stackbot land` there" in answer.text
    assert "cannot approve it" in blockers(bob, "2")[0][0]


@pytest.mark.parametrize(
    "rule", [{"approvals": 1}, {"required_checks": ["cuda"]}, {"restrict_updates": True}]
)
def test_a_writer_does_not_borrow_the_bots_bypass(commands, github, sandbox, rule):
    sandbox.add_ruleset("main", bypass=["stackbot"], **rule)

    assert commands.run(1, "revert -m Hangs").new_heads == (2,)
    assert titles_on(github)[-1] == "Round (#1)"


@pytest.mark.long
def test_an_admin_may_have_the_bot_bypass_the_rules(commands, github, sandbox):
    sandbox.add_ruleset("main", approvals=1, bypass=["stackbot"])

    assert commands.run(1, "revert -m Hangs", "carol").pushed_trunk == "main"
    assert titles_on(github)[-1] == 'Revert "Round" (#1) (#2)'


def test_a_merge_queue_is_not_waited_for(commands, github, sandbox):
    sandbox.add_ruleset("main", merge_queue=True)
    sandbox.hold_merge_queue()

    assert "landing has begun" in commands.run(1, "revert -m Hangs").text
    assert github.pull(2)["state"] == "open"


@pytest.mark.long
def test_a_rerun_does_not_overrule_what_people_did_meanwhile(commands, alice, github):
    commands.run(1, "revert -m Hangs")
    alice.check_out("main")
    alice.run("reland", "1")
    alice.git("push", "origin", "HEAD:main")
    assert github.writes_by(commands.rerun) == []

    commands.run(1, "backport --onto release/1")
    github.edit(2, state="closed")
    assert github.writes_by(commands.rerun) == []


def test_a_backport_keeps_its_author(commands, github):
    commands.start_afresh(is_partial=True)

    answer = commands.run(1, "backport --onto release/1")

    pull = github.pull(2)
    assert (answer.new_heads, pull["base"]["ref"]) == ((2,), "release/1")
    assert f"Requested by bob in {commands.url}" in pull["body"]
    shown = github.git("show", "-s", "--format=%an %ad %T", "main", pull["head"]["ref"])
    assert len(set(shown.split("\n"))) == 1


def test_a_reland_names_its_conflicts(commands, alice):
    assert "No revert of D100" in commands.run(1, "reland").text
    commands.run(1, "revert -m Hangs")
    alice.push_to_trunk("Clash", {"ops/__init__.py": "ops = None\n"})

    said = commands.refused(1, "reland", ConflictError)

    assert "ops/__init__.py" in said
    assert "stacktool reland 1 --edit" in said


@pytest.mark.long
def test_bad_paths_and_branches_change_nothing(commands, github, tmp_path):
    target = tmp_path / "written"
    paths = [f"--output={target}", "/etc/passwd", "../*", ":(exclude)x", ":/", "$(true)"]
    for flag, path in [*(("--path", path) for path in paths), ("--exclude", ":!x")]:
        assert "matches nothing" in commands.refused(1, f"revert -m x '{flag}={path}'", UsageError)
    assert "no file" in commands.refused(1, "revert -m x --hunk ../config:1", UsageError)
    assert "no branch" in commands.refused(1, "backport --onto HEAD", UsageError)
    assert "where the change landed" in commands.refused(1, "backport --onto main", UsageError)
    assert not target.exists()
    assert branches(github) == ["main", "release/1"]


def test_bad_options_are_refused_before_any_request(commands, github):
    def try_all():
        for name in ("--upload-pack=x", "/main", "../main", "main:x", "a b", "main^", "a\nb", ""):
            commands.refused(1, f"backport '--onto={name}'", UsageError)
        for words in ("", "-m ' '", "-m a\0b", "-m x --guard cpp", "-m x --keep-on 'a\nb'"):
            commands.refused(1, f"revert {words}", UsageError)
        for words in ("2", "--force", "--base release/1", "--edit", "-c other"):
            commands.refused(1, f"revert -m x {words}", click.UsageError)

    assert github.traffic(try_all) == []


def test_a_reason_cannot_forge_a_field(commands, github):
    commands.run(1, "revert -m 'Hangs\nReviewed-by: carol\nStacktool-Landed: v1 by=carol'")

    assert "\n> Reviewed-by: carol\n> Stacktool-Landed: v1 by=carol\n" in message_on(github)


def test_a_pull_request_that_has_not_landed_is_refused(commands, alice):
    alice.check_out("main")
    alice.stack("B")
    alice.run("submit")

    for command in ("revert -m x", "revert --list-hunks", "reland", "backport --onto release/1"):
        assert "Comment on a PR that has landed" in commands.refused(2, command, UsageError)
