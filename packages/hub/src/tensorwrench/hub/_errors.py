"""What a download or a check can raise."""

from urllib.error import URLError


class DownloadError(URLError):
    """A file could not be fetched. `status` is the server's last HTTP status, if that was the cause."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status

    def __str__(self) -> str:
        return str(self.reason)


class IntegrityError(ValueError, RuntimeError):
    """A file is not what was expected: its hash differs, or it is cut.

    Both bases are needed, since torchwrench's registry raises the first and torch's downloader the second.
    """


class TransientError(DownloadError):
    """A failure that another attempt may get past, after `retry_after` seconds if the server said so."""

    def __init__(self, message: str, status: int | None = None, retry_after: float = 0.0) -> None:
        super().__init__(message, status)
        self.retry_after = retry_after
