"""A child process that executes calls for its parent, so that a crash or a hang fails one call.

joblib's workers are unsuitable: one crash fails all their jobs, and they outlive their parent.
"""

import ctypes
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future, wait
from contextlib import suppress
from importlib import import_module
from typing import Any

import psutil

# A run gets one core. Libraries read these on import.
SINGLE_THREAD_VARIABLES = dict.fromkeys(
    (
        "OMP_NUM_THREADS",
        "OPENBLAS_NUM_THREADS",
        "MKL_NUM_THREADS",
        "VECLIB_MAXIMUM_THREADS",
        "NUMBA_NUM_THREADS",
    ),
    "1",
)
_POLL_SECONDS = 0.1
_PR_SET_PDEATHSIG = 1


class WorkerDiedError(Exception):
    """The worker process ended; the message gives its signal or exit status."""


class Worker:
    """Serves one thread. Its process starts when needed, and is replaced after a failure."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None

    def call_function(
        self, call: Any, time_limit: float | None, is_cancelled: Callable[[], bool]
    ) -> Any:
        """Execute `call`, a `functools.partial`. Raise `TimeoutError` after `time_limit`."""
        try:
            if self._process is None or self._process.poll() is not None:
                self.close()
                self._process = _start_process()
                # The import does not count toward the time limit.
                _send_request(self._process, call.func.__module__, None, is_cancelled)
            return _send_request(self._process, call, time_limit, is_cancelled)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        process, self._process = self._process, None
        if process is None:
            return
        if process.poll() is None:
            with suppress(psutil.Error):
                for child in psutil.Process(process.pid).children(recursive=True):
                    child.kill()
            process.kill()
        with suppress(BrokenPipeError), process:  # closes its pipes and waits
            pass


def exit_with_parent(parent_pid: int) -> None:
    """End this process when its parent ends, even by SIGKILL."""
    if sys.platform == "linux":  # unlike a thread, this works while compiled code holds the GIL
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        if os.getppid() != parent_pid:
            os._exit(1)
        return

    def wait_for_parent() -> None:
        with suppress(psutil.Error):
            psutil.Process(parent_pid).wait()
        os._exit(1)

    threading.Thread(target=wait_for_parent, daemon=True).start()


def _start_process() -> subprocess.Popen[bytes]:
    path = os.pathsep.join(entry or os.curdir for entry in sys.path)
    return subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, str(os.getpid())],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | SINGLE_THREAD_VARIABLES | {"PYTHONPATH": path},
    )


def _send_request(
    process: Any, request: Any, time_limit: float | None, is_cancelled: Callable[[], bool]
) -> Any:
    reply: Future[Any] = Future()

    def exchange_messages() -> None:
        try:
            pickle.dump(request, process.stdin)
            process.stdin.flush()
            reply.set_result(pickle.load(process.stdout))
        except Exception as error:
            reply.set_exception(error)

    threading.Thread(target=exchange_messages, daemon=True).start()
    for elapsed in _iter_elapsed_seconds(process.pid):
        if wait([reply], _POLL_SECONDS).done or process.poll() is not None:
            break
        if is_cancelled():
            raise CancelledError
        if time_limit is not None and elapsed >= time_limit:
            raise TimeoutError
    with suppress(Exception):
        return reply.result(_POLL_SECONDS)
    with suppress(subprocess.TimeoutExpired):
        process.wait(5)
    code = process.returncode
    if code is not None and code < 0:
        raise WorkerDiedError(f"was ended by signal {-code} ({signal.strsignal(-code)})")
    raise WorkerDiedError("stopped responding" if code is None else f"exited with status {code}")


def _iter_elapsed_seconds(pid: int) -> Iterator[float]:
    """Yield the time that counts toward a process's limit, once for each poll.

    Polls are counted instead of reading a clock, so a suspended sweep does not time out. On Linux,
    a runnable process accrues only CPU time, so a busy machine causes no timeout either.
    """
    elapsed, previous_cpu_seconds = 0.0, None
    while True:
        step = _POLL_SECONDS
        with suppress(psutil.Error):
            process = psutil.Process(pid)
            cpu_seconds = sum(process.cpu_times()[:2])
            if sys.platform == "linux" and process.status() == psutil.STATUS_RUNNING:
                step = cpu_seconds - (previous_cpu_seconds or cpu_seconds)
            previous_cpu_seconds = cpu_seconds
        yield (elapsed := elapsed + step)


def _serve_requests(parent_pid: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C
    exit_with_parent(parent_pid)
    # A method may print or read; it must not use the pipes.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    while requests.peek(1):
        request = pickle.load(requests)
        result = import_module(request).__name__ if isinstance(request, str) else request()
        pickle.dump(result, replies)
        replies.flush()


if __name__ == "__main__":
    _serve_requests(int(sys.argv[1]))
