CREATE TRIGGER dictionaries_never_change BEFORE UPDATE OR DELETE OR TRUNCATE ON dictionaries
FOR EACH STATEMENT EXECUTE FUNCTION refuse_edit();

-- 128 bits tell one action's originals apart, in half the room. Fewer would not: format 1 had no
-- salts, so an agent could search for two that are alike.
ALTER TABLE originals DROP CONSTRAINT originals_pkey;
CREATE UNIQUE INDEX originals_by_action
ON originals (action_id, substr(sha256(decode(fingerprint, 'escape')), 1, 16));

CREATE TYPE seen_row AS (id text, doc bytea);
CREATE TYPE new_action AS (
    id text, name text, agent text, subject_type text, subject_id text, status text,
    idempotency_key text, request_hash text, due_at bigint, doc bytea, size bigint, task text
);
CREATE TYPE changed_action AS (
    doc bytea, due_at bigint, status text, position bigint, follow_ups bigint, id text
);

-- A whole commit in one statement, for store/unlocked.py. It takes the writers' lock, and writes
-- only if all that the caller went by still holds. Each statement sees every earlier commit.
CREATE FUNCTION commit_if_unchanged(
    seen_at bigint, seen_state bytea, seen_actions seen_row[], seen_credentials seen_row[],
    new_state bytea, new_actions new_action[], changed_actions changed_action[],
    new_originals originals[], new_traces traces[], new_records records[],
    new_shadows shadow_waiting[], channel text, hints text[],
    OUT outcome text, OUT state_now bytea
) LANGUAGE plpgsql AS $$
DECLARE
    seen seen_row;
    added new_action;
    changed changed_action;
BEGIN
    SELECT doc INTO state_now FROM state FOR UPDATE;
    -- Nor does a statement land long after its sender has given up on it.
    IF abs(extract(epoch FROM clock_timestamp()) * 1000 - seen_at) > 1000 THEN
        outcome := 'late';
        RETURN;
    END IF;
    IF substr(state_now, length(state_now) - length(seen_state) + 1) != seen_state THEN
        outcome := 'state moved';
        RETURN;
    END IF;
    outcome := 'rows moved';
    FOREACH seen IN ARRAY seen_actions LOOP
        PERFORM FROM actions WHERE id = seen.id AND doc = seen.doc;
        IF NOT FOUND THEN RETURN; END IF;
    END LOOP;
    FOREACH seen IN ARRAY seen_credentials LOOP
        PERFORM FROM credentials WHERE id = seen.id AND doc = seen.doc;
        IF NOT FOUND THEN RETURN; END IF;
    END LOOP;
    FOREACH added IN ARRAY new_actions LOOP
        CONTINUE WHEN added.idempotency_key IS NULL;
        PERFORM FROM actions WHERE agent = added.agent AND idempotency_key = added.idempotency_key;
        IF FOUND THEN RETURN; END IF;
    END LOOP;

    IF cardinality(new_actions) > 0 THEN
        INSERT INTO actions (id, name, agent, subject_type, subject_id, status,
            idempotency_key, request_hash, due_at, doc, size, task)
        SELECT * FROM unnest(new_actions);
    END IF;
    -- One by one, since a join's plan could come to read the whole index.
    FOREACH changed IN ARRAY changed_actions LOOP
        UPDATE actions SET doc = changed.doc, due_at = changed.due_at, status = changed.status,
            position = changed.position, follow_ups = changed.follow_ups
        WHERE id = changed.id;
    END LOOP;
    IF cardinality(new_originals) > 0 THEN
        INSERT INTO originals SELECT * FROM unnest(new_originals) ON CONFLICT DO NOTHING;
    END IF;
    IF cardinality(new_traces) > 0 THEN INSERT INTO traces SELECT * FROM unnest(new_traces); END IF;
    IF cardinality(new_records) > 0 THEN INSERT INTO records SELECT * FROM unnest(new_records); END IF;
    IF cardinality(new_shadows) > 0 THEN
        INSERT INTO shadow_waiting SELECT * FROM unnest(new_shadows);
    END IF;
    IF new_state IS NOT NULL THEN
        UPDATE state SET doc = new_state;
        state_now := new_state;
    END IF;
    IF cardinality(hints) > 0 THEN PERFORM pg_notify(channel, hint) FROM unnest(hints) AS hint; END IF;
    outcome := 'committed';
END $$;
