"""What counts as a lane's pass."""

import pytest

from tests.support.ci import Runs, blockers, ci, lane, set_lanes, statuses
from tests.support.landing import message_on


@pytest.fixture
def runs(alice, tmp_path):
    return Runs(tmp_path).counted_for(alice)


def kinds(answer):
    return [(f["test"], f["kind"]) for row in answer["lanes"] for f in row["failures"]]


def test_a_failure_that_the_trunk_has_too_lands_only_with_a_waiver(alice, github, runs):
    """The change adds a second fault to the same test, which no report can show."""
    set_lanes(alice, lane("cuda", "retries = 0"), files={"cuda/old": "bad"})
    alice.commit("Kernel", {"cuda/old": "bad\nand worse"})
    alice.submit()

    assert kinds(ci(alice, "trigger")) == [("cuda/old", "broken on the trunk")]

    assert statuses(github, 1) == {"stacktool/cuda": "failure"}
    assert "lane cuda failed, as on the trunk: cuda/old" in alice.refused("land")
    alice.run("land", "--ignore-failing")
    assert "Stacktool-Waived: failing checks were ignored: stacktool/cuda" in message_on(github)


@pytest.mark.long
@pytest.mark.parametrize(
    ("shards", "expected"),
    [("b", ["broken on the trunk"]), ("a b", ["broken on the trunk", "new"])],
    ids=["moved", "spread"],
)
def test_the_trunks_failure_is_known_in_another_cell_if_it_moved(alice, runs, shards, expected):
    run = "if grep -qw $STACKTOOL_MATRIX_SHARD common/shards; then sh suite.sh cuda; fi"
    cuda = lane("cuda", "retries = 0", 'matrix.shard = ["a", "b"]', run=run)
    set_lanes(alice, cuda, files={"cuda/old": "bad", "common/shards": "a"})
    alice.commit("Shard anew", {"common/shards": shards})
    alice.submit()

    assert kinds(ci(alice, "trigger")) == [("cuda/old", kind) for kind in expected]
    assert "lane cuda" in blockers(alice)[0]
