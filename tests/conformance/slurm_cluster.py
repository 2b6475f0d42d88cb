"""A real one-node Slurm, in network and PID namespaces of its own.

It can reach nothing outside, and when its first process ends the kernel ends all the others.
"""

import os
import shlex
import subprocess
import time
from pathlib import Path

import pytest

from tests.conformance import tools

NODE = "node1"
_CLIENTS = ("sbatch", "squeue", "scancel", "sacct", "scontrol", "sinfo")

_CONFIG = """\
ClusterName=conformance
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket={home}/munge.socket
StateSaveLocation={home}/state
SlurmdSpoolDir={home}/spool
SlurmctldPidFile={home}/slurmctld.pid
SlurmdPidFile={home}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
MpiDefault=none
MailProg=/bin/true
SlurmdParameters=config_overrides
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1
ReturnToService=2
KillWait=2
MinJobAge=300
GresTypes=gpu
NodeName={node} NodeAddr=127.0.0.1 CPUs=4 Gres=gpu:1
PartitionName=main Nodes={node} Default=YES State=UP
PartitionName=kernels Nodes={node} State=UP
PartitionName=paused Nodes={node} State=DOWN
"""

# Without a second address, getaddrinfo takes the machine to have no IPv4 at all.
# The last line waits for the test process to close the pipe, or to die.
_BOOT = """\
set -e
ip link set lo up
ip address add 127.0.0.2/8 dev lo
mungekey --create --keyfile="$PWD/munge.key"
munged --force --key-file="$PWD/munge.key" --socket="$PWD/munge.socket" \
    --pid-file="$PWD/munge.pid" --log-file="$PWD/munge.log" --seed-file="$PWD/munge.seed"
slurmctld -D >slurmctld.log 2>&1 &
slurmd -D -N {node} >slurmd.log 2>&1 &
echo booted
read -r _
"""


def wait_until(condition, what):
    deadline = time.monotonic() + 60
    while not (found := condition()):
        if time.monotonic() > deadline:
            pytest.fail(f"Gave up waiting for {what}.")
        time.sleep(0.1)
    return found


class Cluster:
    def __init__(self, home: Path) -> None:
        self.home = home
        self.env = {
            "PATH": f"{home / 'bin'}:{os.environ['PATH']}",
            "SLURM_CONF": str(home / "slurm.conf"),
        }

    def __enter__(self):
        programs = {name: tools.on_path(name) for name in (*_CLIENTS, "unshare", "nsenter")}
        if os.geteuid() != 0:
            pytest.fail("Slurm's daemons and their namespaces need root.", pytrace=False)
        for folder in ("bin", "state", "spool"):
            (self.home / folder).mkdir()
        (self.home / "slurm.conf").write_text(_CONFIG.format(home=self.home, node=NODE))
        (self.home / "gres.conf").write_text(f"NodeName={NODE} Name=gpu File=/dev/null\n")
        namespaces = ("--net", "--pid", "--mount-proc", "--kill-child")
        self._first = subprocess.Popen(
            [programs["unshare"], *namespaces, "bash", "-c", _BOOT.format(node=NODE)],
            cwd=self.home,
            env=self.env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        try:
            assert self._first.stdout.readline() == b"booted\n", "The cluster did not start."
            for name in _CLIENTS:
                enter = [
                    programs["nsenter"],
                    f"--net=/proc/{self._first.pid}/ns/net",
                    programs[name],
                ]
                client = self.home / "bin" / name
                client.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, enter))} "$@"\n')
                client.chmod(0o755)
            self.wait_for_idle_node()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self._first.communicate(timeout=30)

    @property
    def pid(self) -> int:
        """Of a process in its namespaces."""
        return self._first.pid

    def ask(self, *command: str) -> str:
        return subprocess.run(command, env=self.env, capture_output=True, text=True).stdout.strip()

    def job_field(self, job_id: str, field: str) -> str:
        return self.ask("squeue", "--noheader", "--states=all", f"--jobs={job_id}", "-o", field)

    def job_ids(self) -> set[str]:
        return set(self.ask("squeue", "--noheader", "--states=all", "--format=%i").split())

    def wait_for_idle_node(self) -> None:
        state = ("sinfo", "--noheader", "--partition=main", "--format=%T")
        wait_until(lambda: self.ask(*state) == "idle", f"an idle node; logs are in {self.home}")
