"""Ctrl-C ends a command at once, also while a kernel or another thread is busy."""

import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager

INTERRUPTED = 130
_SECONDS_TO_CLEAN_UP = 1.0


@contextmanager
def prompt_interrupts() -> Iterator[None]:
    """Every write is all or nothing, so stopping the process outright loses no finished work.

    Python's own handler runs only between the main thread's bytecodes; the wake-up socket is
    written as the signal arrives.
    """
    listening, waking = socket.socketpair()
    waking.setblocking(False)
    interrupted: Future[bool] = Future()

    def watch() -> None:
        with listening:
            signals = iter(lambda: listening.recv(1), b"")
            interrupted.set_result(bytes([signal.SIGINT]) in signals)
            if interrupted.result():
                time.sleep(_SECONDS_TO_CLEAN_UP)
                os._exit(INTERRUPTED)

    threading.Thread(target=watch, daemon=True).start()
    earlier = signal.set_wakeup_fd(waking.fileno())
    try:
        yield
    finally:
        signal.set_wakeup_fd(earlier)
        waking.shutdown(socket.SHUT_WR)  # A forked child would keep a closed socket open.
        waking.close()
        # Interrupted code can fail in its clean-up, as `shutil.rmtree` does, and hide the cause.
        if interrupted.result():
            sys.exit(INTERRUPTED)
