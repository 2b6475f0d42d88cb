"""The README's commands work as they are written, and its picture is what `status` prints."""

import os
import re
import runpy
import shlex
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.support.person import STACKTOOL

ROOT = Path(__file__).parents[3]
SVG = "http://www.w3.org/2000/svg"


def first_stack():
    section = (
        (ROOT / "README.md").read_text().partition("## A first stack")[2].partition("\n## ")[0]
    )
    return re.findall(r"```sh\n(.*?)```", section, re.DOTALL)


@pytest.mark.long
def test_the_first_stack_is_submitted_mended_and_landed(tmp_path):
    launcher = tmp_path / "bin" / "stacktool"
    launcher.parent.mkdir()
    launcher.write_text(f'#!/bin/sh\nexec {shlex.join(STACKTOOL)} "$@"\n')
    launcher.chmod(0o755)
    env = {**os.environ, "PATH": f"{launcher.parent}:{os.environ['PATH']}"}
    shell = {"cwd": tmp_path, "env": env, "text": True, "stdin": subprocess.DEVNULL}
    serve, *steps = (block.replace("/tmp/box", f"{tmp_path}/box") for block in first_stack())
    # `sh -e` would overlook a failure in front of `&&`.
    script = "".join(f"{{ {line}\n}} || exit\n" for line in "".join(steps).splitlines())

    with subprocess.Popen(f"exec {serve}", shell=True, stdout=subprocess.PIPE, **shell) as server:
        try:
            assert server.stdout.readline()
            finished = subprocess.run(script, shell=True, capture_output=True, **shell)
        finally:
            server.terminate()

    assert finished.returncode == 0, finished.stdout + finished.stderr
    actions = re.findall(r"^([a-z]+) +#1 ", finished.stdout, re.MULTILINE)
    assert actions == ["created", "amended", "updated", "approved", "landed", "dropped"]
    assert (tmp_path / "kernels/warp.py").read_text() == "WARP = 64\n"
    log = subprocess.check_output("git -C kernels log --format=%s origin/main", shell=True, **shell)
    assert log.splitlines()[:2] == ["Take four rows at a time (#2)", "Name the warp size (#1)"]


def lines_of(svg):
    rows = {}
    for text in ElementTree.fromstring(svg).iter(f"{{{SVG}}}text"):
        rows.setdefault(text.get("y"), []).append(text.text or "")
    return [" ".join("".join(row).split()) for row in rows.values()]


@pytest.mark.long
def test_the_picture_shows_what_status_prints():
    script = runpy.run_path(str(ROOT / "docs/draw_status.py"))

    drawn = lines_of(script["as_svg"](script["real_status"]()))

    assert "│ ✓ ready to land" in drawn
    assert lines_of(script["PICTURE"].read_text()) == drawn, "Run python docs/draw_status.py"


def test_the_picture_loads_nothing_from_elsewhere():
    svg = (ROOT / "docs/status.svg").read_text()

    assert re.findall(r"""\w*:?//[^"')\s]+""", svg) == [SVG]
