-- name: has_schema
SELECT 1 FROM sqlite_master WHERE name = '{ns}_schema';

-- name: version
SELECT version, additive FROM "{ns}_schema";

-- name: file
SELECT file FROM pragma_database_list WHERE name = 'main';

-- name: insert
-- A limited job always starts as scheduled: the claim that moves it to waiting also opens its gate.
INSERT INTO {records} (
    id, kind, queue, name, handler, priority, run_at, scheduled_for, created_at, updated_at,
    expires_at, ttr, key, key_scope, limit_key, state, due_at
)
WITH drafts AS {{drafts}}
SELECT
    id, kind, queue, name, handler, priority, run_at, run_at, :now, :now,
    :now + ttl, ttr, key, iif(kind = 'message', queue, ''), limit_key,
    iif(run_at <= :now AND limit_key IS NULL, 'ready', 'scheduled'),
    iif(run_at <= :now AND limit_key IS NULL, NULL, run_at)
FROM drafts;

-- name: any_drafts
-- Drafts come as JSON, since Python would have to win its lock back after each row of an executemany.
-- Here each is an array of its fields, in their order in Python.
MATERIALIZED (
    SELECT
        value->>0 AS id, value->>1 AS kind, value->>2 AS queue, value->>3 AS name, value->>4 AS handler,
        value->>5 AS priority, coalesce(value->>6, :now + (value->>7)) AS run_at, value->>8 AS key,
        value->>10 AS limit_key, value->>11 AS ttl, value->>12 AS ttr
    FROM json_each(:drafts)
);

-- name: alike_drafts
-- Here each id leads to a payload, or to a payload and a key. The other fields are given once.
(
    SELECT
        key AS id, :kind AS kind, :queue AS queue, :name AS name, iif(:key IS NULL, value, value->>0) AS handler,
        :priority AS priority, coalesce(:run_at, :now + :run_in) AS run_at,
        iif(:key IS NULL, NULL, value->>1) AS key, :limit_key AS limit_key, :ttl AS ttl, :ttr AS ttr
    FROM json_each(:drafts)
);

-- name: not_inserted
SELECT value FROM json_each(?) WHERE NOT EXISTS (SELECT 1 FROM {records} r WHERE r.id = value);

-- name: key_holder
SELECT {record} FROM {records} WHERE key = :key AND key_scope = :scope;

-- name: delete
DELETE FROM {records} WHERE id = ?;

-- name: advance_schedule
UPDATE "{ns}_schedules" SET last_tick = :tick WHERE name = :name AND last_tick < :tick;

-- name: add_schedule
INSERT INTO "{ns}_schedules" VALUES (:name, :tick) ON CONFLICT DO NOTHING;

-- name: last_ticks
SELECT name, last_tick FROM "{ns}_schedules" WHERE name IN (SELECT value FROM json_each(?));
