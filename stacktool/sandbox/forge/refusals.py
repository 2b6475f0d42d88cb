"""GitHub's API errors. REST and GraphQL each report them in their own format."""


class Refusal(Exception):
    """An API error, with its HTTP status and its GraphQL type."""

    status = 400
    graphql_type = "UNPROCESSABLE"

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.message = message


class Unauthorized(Refusal):
    """HTTP 401: the token is missing or invalid."""

    status = 401


class Forbidden(Refusal):
    """HTTP 403: the user lacks the permission."""

    status = 403
    graphql_type = "FORBIDDEN"


class NotFound(Refusal):
    """HTTP 404: it does not exist, or the user may not see it."""

    status = 404
    graphql_type = "NOT_FOUND"

    def __init__(self, message: str = "Not Found") -> None:
        super().__init__(message)


class Unmergeable(Refusal):
    """HTTP 405: the pull request cannot be merged."""

    status = 405


class Conflict(Refusal):
    """HTTP 409: the request lost a race."""

    status = 409


class Gone(Refusal):
    """HTTP 410: it has expired."""

    status = 410


class Unprocessable(Refusal):
    """HTTP 422: the request breaks a rule."""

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
