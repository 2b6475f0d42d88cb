"""The manual keeps up with the commands."""

import re
from pathlib import Path

from stacktool.cli.main import main

ROOT = Path(__file__).parents[2]


def flags_and_names(command):
    words = {command.name}
    for parameter in command.params:
        words.update(word for word in parameter.opts + parameter.secondary_opts if word[0] == "-")
    for subcommand in getattr(command, "commands", {}).values():
        words |= flags_and_names(subcommand)
    return words


def test_the_reference_has_every_command_and_flag_and_no_other_flag():
    quoted = " ".join(re.findall(r"`([^`]+)`", (ROOT / "docs/commands.md").read_text()))
    documented = set(re.findall(r"[-\w]+", quoted))
    real = set().union(*map(flags_and_names, main.commands.values()))

    assert real - documented == set()
    assert {word for word in documented if word.startswith("-")} - real == set()


def test_the_readme_lists_every_page():
    linked = set(re.findall(r"\(docs/([\w-]+\.md)", (ROOT / "README.md").read_text()))

    assert linked == {page.name for page in (ROOT / "docs").glob("*.md")}
