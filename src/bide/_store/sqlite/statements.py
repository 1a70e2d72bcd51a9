"""The SQL files, filled in for one namespace."""

from collections.abc import Iterable
from pathlib import Path

import msgspec

from bide._core.records import Record
from bide._store.contract import BRIEF_ERROR
from bide._store.sql import load_statements

VISIBLE_STATE = """CASE
    WHEN state = 'scheduled' AND due_at <= :now THEN iif(limit_key IS NULL, 'ready', 'waiting')
    WHEN state = 'done' AND due_at <= :now THEN 'gone'
    ELSE state END"""

IS_BARE = """
    coalesce(key, limit_key, expires_at, ttr, failed_at, last_error, progress, result) IS NULL
    AND attempts = 0 AND crashes = 0 AND scheduled_for = run_at AND created_at = run_at
    AND length(handler) < 1024"""
"""A small record that was due when it was put and has had no history, as most are."""


def _columns(**expressions: str) -> str:
    return ", ".join(expressions.get(field, field) for field in Record.__struct_fields__)


RECORD = _columns(payload="handler", state=VISIBLE_STATE)
BRIEF_RECORD = _columns(
    payload="''", state=VISIBLE_STATE, result="NULL", last_error=f"substr(last_error, 1, {BRIEF_ERROR})"
)


class Statements:
    def __init__(self, namespace: str) -> None:
        self.namespace = namespace
        self.records = f'"{namespace}_records"'
        waiting = (
            f'SELECT 1 FROM {self.records} r INDEXED BY "{namespace}_by_limit" '
            "WHERE r.limit_key = g.limit_key AND r.state = 'waiting' AND r.queue = g.queue"
        )
        words = {
            "ns": namespace,
            "records": self.records,
            "gates": f'"{namespace}_gates"',
            "record": RECORD,
            "size": "length(CAST(handler AS BLOB))",
            "is_bare": IS_BARE,
            "unlock": "token = NULL, locked_at = NULL, locked_by = NULL, updated_at = :now",
            "gate_waiting": waiting,
            # A gate whose jobs are all outside a worker's priorities is left to other workers.
            "gate_in_range": (
                f"(EXISTS ({waiting} AND r.priority BETWEEN :low AND :high) OR NOT EXISTS ({waiting}))"
            ),
        }
        self.migrations, self.put, self.exchange, self.inspect = (
            load_statements(Path(__file__).with_name(f"{file}.sql"), **words)
            for file in ("schema", "put", "exchange", "inspect")
        )
        self.insert_any = self.put["insert"].format(drafts=self.put["any_drafts"])
        self.insert_alike = self.put["insert"].format(drafts=self.put["alike_drafts"])


def array(values: Iterable[object]) -> str:
    """A list as one parameter, for `json_each`."""
    return msgspec.json.encode(list(values)).decode()
