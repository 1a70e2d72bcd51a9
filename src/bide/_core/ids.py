"""Ids that sort by time and rise within a process, and tokens for claims."""

import os
import threading
import time


class _Sequence:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._lock = threading.Lock()
        self._process = os.urandom(6).hex()
        self._last = 0

    def next(self) -> str:
        now = time.time_ns() // 1000
        with self._lock:
            self._last = moment = now if now > self._last else self._last + 1
        return moment.to_bytes(7).hex() + self._process


_sequence = _Sequence()
os.register_at_fork(after_in_child=_sequence.reset)
new_id = _sequence.next


def holder_name() -> str:
    return f"{os.uname().nodename}:{os.getpid()}"


def new_token() -> str:
    return os.urandom(8).hex()
