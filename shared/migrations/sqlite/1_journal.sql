CREATE TABLE runs (
    n            INTEGER PRIMARY KEY AUTOINCREMENT, -- the order of arrival
    id           TEXT NOT NULL UNIQUE,
    conversation TEXT,
    status       TEXT NOT NULL,
    seq          INTEGER NOT NULL,                  -- of its last event
    has_writes   INTEGER NOT NULL DEFAULT 0,
    created_at   INTEGER NOT NULL,
    updated_at   INTEGER NOT NULL,
    owner        TEXT,
    epoch        INTEGER NOT NULL,
    cancel       INTEGER NOT NULL DEFAULT 0,
    attention    INTEGER NOT NULL DEFAULT 0         -- counts the signals that its owner has yet to see
);
CREATE INDEX runs_by_conversation ON runs (conversation, n) WHERE conversation IS NOT NULL;
CREATE INDEX runs_by_status ON runs (status, n);
CREATE INDEX runs_signalled ON runs (owner) WHERE attention > 0;
CREATE INDEX runs_with_writes ON runs (n) WHERE has_writes;

-- The journal. Every other table is an index of it, or a signal on its way into it.
CREATE TABLE events (
    run     INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    seq     INTEGER NOT NULL,
    v       INTEGER NOT NULL,
    at      INTEGER NOT NULL,
    type    TEXT NOT NULL,
    task    INTEGER,
    payload TEXT,                                   -- JSON; NULL once erased
    PRIMARY KEY (run, seq)
);

CREATE TABLE contexts (
    run   INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    key   TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (run, key)
) WITHOUT ROWID;
CREATE INDEX contexts_by_value ON contexts (key, value);

CREATE TABLE inbox (
    run        INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    seq        INTEGER NOT NULL,                    -- of the event that opened the item
    expires_at INTEGER,
    ruling     TEXT,                                -- JSON; set once, then journaled by the run's owner
    PRIMARY KEY (run, seq)
) WITHOUT ROWID;
CREATE INDEX inbox_by_expiry ON inbox (expires_at) WHERE expires_at IS NOT NULL;

-- The call that holds each `once` key.
CREATE TABLE once (
    key       TEXT PRIMARY KEY,
    run       INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    task      INTEGER NOT NULL,
    call      INTEGER NOT NULL,
    within_ms INTEGER NOT NULL
) WITHOUT ROWID;
CREATE INDEX once_by_run ON once (run);

-- Runs with a call that joined another run's write.
CREATE TABLE joins (
    first    INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    follower INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    PRIMARY KEY (first, follower)
) WITHOUT ROWID;
CREATE INDEX joins_by_follower ON joins (follower);
