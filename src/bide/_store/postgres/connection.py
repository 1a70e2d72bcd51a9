"""One connection, driven through libpq: psycopg's cursors cannot give up on a peer that has gone silent."""

import select
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

import psycopg
from psycopg.errors import ConnectionTimeout, error_from_result
from psycopg.pq import ConnStatus, ExecStatus, TransactionStatus
from psycopg.pq.abc import PGresult

Command = tuple[bytes, Sequence[bytes] | None]
"""A statement and its parameters."""


class _Lost(psycopg.OperationalError):
    """The server hung up. If it said why, that is the better error."""


class _Unattended(psycopg.Connection[Any]):
    def __del__(self, *_: object) -> None:
        """Give no warning, since a program need not close its app. libpq still says goodbye."""


class Connection:
    """It keeps no state on the server between round trips, so any pooler may stand in between."""

    def __init__(self, parameters: dict[str, Any]) -> None:
        self._owner = _Unattended.connect(**parameters)
        self._libpq = self._owner.pgconn
        self._libpq.enter_pipeline_mode()
        self._poll = select.poll()
        self.backend_pid = self._libpq.backend_pid

    def run(self, commands: Sequence[Command], timeout: float, then: Command | None = None) -> bytes:
        """Run commands in one round trip, and return the last value that any of them selected.

        `timeout` bounds each silence. The connection can be used again only if `is_idle`.
        `then` runs last if all went well, and whatever becomes of it is ignored.
        """
        self._send(commands, then, timeout)
        results = self._results(timeout)
        value, failure = b"", None
        try:
            for result in islice(results, len(commands) if then else None):
                if result.status == ExecStatus.FATAL_ERROR:
                    failure = failure or error_from_result(result)
                elif result.ntuples:
                    value = result.get_value(0, 0) or b""
        except _Lost as lost:
            raise failure or lost from None
        with suppress(psycopg.Error):
            for _ in results:
                pass
        if failure:
            if self._libpq.transaction_status == TransactionStatus.INERROR:
                self.run([(b"ROLLBACK", None)], timeout)
            raise failure
        return value

    def notifications(self, timeout: float) -> list[bytes]:
        """The payloads that have arrived, or else the first to arrive in time."""
        if not (payloads := self._received()) and self._ready(select.POLLIN, timeout):
            self._libpq.consume_input()
            return self._received()
        return payloads

    def is_idle(self) -> bool:
        return self._libpq.transaction_status == TransactionStatus.IDLE

    def is_stale(self) -> bool:
        """An idle connection has nothing to read, unless its server has hung up."""
        return self._ready(select.POLLIN, 0)

    def close(self) -> None:
        self._owner.close()

    def _send(self, commands: Sequence[Command], then: Command | None, timeout: float) -> None:
        libpq = self._libpq
        for command in commands:
            libpq.send_query_params(*command)
        if then:
            libpq.send_flush_request()  # So that the answers so far do not share its fate.
            libpq.send_query_params(*then)
        libpq.pipeline_sync()
        while libpq.flush():
            self._await(select.POLLIN | select.POLLOUT, timeout)

    def _results(self, timeout: float) -> Iterator[PGresult]:
        libpq = self._libpq
        while True:
            while libpq.is_busy():
                self._await(select.POLLIN, timeout)
            if (result := libpq.get_result()) is None:
                if libpq.status == ConnStatus.BAD:
                    raise _Lost("the connection was lost")
            elif result.status == ExecStatus.PIPELINE_SYNC:
                return
            else:
                yield result

    def _received(self) -> list[bytes]:
        return [notification.extra for notification in iter(self._libpq.notifies, None)]

    def _await(self, events: int, timeout: float) -> None:
        if not self._ready(events, timeout):
            raise ConnectionTimeout(f"no answer in {timeout:.0f} seconds")
        self._libpq.consume_input()

    def _ready(self, events: int, timeout: float) -> bool:
        self._poll.register(self._libpq.socket, events)
        return bool(self._poll.poll(timeout * 1000))
