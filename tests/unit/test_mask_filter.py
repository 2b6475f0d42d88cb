"""The script that a Slurm node or an Actions runner is sent. All the secrets are made up."""

import ast
import html
import os
import re
import shlex
import subprocess
import sys

import pytest

from stacktool.ci.executors.junit import outcome_of
from stacktool.ci.executors.mask_filter import masked_report
from stacktool.ci.executors.masking import masked_on_node, masked_on_runner
from stacktool.ci.executors.output import TOKENS_ONLY
from stacktool.ci.executors.workspace import Workspace
from stacktool.model.secrets import SecretMask

SECRET = "Zq7<Zq8 'Zq9'&Zq0\"Zq1"
MASK = SecretMask({"LICENCE": SECRET, "MODE_KEY": "failed"})


class Machine:
    def __init__(self, folder):
        self.folder, self.workspace = folder, Workspace(folder / "work")
        self.workspace.root.mkdir()
        self.env = {"PATH": os.defpath, "LICENCE": SECRET, **self.workspace.variables}

    def as_node(self, command):
        drafts, lacks = self.folder / "drafts", self.folder / "lacks"
        return masked_on_node(command, ["LICENCE"], drafts, lacks)

    def run(self, script, **env):
        return subprocess.run(
            ["/bin/sh", "-c", script],
            cwd=self.folder,
            env=self.env | env,
            capture_output=True,
            text=True,
            start_new_session=True,
        )


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


def without_python(script):
    """As on a machine whose Pythons are all too old."""
    return script.replace("sys.version_info < (3, 9)", "1")


def test_output_and_files_are_masked_and_the_status_is_kept(machine):
    (machine.folder / "report").write_text(
        f'<testsuite><testcase name="t[{html.escape(SECRET)}]"><failure/></testcase></testsuite>'
    )
    command = """printf %.9s "$LICENCE"; sleep 0.1; printf '%s\\n' "${LICENCE#?????????}"
        mkdir -p "$STACKTOOL_JUNIT/a"; cp report "$STACKTOOL_JUNIT/a/b.xml"
        echo "$LICENCE" >"$STACKTOOL_JUNIT/notes"; echo url=https://me:Zq@host >"$STACKTOOL_OUTPUT"
        printf 'last %s' "$LICENCE" >&2; exit 3"""

    ran = machine.run(machine.as_node(command))

    outcome = machine.workspace.outcome(ran.returncode, 0, TOKENS_ONLY)
    assert (ran.returncode, ran.stdout, ran.stderr) == (3, "***\nlast ***", "")
    assert (outcome.failures[0].name, outcome.outputs) == ("t[***]", {"url": "https://me:***@host"})
    left = [path.read_text() for path in machine.workspace.root.rglob("*") if path.is_file()]
    assert "Zq" not in str(left)
    assert not (machine.folder / "drafts").exists()


def test_a_job_that_is_stopped_keeps_its_last_words_and_leaves_no_unmasked_file(machine):
    command = """echo "$LICENCE" >"$STACKTOOL_JUNIT"; yes | head -n 100000
        printf 'hangs in %s' "$LICENCE"; kill 0"""

    ran = machine.run(machine.as_node(command))

    assert ran.stdout.rpartition("y\n")[2].startswith("hangs in ***")
    assert [path.name for path in machine.folder.rglob("*")] == ["work"]


@pytest.mark.parametrize("make", ['ln -s "$PWD/report"', "mkfifo"])
def test_a_node_copies_no_link_or_fifo(machine, make):
    (machine.folder / "report").write_text('<testsuite><testcase name="t"/></testsuite>')

    machine.run(machine.as_node(f'{make} "$STACKTOOL_JUNIT"'))

    assert "not a regular file" in machine.workspace.outcome(0, 0, TOKENS_ONLY).reason


def test_a_node_writes_through_no_link(machine):
    command = 'echo a=1 >"$STACKTOOL_OUTPUT"; ln -s ../elsewhere work/outputs'

    assert machine.run(machine.as_node(command)).returncode
    assert not (machine.folder / "elsewhere").exists()


def test_a_runner_masks_all_but_its_own_settings_and_what_the_command_announces(machine):
    command = """echo ::add-mask::Zq-minted
        echo "$LICENCE Zq-minted $GITHUB_REPOSITORY $GITHUB_TOKEN"
        printf %s "$SCRIPT" | grep ^set"""
    script = masked_on_runner(command)
    env = {"GITHUB_REPOSITORY": "acme/kernels", "GITHUB_TOKEN": "Zq-of-the-job", "SCRIPT": script}

    ran = machine.run(script, RUNNER_TEMP=str(machine.folder), **env)

    assert ran.stdout == "::add-mask::Zq-minted\n*** *** acme/kernels ***\nset -o pipefail\n"
    assert (machine.workspace.root / "masked").exists()


def test_without_python_a_node_runs_nothing_and_a_runner_claims_no_masking(machine):
    assert machine.run(without_python(machine.as_node("echo ran"))).stdout == ""
    assert (machine.folder / "lacks").read_text() == "python\n"

    assert machine.run(without_python(masked_on_runner("echo ran"))).stdout == "ran\n"
    assert not (machine.workspace.root / "masked").exists()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_masking_a_report_keeps_its_verdict(encoding):
    escaped = html.escape(SECRET)
    report = f"""<?xml version="1.0" encoding="{encoding}"?><!-- it's {escaped} -->
        <testsuite><testcase name="a" status="failed"/><testcase name="é &gt; {escaped}">
        <failure message='x&#10;y z {escaped}'/></testcase>
        <testcase name="c"><error><![CDATA[<b>{SECRET}]]></error></testcase>
        <testcase name="d"><failure>{html.escape(SECRET[:9])}&#122;{escaped}</failure></testcase>
        <testcase name="e"/></testsuite>""".encode(encoding)

    masked = masked_report(report, MASK)

    assert outcome_of(False, [masked], 0).failures[:3] == (
        ("a", ""),
        ("é > ***", "x\ny z ***"),
        ("c", "<b>***"),
    )
    assert outcome_of(False, [masked], 0) == outcome_of(False, [report], 0, mask=MASK)


def test_the_program_suits_python_3_9():
    program = shlex.split(masked_on_runner("true"))[6]
    tree = ast.parse(program, feature_version=(3, 9))
    names = [
        getattr(node, "name", None) or ast.unparse(node.targets[0])
        for node in tree.body
        if isinstance(node, ast.FunctionDef | ast.ClassDef | ast.Assign)
    ]

    assert len(names) == len(set(names))
    assert not re.search(r"[\] }][*+]\+|[0-9],\}\+", program)  # Possessive repeats came in 3.11.
    assert len(masked_on_runner("true")) < 30_000  # A dispatch's inputs have 65,535 characters.
    assert sys.executable not in masked_on_runner("true")
