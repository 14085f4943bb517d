-- A conversation on a channel. A batch is the customer's messages that go to one run.
CREATE TABLE chats (
    id           TEXT PRIMARY KEY, -- the conversation
    channel      TEXT NOT NULL,
    address      TEXT, -- JSON by which a service reaches the customer; the web has none
    marks        TEXT NOT NULL, -- of the latest message's context, as in `memories`
    is_anonymous BOOLEAN NOT NULL,
    last_seq     INTEGER NOT NULL, -- of its last message
    last_heard   INTEGER NOT NULL, -- of the customer's last message
    last_asked   INTEGER NOT NULL DEFAULT 0, -- of the last question that a yes would answer
    batch_from   INTEGER NOT NULL,
    batch_to     INTEGER NOT NULL,
    batch_run    TEXT,
    is_open      BOOLEAN NOT NULL DEFAULT FALSE, -- the batch has yet to reach its run
    may_grow     BOOLEAN NOT NULL DEFAULT FALSE, -- the next message could join the batch
    has_grown    BOOLEAN NOT NULL DEFAULT FALSE, -- such a message has come
    handed_over  BOOLEAN NOT NULL DEFAULT FALSE, -- the service's own agents have it
    due_at       INTEGER, -- when its messages have settled, if any wait
    held_until   INTEGER NOT NULL DEFAULT 0,
    version      INTEGER NOT NULL DEFAULT 0, -- counts all that its customer could notice
    changed_at   INTEGER NOT NULL
);
CREATE INDEX chats_due ON chats (channel, due_at) WHERE due_at IS NOT NULL;
CREATE INDEX chats_by_change ON chats (changed_at);

CREATE TABLE messages (
    chat   TEXT NOT NULL REFERENCES chats ON DELETE CASCADE,
    seq    INTEGER NOT NULL,
    key    TEXT NOT NULL, -- the same for a redelivery
    sender TEXT NOT NULL,
    at     INTEGER NOT NULL,
    run    TEXT, -- the run that said it or took it
    body   TEXT NOT NULL, -- JSON
    PRIMARY KEY (chat, seq),
    UNIQUE (chat, key)
);

-- A photo goes with its chat, and with the last run that it was sent to.
CREATE TABLE photos (
    id         TEXT PRIMARY KEY,
    chat       TEXT REFERENCES chats ON DELETE CASCADE,
    run        INTEGER REFERENCES runs ON DELETE CASCADE,
    at         INTEGER NOT NULL,
    media_type TEXT NOT NULL,
    bytes      BYTEA NOT NULL
);
CREATE INDEX photos_by_chat ON photos (chat);
CREATE INDEX photos_by_run ON photos (run);

-- What a channel's anonymous senders have used. The source is a run or a photo.
CREATE TABLE spending (
    source      TEXT PRIMARY KEY,
    channel     TEXT NOT NULL,
    at          INTEGER NOT NULL,
    tokens      INTEGER NOT NULL,
    photo_bytes INTEGER NOT NULL
);
CREATE INDEX spending_by_time ON spending (channel, at);

-- What the nodes must agree on for a channel, such as a cursor, or which of them polls.
CREATE TABLE channel_notes (
    channel TEXT NOT NULL,
    name    TEXT NOT NULL,
    value   TEXT NOT NULL,
    PRIMARY KEY (channel, name)
);

-- All that has yet to arrive: notifications, and messages for a service. Within a target's lane,
-- which is a conversation or a run outside any, they leave in the order of their ids.
CREATE TABLE outbox (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    target     TEXT NOT NULL, -- its table in the topology
    lane       TEXT NOT NULL,
    run        INTEGER REFERENCES runs ON DELETE CASCADE,
    seq        INTEGER NOT NULL, -- of the run's event, or of the chat's message
    chat       TEXT REFERENCES chats ON DELETE CASCADE,
    parts_sent INTEGER NOT NULL DEFAULT 0,
    attempts   INTEGER NOT NULL DEFAULT 0,
    due_at     INTEGER NOT NULL DEFAULT 0,
    holder     TEXT, -- the owner that is sending it
    failed_at  INTEGER,
    cause      TEXT
);
CREATE INDEX outbox_due ON outbox (target, due_at, id) WHERE failed_at IS NULL;
CREATE INDEX outbox_by_lane ON outbox (target, lane, id);
CREATE INDEX outbox_by_run ON outbox (run);
CREATE INDEX outbox_by_chat ON outbox (chat);
CREATE INDEX outbox_held ON outbox (holder) WHERE holder IS NOT NULL;
CREATE INDEX outbox_failed ON outbox (id) WHERE failed_at IS NOT NULL;

INSERT INTO outbox (target, lane, run, seq, attempts, due_at)
SELECT 'notify.' || target, coalesce(conversation, runs.id), n, events.seq, attempts, due_at
FROM deliveries
JOIN runs ON n = deliveries.run
JOIN events ON events.run = n AND events.seq = deliveries.seq
ORDER BY events.at, n, events.seq;
DROP TABLE deliveries;
