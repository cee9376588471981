"""Download to a temporary name, check, then rename."""

import logging
from collections.abc import Callable
from pathlib import Path

from ._encoding import decode, is_label
from ._errors import DownloadError, IntegrityError
from ._hashing import Digest
from ._options import Options
from ._partial import Partial
from ._structure import why_cut, why_stand_in
from ._transfer import Transfer
from ._urls import shown, url_key

_log = logging.getLogger(__name__)


def fetch(
    url: str,
    stem: Path,
    target_for: Callable[[str | None], Path],
    digest: Digest | None,
    options: Options,
    *,
    progress: bool = False,
    refuse_pages: bool = False,
) -> Path:
    """Fetch `url` and return its path. On any failure, a file already at that path is untouched.

    Args:
        stem: names the temporary files. The caller holds its lock.
        target_for: gives the path, from the name that the server suggests, if any.
        refuse_pages: when there is no digest, refuse a web page that stands in for the file.
    """
    partial = Partial(stem, url_key(url))
    transfer = Transfer(url, partial, options, hashed=digest is not None, progress=progress)

    def attempt() -> Path:
        transfer.run()
        partial.resumable = False  # From here on, a failure is not one that more bytes would mend.
        target = target_for(partial.resource.name)
        partial.publish(_checked(transfer, target.name, digest, refuse_pages), target)
        return target

    try:
        try:
            return attempt()
        except IntegrityError:
            # One whole answer of a known length would only be as bad again.
            if not (transfer.resumed or (options.retries and not transfer.delimited)):
                raise
        _log.warning("%s: the download is damaged, perhaps by a cut; starting over", shown(url))
        return attempt()
    except DownloadError as error:
        raise DownloadError(f"cannot download {shown(url)}: {error}", error.status) from error.__cause__
    except IntegrityError as error:
        raise IntegrityError(f"the download of {shown(url)} was discarded: {error}") from None
    finally:
        if not (partial.resumable and partial.size):
            partial.discard()


def _checked(transfer: Transfer, name: str, digest: Digest | None, refuse_pages: bool) -> Path:
    """Return the file that holds the finished content, or raise `IntegrityError`."""
    partial = transfer.partial
    path, encoding = partial.path, partial.resource.encoding
    if encoding != "identity":
        if digest and not digest.mismatch(path):
            return path
        labelled = not digest and is_label(path, encoding, name)
        if not (labelled and transfer.delimited):
            decode(path, encoding, partial.decoded)  # Also shows whether the stream is whole.
        path = path if labelled else partial.decoded
    if digest:
        defect = digest.mismatch(path)
    else:
        defect = why_stand_in(path, name) if refuse_pages else None
        if not defect and not transfer.delimited and encoding == "identity":
            defect = why_cut(path)
            _log.warning("%s came with no length and no hash, so a cut may go unnoticed", shown(transfer.url))
    if defect:
        raise IntegrityError(defect)
    return path
