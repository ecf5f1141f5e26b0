"""The package's exception."""


class Error(RuntimeError):
    """A failure, with the message that one of fairtrain's programs would print.

    `exit_status` is 2 if the config or the data is wrong, 128 plus the signal for a run that was
    stopped, and else 1.
    """

    __module__ = "fairtrain"

    def __init__(self, message: str, exit_status: int = 1) -> None:
        super().__init__(message)
        self.exit_status = exit_status
