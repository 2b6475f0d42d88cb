"""`rage`: a report that helps, and that can be shared."""

import json

import pytest

from tests.support.faults import REQUEST, failing
from tests.support.person import SkippingClock, run_stacktool


def commands(person, *args):
    return [run["command"] for run in person.run("rage", "--json", *args).json["runs"]]


def test_the_report_has_the_last_commands_and_the_stack_but_no_text_of_it(alice, github):
    alice.commit("Hush\n\nUnannounced.\n")
    alice.run("submit")
    alice.run("land", "9", expect=2)
    outcomes = []

    assert github.traffic(lambda: outcomes.append(alice.run("rage"))) == []

    report = outcomes[0].out
    assert report.index("$ stacktool land 9\n    exit 2") < report.index("$ stacktool submit")
    for fact in ("no pull request #9", "git version", "GitHub: write", "at=gh/alice/1", "GH_HOST"):
        assert fact in report
    assert "Hush" not in report
    assert "Unannounced" not in report
    assert commands(alice, "--latest") == ["stacktool land 9"]


def test_a_bug_leaves_its_traceback_without_debug(alice, sandbox):
    class BrokenClock(SkippingClock):
        def sleep(self, seconds):
            raise ZeroDivisionError(sandbox.token("alice"))

    with failing(sandbox, REQUEST, how="drop"):
        failed = run_stacktool(alice.path, alice.env, "status", clock=BrokenClock(), expect=70)

    report = alice.run("rage", "--latest").out

    assert "Traceback" in report
    assert "ZeroDivisionError: ***" in report
    assert "has a bug: ZeroDivisionError: ***" in failed.err


def test_debug_shows_the_traceback_without_a_secret(alice, sandbox):
    class BrokenClock(SkippingClock):
        def sleep(self, seconds):
            raise ValueError(f"{sandbox.token('alice')} at http://me:{'hunter'}1x@proxy")

    with failing(sandbox, REQUEST, how="drop"):
        failed = run_stacktool(
            alice.path, alice.env, "status", "--debug", clock=BrokenClock(), expect=70
        )

    assert "Traceback" in failed.err
    assert "\nValueError: *** at http://***@proxy" in failed.err
    assert "hunter1x" not in failed.err


def test_an_error_is_recorded_without_the_text_that_it_quotes(alice):
    alice.commit("Support the unannounced chip")
    said = alice.run("close", "HEAD", expect=2).err

    told = alice.run("rage").out + (alice.path / ".git/stacktool/runs.jsonl").read_text()

    assert '"Support the unannounced chip" has no pull request.' in said
    assert '"***" has no pull request.' in told
    assert "unannounced" not in told


def test_no_secret_reaches_the_report_or_the_log(alice, sandbox, sealed_home):
    token = sandbox.token("alice")
    (sealed_home / ".ghstackrc").write_text(
        "[ghstack]\ngithub_oauth = hunter1x\ncircle_token = hunter2x\nautomsg = ask hunter3x\n"
    )
    alice.env |= {"MY_API_KEY": "hunter4x", "HTTPS_PROXY": "http://me:hunter5x@127.0.0.1:1"}
    alice.git("remote", "set-url", "origin", sandbox.clone_url.replace("//", f"//alice:{token}@"))
    alice.git("config", "stacktool.webhook", "hunter6x")
    alice.run("config", "noteCommand", "ask", "--key", "hunter7x")
    alice.run("config", "github_oauth", "hunter8x", expect=2)
    for words in (
        token,
        "hunter1x hunter2x hunter4x",
        "https://me:hunter9x@h/o/r",
        "ghp_" + "hunter" * 6,
    ):
        alice.run("close", words, expect=2)
    alice.run("config", "proxy", "me:hunter0x@127.0.0.1:1")

    told = alice.run("rage").out + alice.run("rage", "--json").out
    kept = "".join(path.read_text() for path in (alice.path / ".git/stacktool").iterdir())

    assert "circle_token" in told
    assert len(commands(alice)) == 7
    assert [line for line in (told + kept).split("\n") if "hunter" in line or token in line] == []


def test_a_secret_in_the_wrong_place_is_left_out_too(alice, sealed_home):
    (sealed_home / ".ghstackrc").write_text("[ghstack]\nlabel = gpu\n  other: hunter1x\n")
    alice.git("config", "stacktool.ciEnv", "HF=hunter2x")
    alice.env |= {"GH_PAT": "hunter3x", "DB_PASS": "o'hunter4x"}
    for words in (
        ["close", "hunter3x o'hunter4x"],
        ["confg", "github_oauth", "hunter5x"],
        ["config", "circle_token:hunter6x"],
        ["config", "hunter7x" * 5],
        ["auth", "hunter8x" * 5],
    ):
        alice.run(*words, expect=2)

    told = alice.run("rage").out + (alice.path / ".git/stacktool/runs.jsonl").read_text()

    assert "stacktool.label = gpu" in told
    assert [line for line in told.split("\n") if "hunter" in line] == []


@pytest.mark.parametrize(
    "lines",
    [
        {
            "amend -m hunter1x HEAD": "amend -m '***' HEAD",
            "amend -mhunter1x --dry-run": "amend '-m***' --dry-run",
            "review 7 --message=hunter1x": "review 7 '--message=***'",
            "land 7 --reason --hunter1x -B main": "land 7 --reason '***' -B main",
            "revert 7 --condition hunter1x --path k": "revert 7 --condition '***' --path k",
            "ci disable cuda --reason hunter1x": "ci disable cuda --reason '***'",
        },
        {
            "amend -m use hunter1x hunter2x": "amend -m '***' '***' '***'",
            "amend --mesage hunter1x": "amend --mesage '***'",
            "amnd -m hunter1x": "amnd -m '***'",
            "revert 7 -c hunter1x --timeout 5": "revert 7 -c '***' --timeout 5",
            "ci run -e HF=hunter1x -e HOME": "ci run -e '***' -e HOME",
            "show :/hunter1x": "show '***'",
            "close 7 -- -hunter1x": "close 7 -- '***'",
        },
    ],
    ids=["as meant", "mistyped"],
)
def test_free_text_is_left_out_of_the_report_and_the_log(alice, lines):
    for line in lines:
        alice.run(*line.split(), expect=None)

    assert commands(alice) == [f"stacktool {line}" for line in lines.values()]
    assert "hunter" not in (alice.path / ".git/stacktool/runs.jsonl").read_text()


def test_free_text_that_an_earlier_release_logged_is_left_out(alice):
    alice.run("status", "--local")
    log = alice.path / ".git/stacktool/runs.jsonl"
    old = json.loads(log.read_text()) | {
        "command": "stacktool amend -m 'use hunter1x'",
        "error": 'Only its title says that 0123abcd "Add hunter2x" is #7.',
        "traceback": 'Traceback:\n  File "a.py", line 1, in main\nKeyError: hunter3x',
    }
    del old["version"]
    log.write_text(json.dumps(old))

    (run,) = alice.run("rage", "--json").json["runs"]

    assert run["command"] == "stacktool amend -m '***'"
    assert run["error"] == 'Only its title says that 0123abcd "*** #7.'
    assert run["traceback"] == '  File "a.py", line 1, in main'


def test_it_reports_whatever_is_broken(alice, sealed_home, tmp_path):
    assert "not in a git repository" in run_stacktool(tmp_path, {}, "rage").out

    alice.run("status", "--local")
    with (alice.path / ".git/stacktool/runs.jsonl").open("ab") as log:
        log.write(b'\n[]\n{"time": 1}\n\xff{"cut')
    (sealed_home / ".ghstackrc").write_text("github_oauth = hunter2\n")
    alice.git("remote", "remove", "origin")
    alice.run("sync", expect=2)

    assert commands(alice) == ["stacktool status --local", "stacktool sync"]
    assert "cannot be read" in alice.run("rage").out


@pytest.mark.long
def test_the_log_stays_small_and_spares_show(alice):
    alice.run("show", "--local", "HEAD")
    assert commands(alice) == []

    for number in range(32):
        alice.run("close", f"{number}," + "x," * 4000, expect=2)

    assert sum(path.stat().st_size for path in alice.path.glob(".git/stacktool/runs*")) < 300_000
    assert [command.split()[2][:2] for command in commands(alice)] == list(map(str, range(22, 32)))
