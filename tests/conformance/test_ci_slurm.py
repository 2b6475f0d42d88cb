"""`ci trigger` with a lane on a real Slurm."""

import tempfile
from pathlib import Path

import pytest

from tests.conformance.slurm_cluster import Cluster, wait_until
from tests.support.ci import Runs, ci, comments, lane, records, set_lanes, states


@pytest.fixture(scope="module")
def cluster():
    with tempfile.TemporaryDirectory() as home, Cluster(Path(home)) as running:
        yield running


def test_jobs_are_started_followed_and_cancelled(alice, bob, github, cluster, tmp_path):
    hanging = "grep -q hang cuda/a && sleep 600; sh suite.sh cuda"
    keys = ('executor = "slurm"', 'accelerator = "cuda"', 'partition = "kernels"', "retries = 0")
    set_lanes(alice, lane("cuda", *keys, run=hanging))
    runs = Runs(tmp_path).counted_for(alice)
    alice.env = {**alice.env, **cluster.env}
    bob.git("config", "stacktool.slurmDir", str(tmp_path / "another-machine"))
    bob.env = {**bob.env, **cluster.env}
    alice.commit("Kernel", {"cuda/a": "hang"})
    alice.submit("--ci")
    (first,) = cluster.job_ids()
    assert github.writes_by(lambda: ci(alice, "trigger")) == []

    alice.amend({"cuda/a": "bad"})
    alice.submit()
    ci(bob, "trigger", "1", "--executor", "actions")  # He cannot reach the job, and leaves it.
    assert len(records(github, "claims")) == 1
    wait_until(lambda: ci(alice, "trigger") and not records(github, "claims"), "the jobs")

    assert cluster.job_field(first, "%T") == "CANCELLED"
    assert states(ci(bob, "status", "1")) == {"1 cuda": "failed"}
    assert "`cuda`: `cuda/a`" in comments(github, 1)[0]
    assert runs.new() == ["cuda", "cuda"]  # the change, and its base
