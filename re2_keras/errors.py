"""The errors that a user can act on. Each message names the cause and the way out."""


class RE2Error(Exception):
    """The base of every error that this project raises on purpose.

    Example:
        ```python
        try:
            matcher = Matcher.train("train.tsv")
        except RE2Error as error:
            print(error)  # the cause, and the way out
        ```
    """

    exit_status = 1


class UsageError(RE2Error, ValueError):
    """An argument, option or setting is wrong."""

    exit_status = 2


class DataError(UsageError):
    """The pairs cannot be read or cannot be trained on."""


class ModelError(UsageError):
    """A folder does not hold a model that this release can load."""


class EmbeddingsError(UsageError):
    """The embeddings cannot be found or read."""


class MissingPackageError(UsageError, ImportError):
    """A package that this needs is not installed."""


class RefusedError(RE2Error):
    """The pipeline refused the data or the model."""

    exit_status = 3


class ServerError(RE2Error):
    """A server cannot start, cannot be reached or failed a request.

    Attributes:
        status: The name of gRPC's status code, such as `"NOT_FOUND"`, if a request got one.
    """

    def __init__(self, message: str, status: str | None = None) -> None:
        super().__init__(message)
        self.status = status
