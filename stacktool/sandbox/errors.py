"""The one error that the sandbox raises to whoever runs it."""


class SandboxError(Exception):
    """The sandbox cannot start, or was asked for something it does not have."""

    def __init__(self, message: str, hint: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint
