-- What each write has used of each of its tool's caps. A row outlives its run until it lapses.
CREATE TABLE cap_counts (
    run        BIGINT NOT NULL,
    task       BIGINT NOT NULL,
    call       BIGINT NOT NULL,
    cap        TEXT NOT NULL, -- a digest of the tool, the cap's name and the value of its `per`
    millionths BIGINT NOT NULL,
    at         BIGINT NOT NULL,
    lapses_at  BIGINT NOT NULL,
    PRIMARY KEY (run, task, call, cap)
);
CREATE INDEX cap_counts_by_cap ON cap_counts (cap, at, millionths);

-- The switches that are on.
CREATE TABLE switches (
    tool   TEXT PRIMARY KEY, -- `*` for every write
    person TEXT NOT NULL,
    reason TEXT,
    since  BIGINT NOT NULL
);

-- A customer's latest rating of a run's answer.
CREATE TABLE feedback (
    run     BIGINT PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
    is_up   BOOLEAN NOT NULL,
    comment TEXT,
    at      BIGINT NOT NULL
);

-- Hand-overs, declines and the like, for the runs that had any.
CREATE TABLE turn_notes (
    run  BIGINT PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
    note TEXT NOT NULL -- JSON
);

-- One random text, from which each conversation's key for stand-ins is derived.
CREATE TABLE stand_in_seed (
    seed TEXT PRIMARY KEY
);
INSERT INTO stand_in_seed VALUES (upper(replace(gen_random_uuid()::text, '-', '')));
