"""The one way in which Conduit says no."""


class ConduitError(Exception):
    def __init__(self, info: str, code: str = "ERR-CONDUIT-CORE") -> None:
        super().__init__(info)
        self.info = info
        self.code = code


def invalid(reason: str) -> ConduitError:
    return ConduitError(f"Validation errors:\n  - {reason}")
