"""Each command that writes files is interrupted amid its checkout, and its hints are followed."""

import shlex
import shutil
import signal
from itertools import count

import pytest

from tests.support.person import heed_ctrl_c

# At its Nth file it leaves that empty, as git does between opening and writing it, and signals
# the whole process group, as a terminal does.
TRIPWIRE = """echo >> "$TRIP_COUNT"
if [ "$(wc -l < "$TRIP_COUNT")" -eq "$TRIP_AT" ]; then
    : > "$1"; kill -s "$TRIP_SIGNAL" 0; exit 1
fi
exec cat"""
# Kills stacktool just after the Nth git command that writes files, refs or git's own state.
KILLING_GIT = """
"$real" "$@"; status=$?
case " $* " in
*" --dry-run "*) ;;
*" read-tree -m "*|*" update-ref --no-deref "*|*" symbolic-ref -m "*|\
*" rebase "*|*" cherry-pick "*)
    echo >> "$count"; [ "$(wc -l < "$count")" -eq "$at" ] && kill -9 $PPID;;
esac
exit $status"""
STATE_FILES = ("stacktool-operation.json", "index.lock", "rebase-merge", "sequencer")


def files(word, *names):
    return {f"src/{name}": f"{word} {name}\n" for name in names}


def start(alice):
    alice.commit("Start\n", files("old", "a", "b", "gone", "x", "y"))
    alice.git("push", "origin", "HEAD:main", "HEAD:refs/heads/release")


def commit_news(person):
    person.git("rm", "--quiet", "src/gone")
    person.commit("News\n", files("new", "a", "b", "added", "x"))


def with_news_on_the_trunk(alice):
    alice.check_out("main")
    commit_news(alice)
    alice.git("push", "origin", "HEAD:main")
    alice.git("switch", "topic")


def behind(alice):
    start(alice)
    alice.stack("A")
    with_news_on_the_trunk(alice)


def behind_with_conflicts(alice):
    start(alice)
    alice.stack("A")
    alice.commit("B\n", files("mine", "x", "y"))
    alice.commit("C\n", files("mine", "c", "d"))
    alice.commit("D\n", files("mine", "b", "e"))
    with_news_on_the_trunk(alice)


def landed(alice):
    start(alice)
    commit_news(alice)
    alice.git("tag", "news")
    alice.git("push", "origin", "HEAD:main")


def landed_and_edited(alice):
    landed(alice)
    alice.commit("Later\n", files("later", "x"))
    alice.git("push", "origin", "HEAD:main")


def reverted(alice):
    landed(alice)
    alice.run("revert", "news", "-m", "Broke")
    alice.git("push", "origin", "HEAD:main")


def on_the_release(alice):
    landed(alice)
    alice.git("switch", "--create", "backport", "origin/release")


def pushed_to(alice):
    start(alice)
    alice.stack("A")
    alice.submit()
    alice.check_out("gh/alice/1/head")
    commit_news(alice)
    alice.git("push", "origin", "HEAD:gh/alice/1/head")
    alice.git("switch", "topic")


def pushed_to_and_amended(alice):
    pushed_to(alice)
    alice.amend(files("mine", "a", "x"))


def in_review(alice):
    start(alice)
    alice.commit("Low\n", files("low", "low", "y"))
    commit_news(alice)
    alice.commit("Top\n", files("top", "top", "y"))
    alice.submit()
    alice.git("switch", "--create", "other", "origin/main")


def in_review_with_conflicts(alice):
    in_review(alice)
    alice.commit("Mine\n", files("mine", "x"))


def resolve(person):
    paths = person.git("diff", "--name-only", "--diff-filter=U").split()
    person.write(dict.fromkeys(paths, "resolved\n"))
    person.git("add", *paths)


REVERT, BACKPORT = "revert news -m Broke", "backport news --onto release --edit"
PICK = "cherry-pick 3 --stack"
# The set-up, the steps that lead up to the interrupted command, and that command.
CASES = {
    "rebase": (behind, "rebase"),
    "rebase into a conflict": (behind_with_conflicts, "rebase"),
    "rebase --continue": (behind_with_conflicts, "rebase", resolve, "rebase --continue"),
    "rebase --abort": (behind_with_conflicts, "rebase", "rebase --abort"),
    "undo": (behind, "rebase", "undo"),
    "undo a checkout": (in_review, "checkout 3", "undo"),
    "revert": (landed, REVERT),
    "revert --edit": (landed, f"{REVERT} --edit"),
    "revert into a conflict": (landed_and_edited, f"{REVERT} --edit"),
    "revert --continue": (landed, f"{REVERT} --edit", "revert --continue"),
    "revert --abort": (landed, f"{REVERT} --edit", "revert --abort"),
    "reland": (reverted, "reland news"),
    "reland --edit": (reverted, "reland news --edit"),
    "reland --abort": (reverted, "reland news --edit", "reland --abort"),
    "backport --edit": (on_the_release, BACKPORT),
    "backport --abort": (on_the_release, BACKPORT, "backport --abort"),
    "pull": (pushed_to, "pull"),
    "pull into a conflict": (pushed_to_and_amended, "pull"),
    "pull --continue": (pushed_to_and_amended, "pull", resolve, "pull --continue"),
    "pull --abort": (pushed_to_and_amended, "pull", "pull --abort"),
    "checkout": (in_review, "checkout 3"),
    "cherry-pick": (in_review, PICK),
    "cherry-pick into a conflict": (in_review_with_conflicts, PICK),
    "cherry-pick --continue": (in_review_with_conflicts, PICK, resolve, "cherry-pick --continue"),
    "cherry-pick --abort": (in_review_with_conflicts, PICK, "cherry-pick --abort"),
}
WRITES_FILES = [case for case in CASES if case != "revert --continue"]
# The file at which each of these is interrupted, when not every fault is swept.
USUAL = {("rebase into a conflict", "KILL"): 5, ("revert --edit", "INT"): 2, ("undo", "KILL"): 3}


def pytest_generate_tests(metafunc):
    sweeps_all = metafunc.config.getoption("--every-fault")
    if "signal_name" in metafunc.fixturenames:
        every = [(case, name) for case in WRITES_FILES for name in ("INT", "KILL")]
        metafunc.parametrize(("case", "signal_name"), every if sweeps_all else list(USUAL))
    elif "case" in metafunc.fixturenames:
        metafunc.parametrize("case", CASES if sweeps_all else ["revert --continue"])


def prepare(alice, case):
    """Returns the words of the command to interrupt."""
    set_up, *steps, last = CASES[case]
    alice.set_up(set_up)
    alice.write({"notes": "untracked\n", ".git/info/attributes": "src/* filter=trip\n"})
    for step in steps:
        step(alice) if callable(step) else alice.run(*step.split(), expect=None)
    return last.split()


def copy_of(person, path):
    shutil.copytree(person.path, path, symlinks=True)
    return person.at(path)


def interrupt(person, words, signal_name, at):
    """Returns whether the command wrote that many files."""
    script = person.path / ".git/tripwire"
    script.write_text(TRIPWIRE)
    person.git("config", "filter.trip.smudge", f"sh {shlex.quote(str(script))} %f")
    person.git("config", "filter.trip.clean", "cat")
    person.git("config", "filter.trip.required", "true")
    tripped = person.at(person.path)
    trip = {"TRIP_COUNT": f"{script}.count", "TRIP_AT": str(at), "TRIP_SIGNAL": signal_name}
    tripped.env = person.env | trip
    process = tripped.spawn(*words, preexec_fn=heed_ctrl_c)
    said = process.communicate()[1]
    person.git("config", "--remove-section", "filter.trip")
    if process.returncode in (0, 4):
        return False
    assert process.returncode == {"INT": 130, "KILL": -signal.SIGKILL}[signal_name], said
    assert signal_name == "KILL" or "Run the same command again" in said
    return True


def state_of(person):
    on_disk = {
        path.relative_to(person.path): path.read_bytes()
        for path in person.path.rglob("*")
        if path.is_file() and ".git" not in path.parts
    }
    journal = person.run("undo", "--list", "--json").json["journal"]
    return (
        on_disk,
        person.git("log", "--format=%T %an %B"),
        person.git("status", "--short", "--branch"),
        [(entry["command"], entry["undone"]) for entry in journal],
        [name for name in STATE_FILES if (person.path / ".git" / name).exists()],
    )


@pytest.mark.long
def test_a_rerun_ends_as_a_clean_run_does(alice, tmp_path, pytestconfig, case, signal_name):
    words = prepare(alice, case)
    clean = copy_of(alice, tmp_path / "clean")
    code, expected = clean.run(*words, expect=None).code, state_of(clean)
    assert code in (0, 4)

    sweeps_all = pytestconfig.getoption("--every-fault")
    for at in count(1) if sweeps_all else [USUAL[case, signal_name]]:
        person = copy_of(alice, tmp_path / f"at{at}")
        if not interrupt(person, words, signal_name, at):
            assert sweeps_all
            assert at > 1
            break
        refusal = person.run("submit", "--json", expect=3).json["error"]
        assert "was interrupted" in refusal["message"]
        # The two signals take turns at the two hints: the same command, and the one named here.
        is_rerun = (at % 2 == 0) == (signal_name == "INT")
        person.run(*(words if is_rerun else refusal["hint"].split("`")[1].split()[1:]), expect=code)
        assert state_of(person) == expected, at


@pytest.mark.long
def test_a_rerun_finishes_after_a_kill_between_any_two_steps(alice, tmp_path, case):
    words = prepare(alice, case)
    clean = copy_of(alice, tmp_path / "clean")
    code, expected = clean.run(*words, expect=None).code, state_of(clean)

    for at in count(1):
        person = copy_of(alice, tmp_path / f"at{at}")
        settings = f"real={shutil.which('git')} count={tmp_path}/count{at} at={at}"
        git = person.install_program("git", settings + KILLING_GIT)
        process = person.spawn(*words)
        process.communicate()
        git.unlink()
        if process.returncode != -signal.SIGKILL:
            break
        person.run(*words, expect=code)
        assert state_of(person) == expected, at
    assert at > 1


@pytest.mark.long
def test_a_rerun_copes_with_folders_that_become_files_and_a_sparse_checkout(alice, bob):
    bob.push_to_trunk("Start\n", files("old", "a", "b/in", "c", "z") | {"far/f": "old\n"})
    alice.rebase_on_trunk()
    bob.git("rm", "--quiet", "src/b/in", "src/c")
    bob.commit("Swap\n", files("new", "a", "b", "c/in", "z") | {"far/f": "new\n"})
    bob.git("push", "origin", "HEAD:main")
    alice.git("sparse-checkout", "set", "src")
    alice.write({".git/info/attributes": "src/* filter=trip\n"})
    assert interrupt(alice, ["rebase"], "KILL", 2)

    alice.run("rebase")

    assert (alice.head(), alice.git("status", "--short")) == (bob.head(), "")
    assert (alice.path / "src/c/in").read_text() == "new c/in\n"
    assert not (alice.path / "far").exists()


@pytest.mark.long
def test_an_edit_made_after_the_interruption_is_never_overwritten(alice):
    assert interrupt(alice, prepare(alice, "rebase"), "KILL", 3)
    alice.write({"src/a": "edited\n", "src/x": "", "src/b": "new", "src/y": "not its business\n"})

    said = alice.refused("rebase")
    assert "must still write src/a, which you have edited" in said
    assert (alice.path / "src/a").read_text() == "edited\n"

    (alice.path / "src/a").rename(alice.path / "mine")
    alice.run("rebase")
    assert alice.git("status", "--short").split() == ["M", "src/y", "??", "mine", "??", "notes"]
    assert alice.head("HEAD~") == alice.head("origin/main")


def test_the_index_lock_of_another_git_is_named_and_left(alice):
    alice.set_up(behind)
    alice.write({".git/index.lock": ""})

    assert "index.lock exists" in alice.refused("rebase")
    assert (alice.path / ".git/index.lock").exists()
