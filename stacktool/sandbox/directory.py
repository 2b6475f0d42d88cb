"""The files of a sandbox, and the lock that keeps a second server out of them."""

import fcntl
import json
import secrets
import shutil
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import IO

import trustme

from stacktool.sandbox.errors import SandboxError
from stacktool.sandbox.forge import seed
from stacktool.sandbox.forge.storage import write_privately

LOOPBACK = "127.0.0.1"
_ANOTHER_DIRECTORY = "Name a new or empty directory."


@dataclass
class Identity:
    """The secret and port that clones and saved tokens depend on across a restart."""

    secret: str
    port: int = 0


class SandboxFiles:
    """The paths in a sandbox's directory, and the lock on it."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.manifest = root / "sandbox.json"
        self.request_log = root / "requests.jsonl"
        self.error_log = root / "errors.log"
        self.ca_file = root / "ca.pem"
        self.app_key = root / "app.pem"
        self.git_dir = root / "repository.git"
        self._private = root / ".sandbox"
        self.template = self._private / "template.git"
        self.siblings = self._private / "siblings"
        self.state_file = self._private / "state.json"
        self.certificate = self._private / "server.pem"
        self.app_public_key = self._private / "app.pub"
        self.no_certificates = self._private / "empty"
        self._identity_file = self._private / "identity.json"
        self._lock: IO[str] | None = None

    @property
    def is_set_up(self) -> bool:
        return self._identity_file.exists()

    def claim(self) -> None:
        try:
            self.root.mkdir(parents=True, exist_ok=True)
            if not self._private.is_dir() and any(self.root.iterdir()):
                raise SandboxError(
                    f"{self.root} is not empty and is not a sandbox.", _ANOTHER_DIRECTORY
                )
            self._private.mkdir(mode=0o700, exist_ok=True)
            lock = (self._private / "lock").open("w")
        except OSError as error:
            message = f"Cannot keep a sandbox in {self.root}: {error.strerror}."
            raise SandboxError(message, _ANOTHER_DIRECTORY) from error
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            lock.close()
            raise SandboxError(
                f"A sandbox is already serving {self.root}.", "Stop it, or name another directory."
            ) from None
        self._lock = lock
        self.manifest.unlink(missing_ok=True)  # Its presence says that the server is ready.

    def release(self) -> None:
        if self._lock is not None:
            self.manifest.unlink(missing_ok=True)
            self._lock.close()
            self._lock = None

    def set_up(self, source: str | None) -> None:
        """The identity is written last, so a set-up that failed halfway starts over."""
        shutil.rmtree(self.template, ignore_errors=True)
        seed.create_template(self.template, source)
        seed.restore(self.template, self.git_dir)
        self.no_certificates.mkdir(exist_ok=True)
        authority = trustme.CA(organization_name="stacktool sandbox")
        certificate = authority.issue_cert(LOOPBACK, "localhost")
        authority.cert_pem.write_to_path(self.ca_file)
        write_privately(
            self.certificate, certificate.private_key_and_cert_chain_pem.bytes().decode()
        )
        self.save_identity(Identity(secrets.token_hex()))

    def undo_set_up(self) -> None:
        """Leave the directory empty again, so that the corrected command can be run in it."""
        for tree in (self._private, self.git_dir):
            shutil.rmtree(tree, ignore_errors=True)
        for file in (self.ca_file, self.request_log):
            file.unlink(missing_ok=True)

    def load_identity(self) -> Identity:
        return Identity(**json.loads(self._identity_file.read_bytes()))

    def save_identity(self, identity: Identity) -> None:
        write_privately(self._identity_file, json.dumps(asdict(identity)))

    def env_file(self, login: str) -> Path:
        return self.root / f"{login}.env"
