-- docs/development/formats.md describes it.

-- Each event holds the fields of one record that changed. Free text appears only as a digest.
CREATE TABLE events (
    seq     INTEGER PRIMARY KEY,
    at      INTEGER NOT NULL,
    name    TEXT NOT NULL,
    subject TEXT NOT NULL,  -- kind/id
    facts   TEXT NOT NULL,  -- JSON: field -> value
    digests TEXT NOT NULL,  -- JSON: field -> [content id, salted digest], or null when emptied
    hash    TEXT NOT NULL   -- over the hash before and the columns above
);
CREATE INDEX events_by_subject ON events (subject);

CREATE TABLE contents (
    id      INTEGER PRIMARY KEY AUTOINCREMENT,
    subject TEXT NOT NULL,
    salt    TEXT NOT NULL,
    body    TEXT NOT NULL   -- JSON
);
CREATE INDEX contents_by_subject ON contents (subject);

-- Current state: what the events add up to. The columns after `contents` only serve look-ups.
CREATE TABLE records (
    kind     TEXT NOT NULL,
    id       TEXT NOT NULL,
    facts    TEXT NOT NULL,
    contents TEXT NOT NULL,  -- JSON: field -> content id
    place    TEXT NOT NULL,
    tag      TEXT NOT NULL,
    open     INTEGER NOT NULL,
    words    TEXT NOT NULL,
    excerpt  TEXT NOT NULL,
    UNIQUE (kind, id)
);
CREATE INDEX records_by_place ON records (kind, place);
CREATE INDEX records_by_tag ON records (kind, tag);
CREATE INDEX records_open ON records (kind) WHERE open;
CREATE INDEX runs_by_route ON records (
    json_extract(facts, '$.route.id'), json_extract(facts, '$.route.identity')
) WHERE kind = 'run';
CREATE INDEX records_by_origin ON records (kind, json_extract(facts, '$.origin.folder'))
    WHERE instr(facts, '"origin":');

-- Transcripts. The event that closes a turn seals the run's pieces so far.
CREATE TABLE pieces (
    id   INTEGER PRIMARY KEY AUTOINCREMENT,
    run  TEXT NOT NULL,
    turn INTEGER NOT NULL,
    at   INTEGER NOT NULL,
    kind TEXT NOT NULL,
    text TEXT NOT NULL
);
CREATE INDEX pieces_by_run ON pieces (run);
CREATE INDEX tool_calls ON pieces (run) WHERE kind = 'tool';

-- Money by the hour, derived from runs and probes, so that a total needs no scan.
CREATE TABLE spending (
    hour     INTEGER PRIMARY KEY,
    cost_usd REAL NOT NULL,
    tokens   INTEGER NOT NULL,
    unpriced INTEGER NOT NULL
);

-- What the last engine had in hand, so that the next can clean up. Outside the chain.
CREATE TABLE engine (pid INTEGER NOT NULL, born INTEGER NOT NULL, mark TEXT NOT NULL);
CREATE TABLE processes (pid INTEGER NOT NULL, born INTEGER NOT NULL);
CREATE TABLE probing (key TEXT PRIMARY KEY);  -- fingerprints of routes
CREATE TABLE warm (key TEXT PRIMARY KEY);     -- runs with a live session
CREATE TABLE attached (key TEXT PRIMARY KEY, folder TEXT);  -- runs that a person has open

PRAGMA user_version = 2;
