-- The store's own keys, each encrypted under the master key.
CREATE TABLE wrapped_keys (name TEXT PRIMARY KEY, wrapped BLOB NOT NULL);

-- Zstandard dictionaries. No record, trace or action that names one can be read without it.
CREATE TABLE dictionaries (id BIGINT PRIMARY KEY, body BLOB NOT NULL);

-- The shadow policy, while there is one. None of this is evidence, and none holds a parameter.
CREATE TABLE shadow_policy (doc BLOB NOT NULL);
CREATE TABLE shadow_report (began_at BIGINT NOT NULL, doc BLOB NOT NULL);
CREATE TABLE shadow_waiting (action_id TEXT PRIMARY KEY);
CREATE TABLE shadow_flips (number BIGINT PRIMARY KEY, doc BLOB NOT NULL);

-- How each worker stands to the live policy.
ALTER TABLE workers ADD COLUMN folder TEXT;
ALTER TABLE workers ADD COLUMN refusal TEXT;
ALTER TABLE workers ADD COLUMN fault TEXT;

-- The actions that have lately fetched a large fact or result. Few of each may run at once.
CREATE TABLE bulky (name TEXT PRIMARY KEY, until BIGINT NOT NULL);

-- The sweep gives each unfinished action a workflow of this version at once.
UPDATE actions SET due_at = 0 WHERE due_at IS NOT NULL;

-- The kind of MCP call that first handed a write's ending to the agent.
ALTER TABLE actions ADD COLUMN delivered_by TEXT;

-- `forget_at` is when a task ends, until what it remembers has been dropped. Its text is an original.
CREATE TABLE tasks (
    id TEXT PRIMARY KEY,
    app TEXT NOT NULL,
    key_id TEXT NOT NULL,
    token_hash TEXT NOT NULL UNIQUE,
    forget_at BIGINT,
    doc BLOB NOT NULL
);
CREATE INDEX tasks_by_end ON tasks (forget_at) WHERE forget_at IS NOT NULL;
CREATE INDEX tasks_by_app ON tasks (app, id);
ALTER TABLE actions ADD COLUMN task TEXT;
CREATE INDEX actions_by_task ON actions (task, status, id) WHERE task IS NOT NULL;

-- Keyed hashes. `source` is the action that vouched for a value, or empty if a write supplied it.
CREATE TABLE task_values (
    task TEXT NOT NULL,
    hash TEXT NOT NULL,
    source TEXT NOT NULL,
    PRIMARY KEY (task, hash, source)
);
-- The writes that were claimed, and whose parameters are not in `task_values` yet.
CREATE TABLE task_writes (
    task TEXT NOT NULL,
    action_id TEXT NOT NULL,
    params_hash TEXT NOT NULL,
    size BIGINT NOT NULL,
    PRIMARY KEY (task, action_id)
);
CREATE TABLE task_counts (
    task TEXT NOT NULL,
    name TEXT NOT NULL,
    done BIGINT NOT NULL,
    PRIMARY KEY (task, name)
);

-- Reusable approvals. `likeness` is a keyed hash of all that a later action must equal.
CREATE TABLE grants (
    id TEXT PRIMARY KEY,
    source TEXT NOT NULL,
    likeness TEXT NOT NULL,
    until BIGINT NOT NULL,
    most BIGINT NOT NULL,
    used BIGINT NOT NULL,
    ended TEXT,
    doc BLOB NOT NULL
);
CREATE INDEX grants_by_likeness ON grants (likeness, until);
CREATE INDEX grants_by_source ON grants (source);
CREATE INDEX grants_by_time ON grants (until);

-- The ids that were revoked whole. No JWT signs in as one of them.
CREATE TABLE barred (holder TEXT PRIMARY KEY);

-- One for each action in each Slack channel. `changes` counts those that Slack has yet to be shown.
CREATE TABLE slack_messages (
    action_id TEXT NOT NULL,
    channel TEXT NOT NULL,
    changes BIGINT NOT NULL DEFAULT 1,
    held_until BIGINT NOT NULL DEFAULT 0,
    tries BIGINT NOT NULL DEFAULT 0,
    ts TEXT,
    shown TEXT,
    reply TEXT,
    PRIMARY KEY (action_id, channel)
);
CREATE INDEX slack_messages_outdated ON slack_messages (held_until, action_id) WHERE changes > 0;

-- `sent` is how many of the ledger's records a sink has acknowledged. `worker` sends the next.
CREATE TABLE sinks (
    name TEXT PRIMARY KEY,
    sent BIGINT NOT NULL,
    worker TEXT,
    problem TEXT,
    stopped BIGINT NOT NULL
);

-- Checkpoints, each with an authority's RFC 3161 response.
CREATE TABLE timestamps (
    size BIGINT PRIMARY KEY,
    asked_at BIGINT NOT NULL,
    note BLOB NOT NULL,
    response BLOB NOT NULL
);

-- What `[credentials.NAME]` yielded, encrypted, so that every worker can redact it.
CREATE TABLE tokens (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    kept_at BIGINT NOT NULL,
    until BIGINT NOT NULL,
    body BLOB NOT NULL
);
