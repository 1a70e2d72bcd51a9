"""Requests as scripts take them, and records from what scripts return."""

from collections.abc import Sequence
from itertools import chain, groupby, repeat
from operator import attrgetter
from typing import Any

from msgspec.msgpack import Decoder
from msgspec.structs import asdict

from bide._core.outcomes import part_outcomes
from bide._core.records import Draft, Kind, Record, are_alike, pending_state
from bide._store.contract import BATCH, BRIEF_ERROR, Request
from bide._store.redis.layout import Lease, Row
from bide._store.redis.scripts import encode

# In the order that insert.lua reads them.
_shared = attrgetter("queue", "name", "priority", "run_at", "run_in", "limit_key", "ttl", "ttr", "replace")

_extras = attrgetter("kind", "run_at", "run_in", "key", "limit_key", "ttl", "ttr")
_NO_EXTRAS = "job", None, 0, None, None, None, None

read_time = Decoder(float).decode
_read_ids = Decoder(list[str]).decode
_read_rows = Decoder(list[Row]).decode
_read_leases = Decoder(list[Lease | None]).decode


def columns(drafts: Sequence[Draft], time: float | None = None) -> dict[str, object]:
    return {
        "time": time,
        "ids": [draft.id for draft in drafts],
        "payloads": [draft.payload for draft in drafts],
        "keys": [draft.key for draft in drafts],
        "runs": [(len(list(run)), shared) for shared, run in groupby(map(_shared, drafts))],
    }


def bare_jobs(drafts: Sequence[Draft]) -> list[object] | None:
    """The arguments of put_bare.lua, if it can store these."""
    if not 0 < len(drafts) <= BATCH or _extras(drafts[0]) != _NO_EXTRAS or not are_alike(drafts):
        return None
    payloads = [encode(draft.payload) for draft in drafts]
    if max(map(len, payloads)) >= 1024:
        return None
    pairs = chain.from_iterable(zip([draft.id for draft in drafts], payloads, strict=True))
    return [drafts[0].queue, drafts[0].name, drafts[0].priority, *pairs]


def exchange(request: Request) -> dict[str, object]:
    """The request, with each Finish that keeps no result moved to `finished`, by token."""
    finished, kept = part_outcomes(request.outcomes)
    once = {token or "": list(dict.fromkeys(ids)) for token, ids in finished.items()}
    return {**asdict(request), "outcomes": kept, "finished": once}


def records(
    reply: Sequence[Any], kind: Kind, now: float, *, claimed: Lease | None = None, brief: bool = False
) -> list[Record]:
    """Read what rows.lua wrote."""
    ids, rows, leases, texts = reply
    found = [
        Record(
            id,
            kind,
            row.queue,
            row.name,
            "" if brief else row.payload,
            "running" if lease else row.state or pending_state(row.run_at, row.limit_key, now),
            row.priority,
            row.run_at,
            row.run_at if row.scheduled_for is None else row.scheduled_for,
            row.created_at,
            lease.locked_at if lease else row.updated_at or row.created_at,
            row.key,
            row.limit_key,
            row.expires_at,
            row.ttr,
            row.attempts,
            row.crashes,
            lease.token if lease else None,
            lease.locked_at if lease else None,
            lease.holder if lease else None,
            row.failed_at,
        )
        for id, row, lease in zip(
            _read_ids(ids),
            _read_rows(rows),
            repeat(claimed) if claimed else _read_leases(leases),
            strict=False,
        )
    ]
    for position, *encoded in texts:
        record = found[position]
        error, record.progress, record.result, payload = (
            None if text is None else text.decode(errors="replace") for text in encoded
        )
        record.payload = payload or record.payload
        record.last_error = error and error[:BRIEF_ERROR] if brief else error
    return found
