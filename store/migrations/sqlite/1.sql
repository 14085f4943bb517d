CREATE TABLE runs (
    n            INTEGER PRIMARY KEY AUTOINCREMENT, -- the order of arrival
    id           TEXT NOT NULL UNIQUE,
    conversation TEXT,
    client       TEXT,
    status       TEXT NOT NULL,
    seq          INTEGER NOT NULL, -- of its last event
    counted      INTEGER NOT NULL DEFAULT 0, -- the last event that `figures` takes in
    has_writes   BOOLEAN NOT NULL DEFAULT FALSE,
    created_at   INTEGER NOT NULL,
    updated_at   INTEGER NOT NULL,
    needs        TEXT NOT NULL, -- the workers and tools that a topology must have to carry it on
    owner        TEXT,
    epoch        INTEGER NOT NULL,
    cancel       BOOLEAN NOT NULL DEFAULT FALSE,
    attention    INTEGER NOT NULL DEFAULT 0, -- counts the signals that its owner has yet to see
    learner      TEXT -- the owner that has yet to learn from it
);
CREATE INDEX runs_by_conversation ON runs (conversation, n) WHERE conversation IS NOT NULL;
CREATE INDEX runs_by_client ON runs (client, n) WHERE client IS NOT NULL;
CREATE INDEX runs_in_conversations ON runs (n) WHERE conversation IS NOT NULL;
CREATE INDEX runs_by_status ON runs (status, n);
CREATE INDEX runs_signalled ON runs (owner) WHERE attention > 0;
CREATE INDEX runs_with_writes ON runs (n) WHERE has_writes;
CREATE INDEX runs_unlearned ON runs (n) WHERE learner IS NOT NULL;
CREATE INDEX runs_uncounted ON runs (n) WHERE owner IS NULL AND counted < seq;

-- The journal. Every other table is an index of it, a signal on its way into it, or what outlives a run.
CREATE TABLE events (
    run     INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    seq     INTEGER NOT NULL,
    v       INTEGER NOT NULL,
    at      INTEGER NOT NULL,
    type    TEXT NOT NULL,
    task    INTEGER,
    payload TEXT, -- JSON; NULL once erased
    PRIMARY KEY (run, seq)
);

-- Digests of each key of a run's context, and of each key with its value.
CREATE TABLE marks (
    run  INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    mark TEXT NOT NULL,
    PRIMARY KEY (run, mark)
) WITHOUT ROWID;
CREATE INDEX marks_by_mark ON marks (mark, run);

CREATE TABLE inbox (
    run        INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    seq        INTEGER NOT NULL, -- of the event that opened the item
    expires_at INTEGER,
    ruling     TEXT, -- JSON; set once, then journaled by the run's owner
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

-- The run that each idempotency key began or decided. Keys and requests are digests.
CREATE TABLE request_keys (
    key     TEXT PRIMARY KEY,
    run     TEXT NOT NULL,
    request TEXT NOT NULL
) WITHOUT ROWID;

CREATE TABLE takeovers (
    conversation TEXT PRIMARY KEY,
    person       TEXT NOT NULL
) WITHOUT ROWID;

-- Notifications that have yet to arrive. Their text is made from the journal when they are sent.
CREATE TABLE deliveries (
    run      INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    seq      INTEGER NOT NULL,
    target   TEXT NOT NULL,
    attempts INTEGER NOT NULL DEFAULT 0,
    due_at   INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (run, seq, target)
) WITHOUT ROWID;
CREATE INDEX deliveries_by_time ON deliveries (target, due_at, run, seq);

CREATE TABLE schedules (
    name TEXT PRIMARY KEY,
    tick INTEGER NOT NULL, -- the last that has been dealt with
    run  TEXT -- the last that it began
) WITHOUT ROWID;

-- Sums over the runs that arrived in one hour or day.
CREATE TABLE figures (
    span  TEXT NOT NULL,
    start INTEGER NOT NULL,
    sums  TEXT NOT NULL, -- JSON
    PRIMARY KEY (span, start)
);

-- Memories and cards outlive their runs, so each has the context by which it is erased.
CREATE TABLE memories (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    shelf      TEXT NOT NULL, -- a digest of the worker and the scope's key and value
    worker     TEXT NOT NULL,
    context    TEXT NOT NULL, -- JSON, with every value as text
    marks      TEXT NOT NULL, -- as in `marks`, with spaces between them
    run        TEXT NOT NULL,
    text       TEXT NOT NULL,
    tainted    BOOLEAN NOT NULL,
    created_at INTEGER NOT NULL,
    model      TEXT, -- what made the vector
    vector     BLOB -- little-endian f32
);
CREATE INDEX memories_by_shelf ON memories (shelf, id);

CREATE TABLE memory_terms (
    shelf TEXT NOT NULL,
    term  TEXT NOT NULL,
    id    INTEGER NOT NULL REFERENCES memories ON DELETE CASCADE,
    PRIMARY KEY (shelf, term, id)
) WITHOUT ROWID;
CREATE INDEX memory_terms_by_id ON memory_terms (id);

CREATE TABLE cards (
    id   INTEGER PRIMARY KEY AUTOINCREMENT,
    seed TEXT UNIQUE,
    body TEXT NOT NULL -- JSON
);

CREATE TABLE card_terms (
    shelf TEXT NOT NULL,
    term  TEXT NOT NULL,
    id    INTEGER NOT NULL REFERENCES cards ON DELETE CASCADE,
    PRIMARY KEY (shelf, term, id)
) WITHOUT ROWID;
CREATE INDEX card_terms_by_id ON card_terms (id);

-- Moving averages for tools with alternatives, and for workers whose depth is `auto`.
CREATE TABLE track_records (
    name       TEXT PRIMARY KEY,
    samples    INTEGER NOT NULL,
    success    DOUBLE PRECISION NOT NULL,
    latency_ms DOUBLE PRECISION NOT NULL,
    updated_at INTEGER NOT NULL
) WITHOUT ROWID;
