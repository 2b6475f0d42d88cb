"""Each command's help reads well on a terminal of 80 columns."""

import pytest
from click.testing import CliRunner

from stacktool.cli.main import main
from tests.support.manual import leaves

NAMES = sorted({*main.commands, *leaves(main.commands)})


@pytest.mark.parametrize("name", NAMES)
def test_help_fits_and_nothing_in_it_is_cut(name):
    result = CliRunner().invoke(main, [*name.split(), "--help"], env={"COLUMNS": "80"})

    lines = result.stdout.splitlines()
    assert result.exit_code == 0
    assert [line for line in lines if len(line) > 80 or "<=x" in line] == []
    assert [line for line in lines[1:] if line.endswith("...")] == []
