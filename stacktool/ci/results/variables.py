"""Marks for the values of the variables that a run was given. No secret can be derived from one.

Whoever lands a change has none of those values, so they cannot be in a job's key. Each run records
their marks instead, and whoever offers other values runs the job again.
"""

import hashlib
import hmac
import secrets
from collections.abc import Mapping
from pathlib import Path

from stacktool.context import Context
from stacktool.git.runner import encode
from stacktool.model.secrets import SecretMask, secrets_in
from stacktool.state.files import read_state, write_state

_SECRET = "secret"
_PUBLIC = "public:"
_PRIVATE = "private:"
_DIGITS = 16
# sbatch reads these, and they choose the hardware.
SLURM_CHOICES = ("SBATCH_PARTITION", "SBATCH_CONSTRAINT")


def value_marks(context: Context, values: Mapping[str, str]) -> dict[str, str]:
    return {name: _mark(context, name, value) for name, value in sorted(values.items())}


def settings_among(marks: Mapping[str, str]) -> list[str]:
    """The variables that are neither credentials nor places, and so may alter what is tested."""
    return [name for name, mark in marks.items() if mark.startswith(_PRIVATE)]


def _mark(context: Context, name: str, value: str) -> str:
    if secrets_in({name: value}):  # Each person has their own, and renews it.
        return _SECRET
    is_path = value.startswith("/") and not SecretMask({name: value}).variables
    if is_path or name in SLURM_CHOICES:
        return _PUBLIC + hashlib.sha256(encode(value)).hexdigest()[:_DIGITS]
    # It may be a secret under any name, and a guess could be checked against a plain hash.
    key = _clone_key(context.state_dir / "ci" / "variables-key.json", context.dry_run)
    return _PRIVATE + hmac.digest(encode(key), encode(value), "sha256").hex()[:_DIGITS]


def _clone_key(path: Path, dry_run: bool) -> str:
    if not isinstance(key := read_state(path).get("key"), str):
        key = secrets.token_hex(32)
        if not dry_run:
            path.parent.mkdir(parents=True, exist_ok=True)
            write_state(path, {"version": 1, "key": key})
    return key
