"""A job as sbatch takes it: options and a script."""

import math
from collections.abc import Mapping
from pathlib import Path
from shlex import quote

from stacktool.ci.executors.jobs import Job
from stacktool.ci.executors.process import GRACE_SECONDS

_RESOURCES = {"cuda": "gpu", "rocm": "gpu", "tpu": "tpu"}


def gres_of(job: Job) -> str | None:
    resource = _RESOURCES.get(job.accelerator)
    return job.gres or (resource and f"{resource}:{job.devices}")


def options_for(job: Job, name: str, folder: Path) -> list[str]:
    options = {
        "job-name": name,
        "chdir": folder,
        "output": str(folder / "slurm-log").replace("%", "%%"),
        "nodes": 1,
        # Rounded up past our own limit, which the script keeps to the second.
        "time": math.floor(job.timeout_minutes) + 1,
        "partition": job.partition,
        "gres": gres_of(job),
    }
    # Requeued after a lost node, the job would find a used checkout.
    return ["--no-requeue", *(f"--{key}={value}" for key, value in options.items() if value)]


def script_for(job: Job, folder: Path, env: Mapping[str, str]) -> str:
    exports = " ".join(f"{name}={quote(value)}" for name, value in env.items())
    lines = [
        "#!/bin/bash",
        f"folder={quote(str(folder))}",  # sbatch reads no #SBATCH line below a command.
        f"command={quote(job.command)}",
        f"seconds={max(job.timeout_minutes * 60, 0.001):.3f}",
        f"grace_seconds={GRACE_SECONDS}",
        f"set_variables() {{ export {exports}; }}",
        Path(__file__).with_name("batch.sh").read_text(),
    ]
    # sbatch refuses a script with DOS line ends, which a quoted value may hold.
    return "\n".join(lines).replace("\r", "'$'\\r''")
