-- The owner that has yet to learn from a settled run.
ALTER TABLE runs ADD COLUMN learner TEXT;
CREATE INDEX runs_unlearned ON runs (n) WHERE learner IS NOT NULL;
CREATE INDEX runs_by_time ON runs (created_at);

-- Memories and cards outlive their runs, so each has the context by which it is erased.
CREATE TABLE memories (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    shelf      TEXT NOT NULL,                       -- a digest of the worker and the scope's key and value
    worker     TEXT NOT NULL,
    context    TEXT NOT NULL,                       -- JSON, with every value as text
    run        TEXT NOT NULL,
    text       TEXT NOT NULL,
    tainted    INTEGER NOT NULL,
    created_at INTEGER NOT NULL,
    model      TEXT,                                -- what made the vector
    vector     BLOB                                 -- little-endian f32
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
    body TEXT NOT NULL                              -- JSON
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
    success    REAL NOT NULL,
    latency_ms REAL NOT NULL,
    updated_at INTEGER NOT NULL
) WITHOUT ROWID;
