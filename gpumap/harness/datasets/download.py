"""One HTTP download, with a checksum, retries, a timeout and a progress bar."""

import math
import os
import re
import sys
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from queue import Empty, SimpleQueue
from tempfile import TemporaryDirectory
from threading import Event, Thread
from typing import Any

import pooch
import requests
from tqdm import tqdm

from gpumap.harness.errors import HarnessError
from gpumap.utils.escaping import replace_control_characters

_RETRY_COUNT = 2
_CONNECT_TIMEOUT_SECONDS = 4  # for each address of the host
_DEFAULT_TIMEOUT_SECONDS = 15
_MINIMUM_BYTES = 16_000  # in each timeout interval


class _RetryableError(ValueError):
    """pooch retries after a ValueError, and not after a HarnessError."""


def download_file(url: str, checksum: str | None = None, query: Any = None) -> bytes:
    """The body at `url`. `checksum` is "ALGORITHM:HEX"; `query` never appears in a message."""
    timeout, name = _get_timeout(), url.rpartition("/")[2]

    def write_body(_url: str, output_path: str, _pooch: object) -> None:
        with Path(output_path).open("wb") as output:
            output.writelines(_iter_body(url, query, timeout, name))

    sys.stderr.write(f"Downloading {replace_control_characters(url)}\n")
    pooch.get_logger().setLevel("WARNING")  # its INFO lines name the temporary directory
    # Outside the cache, so that a killed process leaves no partial file there.
    with TemporaryDirectory(prefix="gpumap-") as directory:
        client = pooch.Pooch(
            directory, "", {"body": checksum}, {"body": url}, retry_if_failed=_RETRY_COUNT
        )
        try:
            return Path(client.fetch("body", downloader=write_body)).read_bytes()
        except (HarnessError, _RetryableError) as error:
            raise HarnessError(replace_control_characters(f"{url}: {error}")) from None
        except ValueError:
            raise HarnessError(
                replace_control_characters(f"{url}: checksum mismatch, expected {checksum}")
            ) from None


def _get_timeout() -> float:
    text = os.environ.get("GPUMAP_DATA_TIMEOUT") or str(_DEFAULT_TIMEOUT_SECONDS)
    try:
        timeout = float(text)
    except ValueError:
        timeout = math.nan
    if not 0 < timeout <= 86_400:
        raise HarnessError(f"GPUMAP_DATA_TIMEOUT must be in (0, 86400] seconds, not {text!r}")
    return timeout


def _iter_body(url: str, query: Any, timeout: float, name: str) -> Iterator[bytes]:
    """Socket timeouts cover neither DNS nor a slow transfer, so a thread makes the request."""
    queue, cancelled = SimpleQueue[Any](), Event()
    Thread(target=_send_request, args=(url, query, timeout, queue, cancelled), daemon=True).start()
    deadline, byte_count, has_response = time.monotonic() + timeout, 0, False
    with closing(tqdm(desc=name, unit="B", unit_scale=True, leave=False, disable=None)) as bar:
        try:
            while (item := queue.get(timeout=max(deadline - time.monotonic(), 0))) is not None:
                if isinstance(item, Exception):
                    raise item
                if isinstance(item, int):
                    bar.total, has_response = item or None, True
                    continue
                bar.update(len(item))
                if (byte_count := byte_count + len(item)) >= _MINIMUM_BYTES:
                    deadline, byte_count = time.monotonic() + timeout, 0
                yield item
        except Empty:
            limit = f"in {timeout:g} s (GPUMAP_DATA_TIMEOUT)"
            if has_response:
                raise _RetryableError(f"timeout: under {_MINIMUM_BYTES:,} bytes {limit}") from None
            raise HarnessError(f"timeout: no response {limit}") from None
        finally:
            cancelled.set()


def _send_request(
    url: str, query: Any, timeout: float, queue: SimpleQueue[Any], cancelled: Event
) -> None:
    """Enqueues the content length, the chunks and None; or an exception."""
    timeouts = (_CONNECT_TIMEOUT_SECONDS * max(timeout / _DEFAULT_TIMEOUT_SECONDS, 1), 2 * timeout)
    response = None
    try:
        with requests.get(url, params=query, stream=True, timeout=timeouts) as response:
            chunks = response.iter_content(4096)
            if not response.ok:
                queue.put(_create_status_error(response.status_code, next(chunks, b"")))
                return
            queue.put(int(response.headers.get("Content-Length", 0)))
            for chunk in chunks:
                if cancelled.is_set():
                    return
                queue.put(chunk)
        queue.put(None)
    except Exception as error:
        cause: BaseException = error
        while inner := cause.__cause__ or cause.__context__:  # outer messages include the query
            cause = inner
        # An offline machine is not retried, so that its error comes at once.
        connected = response is not None or isinstance(cause, ConnectionResetError)
        queue.put(
            _RetryableError(f"incomplete response: {cause}")
            if connected
            else HarnessError(f"cannot connect: {cause}")
        )


def _create_status_error(status: int, body: bytes) -> Exception:
    message = re.search(r"<oml:message>(.*?)<", body.decode(errors="replace"))  # OpenML's cause
    error_type = _RetryableError if status >= 500 or status in (408, 429) else HarnessError
    return error_type(f"HTTP {status}" + (f" ({message[1]})" if message else ""))
