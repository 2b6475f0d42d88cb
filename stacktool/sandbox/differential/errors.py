"""Conduit's errors."""


class ConduitError(Exception):
    """An error that Conduit reports in `error_code` and `error_info`."""

    def __init__(self, info: str, code: str = "ERR-CONDUIT-CORE") -> None:
        super().__init__(info)
        self.info = info
        self.code = code


def invalid(reason: str) -> ConduitError:
    return ConduitError(f"Validation errors:\n  - {reason}")
