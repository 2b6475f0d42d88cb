"""How both APIs spell times and node ids."""

import base64
import time

NO_COMMIT = "0" * 40


def timestamp(seconds: float | None) -> str | None:
    return None if seconds is None else time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


def node_id(prefix: str, key: int | str) -> str:
    """Opaque, like GitHub's, so that no client is tempted to build one from a number."""
    encoded = base64.urlsafe_b64encode(f"sandbox:{key}".encode(errors="replace"))
    return f"{prefix}_{encoded.decode().rstrip('=')}"


def number_in(text: str) -> int | None:
    """The record's id, if this is the node id of one."""
    try:
        key = base64.urlsafe_b64decode(text.partition("_")[2] + "==").decode()
        return int(key.removeprefix("sandbox:")) if key.startswith("sandbox:") else None
    except ValueError:
        return None
