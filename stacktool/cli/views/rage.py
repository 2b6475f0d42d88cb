"""The report of `rage`, as Markdown that can be pasted into an issue."""

from collections.abc import Iterable, Iterator

from stacktool.cli.terminal import Terminal, inert
from stacktool.setup.rage import BugReport, utc
from stacktool.state.run_log import LoggedRun


def show_rage(terminal: Terminal, rage: BugReport, *, as_json: bool) -> None:
    if as_json:
        runs = [{k: v for k, v in run._asdict().items() if k != "version"} for run in rage.runs]
        terminal.show_json({"sections": rage.sections, "runs": runs})
        return
    lines = ["# stacktool rage"]
    for run in reversed(rage.runs):
        lines += _section(f"Command at {utc(run.time)}", _of_run(run))
    for heading, body in rage.sections.items():
        lines += _section(heading, body or ["none"])
    terminal.show_lines(lines)
    terminal.note(
        "Nothing was sent anywhere. Secrets and messages are left out, but names and paths are "
        "not, so read it before you share it."
    )


def _section(heading: str, body: Iterable[str]) -> list[str]:
    """Indented as code, which no text inside can end."""
    lines = (line for text in body for line in inert(text).rstrip("\n").split("\n"))
    return ["", f"## {heading}", "", *(f"    {line}".rstrip() for line in lines)]


def _of_run(run: LoggedRun) -> Iterator[str]:
    yield f"$ {run.command}"
    yield f"exit {run.exit_code} after {run.seconds:.1f} s"
    if run.error:
        yield f"error: {run.error}"
    yield from (f"GitHub: {request}" for request in run.requests)
    if run.traceback:
        yield run.traceback
