"""Reading `.arcconfig`, in which a repository names its server and its callsign there."""

import json

from stacktool.errors import ConfigError

ARC_CONFIG = ".arcconfig"


def arc_setting(raw: bytes | None, branch: str, *keys: str) -> str | None:
    """The first of these keys that the branch's file sets. `raw` is None if it has no such file."""
    try:
        value = next(filter(None, map(json.loads(b"{}" if raw is None else raw).get, keys)), None)
    except (ValueError, AttributeError, RecursionError):
        raise ConfigError(
            f"{ARC_CONFIG} on {branch} is not a JSON object.", "Correct it on that branch."
        ) from None
    return None if value is None else str(value)
