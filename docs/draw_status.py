"""Draws the README's picture from a real `stacktool status`: python docs/draw_status.py"""

import io
import os
from pathlib import Path

from rich.console import Console
from rich.terminal_theme import DIMMED_MONOKAI
from rich.text import Text

from stacktool.demo import sample_repo, tour
from stacktool.demo.environment import open_demo

PICTURE = Path(__file__).with_name("status.svg")
WIDTH = 80

_SETTINGS = '[revisions]\nsource = "pull-request"\n'
_DISPLAY = {"COLUMNS": str(WIDTH), "CLICOLOR_FORCE": "1", "TERM": "xterm", "PYTHONUTF8": "1"}
# rich's own template would fetch a font from the web.
_TEMPLATE = """\
<svg viewBox="0 0 {width} {height}" width="720" xmlns="http://www.w3.org/2000/svg">
<style>
.{unique_id}-matrix {{
  font-family: Menlo, Consolas, "DejaVu Sans Mono", monospace;
  font-size: {char_height}px;
}}
{styles}
</style>
<defs>{lines}</defs>
{chrome}
<g transform="translate({terminal_x}, {terminal_y})" class="{unique_id}-matrix">
{matrix}
</g>
</svg>
"""


class Screen:
    """Keeps the last command, and what it printed."""

    def __init__(self) -> None:
        self.text = Text()

    def narrate(self, words: str) -> None:
        pass

    def show_command(self, command: str) -> None:
        self.text = Text.assemble(("$ ", "dim"), (command, "bold"), "\n")

    def show_output(self, output: str) -> None:
        self.text += Text.from_ansi(output.rstrip("\n"))


def real_status() -> Text:
    screen = Screen()
    inherited = {name: value for name, value in os.environ.items() if name != "NO_COLOR"}
    with open_demo(inherited | _DISPLAY, screen) as demo:
        tour.make_stack(demo, sample_repo.TRUNK | {".stacktool.toml": _SETTINGS})
        demo.run("stacktool submit")
        for number, event in ((1, "APPROVE"), (2, "REQUEST_CHANGES"), (3, "APPROVE")):
            demo.on_github("bob", "POST", f"pulls/{number}/reviews", event=event, body="Read it.")
            head = demo.on_github("bob", "GET", f"pulls/{number}")["head"]["sha"]
            for name in ("cuda", "rocm"):
                state = "pending" if (number, name) == (3, "rocm") else "success"
                demo.on_github("stackbot", "POST", f"statuses/{head}", context=name, state=state)
        demo.run("stacktool status")
    return screen.text


def as_svg(text: Text) -> str:
    console = Console(file=io.StringIO(), record=True, width=WIDTH)
    console.print(text)
    return console.export_svg(
        title="", theme=DIMMED_MONOKAI, code_format=_TEMPLATE, unique_id="status"
    )


if __name__ == "__main__":
    PICTURE.write_text(as_svg(real_status()), encoding="utf-8")
