"""`show` and `revisions` from git alone, on histories that never used stacktool."""

import json
import os
import shutil
import sqlite3
import subprocess
from itertools import count

import pytest

from tests.bench.history import generate
from tests.support.person import STACKTOOL, for_stacktool, run_stacktool

URL = "https://github.invalid/acme/kernels"
OTHER = "https://github.invalid/acme/models"
SHIPIT_ID = "ab12cd34ef56" + "0" * 28
OLD = "int tile() {\n  return 16;\n}\n" + "// spacer\n" * 5 + "int warps() {\n  return 4;\n}\n"
NEW = OLD.replace("return 16", "return 32").replace("return 4", "return 8")
BEFORE = {"kernel.cu": OLD, "test.py": None}
AFTER = {"kernel.cu": NEW, "test.py": "assert tile() == 32\n"}
ORIGINAL = f"""Widen the tiles (#7)

Summary:
Pull Request resolved: {URL}/pull/7

Faster on both vendors.

Reviewed By: bob

Differential Revision: D100

fbshipit-source-id: {SHIPIT_ID}
"""


class Trunk:
    def __init__(self, path):
        self.path = path
        self._days = count(1)
        path.mkdir(exist_ok=True)

    def git(self, *args, stdin=None):
        command = ["git", "-C", self.path, *args]
        return subprocess.run(
            command, input=stdin, capture_output=True, text=True, check=True
        ).stdout

    def land(self, message, files=None, author="Ada", branch="main"):
        """One commit a day from 2026-01-01. None deletes a file."""
        day = next(self._days)
        stream = f"commit refs/heads/{branch}\nmark :1\n"
        stream += f"committer {author} <{author}@example.com> {1767182400 + day * 86400} +0000\n"
        stream += f"data {len(message.encode())}\n{message}"
        stream += f"from refs/heads/{branch}^0\n" * (day > 1)
        for path, text in ({f"other{day}": "x\n"} if files is None else files).items():
            stream += (
                f"D {path}\n" if text is None else f"M 644 inline {path}\ndata {len(text)}\n{text}"
            )
        return self.git("fast-import", "--quiet", stdin=f"{stream}\nget-mark :1\n").strip()

    def run(self, *args, expect=0):
        return run_stacktool(self.path, {"TZ": "UTC"}, *args, expect=expect)

    def start_show(self, env=None, prefix=()):
        return subprocess.Popen(
            [*prefix, *STACKTOOL, "show", "D100", "--json", "--local"],
            cwd=self.path,
            env=os.environ | for_stacktool({"TZ": "UTC", **(env or {})}),
            stdout=subprocess.PIPE,
        )

    def index(self):
        return next((self.path / ".git/stacktool").glob("*.sqlite3"))

    def show(self, target="D100"):
        return self.run("show", target, "--json", "--local").json

    def timeline(self, target="D100"):
        return [event["kind"] for event in self.show(target)["timeline"]]

    def evidence(self, target="D100"):
        return " / ".join(
            line for event in self.show(target)["timeline"] for line in event["evidence"]
        )

    def listed(self, *flags):
        found = self.run("revisions", "--json", "--local", *flags).json["revisions"]
        return [(each["revision"], each["state"]) for each in found]


@pytest.fixture
def trunk(tmp_path):
    trunk = Trunk(tmp_path / "kernels")
    trunk.git("init", "--quiet")
    trunk.git("remote", "add", "origin", URL)
    trunk.land("Start\n", {"kernel.cu": OLD})
    trunk.original = trunk.land(ORIGINAL, AFTER)
    return trunk


def test_a_landed_change_by_any_target(trunk):
    expected = {
        "revision": "D100",
        "pr": 7,
        "title": "Widen the tiles",
        "commit": trunk.original,
        "state": "landed",
        "reverts": [],
    }
    for target in ("D100", "d100", "https://phab.invalid/D100", "7", "#7", f"{URL}/pull/7", "main"):
        assert expected.items() <= trunk.show(target).items()


@pytest.mark.parametrize(
    "message",
    [
        'Revert "Widen the tiles (#7)" (#9)\n\nThis reverts commit {oid}.\n',
        'Revert "Widen the tiles"\n\nThis reverts commit {missing}.\n',
        'Revert "Something else"\n\nReverts acme/kernels#7\n',
        f"Undo it\n\nReverted {URL}/pull/7 on behalf of bob due to NaN\n",
        'Back out "[gpu] Widen the tiles"\n',
        'Back out "Renamed"\n\nSummary: Original commit changeset: ab12cd34ef56\n',
        "Narrow again\n\nOriginal Phabricator Diff: D100 (https://github.invalid/c/1)\n",
        "Backout\n\nOriginal Phabricator Diff: D99, D100\n",
        "Backout\n\nOriginal Phabricator Diff: it was D100, sorry\n",
        "Revert D100\n",
        "Revert D100: Widen the tiles (#7)\n\nDifferential Revision:\nD100\n",
        "Revert D100: Multisect successfully blamed D100 for test failures\n",
        "Fix the nightly\n\nThis diff reverts D100\n",
        "Fix the nightly\n\nThis diff is reverting D100\r\n",
        "Roll back D100\n",
        "Narrow\n\nThis reverts commits {missing} and {oid}.\n",
        "Revert commit {oid:.12}\n",
        "Revert PR #7\n",
        "Revert d100\n",
        "Revert 'Widen the tiles'\n",
        f"Narrow\n\nThis reverts {URL}/pull/7\n",
        "Fix the nightly by backing out D100\n",
        'Revert "Widen the tiles"\n\nThis reverts commit {oid}.\n\n' + ORIGINAL,
    ],
)
@pytest.mark.long
def test_every_spelling_of_a_revert(trunk, message):
    trunk.land("Between\n")
    revert = trunk.land(message.format(oid=trunk.original, missing="f" * 40), BEFORE)

    shown = trunk.show()

    assert (shown["state"], shown["commit"]) == ("reverted", trunk.original)
    assert shown["reverts"] == [{"commit": revert, "revision": None, "partial": False}]
    assert trunk.show("7")["commit"] == trunk.original
    assert [entry for entry in trunk.listed() if entry[0]] == [("D100", "reverted")]


@pytest.mark.parametrize(
    ("message", "files"),
    [
        ("Tune\n\nIf this fails we must revert D100.\n", None),
        ("Tune\n\nLike D100, see Differential Revision: D100\n", None),
        (
            "Tune\n\n    Differential Revision: D100\n\n```\nDifferential Revision: D100\n```\n",
            None,
        ),
        ("Tune\n\nWe may reland D100 on the release branch.\n", None),
        ('Revert "Widen the tiles"\n\nThis reverts commit {missing}.\n', None),
        ('Back out "Other"\n\nOriginal commit changeset: {oid:.12}\n', {"kernel.cu": OLD}),
        ('Revert "Other"\n\nReverts acme/models#7\n', {"kernel.cu": OLD}),
        ("Revert D1000\n", {"kernel.cu": OLD}),
        ("Revert the CI change\n\nWe need not revert D100.\n", None),
        ("Squashed\n\n* Revert it\n\nThis reverts commit {oid}.\n\n* Bring it back\n", None),
        ("Explain\n\n> This reverts commit {oid}.\n\n```\nThis reverts commit {oid}.\n```\n", None),
        ("Fix\n\nInstead of reverting D100, use 24.\n", {"kernel.cu": NEW.replace("32", "24")}),
        ("Fix\n\nThis avoids reverting D100.\n", {"kernel.cu": NEW + "if (n == 0) {\n}\n"}),
        ("Reapply D100 to the ROCm kernel\n", None),
        (f"Exported (#7)\n\nPull Request resolved: {OTHER}/pull/7\n", None),
    ],
)
@pytest.mark.long
def test_what_only_looks_like_a_revert_or_a_second_landing(trunk, message, files):
    trunk.land(message.format(oid=trunk.original, missing="f" * 40), files)

    assert (trunk.show()["state"], trunk.timeline()) == ("landed", ["landed"])


@pytest.mark.parametrize(
    "message",
    [
        "Re-land: Widen the tiles (#11)\n",
        "Re-land Widen the tiles\n",
        'Reland "Widen the tiles (#7)"\n',
        "Reland: Widen the tiles\n",
        "[Reland] Widen the tiles\n",
        "[gpu][reland] Widen the tiles\n",
        "Reland of D100\n",
        "Reland D100\n\nOriginal Phabricator Diff: D100\n",
        "Widen the tiles - reland\n",
        "Wider tiles, second try\n\nReland of #7, with a fix.\n",
        'Reapply "Widen the tiles"\n\nThis reverts commit {revert}.\n',
        'Revert "Revert D100"\n\nThis reverts commit {revert}.\n\nThis reverts commit {oid}.\n',
        'Back out "Revert D100"\n\nOriginal Phabricator Diff: D200\n',
        'Back out "Revert D100"\n',
        ORIGINAL,
        "Widen the tiles (#7)\n",
        "Widen the tiles (#7)\n\nDifferential Revision: D300\n",
        'Back out "Revert D100"\n\nOriginal Phabricator Diff: D100\n',
    ],
)
@pytest.mark.long
def test_every_spelling_of_a_reland(trunk, message):
    revert = trunk.land("Revert D100\n\nDifferential Revision: D200\n", BEFORE)
    trunk.land(message.format(oid=trunk.original, revert=revert), AFTER)

    shown = trunk.show()

    assert (shown["state"], shown["commit"]) == ("relanded", trunk.original)
    assert shown["reverts"] == [{"commit": revert, "revision": "D200", "partial": False}]
    assert trunk.listed("--state", "relanded") == [("D100", "relanded")]


def test_a_chain_of_reverts_is_followed_to_its_end(trunk):
    title, states = "Widen the tiles", []
    for step in range(1, 5):
        title = f'Back out "{title}"'
        trunk.land(
            f"{title}\n\nDifferential Revision: D{100 + step}\n", BEFORE if step % 2 else AFTER
        )
        states.append(trunk.show()["state"])

    assert states == ["reverted", "relanded", "reverted", "relanded"]
    assert [revert["revision"] for revert in trunk.show()["reverts"]] == ["D101", "D103"]
    assert trunk.timeline("D101") == ["landed", "reverts", "reverted", "relanded", "reverted"]


def test_reverting_a_reland_reverts_the_original_too(trunk):
    trunk.land("Revert D100\n", BEFORE)
    trunk.land("Reland D100\n\nDifferential Revision: D300\n", AFTER)
    trunk.land("Revert D300\n", BEFORE)

    assert trunk.listed() == [("D100", "reverted"), ("D300", "reverted")]


def test_a_revision_on_the_next_line_is_an_ordinary_revision(trunk):
    landed = trunk.land("Tune\n\nDifferential Revision:\nD101\n")

    assert (trunk.show("D101")["commit"], trunk.show("D101")["state"]) == (landed, "landed")


def test_the_pull_request_of_this_repository_is_told_from_the_linked_one(trunk):
    links = f"Pull Request resolved: {OTHER}/pull/55\n\nX-link: {URL}/pull/8\n"
    trunk.land(f"Swapped (#55)\n\n{links}\nDifferential Revision: D101\n")

    shown = trunk.show("D101")

    assert (shown["pr"], shown["linked_prs"]) == (8, [f"{OTHER}/pull/55"])
    trunk.run("show", "55", "--local", expect=2)


MARKS = "\n\nOriginal commit changeset: ab12cd34ef56\n\nDifferential Revision: D200\n"


@pytest.mark.parametrize(
    ("title", "files", "partial", "evidence"),
    [
        ('Back out "Widen the tiles"', {"kernel.cu": OLD}, True, "still stands in test.py"),
        ("Revert D100", {"kernel.cu": NEW.replace("32", "16")}, True, "undoes 1 of 3 hunks"),
        ('Partially back out "Widen the tiles"', {"flag.h": "off\n"}, True, "the message decides"),
        (
            "Partial revert D100",
            BEFORE | {"kernel.cu": OLD.replace("16", "amd ? 32 : 16")},
            True,
            "2 of 3",
        ),
        ("Partial revert D100", BEFORE, False, "says partial, but its diff says otherwise"),
        ('Revert "Support partial tiles"', {"flag.h": "off\n"}, False, "the message decides"),
        ("Revert D100: partial tiles", BEFORE | {"flag.h": "off\n"}, False, "undoes 3 of 3 hunks"),
    ],
)
@pytest.mark.long
def test_partial_is_told_from_whole_by_the_evidence(trunk, title, files, partial, evidence):
    trunk.land(title + MARKS, files)

    shown = trunk.show()

    assert shown["state"] == ("partly-reverted" if partial else "reverted")
    assert [(r["revision"], r["partial"]) for r in shown["reverts"]] == [("D200", partial)]
    assert evidence in trunk.evidence()


def test_a_whole_revert_stays_whole_across_renames_and_edits(trunk):
    edited = NEW.replace("return 8", "return 8 + extra") + "// more\n"
    trunk.land("Move\n", {"kernel.cu": None, "gpu/a b.cu": edited})
    trunk.land("Revert D100\n", {"gpu/a b.cu": OLD + "// more\n", "test.py": None})

    assert trunk.show()["state"] == "reverted"


def test_two_partial_reverts_can_add_up_to_the_whole(trunk):
    trunk.land("Revert D100\n", {"kernel.cu": OLD})
    trunk.land("Revert D100\n", {"test.py": None})

    shown = trunk.show()

    assert (shown["state"], [r["partial"] for r in shown["reverts"]]) == ("reverted", [True, True])


def guarded(opening, middle="{%- else %}", closing="{%- endif %}"):
    text = NEW
    for new, old in (("  return 32;\n", "  return 16;\n"), ("  return 8;\n", "  return 4;\n")):
        text = text.replace(new, f"{opening}\n{new}{middle}\n{old}{closing}\n")
    return text


@pytest.mark.parametrize(
    ("guards", "final", "state"),
    [
        (["{%- if is_rocm %}"], NEW, "relanded"),
        (
            ["#ifdef USE_ROCM", "#else", "#endif"],
            NEW.replace("  return 32", "  if (!w) init();\n  return 32"),
            "relanded",
        ),
        (["if (on_amd) {", "} else {", "}"], OLD, "partly-reverted"),
    ],
)
@pytest.mark.long
def test_a_revert_by_guards_and_the_unmarked_commit_that_takes_them_out(
    trunk, guards, final, state
):
    trunk.land('Back out "Widen the tiles"' + MARKS, {"kernel.cu": guarded(*guards)})
    assert trunk.show()["state"] == "partly-reverted"
    assert f"guards 2 of 3 hunks with `{guards[0]}`" in trunk.evidence()

    unrelated = "#if DEBUG\nlog();\n#endif\n"
    trunk.land("Log\n", {"kernel.cu": unrelated + guarded(*guards)})
    trunk.land("Move, stop logging\n", {"kernel.cu": None, "moved.cu": guarded(*guards)})
    assert trunk.timeline() == ["landed", "partly reverted"]

    fix = trunk.land(
        "Initialise the weights\n\nDifferential Revision: D300\n",
        {"moved.cu": final, "kernel.cu": None},
    )
    trunk.land("Later\n")
    shown = trunk.show()
    last = shown["timeline"][-1]
    assert (last["kind"], last["commit"], last["revision"]) == ("guards removed", fix, "D300")
    assert shown["state"] == state


def test_a_guard_with_a_new_condition_is_still_a_guard(trunk):
    trunk.land("Revert D100\n", {"kernel.cu": guarded("{%- if is_rocm %}")})
    trunk.land("Rename the flag\n", {"kernel.cu": guarded("{%- if is_amd %}")})

    assert trunk.timeline() == ["landed", "partly reverted"]


def test_the_timeline_as_text(trunk):
    revert = trunk.land("Partial revert D100 \x1b[2J" + MARKS, {"kernel.cu": OLD})

    result = trunk.run("show", "D100")

    assert result.out.splitlines() == [
        "D100  #7  Widen the tiles",
        "partly reverted (main)",
        "",
        f"2026-01-02  landed           as {trunk.original[:10]} by Ada",
        f"2026-01-03  partly reverted  by D200 in {revert[:10]}: Partial revert D100 \\x1b[2J",
        f"{'':29}- its message names changeset ab12cd34ef56, which starts its fbshipit-source-id",
        f"{'':29}- its message says partial",
        f"{'':29}- its diff undoes 2 of 3 hunks, in kernel.cu",
        f"{'':29}- the change still stands in test.py",
    ]
    assert "from git alone" in result.err
    assert "No token for github.invalid" in result.err


@pytest.mark.parametrize(
    "remote", [["remove", "origin"], ["set-url", "origin", "/srv/kernels.git"]]
)
def test_without_a_github_remote_git_alone_answers_and_says_so(trunk, remote):
    trunk.git("remote", *remote)

    for words in (["show", "#7"], ["revisions"]):
        result = trunk.run(*words)
        assert "D100" in result.out
        assert "from git alone" in result.err


def test_an_unknown_id_says_where_it_looked(trunk):
    message = trunk.run("show", "D10", "--json", expect=2).json["error"]["message"]

    assert message.startswith(
        "D10 is unknown. Looked in the 2 commits of main and the current stack."
    )
    assert "from git alone" in message


def test_two_ids_on_one_commit_are_both_shown(trunk):
    trunk.land("Both\n\nDifferential Revision: D1\n\nDifferential Revision: D2\n")

    assert "D2 and D1" in trunk.run("show", "main", expect=2).err
    assert "D2 and D1" in trunk.run("revisions").err
    assert trunk.show("D1")["title"] == "Both"


def test_a_shallow_clone_says_that_history_is_cut(trunk, tmp_path):
    trunk.land("Revert D100\n", BEFORE)
    trunk.land("Newest\n\nDifferential Revision: D101\n")
    trunk.git("clone", "--depth=1", f"file://{trunk.path}", tmp_path / "shallow")
    shallow = Trunk(tmp_path / "shallow")

    assert "history is cut" in shallow.run("show", "D101").err
    assert "history is cut" in shallow.run("revisions").err
    assert "history is cut" in shallow.run("show", "D100", expect=2).err
    shallow.git("fetch", "--deepen=2")
    assert shallow.show()["state"] == "reverted"


def test_revisions_filters(trunk):
    trunk.land("Second\n\nDifferential Revision: D101\n", author="Grace")
    trunk.land("Only a PR (#9)\n")
    trunk.land("Revert D100\n\nDifferential Revision: D102\n", BEFORE)
    trunk.git("branch", "release", "main~2")
    trunk.land("Backport\n\nDifferential Revision: D103\n", branch="release")
    landed = [("D101", "landed"), (None, "landed"), ("D102", "landed")]

    assert trunk.listed() == [("D100", "reverted"), *landed]
    assert trunk.listed("--state", "landed", "--state", "relanded") == landed
    assert trunk.listed("--author", "grace@") == landed[:1]
    assert trunk.listed("--since", "2026-01-05T00:00Z") == [("D100", "reverted"), landed[-1]]
    assert trunk.listed("--since", "500 years ago") == trunk.listed()
    assert trunk.listed("--base", "release") == [(f"D{n}", "landed") for n in (100, 101, 103)]
    assert trunk.run("revisions", "--state", "reverted").out == (
        "D100  #7  reverted  2026-01-05  Widen the tiles\n"
    )
    for flag in ("--since=soon", "--state=gone", "--base=missing"):
        trunk.run("revisions", flag, expect=2)


def log_ranges(trunk, tmp_path):
    """The revisions that `git log` is given while `show` runs."""
    trace = tmp_path / "trace"
    trace.write_text("")
    run_stacktool(trunk.path, {"GIT_TRACE": str(trace)}, "show", "D100", "--local")
    lines = (line for line in trace.read_text().splitlines() if "git log" in line)
    return [line.partition("--no-patch ")[2].replace("'", "").split()[:-1] for line in lines]


def test_the_index_reads_only_new_commits(trunk, tmp_path):
    assert log_ranges(trunk, tmp_path) == [[trunk.original]]
    assert log_ranges(trunk, tmp_path) == []

    revert = trunk.land("Revert D100\n", BEFORE)

    assert log_ranges(trunk, tmp_path) == [[revert, f"^{trunk.original}"]]
    assert trunk.show()["state"] == "reverted"
    assert log_ranges(trunk, tmp_path) == []


def test_the_index_notices_a_rewritten_trunk(trunk):
    trunk.land("Revert D100\n", BEFORE)
    assert trunk.show()["state"] == "reverted"

    trunk.git("update-ref", "refs/heads/main", trunk.original)
    trunk.land("Instead\n")

    assert trunk.show()["state"] == "landed"


def lose_rows(path):
    with sqlite3.connect(path) as database:
        database.execute("DELETE FROM mentions")
    database.close()


def scramble_unnoticed(path):
    stat = path.stat()
    path.write_bytes(b"\xff" * stat.st_size)
    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))


@pytest.mark.parametrize(
    "damage", [lose_rows, scramble_unnoticed, lambda path: path.write_bytes(b""), os.unlink]
)
def test_a_damaged_index_rebuilds_itself(trunk, damage):
    trunk.land("Revert D100\n", BEFORE)
    before = trunk.show()

    damage(trunk.index())

    assert trunk.show() == before


def test_where_no_index_can_be_written_it_still_answers(trunk):
    (trunk.path / ".git/stacktool").write_text("in the way")

    assert trunk.show()["state"] == "landed"


def answer_of(process):
    printed = process.communicate()[0]
    assert process.returncode == 0, printed
    return json.loads(printed)


def git_that_runs(folder, command, script):
    """The environment in which git runs a shell script before that command."""
    (git := folder / "git").write_text(
        f'#!/bin/sh\nif [ "$1" = {command} ]; then {script}; fi\nexec {shutil.which("git")} "$@"\n'
    )
    git.chmod(0o755)
    return {"PATH": f"{folder}:{os.environ['PATH']}"}


def ledger_files(trunk):
    return sorted(path.suffix for path in (trunk.path / ".git/stacktool").glob("ledger-*"))


def test_an_index_of_the_first_release_is_not_believed(trunk):
    trunk.show()
    stat = trunk.index().stat()
    with sqlite3.connect(trunk.index()) as database:
        (basis,) = database.execute("SELECT value FROM notes WHERE key = 'basis'").fetchone()
        older = json.dumps([1, *json.loads(basis)[1:]])
        database.execute("UPDATE notes SET value = ? WHERE key = 'basis'", [older])
        database.execute("UPDATE commits SET pull = 0")
    database.close()
    os.utime(trunk.index(), ns=(stat.st_atime_ns, stat.st_mtime_ns))

    assert trunk.show()["pr"] == 7


@pytest.mark.parametrize("is_first", [True, False])
def test_two_shows_at_once_agree_and_leave_one_sound_index(trunk, tmp_path, is_first):
    if not is_first:
        trunk.show()
    trunk.land("Revert D100\n", BEFORE)
    (arrived := tmp_path / "arrived").mkdir()
    # The wait has an end, since a command that adds to an index keeps the other one out.
    both_here = f"[ $(ls {arrived} | wc -l) = 2 ]"
    wait = f"touch {arrived}/$$; for _ in $(seq 20); do {both_here} || sleep 0.05; done"
    env = git_that_runs(tmp_path, "log", wait)

    one, other = map(answer_of, [trunk.start_show(env), trunk.start_show(env)])

    assert one == other == trunk.show()
    assert (one["state"], len(one["reverts"])) == ("reverted", 1)
    assert ledger_files(trunk) == [".seal", ".sqlite3"]
    assert log_ranges(trunk, tmp_path) == []


@pytest.mark.parametrize("is_first", [True, False])
def test_what_was_read_is_kept_though_the_command_is_killed_later(trunk, tmp_path, is_first):
    if not is_first:
        trunk.show()
    trunk.land("Revert D100\n", BEFORE)

    killed = trunk.start_show(git_that_runs(tmp_path, "diff-tree", "kill -9 $PPID"))
    killed.communicate()

    assert killed.returncode == -9
    assert log_ranges(trunk, tmp_path) == []


def test_the_draft_of_a_killed_first_reading_is_cleared_away(trunk, tmp_path):
    trunk.start_show(git_that_runs(tmp_path, "log", "kill -9 $PPID")).communicate()
    (draft,) = (trunk.path / ".git/stacktool").glob("ledger-*.tmp")
    os.utime(draft, (0, 0))

    assert trunk.show()["state"] == "landed"
    assert ledger_files(trunk) == [".seal", ".sqlite3"]


@pytest.mark.skipif(os.geteuid() == 0 and not shutil.which("setpriv"), reason="Root can write.")
def test_an_index_that_has_become_read_only_still_answers(trunk):
    other = trunk.land("Other\n")
    trunk.land("Revert D100\n", BEFORE)
    trunk.show(other)
    trunk.index().chmod(0o444)
    trunk.index().parent.chmod(0o555)
    as_anyone = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []

    shown = answer_of(trunk.start_show(prefix=as_anyone))

    trunk.index().parent.chmod(0o755)
    assert shown["state"] == "reverted"


@pytest.mark.long
def test_the_generated_history_has_what_the_benchmark_asks_about(tmp_path):
    history = generate(tmp_path / "kernels", 3000)
    trunk = Trunk(tmp_path / "kernels")
    titles = trunk.git("log", "--format=%s").splitlines()

    listed = trunk.run("revisions", "--json", "--local").json["revisions"]

    assert len(listed) == 3000
    reverts = [revert for change in listed for revert in change["reverts"]]
    assert len(reverts) == sum(
        title.startswith(("Revert", "Back out", "Partial")) for title in titles
    )
    assert sum(revert["partial"] for revert in reverts) == len(history.guarded) > 0


def test_a_deletion_can_be_taken_back_under_a_guard(trunk):
    trunk.land("Add\n", {"a.py": "start()\nsync()\nend()\n"})
    trunk.land("No sync\n\nDifferential Revision: D5\n", {"a.py": "start()\nend()\n"})
    trunk.land("Revert D5\n", {"a.py": "start()\nif on_amd:  # hangs\n    sync()\nend()\n"})
    assert trunk.show("D5")["state"] == "partly-reverted"

    trunk.land("Fixed in the driver\n", {"a.py": "start()\nend()\n"})
    assert trunk.show("D5")["state"] == "relanded"


def test_guards_that_go_one_by_one_and_come_back(trunk):
    both = guarded("#if AMD", "#else", "#endif")
    one = both.replace("#if AMD\n  return 8;\n#else\n  return 4;\n#endif\n", "  return 8;\n")
    trunk.land("Revert D100\n", {"kernel.cu": both})
    trunk.land("First fix\n", {"kernel.cu": one})
    assert trunk.show()["state"] == "partly-reverted"
    trunk.land("Second fix\n", {"kernel.cu": NEW})
    assert (trunk.show()["state"], trunk.timeline().count("guards removed")) == ("relanded", 2)

    trunk.land("They were needed\n", {"kernel.cu": both})
    assert trunk.show()["state"] == "partly-reverted"


@pytest.mark.parametrize("old", ["return 16;", "return narrow();"])
def test_a_guard_counts_only_for_the_hunk_that_it_wraps(trunk, old):
    wrapped = f"#if AMD\n  return 32;\n#else\n  {old}\n#endif\n"
    trunk.land("Revert D100\n", {"kernel.cu": NEW.replace("  return 32;\n", wrapped)})

    assert "guards 1 of 3 hunks" in trunk.evidence()


def test_a_reland_by_title_means_the_one_that_was_reverted(trunk):
    trunk.land("Revert D100\n", BEFORE)
    trunk.land("Widen the tiles (#8)\n\nDifferential Revision: D101\n")
    trunk.land('Reland "Widen the tiles"\n', AFTER)

    assert trunk.listed() == [("D100", "relanded"), ("D101", "landed")]


@pytest.mark.parametrize("reverted", ["HEAD", "HEAD^2"])
@pytest.mark.parametrize("titles", [["D5"], ["D4", "D5"]])
def test_a_merge_and_its_commits_share_their_fate(trunk, titles, reverted):
    trunk.git("config", "user.name", "Ada")
    trunk.git("config", "user.email", "ada@example.com")
    trunk.git("branch", "topic")
    for title in titles:
        trunk.land(
            f"Work\n\nDifferential Revision: {title}\n", {title: f"{title}\n"}, branch="topic"
        )
    trunk.git("reset", "--hard")
    trunk.git("merge", "--no-ff", "--message", "Merge pull request #9 from acme/topic", "topic")
    trunk.git("revert", "--no-edit", *(["--mainline=1"] if reverted == "HEAD" else []), reverted)

    is_partial = len(titles) > 1 and reverted != "HEAD"
    assert (trunk.show("D5")["state"], trunk.show("D5")["pr"]) == ("reverted", 9)
    assert trunk.show("9")["state"] == ("partly-reverted" if is_partial else "reverted")
    assert len(trunk.listed()) == (2 if len(titles) == 1 else 4)
