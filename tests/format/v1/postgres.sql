--
-- PostgreSQL database dump
--


-- Dumped from database version 15.18 (Debian 15.18-0+deb12u1)
-- Dumped by pg_dump version 15.18 (Debian 15.18-0+deb12u1)

SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

--
-- Name: bide_filter; Type: TYPE; Schema: public; Owner: -
--

CREATE TYPE public.bide_filter AS (
	kind text,
	queue text,
	states text[],
	name text,
	ids text[],
	keys text[],
	after text
);


--
-- Name: bide_wanted; Type: TYPE; Schema: public; Owner: -
--

CREATE TYPE public.bide_wanted AS (
	kind text,
	now timestamp with time zone,
	lease double precision,
	token text,
	holder text,
	count integer,
	min_priority integer,
	max_priority integer,
	lapsed boolean,
	rules jsonb
);


--
-- Name: bide_abandon(public.bide_wanted, text[], jsonb); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.bide_abandon(c public.bide_wanted, queues text[], tokens jsonb, OUT freed text[], OUT stirred jsonb) RETURNS record
    LANGUAGE plpgsql
    AS $$
DECLARE
    now timestamptz := c.now;
    held tid[];
BEGIN
    SELECT array_agg(ctid), array_agg(limit_key), coalesce(jsonb_agg(DISTINCT jsonb_build_array(c.kind, q)), '[]')
    INTO held, freed, stirred
    FROM unnest(queues) q, LATERAL (
        SELECT ctid, limit_key FROM "bide_records" WHERE kind = c.kind AND queue = q AND due_at IS NOT NULL AND state = 'running' AND tokens ? token FOR UPDATE SKIP LOCKED
    ) claimed;
    UPDATE "bide_records" SET state = CASE WHEN limit_key IS NULL THEN 'ready' ELSE 'scheduled' END, due_at = CASE WHEN limit_key IS NOT NULL THEN run_at END, token = NULL, locked_at = NULL, locked_by = NULL, updated_at = now WHERE ctid = ANY (held) AND NOT taken_over;
    UPDATE "bide_records" SET due_at = now WHERE ctid = ANY (held) AND taken_over;
END $$;


--
-- Name: bide_admit(public.bide_wanted, jsonb); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.bide_admit(c public.bide_wanted, gates jsonb) RETURNS tid[]
    LANGUAGE plpgsql
    AS $$
BEGIN
    RETURN ARRAY(
        SELECT admitted.ctid
        FROM jsonb_each(gates) g,
        LATERAL (
            SELECT greatest(0, least(
                c.count,
                concurrency - running,
                floor(burst - greatest(date_part('epoch', paid_at - c.now) - 1e-6, 0) / spacing)
            ))::integer AS room
            FROM "bide_limit_use"(c, g.key)
        ) use,
        LATERAL (
            SELECT next.ctid FROM jsonb_array_elements_text(g.value) q, LATERAL (
                SELECT ctid, priority, run_at, id FROM "bide_records"
                WHERE state = 'waiting' AND queue = q AND limit_key = g.key AND priority BETWEEN c.min_priority AND c.max_priority
                ORDER BY priority, run_at, id LIMIT room FOR UPDATE SKIP LOCKED
            ) next
            ORDER BY priority, run_at, id LIMIT room
        ) admitted
    );
END $$;


--
-- Name: bide_apply(jsonb, timestamp with time zone); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.bide_apply(o jsonb, now timestamp with time zone, OUT freed text, OUT channel jsonb) RETURNS record
    LANGUAGE plpgsql
    AS $$
DECLARE
    held tid;
    at timestamptz;
BEGIN
    SELECT ctid, limit_key, jsonb_build_array(kind, queue) INTO held, freed, channel
    FROM "bide_records" WHERE id = o->>'id' AND token = o->>'token' FOR UPDATE;
    CASE o->>'type'
    WHEN 'Finish' THEN
        UPDATE "bide_records" SET
            state = 'done', due_at = now + (o->>'keep')::float8 * interval '1 second', result = o->>'result', token = NULL, locked_at = NULL, locked_by = NULL, updated_at = now
        WHERE ctid = held;
    WHEN 'Release' THEN
        UPDATE "bide_records" SET state = CASE WHEN limit_key IS NULL THEN 'ready' ELSE 'scheduled' END, due_at = CASE WHEN limit_key IS NOT NULL THEN run_at END, token = NULL, locked_at = NULL, locked_by = NULL, updated_at = now WHERE ctid = held;
    WHEN 'Reschedule' THEN
        at := coalesce(to_timestamp((o->>'run_at')::float8), now + (o->>'run_in')::float8 * interval '1 second');
        UPDATE "bide_records" SET state = 'scheduled', run_at = at, due_at = at, attempts = (o->>'attempts')::integer, crashes = (o->>'crashes')::integer, last_error = o->>'error', expires_at = NULL, token = NULL, locked_at = NULL, locked_by = NULL, updated_at = now WHERE ctid = held;
    WHEN 'Bury' THEN
        UPDATE "bide_records" SET state = 'dead', due_at = 'infinity', failed_at = now, attempts = (o->>'attempts')::integer, crashes = (o->>'crashes')::integer, last_error = o->>'error', expires_at = NULL, token = NULL, locked_at = NULL, locked_by = NULL, updated_at = now WHERE ctid = held;
    END CASE;
END $$;


--
-- Name: bide_blocked(text[]); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.bide_blocked(ids text[]) RETURNS text[]
    LANGUAGE plpgsql
    SET lock_timeout TO '500ms'
    AS $$
BEGIN
    PERFORM FROM "bide_records" WHERE id = ANY (ids) ORDER BY id FOR UPDATE;
    RETURN ARRAY[]::text[];
EXCEPTION WHEN lock_not_available THEN
    RETURN ARRAY(
        SELECT unnest(ids)
        EXCEPT SELECT * FROM (SELECT id FROM "bide_records" WHERE id = ANY (ids) FOR UPDATE SKIP LOCKED) free
    );
END $$;


--
-- Name: bide_change(jsonb, timestamp with time zone); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.bide_change(given jsonb, now timestamp with time zone) RETURNS json
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    SET extra_float_digits TO '1'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_sort TO 'off'
    AS $$
DECLARE
    f "bide_filter" := jsonb_populate_record(NULL::"bide_filter", given->'where');
    wanted integer := given->>'limit';
    ids text[];
    locked tid[] := ARRAY[]::tid[];
    seen record;
BEGIN
    -- A match may change before it is locked, and a short page must mean that there are no more.
    WHILE cardinality(locked) < wanted LOOP
        ids := "bide_matching"(f, wanted - cardinality(locked), now);
        EXIT WHEN cardinality(ids) = 0;
        locked := locked || ARRAY(SELECT ctid FROM "bide_records" WHERE id = ANY (ids) AND (kind = f.kind AND (f.queue IS NULL OR queue = f.queue) AND CASE
    WHEN state = 'scheduled' AND due_at <= now THEN
        CASE WHEN limit_key IS NULL THEN 'ready' ELSE 'waiting' END
    WHEN state = 'done' AND due_at <= now THEN 'gone'
    ELSE state END = ANY (f.states) AND (f.keys IS NULL OR key = ANY (f.keys)) AND (id > f.after AND (f.name IS NULL OR name = f.name)) IS TRUE) IS TRUE ORDER BY id FOR UPDATE);
        f.after := ids[cardinality(ids)];
    END LOOP;
    SELECT
        coalesce(json_agg(json_build_object('id', id, 'key', key) ORDER BY id), '[]') AS changed,
        -- A caller would keep the gates locked until it commits. They are looked at again without a wake.
        array_agg(limit_key) FILTER (WHERE NOT given ? 'within') AS freed,
        jsonb_agg(DISTINCT jsonb_build_array(kind, queue)) FILTER (WHERE given->>'action' <> 'delete') AS stirred
    INTO seen FROM "bide_records" WHERE ctid = ANY (locked);

    CASE given->>'action'
    WHEN 'delete' THEN
        DELETE FROM "bide_records" WHERE ctid = ANY (locked);
    WHEN 'release' THEN
        UPDATE "bide_records" SET state = CASE WHEN limit_key IS NULL THEN 'ready' ELSE 'scheduled' END, due_at = CASE WHEN limit_key IS NOT NULL THEN run_at END, token = NULL, locked_at = NULL, locked_by = NULL, updated_at = now WHERE ctid = ANY (locked);
    WHEN 'retry' THEN
        UPDATE "bide_records" SET
            attempts = CASE WHEN state = 'dead' THEN 0 ELSE attempts END,
            crashes = CASE WHEN state = 'dead' THEN 0 ELSE crashes END,
            failed_at = NULL, state = 'scheduled', run_at = now, due_at = now, updated_at = now
        WHERE ctid = ANY (locked);
    END CASE;
    RETURN json_build_array(coalesce(seen.stirred, '[]') || "bide_wake_gates"(seen.freed, now), seen.changed);
END $$;


--
-- Name: bide_charge(public.bide_wanted, jsonb); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.bide_charge(c public.bide_wanted, gates jsonb) RETURNS void
    LANGUAGE plpgsql
    AS $$
DECLARE
    u record;
    next_check timestamptz;
BEGIN
    FOR u IN SELECT * FROM jsonb_each(gates) g, "bide_limit_use"(c, g.key) LOOP
        IF u.started > 0 AND u.spacing > 0 THEN
            u.paid_at := greatest(u.paid_at, c.now) + u.started * u.spacing * interval '1 second';
        END IF;
        next_check := CASE
            WHEN u.running >= u.concurrency THEN c.now + interval '5.0 seconds'
            ELSE greatest(c.now, u.paid_at - (u.burst - 1) * u.spacing * interval '1 second')
        END;
        UPDATE "bide_gates" g SET
            free_at = u.paid_at, check_at = coalesce((SELECT next_check FROM "bide_records" WHERE state = 'waiting' AND queue = g.queue AND limit_key = g.limit_key LIMIT 1), u.paid_at)
        WHERE limit_key = u.key AND u.value ? queue;
        IF u.paid_at <= c.now THEN
            DELETE FROM "bide_gates" g
            WHERE limit_key = u.key AND u.value ? queue AND (SELECT true FROM "bide_records" WHERE state = 'waiting' AND queue = g.queue AND limit_key = g.limit_key LIMIT 1) IS NULL;
        END IF;
    END LOOP;
END $$;


--
-- Name: bide_choose_ready(public.bide_wanted, text[]); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.bide_choose_ready(c public.bide_wanted, queues text[]) RETURNS tid[]
    LANGUAGE plpgsql
    AS $$
DECLARE
    seen record;
    locked tid[];
BEGIN
    IF cardinality(queues) > 1 THEN
        SELECT array_agg(q) AS queues, array_agg(share) AS shares, coalesce(sum(share), 0) AS total INTO seen
        FROM (
            SELECT q, count(*)::integer AS share FROM (
                SELECT q FROM unnest(queues) q, LATERAL (
                    SELECT priority, run_at, id FROM "bide_records" WHERE kind = c.kind AND queue = q AND state = 'ready' AND priority BETWEEN c.min_priority AND c.max_priority ORDER BY 1, 2, 3 LIMIT c.count
                ) next
                ORDER BY priority, run_at, id LIMIT c.count
            ) first
            GROUP BY q
        ) counted;
        locked := "bide_lock_ready"(c, seen.queues, seen.shares);
        IF cardinality(locked) = seen.total THEN
            RETURN locked;
        END IF;
    END IF;
    RETURN "bide_lock_ready"(c, queues, NULL);
END $$;


--
-- Name: bide_claim(public.bide_wanted, text[]); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.bide_claim(c public.bide_wanted, queues text[], OUT lapsed json, OUT taken json, OUT next_due timestamp with time zone) RETURNS record
    LANGUAGE plpgsql
    AS $$
DECLARE
    bytes bigint := 4194304;
    due record;
    more boolean;
    gated boolean;
    gates jsonb;
    locked tid[];
BEGIN
    queues := ARRAY(SELECT unnest(queues) EXCEPT SELECT queue FROM "bide_paused" WHERE c.kind = 'job');
    SELECT
        array_agg(q) FILTER (WHERE lease <= c.now) AS leases,
        array_agg(q) FILTER (WHERE scheduled <= c.now) AS scheduled,
        bool_or(gate <= c.now) AS gates
    INTO due FROM "bide_timers"(c, queues);

    IF due.leases IS NOT NULL THEN
        locked := ARRAY(
            SELECT next.ctid FROM unnest(due.leases) q, LATERAL (
                SELECT ctid FROM "bide_records" WHERE kind = c.kind AND queue = q AND due_at IS NOT NULL AND state = 'running' AND due_at <= c.now
                ORDER BY due_at LIMIT c.count FOR UPDATE SKIP LOCKED
            ) next
        );
        SELECT * INTO bytes, c.count, lapsed FROM "bide_take"(c, locked, bytes);
    END IF;
    IF due.scheduled IS NOT NULL THEN
        SELECT * INTO more, gated FROM "bide_promote"(c, due.scheduled);
    END IF;

    IF due.gates OR gated THEN
        gates := "bide_due_gates"(c, queues);
        more := more OR (SELECT sum(jsonb_array_length(value)) FROM jsonb_each(gates)) = 100;
    END IF;
    locked := "bide_choose_ready"(c, queues);
    IF gates IS NOT NULL THEN
        locked := locked || "bide_admit"(c, gates);
    END IF;
    IF cardinality(locked) > 0 THEN
        SELECT * INTO bytes, c.count, taken FROM "bide_take"(c, locked, bytes);
    END IF;
    IF gates IS NOT NULL THEN
        PERFORM "bide_charge"(c, gates);
    END IF;
    next_due := CASE WHEN more OR c.count = 0 THEN c.now ELSE "bide_next_due"(c, queues) END;
END $$;


--
-- Name: bide_depth(text, text, timestamp with time zone); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.bide_depth(of_kind text, q text, now timestamp with time zone, OUT counts json, OUT oldest timestamp with time zone) RETURNS record
    LANGUAGE plpgsql STABLE
    AS $$
BEGIN
    SELECT json_object_agg(seen, n), min(since) FILTER (WHERE seen = 'ready') INTO counts, oldest FROM (
        SELECT seen, sum(n) AS n, min(since) AS since FROM (
            SELECT 'ready', count(*), min(run_at) FROM "bide_records" WHERE kind = of_kind AND queue = q AND state = 'ready'
            UNION ALL
            SELECT 'waiting', count(*), NULL FROM "bide_records" WHERE of_kind = 'job' AND queue = q AND state = 'waiting'
            UNION ALL
            SELECT s, (SELECT count(*) FROM "bide_records" WHERE kind = of_kind AND queue = q AND state = s AND due_at > now), NULL
            FROM unnest(ARRAY['scheduled', 'running', 'done', 'dead']) s
            UNION ALL
            SELECT CASE
    WHEN state = 'scheduled' AND due_at <= now THEN
        CASE WHEN limit_key IS NULL THEN 'ready' ELSE 'waiting' END
    WHEN state = 'done' AND due_at <= now THEN 'gone'
    ELSE state END, count(*), min(run_at) FROM "bide_records"
            WHERE kind = of_kind AND queue = q AND state IN ('scheduled', 'running') AND due_at <= now GROUP BY 1
        ) AS ranges(seen, n, since)
        WHERE n > 0 GROUP BY seen
    ) states;
END $$;


--
-- Name: bide_drafts(jsonb, timestamp with time zone); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.bide_drafts(drafts jsonb, now timestamp with time zone) RETURNS TABLE(id text, kind text, queue text, name text, handler text, priority integer, state text, run_at timestamp with time zone, scheduled_for timestamp with time zone, created_at timestamp with time zone, updated_at timestamp with time zone, due_at timestamp with time zone, expires_at timestamp with time zone, ttr double precision, key text, key_scope text, limit_key text, replaces boolean)
    LANGUAGE sql STABLE
    AS $$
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


--
-- Name: bide_due_gates(public.bide_wanted, text[]); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.bide_due_gates(c public.bide_wanted, queues text[]) RETURNS jsonb
    LANGUAGE plpgsql
    AS $$
BEGIN
    PERFORM "bide_lock_gates"();
    RETURN (
        SELECT jsonb_object_agg(limit_key, behind) FROM (
            SELECT limit_key, jsonb_agg(queue) AS behind FROM (
                SELECT due.* FROM unnest(queues) q, LATERAL (
                    SELECT * FROM "bide_gates" g WHERE queue = q AND check_at <= c.now AND coalesce((SELECT true FROM "bide_records" WHERE state = 'waiting' AND queue = g.queue AND limit_key = g.limit_key AND priority BETWEEN c.min_priority AND c.max_priority LIMIT 1), (SELECT false FROM "bide_records" WHERE state = 'waiting' AND queue = g.queue AND limit_key = g.limit_key LIMIT 1), true)
                    ORDER BY check_at LIMIT 100
                ) due
                ORDER BY check_at LIMIT 100
            ) earliest
            GROUP BY limit_key
        ) keys
    );
END $$;


--
-- Name: bide_exchange(jsonb, timestamp with time zone); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.bide_exchange(given jsonb, now timestamp with time zone) RETURNS json
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    SET extra_float_digits TO '1'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_sort TO 'off'
    AS $$
DECLARE
    c "bide_wanted" := jsonb_populate_record(NULL::"bide_wanted", given->'wanted');
    queues text[];
    settled record;
    claimed record;
BEGIN
    c.now := now;
    IF now > to_timestamp((given#>>'{wanted,lapsed_until}')::float8) THEN
        c.lapsed := false;
    END IF;
    IF given ? 'queues' THEN
        queues := ARRAY(SELECT jsonb_array_elements_text(given->'queues'));
    ELSIF c.token IS NOT NULL OR given ? 'abandon' THEN
        queues := "bide_queues"(c.kind);
    END IF;
    settled := "bide_settle"(c, queues, given);
    IF c.token IS NULL THEN
        SELECT NULL::json AS lapsed, NULL::json AS taken, NULL::timestamptz AS next_due INTO claimed;
    ELSE
        claimed := "bide_claim"(c, queues);
    END IF;
    -- A frozen client that does not read a large reply would keep this transaction's locks for ever.
    IF greatest(pg_column_size(claimed.taken), pg_column_size(claimed.lapsed)) > 16384 THEN
        SET LOCAL tcp_user_timeout = '10s';
    END IF;
    RETURN json_build_array(settled.stirred, json_build_object(
        'now', date_part('epoch', now),
        'lost', coalesce(to_json(settled.lost), '[]'),
        'records', coalesce(claimed.taken, '[]'),
        'lapsed', coalesce(claimed.lapsed, '[]'),
        'next_due', date_part('epoch', claimed.next_due)
    ));
END $$;


--
-- Name: bide_find(jsonb, timestamp with time zone); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.bide_find(given jsonb, now timestamp with time zone) RETURNS json
    LANGUAGE plpgsql STABLE
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    SET extra_float_digits TO '1'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_sort TO 'off'
    AS $$
DECLARE
    f "bide_filter" := jsonb_populate_record(NULL::"bide_filter", given->'where');
    ids text[] := "bide_matching"(f, (given->>'limit')::integer, now);
BEGIN
    IF given->'brief' THEN
        RETURN (SELECT coalesce(json_agg(json_build_array(id, kind, queue, name, '', CASE
    WHEN state = 'scheduled' AND due_at <= now THEN
        CASE WHEN limit_key IS NULL THEN 'ready' ELSE 'waiting' END
    WHEN state = 'done' AND due_at <= now THEN 'gone'
    ELSE state END, priority, date_part('epoch', run_at), date_part('epoch', scheduled_for), date_part('epoch', created_at), date_part('epoch', updated_at), key, limit_key, date_part('epoch', expires_at), ttr, attempts, crashes, token, date_part('epoch', locked_at), locked_by, date_part('epoch', failed_at), left(last_error, 300), progress, NULL) ORDER BY id), '[]') FROM "bide_records" WHERE id = ANY (ids));
    END IF;
    RETURN (
        SELECT coalesce(json_agg(json_build_array(id, kind, queue, name, handler, CASE
    WHEN state = 'scheduled' AND due_at <= now THEN
        CASE WHEN limit_key IS NULL THEN 'ready' ELSE 'waiting' END
    WHEN state = 'done' AND due_at <= now THEN 'gone'
    ELSE state END, priority, date_part('epoch', run_at), date_part('epoch', scheduled_for), date_part('epoch', created_at), date_part('epoch', updated_at), key, limit_key, date_part('epoch', expires_at), ttr, attempts, crashes, token, date_part('epoch', locked_at), locked_by, date_part('epoch', failed_at), last_error, progress, result) ORDER BY id), '[]') FROM (
            SELECT *, sum(octet_length(handler) + coalesce(octet_length(result), 0))
                OVER (ORDER BY id ROWS UNBOUNDED PRECEDING EXCLUDE CURRENT ROW) AS ahead
            FROM "bide_records" WHERE id = ANY (ids)
        ) page
        WHERE coalesce(ahead, 0) < 4194304
    );
END $$;


--
-- Name: bide_last_ticks(jsonb, timestamp with time zone); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.bide_last_ticks(given jsonb, now timestamp with time zone) RETURNS json
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    SET extra_float_digits TO '1'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_sort TO 'off'
    AS $$
DECLARE
    names text[] := ARRAY(SELECT jsonb_array_elements_text(given) ORDER BY 1);
BEGIN
    INSERT INTO "bide_schedules" SELECT unnest(names), now ON CONFLICT DO NOTHING;
    RETURN json_build_array(date_part('epoch', now), (
        SELECT coalesce(json_object_agg(name, date_part('epoch', last_tick)), json_build_object())
        FROM "bide_schedules" WHERE name = ANY (names)
    ));
END $$;


--
-- Name: bide_limit_use(public.bide_wanted, text); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.bide_limit_use(c public.bide_wanted, of_key text, OUT concurrency integer, OUT spacing double precision, OUT burst double precision, OUT running integer, OUT started integer, OUT paid_at timestamp with time zone) RETURNS record
    LANGUAGE plpgsql
    AS $$
DECLARE
    rule jsonb := c.rules->split_part(of_key, ':', 1);
BEGIN
    concurrency := rule->>'concurrency';
    spacing := nullif((rule->>'interval')::float8, 0);
    burst := rule->>'burst';
    SELECT
        count(*),
        count(*) FILTER (WHERE token = c.token AND NOT taken_over AND (expires_at <= c.now) IS NOT TRUE),
        (SELECT max(free_at) FROM "bide_gates" WHERE limit_key = of_key)
    INTO running, started, paid_at
    FROM "bide_records" WHERE limit_key = of_key AND token IS NOT NULL;
END $$;


--
-- Name: bide_limits(jsonb, timestamp with time zone); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.bide_limits(given jsonb, now timestamp with time zone) RETURNS json
    LANGUAGE plpgsql STABLE
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    SET extra_float_digits TO '1'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_sort TO 'off'
    AS $$
BEGIN
    RETURN (
        SELECT coalesce(json_agg(json_build_object(
            'limit_key', k,
            'waiting', (SELECT sum((SELECT count(*) FROM "bide_records" WHERE state = 'waiting' AND queue = g.queue AND limit_key = g.limit_key)) FROM "bide_gates" g WHERE limit_key = k),
            'running', (SELECT count(*) FROM "bide_records" WHERE limit_key = k AND token IS NOT NULL)
        ) ORDER BY k), '[]')
        FROM (SELECT DISTINCT limit_key AS k FROM "bide_gates" ORDER BY 1 LIMIT given::integer) keys
    );
END $$;


--
-- Name: bide_lock_gates(); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.bide_lock_gates() RETURNS void
    LANGUAGE sql
    AS $$
    SELECT pg_advisory_xact_lock(hashtextextended('bide gates', 0))
$$;


--
-- Name: bide_lock_ready(public.bide_wanted, text[], integer[]); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.bide_lock_ready(c public.bide_wanted, queues text[], shares integer[]) RETURNS tid[]
    LANGUAGE plpgsql
    AS $$
BEGIN
    RETURN ARRAY(
        SELECT next.ctid FROM unnest(queues, shares) AS each(q, share), LATERAL (
            SELECT ctid FROM "bide_records" WHERE kind = c.kind AND queue = q AND state = 'ready' AND priority BETWEEN c.min_priority AND c.max_priority
            ORDER BY priority, run_at, id LIMIT coalesce(share, c.count) FOR UPDATE SKIP LOCKED
        ) next
    );
END $$;


--
-- Name: bide_matching(public.bide_filter, integer, timestamp with time zone); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.bide_matching(f public.bide_filter, wanted integer, now timestamp with time zone) RETURNS text[]
    LANGUAGE plpgsql STABLE
    AS $$
DECLARE
    ids text[];
BEGIN
    IF f.ids IS NOT NULL THEN
        RETURN ARRAY(SELECT id FROM "bide_records" WHERE id = ANY (f.ids) AND (kind = f.kind AND (f.queue IS NULL OR queue = f.queue) AND CASE
    WHEN state = 'scheduled' AND due_at <= now THEN
        CASE WHEN limit_key IS NULL THEN 'ready' ELSE 'waiting' END
    WHEN state = 'done' AND due_at <= now THEN 'gone'
    ELSE state END = ANY (f.states) AND (f.keys IS NULL OR key = ANY (f.keys)) AND (id > f.after AND (f.name IS NULL OR name = f.name)) IS TRUE) IS TRUE ORDER BY id LIMIT wanted);
    ELSIF f.keys IS NOT NULL THEN
        RETURN ARRAY(
            SELECT id FROM (SELECT id FROM "bide_records" WHERE key = ANY (f.keys) AND (kind = f.kind AND (f.queue IS NULL OR queue = f.queue) AND CASE
    WHEN state = 'scheduled' AND due_at <= now THEN
        CASE WHEN limit_key IS NULL THEN 'ready' ELSE 'waiting' END
    WHEN state = 'done' AND due_at <= now THEN 'gone'
    ELSE state END = ANY (f.states) AND (f.keys IS NULL OR key = ANY (f.keys)) AND (id > f.after AND (f.name IS NULL OR name = f.name)) IS TRUE) IS TRUE OFFSET 0) keyed
            ORDER BY id LIMIT wanted
        );
    END IF;

    ids := ARRAY(
        SELECT id FROM (SELECT * FROM "bide_records" WHERE id > f.after ORDER BY id LIMIT 20 * wanted) next
        WHERE (kind = f.kind AND (f.queue IS NULL OR queue = f.queue) AND CASE
    WHEN state = 'scheduled' AND due_at <= now THEN
        CASE WHEN limit_key IS NULL THEN 'ready' ELSE 'waiting' END
    WHEN state = 'done' AND due_at <= now THEN 'gone'
    ELSE state END = ANY (f.states) AND (f.keys IS NULL OR key = ANY (f.keys)) AND (id > f.after AND (f.name IS NULL OR name = f.name)) IS TRUE) IS TRUE ORDER BY id LIMIT wanted
    );
    IF cardinality(ids) = wanted THEN
        RETURN ids;
    END IF;
    RETURN ARRAY(
        SELECT id
        FROM unnest(CASE WHEN f.queue IS NULL THEN "bide_queues"(f.kind) ELSE ARRAY[f.queue] END) q,
        LATERAL (
            SELECT id FROM "bide_records"
            WHERE 'ready' = ANY (f.states) AND kind = f.kind AND queue = q AND state = 'ready' AND (id > f.after AND (f.name IS NULL OR name = f.name)) IS TRUE
            UNION ALL
            SELECT id FROM "bide_records"
            WHERE 'waiting' = ANY (f.states) AND f.kind = 'job' AND queue = q AND state = 'waiting' AND (id > f.after AND (f.name IS NULL OR name = f.name)) IS TRUE
            UNION ALL
            SELECT id FROM "bide_records"
            WHERE kind = f.kind AND queue = q AND state = ANY (f.states) AND due_at > now AND (id > f.after AND (f.name IS NULL OR name = f.name)) IS TRUE
            UNION ALL
            SELECT id FROM "bide_records"
            WHERE f.states && ARRAY['ready', 'waiting', 'running'] AND kind = f.kind AND queue = q
            AND state IN ('scheduled', 'running') AND due_at <= now AND (kind = f.kind AND (f.queue IS NULL OR queue = f.queue) AND CASE
    WHEN state = 'scheduled' AND due_at <= now THEN
        CASE WHEN limit_key IS NULL THEN 'ready' ELSE 'waiting' END
    WHEN state = 'done' AND due_at <= now THEN 'gone'
    ELSE state END = ANY (f.states) AND (f.keys IS NULL OR key = ANY (f.keys)) AND (id > f.after AND (f.name IS NULL OR name = f.name)) IS TRUE) IS TRUE
            OFFSET 0
        ) stored
        ORDER BY id LIMIT wanted
    );
END $$;


--
-- Name: bide_meet_twins(jsonb, timestamp with time zone); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.bide_meet_twins(drafts jsonb, now timestamp with time zone) RETURNS json
    LANGUAGE plpgsql
    AS $$
DECLARE
    d record;
    twin json;
    ids text[];
    twins json[];
BEGIN
    FOR d IN SELECT * FROM "bide_drafts"(drafts, now) WHERE key IS NOT NULL LOOP
        CONTINUE WHEN EXISTS (SELECT FROM "bide_records" WHERE id = d.id);
        twin := NULL;
        IF d.kind = 'message' AND NOT d.replaces THEN
            SELECT json_build_array(id, kind, queue, name, handler, CASE
    WHEN state = 'scheduled' AND due_at <= now THEN
        CASE WHEN limit_key IS NULL THEN 'ready' ELSE 'waiting' END
    WHEN state = 'done' AND due_at <= now THEN 'gone'
    ELSE state END, priority, date_part('epoch', run_at), date_part('epoch', scheduled_for), date_part('epoch', created_at), date_part('epoch', updated_at), key, limit_key, date_part('epoch', expires_at), ttr, attempts, crashes, token, date_part('epoch', locked_at), locked_by, date_part('epoch', failed_at), last_error, progress, result) INTO twin FROM "bide_records" WHERE key = d.key AND key_scope = d.key_scope;
        END IF;
        IF twin IS NULL THEN
            -- This locks the twin even where it changes nothing, so that a job cannot start before the
            -- caller commits. FOR UPDATE would also keep its lock on a twin that was claimed meanwhile.
            INSERT INTO "bide_records" (id, kind, queue, name, handler, priority, state, run_at, scheduled_for, created_at, updated_at, due_at, expires_at, ttr, key, key_scope, limit_key)
            VALUES (
                d.id, d.kind, d.queue, d.name, d.handler, d.priority, d.state, d.run_at, d.run_at, now, now,
                d.due_at, d.expires_at, d.ttr, d.key, d.key_scope, d.limit_key
            )
            ON CONFLICT (key, key_scope) WHERE key IS NOT NULL DO UPDATE SET
                (queue, name, handler, priority, state, run_at, scheduled_for, due_at, expires_at, ttr, limit_key)
                = (d.queue, d.name, d.handler, d.priority, d.state, d.run_at, d.run_at, d.due_at, d.expires_at,
                   d.ttr, d.limit_key),
                created_at = now, attempts = 0, crashes = 0, failed_at = NULL,
                progress = NULL, last_error = NULL, result = NULL, token = NULL, locked_at = NULL, locked_by = NULL, updated_at = now
            WHERE d.replaces;
            SELECT json_build_array(id, kind, queue, name, handler, CASE
    WHEN state = 'scheduled' AND due_at <= now THEN
        CASE WHEN limit_key IS NULL THEN 'ready' ELSE 'waiting' END
    WHEN state = 'done' AND due_at <= now THEN 'gone'
    ELSE state END, priority, date_part('epoch', run_at), date_part('epoch', scheduled_for), date_part('epoch', created_at), date_part('epoch', updated_at), key, limit_key, date_part('epoch', expires_at), ttr, attempts, crashes, token, date_part('epoch', locked_at), locked_by, date_part('epoch', failed_at), last_error, progress, result) INTO twin FROM "bide_records"
            WHERE key = d.key AND key_scope = d.key_scope AND id <> d.id;
        END IF;
        IF twin IS NOT NULL THEN
            ids := ids || d.id;
            twins := twins || twin;
        END IF;
    END LOOP;
    RETURN (SELECT json_object_agg(id, holder) FROM unnest(ids, twins) AS met(id, holder));
END $$;


--
-- Name: bide_next_due(public.bide_wanted, text[]); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.bide_next_due(c public.bide_wanted, queues text[]) RETURNS timestamp with time zone
    LANGUAGE plpgsql
    AS $$
BEGIN
    RETURN (
        SELECT min(CASE WHEN at <= c.now THEN c.now + interval '20 ms' ELSE at END)
        FROM "bide_timers"(c, queues),
        unnest(ARRAY[scheduled, lease, gate, (SELECT c.now FROM "bide_records" WHERE kind = c.kind AND queue = q AND state = 'ready' AND priority BETWEEN c.min_priority AND c.max_priority LIMIT 1)]) at
    );
END $$;


--
-- Name: bide_promote(public.bide_wanted, text[]); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.bide_promote(c public.bide_wanted, queues text[], OUT more boolean, OUT gated boolean) RETURNS record
    LANGUAGE plpgsql
    AS $$
DECLARE
    share integer := greatest(1000 / cardinality(queues), 1);
    due tid[] := ARRAY(
        SELECT next.ctid FROM unnest(queues) q, LATERAL (
            SELECT ctid FROM "bide_records" WHERE kind = c.kind AND queue = q AND due_at IS NOT NULL AND state = 'scheduled' AND due_at <= c.now
            ORDER BY due_at LIMIT share FOR UPDATE SKIP LOCKED
        ) next
    );
    keys text[];
    places text[];
BEGIN
    WITH moved AS (
        UPDATE "bide_records" SET state = CASE WHEN limit_key IS NULL THEN 'ready' ELSE 'waiting' END, due_at = NULL
        WHERE ctid = ANY (due) RETURNING limit_key, queue
    )
    SELECT array_agg(limit_key), array_agg(queue) INTO keys, places FROM moved WHERE limit_key IS NOT NULL;
    more := cardinality(due) >= share;
    gated := keys IS NOT NULL;
    IF gated THEN
        PERFORM "bide_lock_gates"();
        INSERT INTO "bide_gates" AS g (limit_key, queue, check_at) SELECT DISTINCT *, c.now FROM unnest(keys, places)
        ON CONFLICT (limit_key, queue) DO UPDATE SET check_at = c.now WHERE g.check_at > c.now;
    END IF;
END $$;


--
-- Name: bide_publish(jsonb, timestamp with time zone); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.bide_publish(given jsonb, now timestamp with time zone) RETURNS json
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    SET extra_float_digits TO '1'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_sort TO 'off'
    AS $$
DECLARE
    n record;
BEGIN
    FOR n IN SELECT * FROM jsonb_to_recordset(given) AS (section text, name text, ttl float8, text text, amount float8) LOOP
        INSERT INTO "bide_notes" AS kept VALUES (n.section, n.name, now + n.ttl * interval '1 second', n.amount, n.text)
        ON CONFLICT (section, name) DO UPDATE SET
            amount = CASE WHEN kept.expires_at > now THEN kept.amount ELSE 0 END + n.amount,
            text = n.text, expires_at = excluded.expires_at;
    END LOOP;
    RETURN 'null';
END $$;


--
-- Name: bide_put(jsonb, timestamp with time zone); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.bide_put(given jsonb, now timestamp with time zone) RETURNS json
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    SET extra_float_digits TO '1'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_sort TO 'off'
    AS $$
DECLARE
    inserted integer;
    twins json;
BEGIN
    INSERT INTO "bide_records" (id, kind, queue, name, handler, priority, state, run_at, scheduled_for, created_at, updated_at, due_at, expires_at, ttr, key, key_scope, limit_key) SELECT id, kind, queue, name, handler, priority, state, run_at, scheduled_for, created_at, updated_at, due_at, expires_at, ttr, key, key_scope, limit_key FROM "bide_drafts"(given, now) ON CONFLICT DO NOTHING;
    GET DIAGNOSTICS inserted = ROW_COUNT;
    IF inserted < jsonb_array_length(given) THEN
        twins := "bide_meet_twins"(given, now);
    END IF;
    RETURN json_build_object('now', date_part('epoch', now), 'twins', coalesce(twins, json_build_object()));
END $$;


--
-- Name: bide_put_alike(jsonb, timestamp with time zone); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.bide_put_alike(given jsonb, now timestamp with time zone) RETURNS json
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    SET extra_float_digits TO '1'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_sort TO 'off'
    AS $$
DECLARE
    d record;
BEGIN
    SELECT * INTO d FROM "bide_drafts"(given->'first', now);
    INSERT INTO "bide_records" (id, kind, queue, name, handler, priority, state, run_at, scheduled_for, created_at, updated_at, due_at, expires_at, ttr, key, key_scope, limit_key)
    SELECT
        jsonb_array_elements_text(given->'ids'), d.kind, d.queue, d.name,
        jsonb_array_elements_text(given->'payloads'), d.priority, d.state, d.run_at, d.run_at, now, now,
        d.due_at, d.expires_at, d.ttr, jsonb_array_elements_text(given->'keys'), d.key_scope, d.limit_key;
    RETURN json_build_object('now', date_part('epoch', now));
EXCEPTION WHEN unique_violation THEN
    RETURN 'null';
END $$;


--
-- Name: bide_queues(text); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.bide_queues(of_kind text) RETURNS text[]
    LANGUAGE plpgsql STABLE
    AS $$
BEGIN
    RETURN ARRAY(
        WITH RECURSIVE ready(q) AS (
            (SELECT queue FROM "bide_records" WHERE kind = of_kind AND state = 'ready' ORDER BY 1 DESC LIMIT 1)
            UNION ALL
            SELECT next.queue FROM ready, LATERAL (
                SELECT queue FROM "bide_records" WHERE kind = of_kind AND state = 'ready' AND queue < q
                ORDER BY 1 DESC LIMIT 1
            ) next
        ), timed(q) AS (
            (SELECT queue FROM "bide_records" WHERE kind = of_kind AND due_at IS NOT NULL ORDER BY 1 DESC LIMIT 1)
            UNION ALL
            SELECT next.queue FROM timed, LATERAL (
                SELECT queue FROM "bide_records" WHERE kind = of_kind AND due_at IS NOT NULL AND queue < q
                ORDER BY 1 DESC LIMIT 1
            ) next
        ), gated(q) AS (
            (SELECT queue FROM "bide_gates" WHERE of_kind = 'job' ORDER BY 1 DESC LIMIT 1)
            UNION ALL
            SELECT next.queue FROM gated, LATERAL (
                SELECT queue FROM "bide_gates" WHERE queue < q ORDER BY 1 DESC LIMIT 1
            ) next
        )
        TABLE ready UNION TABLE timed UNION TABLE gated
    );
END $$;


--
-- Name: bide_read_notes(jsonb, timestamp with time zone); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.bide_read_notes(given jsonb, now timestamp with time zone) RETURNS json
    LANGUAGE plpgsql STABLE
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    SET extra_float_digits TO '1'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_sort TO 'off'
    AS $$
BEGIN
    RETURN (
        SELECT coalesce(json_agg(json_build_object(
            'section', section, 'name', name, 'ttl', date_part('epoch', expires_at - now), 'text', text, 'amount', amount
        ) ORDER BY name), '[]')
        FROM "bide_notes" WHERE section = given->>'section' AND (expires_at > now) IS TRUE
    );
END $$;


--
-- Name: bide_set_paused(jsonb, timestamp with time zone); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.bide_set_paused(given jsonb, now timestamp with time zone) RETURNS json
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    SET extra_float_digits TO '1'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_sort TO 'off'
    AS $$
BEGIN
    IF given->'paused' THEN
        INSERT INTO "bide_paused" VALUES (given->>'queue') ON CONFLICT DO NOTHING;
    ELSE
        DELETE FROM "bide_paused" WHERE queue = given->>'queue';
    END IF;
    RETURN 'null';
END $$;


--
-- Name: bide_settle(public.bide_wanted, text[], jsonb); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.bide_settle(c public.bide_wanted, queues text[], given jsonb, OUT lost text[], OUT stirred jsonb) RETURNS record
    LANGUAGE plpgsql
    AS $$
DECLARE
    blocked text[] := ARRAY[]::text[];
    freed text[];
    held record;
    done record;
    o jsonb;
BEGIN
    stirred := '[]';
    IF given ? 'messages' THEN
        blocked := "bide_blocked"(ARRAY(SELECT jsonb_array_elements_text(given->'messages')));
    END IF;
    IF given ? 'abandon' THEN
        SELECT * INTO freed, stirred FROM "bide_abandon"(c, queues, given->'abandon');
    END IF;
    IF given ? 'progress' THEN
        FOR o IN SELECT jsonb_array_elements(given->'progress') LOOP
            UPDATE "bide_records" SET progress = o->>'text' WHERE id = o->>'id' AND token = o->>'token';
        END LOOP;
    END IF;

    IF given ? 'delete' THEN
        FOR held IN SELECT * FROM jsonb_to_recordset(given->'delete') AS (token text, ids text[]) LOOP
            WITH gone AS (
                DELETE FROM "bide_records" WHERE id = ANY (held.ids) AND token = held.token AND id <> ALL (blocked)
                RETURNING id, limit_key
            )
            SELECT count(*), array_agg(id) AS ids, array_agg(limit_key) FILTER (WHERE limit_key IS NOT NULL) AS keys
            INTO done FROM gone;
            freed := freed || done.keys;
            IF done.count < cardinality(held.ids) THEN
                lost := lost || ARRAY(SELECT unnest(held.ids) EXCEPT SELECT unnest(done.ids));
            END IF;
        END LOOP;
    END IF;
    IF given ? 'outcomes' THEN
        FOR o IN SELECT jsonb_array_elements(given->'outcomes') LOOP
            SELECT * INTO done FROM "bide_apply"(CASE WHEN o->>'id' = ANY (blocked) THEN o - 'token' ELSE o END, c.now);
            freed := freed || done.freed;
            IF done.channel IS NULL THEN
                lost := lost || (o->>'id');
            ELSIF o->>'type' IN ('Release', 'Reschedule') AND NOT stirred @> jsonb_build_array(done.channel) THEN
                stirred := stirred || jsonb_build_array(done.channel);
            END IF;
        END LOOP;
    END IF;

    IF given ? 'renew' THEN
        FOR held IN SELECT * FROM jsonb_to_recordset(given->'renew') AS (token text, ids text[]) LOOP
            UPDATE "bide_records" SET due_at = c.now + c.lease * interval '1 second'
            WHERE id = ANY (held.ids) AND token = held.token AND id <> ALL (blocked);
        END LOOP;
    END IF;
    IF given ? 'check' THEN
        FOR held IN SELECT * FROM jsonb_to_recordset(given->'check') AS (token text, ids text[]) LOOP
            lost := lost || ARRAY(
                SELECT unnest(held.ids) EXCEPT SELECT id FROM "bide_records" WHERE id = ANY (held.ids) AND token = held.token
            );
        END LOOP;
    END IF;
    stirred := stirred || "bide_wake_gates"(freed, c.now);
END $$;


--
-- Name: bide_stats(jsonb, timestamp with time zone); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.bide_stats(given jsonb, now timestamp with time zone) RETURNS json
    LANGUAGE plpgsql STABLE
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    SET extra_float_digits TO '1'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_sort TO 'off'
    AS $$
DECLARE
    paused text[] := ARRAY(SELECT queue FROM "bide_paused");
BEGIN
    RETURN json_build_object('now', date_part('epoch', now), 'depths', (
        SELECT coalesce(json_agg(json_build_object(
            'kind', k, 'queue', q, 'counts', coalesce(counts, json_build_object()),
            'oldest_ready', date_part('epoch', oldest), 'paused', k = 'job' AND q = ANY (paused)
        ) ORDER BY k, q COLLATE "C"), '[]')
        FROM jsonb_array_elements_text(given->'kinds') k,
        LATERAL (
            SELECT DISTINCT unnest(
                CASE WHEN given->>'queue' IS NULL THEN "bide_queues"(k) || paused ELSE ARRAY[given->>'queue'] END
            ) AS q
        ) queues,
        "bide_depth"(k, q, now)
        WHERE counts IS NOT NULL OR k = 'job' AND q = ANY (paused)
    ));
END $$;


--
-- Name: bide_sweep(jsonb, timestamp with time zone); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.bide_sweep(given jsonb, now timestamp with time zone) RETURNS json
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    SET extra_float_digits TO '1'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_sort TO 'off'
    AS $$
DECLARE
    results tid[] := ARRAY(
        SELECT old.ctid FROM unnest("bide_queues"('job')) q, LATERAL (
            SELECT ctid FROM "bide_records" WHERE kind = 'job' AND queue = q AND state = 'done' AND due_at <= now
            FOR UPDATE SKIP LOCKED
        ) old
        LIMIT 1000
    );
    notes tid[] := ARRAY(SELECT ctid FROM "bide_notes" WHERE expires_at <= now LIMIT 1000 FOR UPDATE SKIP LOCKED);
BEGIN
    DELETE FROM "bide_records" WHERE ctid = ANY (results);
    DELETE FROM "bide_notes" WHERE ctid = ANY (notes);
    RETURN to_json(1000 IN (cardinality(results), cardinality(notes)));
END $$;


--
-- Name: bide_take(public.bide_wanted, tid[], bigint); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.bide_take(c public.bide_wanted, locked tid[], INOUT bytes bigint, OUT room integer, OUT taken json) RETURNS record
    LANGUAGE plpgsql
    AS $$
BEGIN
    IF cardinality(locked) > c.count
        OR cardinality(locked) > 1
        AND (SELECT sum(octet_length(handler)) FROM "bide_records" WHERE ctid = ANY (locked)) > bytes
    THEN
        locked := ARRAY(
            SELECT ctid FROM (
                SELECT ctid, row_number() OVER w AS place, sum(octet_length(handler)) OVER w - octet_length(handler) AS ahead
                FROM "bide_records" WHERE ctid = ANY (locked) WINDOW w AS (ORDER BY due_at, priority, run_at, id)
            ) ranked
            WHERE place <= c.count AND ahead < bytes
        );
    END IF;
    WITH changed AS (
        UPDATE "bide_records" SET
            taken_over = state = 'running', state = 'running',
            due_at = c.now + coalesce(ttr, c.lease) * interval '1 second',
            token = c.token, locked_at = c.now, locked_by = c.holder, updated_at = c.now,
            key_scope = CASE WHEN kind = 'message' THEN key_scope END
        WHERE ctid = ANY (locked)
        RETURNING priority, run_at, id, octet_length(handler) AS size, json_build_array(id, kind, queue, name, handler, state, priority, date_part('epoch', run_at), date_part('epoch', scheduled_for), date_part('epoch', created_at), date_part('epoch', updated_at), key, limit_key, date_part('epoch', expires_at), ttr, attempts, crashes, token, date_part('epoch', locked_at), locked_by, date_part('epoch', failed_at), last_error, progress, result) AS record
    )
    SELECT bytes - coalesce(sum(size), 0), c.count - count(*), json_agg(record ORDER BY priority, run_at, id)
    INTO bytes, room, taken FROM changed;
    IF bytes <= 0 THEN
        room := 0;
    END IF;
END $$;


--
-- Name: bide_tick(jsonb, timestamp with time zone); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.bide_tick(given jsonb, now timestamp with time zone) RETURNS json
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    SET extra_float_digits TO '1'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_sort TO 'off'
    AS $$
BEGIN
    INSERT INTO "bide_schedules" AS s SELECT name, run_at FROM "bide_drafts"(given, now)
    ON CONFLICT (name) DO UPDATE SET last_tick = excluded.last_tick WHERE s.last_tick < excluded.last_tick;
    IF NOT FOUND THEN
        RETURN 'false';
    END IF;
    PERFORM "bide_put"(given, now);
    RETURN 'true';
END $$;


--
-- Name: bide_timers(public.bide_wanted, text[]); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.bide_timers(c public.bide_wanted, queues text[]) RETURNS TABLE(q text, scheduled timestamp with time zone, lease timestamp with time zone, gate timestamp with time zone)
    LANGUAGE sql STABLE
    AS $$
    SELECT
        q,
        (SELECT due_at FROM "bide_records" WHERE kind = c.kind AND queue = q AND due_at IS NOT NULL AND state = 'scheduled' ORDER BY 1 LIMIT 1),
        (SELECT due_at FROM "bide_records" WHERE kind = c.kind AND queue = q AND due_at IS NOT NULL AND state = 'running' AND c.lapsed ORDER BY 1 LIMIT 1),
        (SELECT check_at FROM "bide_gates" g WHERE c.kind = 'job' AND queue = q AND coalesce((SELECT true FROM "bide_records" WHERE state = 'waiting' AND queue = g.queue AND limit_key = g.limit_key AND priority BETWEEN c.min_priority AND c.max_priority LIMIT 1), (SELECT false FROM "bide_records" WHERE state = 'waiting' AND queue = g.queue AND limit_key = g.limit_key LIMIT 1), true) ORDER BY 1 LIMIT 1)
    FROM unnest(queues) q
    OFFSET 0
$$;


--
-- Name: bide_wake_gates(text[], timestamp with time zone); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.bide_wake_gates(keys text[], now timestamp with time zone) RETURNS jsonb
    LANGUAGE plpgsql
    AS $$
DECLARE
    channels jsonb;
BEGIN
    IF cardinality(array_remove(keys, NULL)) > 0 THEN
        PERFORM "bide_lock_gates"();
        WITH woken AS (
            UPDATE "bide_gates" SET check_at = now WHERE limit_key = ANY (keys) AND (check_at > now) IS TRUE
            RETURNING queue
        )
        SELECT jsonb_agg(DISTINCT jsonb_build_array('job', queue)) INTO channels FROM woken;
    END IF;
    RETURN coalesce(channels, '[]');
END $$;


SET default_tablespace = '';

SET default_table_access_method = heap;

--
-- Name: bide_gates; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.bide_gates (
    limit_key text NOT NULL COLLATE pg_catalog."C",
    queue text NOT NULL COLLATE pg_catalog."C",
    check_at timestamp with time zone NOT NULL,
    free_at timestamp with time zone DEFAULT '1970-01-01 00:00:00+00'::timestamp with time zone NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='2000', vacuum_truncate='false');


--
-- Name: bide_notes; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.bide_notes (
    section text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    expires_at timestamp with time zone NOT NULL,
    amount double precision NOT NULL,
    text text NOT NULL
);


--
-- Name: bide_paused; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.bide_paused (
    queue text NOT NULL COLLATE pg_catalog."C"
);


--
-- Name: bide_records; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.bide_records (
    id text NOT NULL COLLATE pg_catalog."C",
    kind text NOT NULL COLLATE pg_catalog."C",
    queue text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL,
    state text NOT NULL COLLATE pg_catalog."C",
    priority integer NOT NULL,
    attempts integer DEFAULT 0 NOT NULL,
    crashes integer DEFAULT 0 NOT NULL,
    run_at timestamp with time zone NOT NULL,
    scheduled_for timestamp with time zone NOT NULL,
    created_at timestamp with time zone NOT NULL,
    updated_at timestamp with time zone NOT NULL,
    due_at timestamp with time zone,
    expires_at timestamp with time zone,
    ttr double precision,
    key text COLLATE pg_catalog."C",
    key_scope text COLLATE pg_catalog."C",
    limit_key text COLLATE pg_catalog."C",
    token text COLLATE pg_catalog."C",
    taken_over boolean DEFAULT false NOT NULL,
    locked_at timestamp with time zone,
    locked_by text,
    failed_at timestamp with time zone,
    progress text,
    last_error text,
    handler text NOT NULL,
    result text
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='2000', autovacuum_vacuum_insert_scale_factor='0.02', autovacuum_vacuum_cost_limit='2000', vacuum_index_cleanup='true', vacuum_truncate='false');


--
-- Name: bide_schedules; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.bide_schedules (
    name text NOT NULL COLLATE pg_catalog."C",
    last_tick timestamp with time zone NOT NULL
);


--
-- Name: bide_schema; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.bide_schema (
    version integer NOT NULL,
    additive integer NOT NULL
);


--
-- Data for Name: bide_gates; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.bide_gates VALUES ('daily:', 'rated', '2026-01-02 12:00:00.055716+00', '2026-01-02 12:00:00.055716+00');
INSERT INTO public.bide_gates VALUES ('alone:ann', 'held', '2026-01-01 12:00:05.067344+00', '1970-01-01 00:00:00+00');


--
-- Data for Name: bide_notes; Type: TABLE DATA; Schema: public; Owner: -
--



--
-- Data for Name: bide_paused; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.bide_paused VALUES ('paused');


--
-- Data for Name: bide_records; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.bide_records VALUES ('066383f1afa7c4b784385f87ba', 'job', 'default', 'tests.format.shop.take', 'ready', 0, 0, 0, '2026-01-01 12:00:00.000674+00', '2026-01-01 12:00:00.000674+00', '2026-01-01 12:00:00.000674+00', '2026-01-01 12:00:00.000674+00', NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, NULL, NULL, '{"task":"tests.format.shop.take","args":["JSON"],"kwargs":{"value":[null,true,1,-0.5,"naïve ☃ \"'' \\ \u0000\n",{"a":[1,{"b":null}]}]}}', NULL);
INSERT INTO public.bide_records VALUES ('066383f1afb2ddb784385f87ba', 'job', 'default', 'tests.format.shop.take', 'ready', 0, 0, 0, '2026-01-01 12:00:00.003418+00', '2026-01-01 12:00:00.003418+00', '2026-01-01 12:00:00.003418+00', '2026-01-01 12:00:00.003418+00', NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, NULL, NULL, '{"task":"tests.format.shop.take","args":["beyond JSON"],"kwargs":{"value":[{"$int":"0x400000000000000000"},{"$int":"-0x400000000000000000"},{"$float":"inf"},{"$str":["7aCA"]}]}}', NULL);
INSERT INTO public.bide_records VALUES ('066383f1afb751b784385f87ba', 'job', 'default', 'tests.format.shop.take', 'ready', 0, 0, 0, '2026-01-01 12:00:00.004447+00', '2026-01-01 12:00:00.004447+00', '2026-01-01 12:00:00.004447+00', '2026-01-01 12:00:00.004447+00', NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, NULL, NULL, '{"task":"tests.format.shop.take","args":["dicts"],"kwargs":{"value":[{"$dict":[[1,"a"],[{"$tuple":[2,3]},"b"]]},{"$dict":[["$tuple","only looks tagged"]]}]}}', NULL);
INSERT INTO public.bide_records VALUES ('066383f1afbaf0b784385f87ba', 'job', 'default', 'tests.format.shop.take', 'ready', 0, 0, 0, '2026-01-01 12:00:00.005325+00', '2026-01-01 12:00:00.005325+00', '2026-01-01 12:00:00.005325+00', '2026-01-01 12:00:00.005325+00', NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, NULL, NULL, '{"task":"tests.format.shop.take","args":["collections"],"kwargs":{"value":[{"$tuple":[1,{"$tuple":[2]}]},{"$set":[1,2]},{"$frozenset":[3]}]}}', NULL);
INSERT INTO public.bide_records VALUES ('066383f1afbdbdb784385f87ba', 'job', 'default', 'tests.format.shop.take', 'ready', 0, 0, 0, '2026-01-01 12:00:00.006021+00', '2026-01-01 12:00:00.006021+00', '2026-01-01 12:00:00.006021+00', '2026-01-01 12:00:00.006021+00', NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, NULL, NULL, '{"task":"tests.format.shop.take","args":["binary"],"kwargs":{"value":[{"$bytes":"AP8="},{"$bytearray":"YWI="}]}}', NULL);
INSERT INTO public.bide_records VALUES ('066383f1afc018b784385f87ba', 'job', 'default', 'tests.format.shop.take', 'ready', 0, 0, 0, '2026-01-01 12:00:00.006599+00', '2026-01-01 12:00:00.006599+00', '2026-01-01 12:00:00.006599+00', '2026-01-01 12:00:00.006599+00', NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, NULL, NULL, '{"task":"tests.format.shop.take","args":["long"],"kwargs":{"value":"xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx"}}', NULL);
INSERT INTO public.bide_records VALUES ('066383f1afc2acb784385f87ba', 'job', 'default', 'tests.format.shop.take', 'ready', 0, 0, 0, '2026-01-01 12:00:00.007283+00', '2026-01-01 12:00:00.007283+00', '2026-01-01 12:00:00.007283+00', '2026-01-01 12:00:00.007283+00', NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, NULL, NULL, '{"task":"tests.format.shop.take","args":["datetimes"],"kwargs":{"value":[{"$datetime":"2025-03-04T05:06:07.000890+00:00"},{"$datetime":"2025-03-04T00:00:00-03:30"},{"$datetime":["2025-10-26T02:30:00+01:00","Europe/Berlin",1]},{"$datetime":"2025-03-04T00:00:00"}]}}', NULL);
INSERT INTO public.bide_records VALUES ('066383f1afc536b784385f87ba', 'job', 'default', 'tests.format.shop.take', 'ready', 0, 0, 0, '2026-01-01 12:00:00.007888+00', '2026-01-01 12:00:00.007888+00', '2026-01-01 12:00:00.007888+00', '2026-01-01 12:00:00.007888+00', NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, NULL, NULL, '{"task":"tests.format.shop.take","args":["calendar"],"kwargs":{"value":[{"$date":"2025-03-04"},{"$time":"05:06:07"},{"$timedelta":[-1,0,2]}]}}', NULL);
INSERT INTO public.bide_records VALUES ('066383f1afc7fcb784385f87ba', 'job', 'default', 'tests.format.shop.take', 'ready', 0, 0, 0, '2026-01-01 12:00:00.008617+00', '2026-01-01 12:00:00.008617+00', '2026-01-01 12:00:00.008617+00', '2026-01-01 12:00:00.008617+00', NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, NULL, NULL, '{"task":"tests.format.shop.take","args":["Decimal"],"kwargs":{"value":{"$decimal":"1.50"}}}', NULL);
INSERT INTO public.bide_records VALUES ('066383f1afca5bb784385f87ba', 'job', 'default', 'tests.format.shop.take', 'ready', 0, 0, 0, '2026-01-01 12:00:00.009214+00', '2026-01-01 12:00:00.009214+00', '2026-01-01 12:00:00.009214+00', '2026-01-01 12:00:00.009214+00', NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, NULL, NULL, '{"task":"tests.format.shop.take","args":["UUID"],"kwargs":{"value":{"$uuid":"00000000-0000-0000-0000-000000000007"}}}', NULL);
INSERT INTO public.bide_records VALUES ('066383f1afccadb784385f87ba', 'job', 'default', 'tests.format.shop.take', 'ready', 0, 0, 0, '2026-01-01 12:00:00.009796+00', '2026-01-01 12:00:00.009796+00', '2026-01-01 12:00:00.009796+00', '2026-01-01 12:00:00.009796+00', NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, NULL, NULL, '{"task":"tests.format.shop.take","args":["paths"],"kwargs":{"value":[{"$path":"a/b"},{"$posix_path":"c/d"},{"$windows_path":"C:\\e"}]}}', NULL);
INSERT INTO public.bide_records VALUES ('066383f1afcef2b784385f87ba', 'job', 'default', 'tests.format.shop.take', 'ready', 0, 0, 0, '2026-01-01 12:00:00.010379+00', '2026-01-01 12:00:00.010379+00', '2026-01-01 12:00:00.010379+00', '2026-01-01 12:00:00.010379+00', NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, NULL, NULL, '{"task":"tests.format.shop.take","args":["enums"],"kwargs":{"value":[{"$object":["tests.format.shop:Colour","RED"]},{"$object":["tests.format.shop:Access",[3]]}]}}', NULL);
INSERT INTO public.bide_records VALUES ('066383f1afd108b784385f87ba', 'job', 'default', 'tests.format.shop.take', 'ready', 0, 0, 0, '2026-01-01 12:00:00.010909+00', '2026-01-01 12:00:00.010909+00', '2026-01-01 12:00:00.010909+00', '2026-01-01 12:00:00.010909+00', NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, NULL, NULL, '{"task":"tests.format.shop.take","args":["a class"],"kwargs":{"value":{"$class":"tests.format.shop:Colour"}}}', NULL);
INSERT INTO public.bide_records VALUES ('066383f1afd3c1b784385f87ba', 'job', 'default', 'tests.format.shop.take', 'ready', 0, 0, 0, '2026-01-01 12:00:00.01161+00', '2026-01-01 12:00:00.01161+00', '2026-01-01 12:00:00.01161+00', '2026-01-01 12:00:00.01161+00', NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, NULL, NULL, '{"task":"tests.format.shop.take","args":["named tuple"],"kwargs":{"value":{"$object":["tests.format.shop:Pair",{"left":1,"right":{"$tuple":[2]}}]}}}', NULL);
INSERT INTO public.bide_records VALUES ('066383f1afd616b784385f87ba', 'job', 'default', 'tests.format.shop.take', 'ready', 0, 0, 0, '2026-01-01 12:00:00.012212+00', '2026-01-01 12:00:00.012212+00', '2026-01-01 12:00:00.012212+00', '2026-01-01 12:00:00.012212+00', NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, NULL, NULL, '{"task":"tests.format.shop.take","args":["dataclass"],"kwargs":{"value":{"$object":["tests.format.shop:Letter",{"to":"ann"}]}}}', NULL);
INSERT INTO public.bide_records VALUES ('066383f1afd846b784385f87ba', 'job', 'default', 'tests.format.shop.take', 'ready', 0, 0, 0, '2026-01-01 12:00:00.012769+00', '2026-01-01 12:00:00.012769+00', '2026-01-01 12:00:00.012769+00', '2026-01-01 12:00:00.012769+00', NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, NULL, NULL, '{"task":"tests.format.shop.take","args":["attrs"],"kwargs":{"value":{"$object":["tests.format.shop:Box",{"content":{"$set":[1]}}]}}}', NULL);
INSERT INTO public.bide_records VALUES ('066383f1afda56b784385f87ba', 'job', 'default', 'tests.format.shop.take', 'ready', 0, 0, 0, '2026-01-01 12:00:00.013296+00', '2026-01-01 12:00:00.013296+00', '2026-01-01 12:00:00.013296+00', '2026-01-01 12:00:00.013296+00', NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, NULL, NULL, '{"task":"tests.format.shop.take","args":["msgspec"],"kwargs":{"value":{"$object":["tests.format.shop:Line",{"price":{"$decimal":"3"}}]}}}', NULL);
INSERT INTO public.bide_records VALUES ('066383f1afdd1cb784385f87ba', 'job', 'default', 'tests.format.shop.take', 'ready', 0, 0, 0, '2026-01-01 12:00:00.014036+00', '2026-01-01 12:00:00.014036+00', '2026-01-01 12:00:00.014036+00', '2026-01-01 12:00:00.014036+00', NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, NULL, NULL, '{"task":"tests.format.shop.take","args":["pydantic"],"kwargs":{"value":{"$object":["tests.format.shop:Account",[{"site":{"$pydantic":["HttpUrl","https://example.org/"]},"token":{"$pydantic":["SecretStr","hush"]}},["site","token"],null]]}}}', NULL);
INSERT INTO public.bide_records VALUES ('066383f1afdfe3b784385f87ba', 'job', 'default', 'tests.format.shop.take', 'ready', 0, 0, 0, '2026-01-01 12:00:00.014712+00', '2026-01-01 12:00:00.014712+00', '2026-01-01 12:00:00.014712+00', '2026-01-01 12:00:00.014712+00', NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, NULL, NULL, '{"task":"tests.format.shop.take","args":["plain objects"],"kwargs":{"value":[{"$object":["tests.format.shop:Plain",{"value":{"$bytes":"YQ=="}}]},{"$object":["tests.format.shop:Stateful",[2]]}]}}', NULL);
INSERT INTO public.bide_records VALUES ('066383f1afe202b784385f87ba', 'job', 'default', 'tests.format.shop.take', 'ready', 0, 0, 0, '2026-01-01 12:00:00.015306+00', '2026-01-01 12:00:00.015306+00', '2026-01-01 12:00:00.015306+00', '2026-01-01 12:00:00.015306+00', NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, NULL, NULL, '{"task":"tests.format.shop.take","args":["registered"],"kwargs":{"value":{"$type":["fractions.Fraction","1/3"]}}}', NULL);
INSERT INTO public.bide_records VALUES ('066383f1afe471b784385f87ba', 'job', 'default', 'tests.format.shop.take', 'ready', 0, 0, 0, '2026-01-01 12:00:00.015886+00', '2026-01-01 12:00:00.015886+00', '2026-01-01 12:00:00.015886+00', '2026-01-01 12:00:00.015886+00', NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, NULL, NULL, '{"task":"tests.format.shop.take","args":["nan",{"$float":"nan"}]}', NULL);
INSERT INTO public.bide_records VALUES ('066383f1afe6c3b784385f87ba', 'job', 'default', 'tests.format.shop.take_async', 'ready', 0, 0, 0, '2026-01-01 12:00:00.016472+00', '2026-01-01 12:00:00.016472+00', '2026-01-01 12:00:00.016472+00', '2026-01-01 12:00:00.016472+00', NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, NULL, NULL, '{"task":"tests.format.shop.take_async","args":[{"$tuple":[1]}]}', NULL);
INSERT INTO public.bide_records VALUES ('066383f1afec8db784385f87ba', 'job', 'default', 'tests.format.shop.take_order', 'ready', 0, 0, 0, '2026-01-01 12:00:00.018017+00', '2026-01-01 12:00:00.018017+00', '2026-01-01 12:00:00.018017+00', '2026-01-01 12:00:00.018017+00', NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, NULL, NULL, '{"task":"tests.format.shop.take_order","args":[{"$type":["SQLAlchemy",["tests.format.shop:Order",[7]]]}]}', NULL);
INSERT INTO public.bide_records VALUES ('066383f1aff11ab784385f87ba', 'job', 'default', 'tests.format.shop.undeclared', 'ready', 0, 0, 0, '2026-01-01 12:00:00.019153+00', '2026-01-01 12:00:00.019153+00', '2026-01-01 12:00:00.019153+00', '2026-01-01 12:00:00.019153+00', NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, NULL, NULL, '{"function":"tests.format.shop:undeclared","args":[{"$tuple":[2]}]}', NULL);
INSERT INTO public.bide_records VALUES ('066383f1aff49fb784385f87ba', 'job', 'default', 'tests.format.shop.Letter.post', 'ready', 0, 0, 0, '2026-01-01 12:00:00.020047+00', '2026-01-01 12:00:00.020047+00', '2026-01-01 12:00:00.020047+00', '2026-01-01 12:00:00.020047+00', NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, NULL, NULL, '{"receiver":{"$object":["tests.format.shop:Letter",{"to":"bob"}]},"method":"post","args":["first class"]}', NULL);
INSERT INTO public.bide_records VALUES ('066383f1aff758b784385f87ba', 'job', 'default', 'tests.format.shop.Letter.recall', 'ready', 0, 0, 0, '2026-01-01 12:00:00.020739+00', '2026-01-01 12:00:00.020739+00', '2026-01-01 12:00:00.020739+00', '2026-01-01 12:00:00.020739+00', NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, NULL, NULL, '{"receiver":{"$class":"tests.format.shop:Letter"},"method":"recall","args":["cy"]}', NULL);
INSERT INTO public.bide_records VALUES ('066383f1affa13b784385f87ba', 'job', 'default', 'tests.format.shop.Letter', 'ready', 0, 0, 0, '2026-01-01 12:00:00.021438+00', '2026-01-01 12:00:00.021438+00', '2026-01-01 12:00:00.021438+00', '2026-01-01 12:00:00.021438+00', NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, NULL, NULL, '{"receiver":{"$object":["tests.format.shop:Letter",{"to":"di"}]}}', NULL);
INSERT INTO public.bide_records VALUES ('066383f1affce1b784385f87ba', 'job', 'default', 'tests.format.shop.take', 'ready', -1, 0, 0, '2026-01-01 12:00:00.022147+00', '2026-01-01 12:00:00.022147+00', '2026-01-01 12:00:00.022147+00', '2026-01-01 12:00:00.022147+00', NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, NULL, NULL, '{"task":"tests.format.shop.take","args":["urgent"]}', NULL);
INSERT INTO public.bide_records VALUES ('066383f1afff4ab784385f87ba', 'job', 'default', 'tests.format.shop.take', 'scheduled', 0, 0, 0, '2026-01-01 13:00:00.022771+00', '2026-01-01 13:00:00.022771+00', '2026-01-01 12:00:00.022771+00', '2026-01-01 12:00:00.022771+00', '2026-01-01 13:00:00.022771+00', NULL, NULL, 'later', '', NULL, NULL, false, NULL, NULL, NULL, NULL, NULL, '{"task":"tests.format.shop.take","args":["scheduled"]}', NULL);
INSERT INTO public.bide_records VALUES ('066383f1b004b0b784385f87ba', 'job', 'default', 'tests.format.shop.take', 'scheduled', 0, 0, 0, '2026-01-01 13:00:00.024156+00', '2026-01-01 13:00:00.024156+00', '2026-01-01 12:00:00.024156+00', '2026-01-01 12:00:00.024156+00', '2026-01-01 13:00:00.024156+00', '2026-01-01 14:00:00.024156+00', NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, NULL, NULL, '{"task":"tests.format.shop.take","args":["expired"]}', NULL);
INSERT INTO public.bide_records VALUES ('066383f1b006e3b784385f87ba', 'job', 'paused', 'tests.format.shop.take', 'ready', 0, 0, 0, '2026-01-01 12:00:00.024711+00', '2026-01-01 12:00:00.024711+00', '2026-01-01 12:00:00.024711+00', '2026-01-01 12:00:00.024711+00', NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, NULL, NULL, '{"task":"tests.format.shop.take","args":["paused"]}', NULL);
INSERT INTO public.bide_records VALUES ('066383f1b00d88b784385f87ba', 'job', 'default', 'tests.format.shop.unique', 'scheduled', 0, 0, 0, '2026-01-01 13:00:00.02641+00', '2026-01-01 13:00:00.02641+00', '2026-01-01 12:00:00.02641+00', '2026-01-01 12:00:00.02641+00', '2026-01-01 13:00:00.02641+00', NULL, NULL, 'tests.format.shop.unique:675b794f63112eea4b337a3f8c052eba', '', NULL, NULL, false, NULL, NULL, NULL, NULL, NULL, '{"task":"tests.format.shop.unique","args":[{"account":1}]}', NULL);
INSERT INTO public.bide_records VALUES ('066383f1b02070b784385f87ba', 'job', 'ticks', 'tests.format.shop.daily', 'ready', 0, 0, 0, '2026-01-01 06:00:00+00', '2026-01-01 06:00:00+00', '2026-01-01 12:00:00.031373+00', '2026-01-01 12:00:00.031373+00', NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, NULL, NULL, '{"task":"tests.format.shop.daily"}', NULL);
INSERT INTO public.bide_records VALUES ('066383f1b01ad2b784385f87ba', 'job', 'rated', 'tests.format.shop.rated', 'waiting', 0, 0, 0, '2026-01-01 12:00:00.029853+00', '2026-01-01 12:00:00.029853+00', '2026-01-01 12:00:00.029853+00', '2026-01-01 12:00:00.029853+00', NULL, NULL, NULL, NULL, NULL, 'daily:', NULL, false, NULL, NULL, NULL, NULL, NULL, '{"task":"tests.format.shop.rated","args":[2]}', NULL);
INSERT INTO public.bide_records VALUES ('066383f1b01022b784385f87ba', 'job', 'failing', 'tests.format.shop.flaky', 'scheduled', 0, 1, 0, '2026-01-01 13:00:00.045858+00', '2026-01-01 12:00:00.027056+00', '2026-01-01 12:00:00.027056+00', '2026-01-01 12:00:00.045858+00', '2026-01-01 13:00:00.045858+00', NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, NULL, 'ValueError: retried failed
Traceback (most recent call last):
  File "shop.py", line 188, in flaky
    raise ValueError(f"{label} failed")
ValueError: retried failed
', '{"task":"tests.format.shop.flaky","args":["retried"]}', NULL);
INSERT INTO public.bide_records VALUES ('066383f1b01299b784385f87ba', 'job', 'failing', 'tests.format.shop.flaky', 'dead', 0, 1, 0, '2026-01-01 12:00:00.027692+00', '2026-01-01 12:00:00.027692+00', '2026-01-01 12:00:00.027692+00', '2026-01-01 12:00:00.050674+00', 'infinity', NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, '2026-01-01 12:00:00.050674+00', NULL, 'ValueError: dead failed
Traceback (most recent call last):
  File "shop.py", line 188, in flaky
    raise ValueError(f"{label} failed")
ValueError: dead failed
', '{"task":"tests.format.shop.flaky","args":["dead"],"max_attempts":1}', NULL);
INSERT INTO public.bide_records VALUES ('066383f1b014c3b784385f87ba', 'job', 'results', 'tests.format.shop.answer', 'done', 0, 0, 0, '2026-01-01 12:00:00.028307+00', '2026-01-01 12:00:00.028307+00', '2026-01-01 12:00:00.028307+00', '2026-01-01 12:00:00.054492+00', '2026-01-08 12:00:00.054492+00', NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, '{"done":3,"total":10,"note":"thinking"}', NULL, '{"task":"tests.format.shop.answer"}', '{"JSON":[null,true,1,-0.5,"naïve ☃ \"'' \\ \u0000\n",{"a":[1,{"b":null}]}],"beyond JSON":[{"$int":"0x400000000000000000"},{"$int":"-0x400000000000000000"},{"$float":"inf"},{"$str":["7aCA"]}],"dicts":[{"$dict":[[1,"a"],[{"$tuple":[2,3]},"b"]]},{"$dict":[["$tuple","only looks tagged"]]}],"collections":[{"$tuple":[1,{"$tuple":[2]}]},{"$set":[1,2]},{"$frozenset":[3]}],"binary":[{"$bytes":"AP8="},{"$bytearray":"YWI="}],"long":"xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx","datetimes":[{"$datetime":"2025-03-04T05:06:07.000890+00:00"},{"$datetime":"2025-03-04T00:00:00-03:30"},{"$datetime":["2025-10-26T02:30:00+01:00","Europe/Berlin",1]},{"$datetime":"2025-03-04T00:00:00"}],"calendar":[{"$date":"2025-03-04"},{"$time":"05:06:07"},{"$timedelta":[-1,0,2]}],"Decimal":{"$decimal":"1.50"},"UUID":{"$uuid":"00000000-0000-0000-0000-000000000007"},"paths":[{"$path":"a/b"},{"$posix_path":"c/d"},{"$windows_path":"C:\\e"}],"enums":[{"$object":["tests.format.shop:Colour","RED"]},{"$object":["tests.format.shop:Access",[3]]}],"a class":{"$class":"tests.format.shop:Colour"},"named tuple":{"$object":["tests.format.shop:Pair",{"left":1,"right":{"$tuple":[2]}}]},"dataclass":{"$object":["tests.format.shop:Letter",{"to":"ann"}]},"attrs":{"$object":["tests.format.shop:Box",{"content":{"$set":[1]}}]},"msgspec":{"$object":["tests.format.shop:Line",{"price":{"$decimal":"3"}}]},"pydantic":{"$object":["tests.format.shop:Account",[{"site":{"$pydantic":["HttpUrl","https://example.org/"]},"token":{"$pydantic":["SecretStr","hush"]}},["site","token"],null]]},"plain objects":[{"$object":["tests.format.shop:Plain",{"value":{"$bytes":"YQ=="}}]},{"$object":["tests.format.shop:Stateful",[2]]}],"registered":{"$type":["fractions.Fraction","1/3"]}}');
INSERT INTO public.bide_records VALUES ('066383f1b0aa75b784385f87ba', 'job', 'held', 'tests.format.shop.alone', 'waiting', 0, 0, 0, '2026-01-01 12:00:00.066612+00', '2026-01-01 12:00:00.066612+00', '2026-01-01 12:00:00.066612+00', '2026-01-01 12:00:00.066612+00', NULL, NULL, NULL, NULL, NULL, 'alone:ann', NULL, false, NULL, NULL, NULL, NULL, NULL, '{"task":"tests.format.shop.alone","args":["ann",2]}', NULL);
INSERT INTO public.bide_records VALUES ('066383f1b0a317b784385f87ba', 'job', 'held', 'tests.format.shop.held', 'running', 0, 0, 0, '2026-01-01 12:00:00.064791+00', '2026-01-01 12:00:00.064791+00', '2026-01-01 12:00:00.064791+00', '2026-01-01 12:00:00.067344+00', '2026-01-01 13:00:00.067344+00', NULL, NULL, NULL, NULL, NULL, '821a68952462c118', false, '2026-01-01 12:00:00.067344+00', 'example:1', NULL, NULL, NULL, '{"task":"tests.format.shop.held"}', NULL);
INSERT INTO public.bide_records VALUES ('066383f1b0a771b784385f87ba', 'job', 'held', 'tests.format.shop.alone', 'running', 0, 0, 0, '2026-01-01 12:00:00.065858+00', '2026-01-01 12:00:00.065858+00', '2026-01-01 12:00:00.065858+00', '2026-01-01 12:00:00.067344+00', '2026-01-01 13:00:00.067344+00', NULL, NULL, NULL, NULL, 'alone:ann', '821a68952462c118', false, '2026-01-01 12:00:00.067344+00', 'example:1', NULL, NULL, NULL, '{"task":"tests.format.shop.alone","args":["ann",1]}', NULL);
INSERT INTO public.bide_records VALUES ('066383f1b0b54bb784385f87ba', 'message', 'orders', '', 'dead', 0, 1, 0, '2026-01-01 12:00:00.069429+00', '2026-01-01 12:00:00.069429+00', '2026-01-01 12:00:00.069429+00', '2026-01-01 12:00:00.072535+00', 'infinity', NULL, NULL, 'd', 'orders', NULL, NULL, false, NULL, NULL, '2026-01-01 12:00:00.072535+00', NULL, 'ZeroDivisionError: division by zero
Traceback (most recent call last):
  File "consumer.py", line 107, in _call
    result = self.handler(envelope.message)
             ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^
  File "make.py", line 78, in <lambda>
    orders.process(lambda _: 1 / 0, block=False)
                             ~~^~~
ZeroDivisionError: division by zero
', '{"v":1,"message":"dead","delay":0.0,"ttl":0.0}', NULL);
INSERT INTO public.bide_records VALUES ('066383f1b0c6cdb784385f87ba', 'message', 'orders', '', 'running', 0, 0, 0, '2026-01-01 12:00:00.073914+00', '2026-01-01 12:00:00.073914+00', '2026-01-01 12:00:00.073914+00', '2026-01-01 12:00:00.074663+00', '2026-01-01 13:00:00.074663+00', NULL, 3600, '066383f1b0c6cdb784385f87ba', 'orders', NULL, '583c20dd6f1519fc', false, '2026-01-01 12:00:00.074663+00', 'example:1', NULL, NULL, NULL, '{"v":1,"message":"running","delay":0.0,"ttl":0.0}', NULL);
INSERT INTO public.bide_records VALUES ('066383f1b0ce86b784385f87ba', 'message', 'orders', '', 'ready', 0, 0, 0, '2026-01-01 12:00:00.075874+00', '2026-01-01 12:00:00.075874+00', '2026-01-01 12:00:00.075874+00', '2026-01-01 12:00:00.075874+00', NULL, NULL, NULL, 'r', 'orders', NULL, NULL, false, NULL, NULL, NULL, NULL, NULL, '{"v":1,"message":{"ready":[1,2.5,null,"☃"]},"delay":0.0,"ttl":0.0}', NULL);
INSERT INTO public.bide_records VALUES ('066383f1b0d18bb784385f87ba', 'message', 'orders', '', 'ready', -1, 0, 0, '2026-01-01 12:00:00.076629+00', '2026-01-01 12:00:00.076629+00', '2026-01-01 12:00:00.076629+00', '2026-01-01 12:00:00.076629+00', NULL, NULL, NULL, '066383f1b0d18bb784385f87ba', 'orders', NULL, NULL, false, NULL, NULL, NULL, NULL, NULL, '{"v":1,"message":"urgent","delay":0.0,"ttl":0.0}', NULL);
INSERT INTO public.bide_records VALUES ('066383f1b0d417b784385f87ba', 'message', 'orders', '', 'scheduled', 0, 0, 0, '2026-01-01 13:00:00.077279+00', '2026-01-01 13:00:00.077279+00', '2026-01-01 12:00:00.077279+00', '2026-01-01 12:00:00.077279+00', '2026-01-01 13:00:00.077279+00', NULL, NULL, '066383f1b0d417b784385f87ba', 'orders', NULL, NULL, false, NULL, NULL, NULL, NULL, NULL, '{"v":1,"message":"scheduled","delay":3600.0,"ttl":0.0}', NULL);
INSERT INTO public.bide_records VALUES ('066383f1b0d6e1b784385f87ba', 'message', 'orders', '', 'scheduled', 0, 0, 0, '2026-01-01 13:00:00.077971+00', '2026-01-01 13:00:00.077971+00', '2026-01-01 12:00:00.077971+00', '2026-01-01 12:00:00.077971+00', '2026-01-01 13:00:00.077971+00', '2026-01-01 14:00:00.077971+00', NULL, '066383f1b0d6e1b784385f87ba', 'orders', NULL, NULL, false, NULL, NULL, NULL, NULL, NULL, '{"v":1,"message":"expired","delay":3600.0,"ttl":7200.0}', NULL);
INSERT INTO public.bide_records VALUES ('066383f1c181bd6492e69bbfef', 'job', 'django', 'django_shop.take', 'ready', 0, 0, 0, '2026-01-01 12:00:01.17075+00', '2026-01-01 12:00:01.17075+00', '2026-01-01 12:00:01.17075+00', '2026-01-01 12:00:01.17075+00', NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, NULL, NULL, '{"task":"django_shop.take","args":[{"$type":["Django",["contenttypes.ContentType",7,"default"]]}]}', NULL);


--
-- Data for Name: bide_schedules; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.bide_schedules VALUES ('tests.format.shop.daily', '2026-01-01 06:00:00+00');


--
-- Data for Name: bide_schema; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.bide_schema VALUES (1, 0);


--
-- Name: bide_gates bide_gates_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.bide_gates
    ADD CONSTRAINT bide_gates_pkey PRIMARY KEY (limit_key, queue);


--
-- Name: bide_notes bide_notes_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.bide_notes
    ADD CONSTRAINT bide_notes_pkey PRIMARY KEY (section, name);


--
-- Name: bide_paused bide_paused_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.bide_paused
    ADD CONSTRAINT bide_paused_pkey PRIMARY KEY (queue);


--
-- Name: bide_records bide_records_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.bide_records
    ADD CONSTRAINT bide_records_pkey PRIMARY KEY (id);


--
-- Name: bide_schedules bide_schedules_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.bide_schedules
    ADD CONSTRAINT bide_schedules_pkey PRIMARY KEY (name);


--
-- Name: bide_schema bide_schema_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.bide_schema
    ADD CONSTRAINT bide_schema_pkey PRIMARY KEY (version);


--
-- Name: bide_by_key; Type: INDEX; Schema: public; Owner: -
--

CREATE UNIQUE INDEX bide_by_key ON public.bide_records USING btree (key, key_scope) WHERE (key IS NOT NULL);


--
-- Name: bide_by_limit; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX bide_by_limit ON public.bide_records USING btree (limit_key) WHERE ((limit_key IS NOT NULL) AND (token IS NOT NULL));


--
-- Name: bide_gates_due; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX bide_gates_due ON public.bide_gates USING btree (queue, check_at);


--
-- Name: bide_notes_due; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX bide_notes_due ON public.bide_notes USING btree (expires_at);


--
-- Name: bide_ready; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX bide_ready ON public.bide_records USING btree (kind, queue, priority, run_at, id) WHERE (state = 'ready'::text);


--
-- Name: bide_timed; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX bide_timed ON public.bide_records USING btree (kind, queue, state, due_at) WHERE (due_at IS NOT NULL);


--
-- Name: bide_waiting; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX bide_waiting ON public.bide_records USING btree (queue, limit_key, priority, run_at, id) WHERE (state = 'waiting'::text);


--
-- PostgreSQL database dump complete
--


