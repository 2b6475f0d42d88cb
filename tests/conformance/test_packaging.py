"""The demo works when stacktool is installed as users install it, away from the checkout."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]
# pip needs the machine's own settings, which the fixtures would hide.
OUTSIDE = dict(os.environ)


def run(*command, cwd, env=OUTSIDE):
    finished = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stdout + finished.stderr
    return finished.stdout


def built_wheel(folder):
    run(sys.executable, "-m", "build", "--outdir", folder, CHECKOUT, cwd=folder)
    return next(folder.glob("*.whl"))


@pytest.mark.parametrize(
    "source", [built_wheel, lambda _: f"git+file://{CHECKOUT}"], ids=["wheel", "git"]
)
def test_the_demo_runs_from_an_installation(tmp_path, source):
    run(sys.executable, "-m", "venv", "venv", cwd=tmp_path)
    run("venv/bin/pip", "install", "--quiet", source(tmp_path), cwd=tmp_path)

    shown = run("venv/bin/stacktool", "demo", cwd=tmp_path, env=os.environ)

    assert "That is the tour." in shown
