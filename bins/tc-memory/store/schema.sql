-- Large enough that a vector of 1,536 numbers stays on its row's page.
PRAGMA page_size = 8192;

CREATE TABLE scopes (
    id   INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    size INTEGER NOT NULL DEFAULT 0
);

CREATE TABLE memories (
    id      INTEGER PRIMARY KEY AUTOINCREMENT,
    scope   INTEGER NOT NULL,
    place   INTEGER NOT NULL UNIQUE,
    text    TEXT NOT NULL,
    author  TEXT,
    thread  TEXT,
    at      TEXT,
    source  TEXT,
    tags    TEXT,
    indexed INTEGER NOT NULL,
    extra   TEXT
);
CREATE INDEX memories_by_scope ON memories (scope);
CREATE INDEX memories_by_thread ON memories (scope, thread, place) WHERE thread IS NOT NULL;

-- From each term to the places that have it. terms.rs makes the terms.
CREATE VIRTUAL TABLE terms USING fts5 (
    keys, content = '', detail = none, columnsize = 0, tokenize = "ascii tokenchars ':@#+'"
);
-- What is forgotten leaves the index at once, and not at some later merge.
INSERT INTO terms (terms, rank) VALUES ('secure-delete', 1);

-- The files and folders that are kept current, and each file as it was last read.
CREATE TABLE roots (scope INTEGER, path TEXT, PRIMARY KEY (scope, path)) WITHOUT ROWID;
CREATE TABLE files (scope INTEGER, path TEXT, stamp TEXT, PRIMARY KEY (scope, path)) WITHOUT ROWID;

-- One model's vectors for one scope. It has those of all memories up to the id `through`.
CREATE TABLE spaces (
    id      INTEGER PRIMARY KEY,
    scope   INTEGER NOT NULL,
    model   TEXT NOT NULL,
    width   INTEGER NOT NULL,
    through INTEGER NOT NULL,
    UNIQUE (scope, model)
);
CREATE TABLE vectors (space INTEGER, place INTEGER, vector BLOB, PRIMARY KEY (space, place)) WITHOUT ROWID;
