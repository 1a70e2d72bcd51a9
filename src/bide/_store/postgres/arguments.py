"""What the database's functions are given, in the shapes that are cheapest for them to take apart."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from msgspec.structs import asdict, astuple, replace

from bide._core.outcomes import Hold, part_outcomes
from bide._core.records import STATES, Draft, State
from bide._store.contract import Filter, Request


def for_put(drafts: Sequence[Draft]) -> list[tuple[object, ...]]:
    """Keys go in one order for everyone, so that puts which share several do not wait in a circle."""
    return [
        (d.id, d.kind, d.queue, d.name, d.payload, d.priority)
        if d.run_at is None and d.key is None and d.ttl is None and not (d.run_in or d.limit_key or d.ttr)
        else astuple(d)
        for d in sorted(drafts, key=_lock_order)
    ]


def for_put_alike(drafts: Sequence[Draft]) -> dict[str, object]:
    given: dict[str, object] = {"first": for_put([replace(drafts[0], payload="")])}
    if drafts[0].key is not None:
        drafts = sorted(drafts, key=_lock_order)
        given["keys"] = [draft.key for draft in drafts]
    return {**given, "ids": [draft.id for draft in drafts], "payloads": [draft.payload for draft in drafts]}


def for_exchange(request: Request) -> dict[str, object]:
    finished, kept = part_outcomes(request.outcomes)
    parts = {
        "abandon": request.abandon,
        "messages": request.kind == "message" and [hold.id for hold in (*request.outcomes, *request.renew)],
        "progress": [asdict(note) for note in request.progress],
        "delete": [{"token": token, "ids": ids} for token, ids in finished.items()],
        "outcomes": [{"type": type(outcome).__name__, **asdict(outcome)} for outcome in kept],
        "renew": _by_token(request.renew),
        "check": _by_token([*request.renew, *request.check]),
    }
    given: dict[str, object] = {name: part for name, part in parts.items() if part}
    claim = {**asdict(request.claim), "rules": dict(request.claim.rules)} if request.claim else {}
    given["wanted"] = {"kind": request.kind, "lease": request.lease, **claim}
    if request.queues is not None:
        given["queues"] = request.queues
    return given


def for_filter(where: Filter, among: Sequence[State] = STATES) -> dict[str, object]:
    states = [state for state in among if where.states is None or state in where.states]
    return {**asdict(where), "states": states, "after": where.after or ""}


def _lock_order(draft: Draft) -> tuple[str, ...]:
    return () if draft.key is None else (draft.key, draft.queue if draft.kind == "message" else "")


def _by_token(holds: Iterable[Hold]) -> list[dict[str, object]]:
    ids = defaultdict(list)
    for hold in holds:
        ids[hold.token].append(hold.id)
    return [{"token": token, "ids": held} for token, held in ids.items()]
