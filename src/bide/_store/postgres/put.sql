-- name: drafts
-- The rows that drafts make. A draft is an array of its fields, in their order in Python.
-- A limited job always starts as scheduled: the claim that moves it to waiting also opens its gate.
CREATE OR REPLACE FUNCTION "{ns}_drafts"(drafts jsonb, now timestamptz)
RETURNS TABLE (
    id text, kind text, queue text, name text, handler text, priority integer, state text,
    run_at timestamptz, scheduled_for timestamptz, created_at timestamptz, updated_at timestamptz,
    due_at timestamptz, expires_at timestamptz, ttr double precision,
    key text, key_scope text, limit_key text, replaces boolean
) LANGUAGE sql STABLE AS $$
    SELECT
        d->>0, d->>1, d->>2, d->>3, d->>4, (d->>5)::integer,
        CASE WHEN at <= now AND limit_key IS NULL THEN 'ready' ELSE 'scheduled' END,
        at, at, now, now,
        CASE WHEN at > now OR limit_key IS NOT NULL THEN at END,
        now + (d->>11)::float8 * interval '1 second', (d->>12)::float8,
        key, CASE WHEN key IS NULL THEN NULL WHEN d->>1 = 'job' THEN '' ELSE d->>2 END,
        limit_key, (d->>9)::boolean
    FROM (
        SELECT
            d, d->>8 AS key, d->>10 AS limit_key,
            coalesce(to_timestamp((d->>6)::float8), now + (d->>7)::float8 * interval '1 second', now) AS at
        FROM (SELECT jsonb_array_elements(drafts) AS d) elements
        OFFSET 0
    ) parsed
$$;

-- name: meet_twins
-- For drafts that were not inserted: the records that hold their keys, by the id of each draft.
CREATE OR REPLACE FUNCTION "{ns}_meet_twins"(drafts jsonb, now timestamptz) RETURNS json LANGUAGE plpgsql AS $$
DECLARE
    d record;
    twin json;
    ids text[];
    twins json[];
BEGIN
    FOR d IN SELECT * FROM "{ns}_drafts"(drafts, now) WHERE key IS NOT NULL LOOP
        CONTINUE WHEN EXISTS (SELECT FROM {records} WHERE id = d.id);
        twin := NULL;
        IF d.kind = 'message' AND NOT d.replaces THEN
            SELECT {record} INTO twin FROM {records} WHERE key = d.key AND key_scope = d.key_scope;
        END IF;
        IF twin IS NULL THEN
            -- This locks the twin even where it changes nothing, so that a job cannot start before the
            -- caller commits. FOR UPDATE would also keep its lock on a twin that was claimed meanwhile.
            INSERT INTO {records} ({drafted})
            VALUES (
                d.id, d.kind, d.queue, d.name, d.handler, d.priority, d.state, d.run_at, d.run_at, now, now,
                d.due_at, d.expires_at, d.ttr, d.key, d.key_scope, d.limit_key
            )
            ON CONFLICT (key, key_scope) WHERE key IS NOT NULL DO UPDATE SET
                (queue, name, handler, priority, state, run_at, scheduled_for, due_at, expires_at, ttr, limit_key)
                = (d.queue, d.name, d.handler, d.priority, d.state, d.run_at, d.run_at, d.due_at, d.expires_at,
                   d.ttr, d.limit_key),
                created_at = now, attempts = 0, crashes = 0, failed_at = NULL,
                progress = NULL, last_error = NULL, result = NULL, {unlock}
            WHERE d.replaces;
            SELECT {record} INTO twin FROM {records}
            WHERE key = d.key AND key_scope = d.key_scope AND id <> d.id;
        END IF;
        IF twin IS NOT NULL THEN
            ids := ids || d.id;
            twins := twins || twin;
        END IF;
    END LOOP;
    RETURN (SELECT json_object_agg(id, holder) FROM unnest(ids, twins) AS met(id, holder));
END $$;

-- name: put
CREATE OR REPLACE FUNCTION "{ns}_put"{operation} AS $$
DECLARE
    inserted integer;
    twins json;
BEGIN
    INSERT INTO {records} ({drafted}) SELECT {drafted} FROM "{ns}_drafts"(given, now) ON CONFLICT DO NOTHING;
    GET DIAGNOSTICS inserted = ROW_COUNT;
    IF inserted < jsonb_array_length(given) THEN
        twins := "{ns}_meet_twins"(given, now);
    END IF;
    RETURN json_build_object('now', date_part('epoch', now), 'twins', coalesce(twins, json_build_object()));
END $$;

-- name: put_alike
-- The first draft stands for all, but for their ids, payloads and keys.
-- It does not look for conflicts first, which would take a third of the time.
CREATE OR REPLACE FUNCTION "{ns}_put_alike"{operation} AS $$
DECLARE
    d record;
BEGIN
    SELECT * INTO d FROM "{ns}_drafts"(given->'first', now);
    INSERT INTO {records} ({drafted})
    SELECT
        jsonb_array_elements_text(given->'ids'), d.kind, d.queue, d.name,
        jsonb_array_elements_text(given->'payloads'), d.priority, d.state, d.run_at, d.run_at, now, now,
        d.due_at, d.expires_at, d.ttr, jsonb_array_elements_text(given->'keys'), d.key_scope, d.limit_key;
    RETURN json_build_object('now', date_part('epoch', now));
EXCEPTION WHEN unique_violation THEN
    RETURN 'null';
END $$;

-- name: last_ticks
CREATE OR REPLACE FUNCTION "{ns}_last_ticks"{operation} AS $$
DECLARE
    names text[] := ARRAY(SELECT jsonb_array_elements_text(given) ORDER BY 1);
BEGIN
    INSERT INTO "{ns}_schedules" SELECT unnest(names), now ON CONFLICT DO NOTHING;
    RETURN json_build_array(date_part('epoch', now), (
        SELECT coalesce(json_object_agg(name, date_part('epoch', last_tick)), json_build_object())
        FROM "{ns}_schedules" WHERE name = ANY (names)
    ));
END $$;

-- name: tick
CREATE OR REPLACE FUNCTION "{ns}_tick"{operation} AS $$
BEGIN
    INSERT INTO "{ns}_schedules" AS s SELECT name, run_at FROM "{ns}_drafts"(given, now)
    ON CONFLICT (name) DO UPDATE SET last_tick = excluded.last_tick WHERE s.last_tick < excluded.last_tick;
    IF NOT FOUND THEN
        RETURN 'false';
    END IF;
    PERFORM "{ns}_put"(given, now);
    RETURN 'true';
END $$;
