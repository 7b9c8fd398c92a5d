-- Times are milliseconds since 1970.

-- Every message of the last eight days, so that one which comes again is known.
CREATE TABLE messages (
    seq    INTEGER PRIMARY KEY AUTOINCREMENT,
    id     TEXT NOT NULL UNIQUE,
    at     INTEGER NOT NULL,
    -- new: not yet judged. waiting: for a turn. over: nothing more is owed.
    state  TEXT NOT NULL DEFAULT 'new',
    -- The conversation whose turn it is for.
    lane   TEXT,
    -- The group and thread in which it was heard. Only there does a body outlast its turn.
    room   TEXT,
    body   TEXT
);
CREATE INDEX messages_open ON messages (state) WHERE state != 'over';
CREATE INDEX messages_heard ON messages (room) WHERE room IS NOT NULL;

-- Conversations: each has a session, and at most one turn under way.
CREATE TABLE lanes (
    name TEXT PRIMARY KEY,
    body TEXT NOT NULL,
    job  TEXT
);
CREATE INDEX lanes_busy ON lanes (name) WHERE job IS NOT NULL;

-- Guests, and strangers who have a code.
CREATE TABLE senders (
    id      TEXT PRIMARY KEY,
    name    TEXT,
    chat    TEXT NOT NULL,
    -- NULL once they are approved.
    code    TEXT UNIQUE,
    at      INTEGER NOT NULL,
    told_at INTEGER NOT NULL
);

CREATE TABLE outbox (
    seq      INTEGER PRIMARY KEY AUTOINCREMENT,
    id       TEXT NOT NULL UNIQUE,
    at       INTEGER NOT NULL,
    peer     TEXT NOT NULL,
    -- NULL once it is delivered or refused.
    body     TEXT,
    -- The pieces that it was split into, and how many of them have gone.
    pieces   TEXT,
    sent     INTEGER NOT NULL DEFAULT 0,
    due      INTEGER NOT NULL DEFAULT 0,
    failures INTEGER NOT NULL DEFAULT 0,
    failure  TEXT
);
CREATE INDEX outbox_open ON outbox (peer) WHERE body IS NOT NULL;

-- What a platform must remember, such as where to resume.
CREATE TABLE notes (
    key   TEXT PRIMARY KEY,
    at    INTEGER NOT NULL,
    value TEXT NOT NULL
);
