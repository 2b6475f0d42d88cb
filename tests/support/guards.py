"""Resolves guards with real tools, none of which shares code with stacktool."""

import io
import shutil
import subprocess
from collections.abc import Iterable, Mapping

import jinja2
import pcpp

SYSTEM_CPP = shutil.which("cpp")

Defines = Mapping[str, object] | Iterable[str]


def preprocess(text: str, defines: Defines = (), *, with_system_cpp: bool = True) -> str:
    """The code that is left, a line for each line that has any, with single spaces.

    `defines` has names, or names and their values. `#include` lines are dropped unread.
    The answer is pcpp's. Where the machine has `cpp`, that must agree.
    """
    values = defines if isinstance(defines, Mapping) else dict.fromkeys(defines, 1)
    lines = text.splitlines(keepends=True)
    text = "".join(line for line in lines if not line.startswith("#include"))
    preprocessor = pcpp.Preprocessor()
    preprocessor.line_directive = None
    for name, value in values.items():
        preprocessor.define(f"{name} {value}")
    preprocessor.parse(text)
    preprocessor.write(output := io.StringIO())
    assert preprocessor.return_code == 0
    if SYSTEM_CPP and with_system_cpp:
        assert "".join(system_preprocess(text, values).split()) == "".join(
            output.getvalue().split()
        )
    return "".join(" ".join(line.split()) + "\n" for line in filled_lines(output.getvalue()))


def system_preprocess(text: str, values: Mapping[str, object]) -> str:
    """A directive among a macro's arguments is an error here."""
    options = ["-P", "-undef", "-pedantic-errors", *(f"-D{k}={v}" for k, v in values.items())]
    done = subprocess.run([SYSTEM_CPP, *options], input=text, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def render(text: str, /, *, trim_blocks: bool = False, **names: object) -> str:
    environment = jinja2.Environment(
        trim_blocks=trim_blocks, lstrip_blocks=trim_blocks, keep_trailing_newline=True
    )
    return environment.from_string(text).render(**names)


def run_python(text: str | bytes, /, **names: object) -> dict[str, object]:
    """The module's globals once it has run, starting from these."""
    exec(compile(text, "<module>", "exec", dont_inherit=True), names)
    return names


def filled_lines(text: str) -> list[str]:
    """For comparing rendered templates, blank lines aside."""
    return [line.rstrip() for line in text.splitlines() if line.strip()]
