"""Creating the schema and storing drafts, as steps for bide's connection or a caller's."""

import sqlite3
from collections.abc import Iterator, Sequence

import msgspec
from msgspec.structs import asdict, astuple, replace

from bide._core.records import Draft, Record, are_alike
from bide._store.contract import Stored
from bide._store.schema import VERSION, needs_migration
from bide._store.sql import Row, Statement, Steps
from bide._store.sqlite.statements import Statements, array


def schema_version(sql: Statements) -> Steps[Row]:
    if not (yield Statement(sql.put["has_schema"])):
        return 0, 0
    return (yield Statement(sql.put["version"]))[0]


def ensure_schema(sql: Statements, location: str, *, migrate: bool) -> Steps[None]:
    version, additive = yield from schema_version(sql)
    if needs_migration(location, version, additive, migrate=migrate):
        for target in range(version + 1, VERSION + 1):
            for statement in _split(sql.migrations[str(target)] + ";"):
                yield Statement(statement)


def insertion(sql: Statements, drafts: Sequence[Draft], now: float) -> Statement:
    """One statement, which stores all of the drafts or, if an id or key is taken, none."""
    if not (drafts and are_alike(drafts)):
        return Statement(sql.insert_any, {"drafts": array(map(astuple, drafts)), "now": now})
    own = {draft.id: draft.payload if draft.key is None else (draft.payload, draft.key) for draft in drafts}
    return Statement(
        sql.insert_alike, {**asdict(drafts[0]), "drafts": msgspec.json.encode(own).decode(), "now": now}
    )


def insert(sql: Statements, drafts: Sequence[Draft], now: float) -> Steps[Stored]:
    strict = insertion(sql, drafts, now)
    yield replace(strict, sql=f"{strict.sql} WHERE TRUE ON CONFLICT DO NOTHING")
    stored = Stored(now)
    if keyed := {draft.id: draft for draft in drafts if draft.key is not None}:
        for (refused,) in (yield Statement(sql.put["not_inserted"], (array(keyed),))):
            stored.twins[refused] = yield from _meet_twin(sql, keyed[refused], now)
    return stored


def _meet_twin(sql: Statements, draft: Draft, now: float) -> Steps[Record]:
    scope = draft.queue if draft.kind == "message" else ""
    (row,) = yield Statement(sql.put["key_holder"], {"key": draft.key, "scope": scope, "now": now})
    twin = Record(*row)
    if not draft.replace:
        return twin
    yield Statement(sql.put["delete"], (twin.id,))
    yield insertion(sql, [heir := replace(draft, id=twin.id)], now)
    return heir.stored(now)


def _split(script: str) -> Iterator[str]:
    """`executescript` would commit the transaction that a migration runs in."""
    statement = ""
    for line in script.splitlines(keepends=True):
        statement += line
        if sqlite3.complete_statement(statement):
            yield statement
            statement = ""
