CREATE TABLE expenses (team TEXT NOT NULL, day TEXT NOT NULL, purpose TEXT NOT NULL, cents INTEGER NOT NULL, claimed INTEGER NOT NULL DEFAULT FALSE);
CREATE TABLE claims (team TEXT NOT NULL, month TEXT NOT NULL, employee TEXT NOT NULL, cents INTEGER NOT NULL, PRIMARY KEY (team, month));

INSERT INTO expenses (team, day, purpose, cents) VALUES
    ('sales',   '2026-10-20', 'Trade fair stand',      120000),
    ('sales',   '2026-11-03', 'Train to Shanghai',      55300),
    ('sales',   '2026-11-04', '客户晚餐',                 86050),
    ('sales',   '2026-11-18', 'Brochures, 500 copies',  24000),
    ('support', '2026-11-09', 'Headsets',               35990);
