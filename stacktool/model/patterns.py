"""Regular expressions that are compiled when first used. Most commands use few of them."""

import re
from typing import cast


class _Uncompiled:
    def __init__(self, source: str, flags: int) -> None:
        self._arguments = source, flags

    def __getattr__(self, name: str) -> object:
        method = getattr(re.compile(*self._arguments), name)
        setattr(self, name, method)
        return method


def pattern(source: str, flags: int = 0) -> re.Pattern[str]:
    return cast("re.Pattern[str]", _Uncompiled(source, flags))


OID = pattern("[0-9a-f]{40}|[0-9a-f]{64}")  # a whole object id, in SHA-1 or SHA-256
