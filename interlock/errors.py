"""Errors that a user can act on, grouped by what the caller does next.

Each message is one sentence that names the cause and never quotes a parameter's value. The command
line prints it as it is, and the API sends it as a problem document with the class's `status`.
"""


class InterlockError(Exception):
    status = 400
    title = "Bad request"


class SetupError(InterlockError):
    """The config, a policy or the machine needs an operator's attention."""

    status = 500
    title = "Setup error"


class InvalidInput(InterlockError):
    """Correct the input and send it again."""

    status = 422
    title = "Invalid input"


class TooLarge(InvalidInput):
    status = 413
    title = "Too large"


class Unauthenticated(InterlockError):
    status = 401
    title = "Not signed in"


class Forbidden(InterlockError):
    """Someone else may do this; this caller may not."""

    status = 403
    title = "Forbidden"


class NotFound(InterlockError):
    status = 404
    title = "Not found"


class Conflict(InterlockError):
    """Things have moved on. Look again before trying again."""

    status = 409
    title = "Conflict"


class Unavailable(InterlockError):
    """Send the same request again later."""

    status = 503
    title = "Unavailable"


class Overloaded(Unavailable):
    """This caller is past a limit, and nothing was stored."""

    status = 429
    title = "Too many requests"
