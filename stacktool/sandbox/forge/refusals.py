"""The ways in which GitHub says no. REST and GraphQL each word them in their own format."""


class Refusal(Exception):
    status = 400
    graphql_type = "UNPROCESSABLE"

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.message = message


class Unauthorized(Refusal):
    status = 401


class Forbidden(Refusal):
    status = 403
    graphql_type = "FORBIDDEN"


class NotFound(Refusal):
    status = 404
    graphql_type = "NOT_FOUND"

    def __init__(self, message: str = "Not Found") -> None:
        super().__init__(message)


class Unmergeable(Refusal):
    status = 405


class Conflict(Refusal):
    status = 409


class Gone(Refusal):
    status = 410


class Unprocessable(Refusal):
    status = 422


class Invalid(Unprocessable):
    """REST reports this as "Validation Failed", with the reason in `errors`."""

    def __init__(
        self, message: str, resource: str, field: str | None = None, code: str = "custom"
    ) -> None:
        super().__init__(message)
        self.resource = resource
        self.field = field
        self.code = code


class Unacceptable(Unprocessable):
    """REST reports this as "Unprocessable Entity", with the reason as a string in `errors`."""


def check_text(text: str, limit: int, resource: str, field: str, *, required: bool) -> None:
    if required and not text.strip():
        raise Invalid(f"{field.capitalize()} can't be blank", resource, field, "missing_field")
    if len(text) > limit:
        raise Invalid(
            f"{field.capitalize()} is too long (maximum is {limit} characters)", resource, field
        )
