-- What runs before the functions can be relied on.
-- A place comes from the catalog's caches, which also know tables that are newer than a caller's snapshot.

-- name: place
SELECT json_build_array(
    date_part('epoch', pg_postmaster_start_time())::numeric,
    current_database(),
    getdatabaseencoding(),
    (pg_identify_object('pg_class'::regclass, to_regclass('"{ns}_schema"'), 0)).schema
)::text;

-- name: version
SELECT json_build_array(version, additive)::text FROM "{ns}_schema";

-- name: migrate
DO $migrate$
DECLARE
    installed integer := 0;
BEGIN
PERFORM pg_advisory_xact_lock(hashtextextended('{ns} schema', 0));

-- Read from the catalog, as to_regclass() may answer from a cache that is older than the lock.
IF EXISTS (
    SELECT FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
    WHERE relname = '{ns}_schema' AND nspname = ANY (current_schemas(false))
) THEN
    SELECT version INTO installed FROM "{ns}_schema";
END IF;

{{migrations}}
END
$migrate$;

-- name: unsafe_settings
SELECT to_json(ARRAY(
    SELECT name FROM unnest(ARRAY['fsync', 'synchronous_commit']) name WHERE current_setting(name) = 'off'
));

-- name: announce
-- Rather than wait long for the lock that every notifying commit takes, it leaves the hint out.
SELECT set_config('lock_timeout', '250ms', true), pg_notify('{ns}_hints', channel::text)
FROM json_array_elements($1) channel;

-- name: listen
LISTEN "{ns}_hints";
