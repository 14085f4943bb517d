-- A made-up product's daily figures for four weeks, with the traps that real ones have.

CREATE TABLE metrics (
    day     TEXT NOT NULL, -- 2026-11-02, but the ads platform exports 2026/11/02
    channel TEXT NOT NULL,
    metric  TEXT NOT NULL, -- a code from the glossary
    value   INTEGER NOT NULL,
    PRIMARY KEY (metric, channel, day)
);

CREATE TABLE glossary (
    metric  TEXT PRIMARY KEY,
    meaning TEXT NOT NULL
);

INSERT INTO glossary VALUES ('reg_uv', 'new users, or signups'), ('ord_cnt', 'paid orders'), ('gmv', 'revenue');

CREATE TABLE notes (
    channel TEXT NOT NULL,
    day     TEXT NOT NULL,
    note    TEXT NOT NULL
);

WITH RECURSIVE
    days(n, day) AS (SELECT 0, '2026-11-02' UNION ALL SELECT n + 1, date(day, '+1 day') FROM days WHERE n < 27),
    channels(channel, size) AS (VALUES ('ads', 120), ('search', 80), ('email', 30), ('partner', 20)),
    kinds(metric, factor) AS (VALUES ('reg_uv', 1), ('ord_cnt', 2), ('gmv', 37))
INSERT INTO metrics
SELECT iif(channel = 'ads', replace(day, '-', '/'), day), channel, metric,
       (size + n * 7 % 11 + n / 7) * factor / iif(channel = 'ads' AND day >= '2026-11-24', 6, 1)
FROM days, channels, kinds
WHERE NOT (channel = 'partner' AND day >= '2026-11-23');

INSERT INTO notes VALUES
    ('ads',     '2026-11-24', 'The monthly ads budget ran out, and most campaigns stopped.'),
    ('partner', '2026-11-23', 'Our access token for the partner feed expired. The campaign is still running.'),
    ('email',   '2026-11-09', 'The newsletter moved from Mondays to Tuesdays.');

-- The analyst's tool does not list this table, so no query of the model's can read it.
CREATE TABLE salaries (name TEXT NOT NULL, amount INTEGER NOT NULL);

INSERT INTO salaries VALUES ('Ada', 5200);
