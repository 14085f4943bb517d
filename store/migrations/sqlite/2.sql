-- What each write has used of each of its tool's caps. A row outlives its run until it lapses.
CREATE TABLE cap_counts (
    run        INTEGER NOT NULL,
    task       INTEGER NOT NULL,
    call       INTEGER NOT NULL,
    cap        TEXT NOT NULL, -- a digest of the tool, the cap's name and the value of its `per`
    millionths INTEGER NOT NULL,
    at         INTEGER NOT NULL,
    lapses_at  INTEGER NOT NULL,
    PRIMARY KEY (run, task, call, cap)
) WITHOUT ROWID;
CREATE INDEX cap_counts_by_cap ON cap_counts (cap, at, millionths);

-- The switches that are on.
CREATE TABLE switches (
    tool   TEXT PRIMARY KEY, -- `*` for every write
    person TEXT NOT NULL,
    reason TEXT,
    since  INTEGER NOT NULL
) WITHOUT ROWID;

-- A customer's latest rating of a run's answer.
CREATE TABLE feedback (
    run     INTEGER PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
    is_up   BOOLEAN NOT NULL,
    comment TEXT,
    at      INTEGER NOT NULL
);

-- Hand-overs, declines and the like, for the runs that had any.
CREATE TABLE turn_notes (
    run  INTEGER PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
    note TEXT NOT NULL -- JSON
);

-- One random text, from which each conversation's key for stand-ins is derived.
CREATE TABLE stand_in_seed (
    seed TEXT PRIMARY KEY
) WITHOUT ROWID;
INSERT INTO stand_in_seed VALUES (hex(randomblob(16)));
