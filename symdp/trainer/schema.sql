-- The training records, version 1. States are JSON objects of value names, and times are UTC in ISO 8601.

CREATE TABLE model (
    name        TEXT NOT NULL,
    fingerprint TEXT NOT NULL
);

CREATE TABLE trainees (
    id          INTEGER PRIMARY KEY,
    name        TEXT NOT NULL,
    folded_name TEXT NOT NULL UNIQUE,
    level       TEXT NOT NULL,
    study_group TEXT NOT NULL
);

CREATE TABLE attempts (
    id          INTEGER PRIMARY KEY,
    trainee     INTEGER NOT NULL REFERENCES trainees,
    level       TEXT NOT NULL,
    study_group TEXT NOT NULL,
    trial       INTEGER NOT NULL,
    aid         TEXT NOT NULL,
    grade       INTEGER NOT NULL,
    case_name   TEXT NOT NULL,
    start       TEXT NOT NULL,
    seed        INTEGER NOT NULL,
    step_limit  INTEGER NOT NULL,
    started     TEXT NOT NULL,
    outcome     TEXT,
    completion  REAL NOT NULL DEFAULT 0
);
CREATE INDEX attempts_by_trainee ON attempts (trainee);
CREATE UNIQUE INDEX one_open_attempt ON attempts (trainee) WHERE outcome IS NULL;

CREATE TABLE steps (
    attempt     INTEGER NOT NULL REFERENCES attempts,
    number      INTEGER NOT NULL,
    state       TEXT NOT NULL,
    action      TEXT NOT NULL,
    recommended TEXT NOT NULL,
    kind        TEXT NOT NULL,
    loss        REAL NOT NULL,
    steps_off   INTEGER NOT NULL,
    risk        REAL NOT NULL,
    critical    INTEGER NOT NULL,
    replanned   INTEGER NOT NULL,
    relevant    TEXT,
    next_state  TEXT NOT NULL,
    completion  REAL NOT NULL,
    taken       TEXT NOT NULL,
    PRIMARY KEY (attempt, number)
);

CREATE TABLE questions (
    id      INTEGER PRIMARY KEY,
    attempt INTEGER NOT NULL REFERENCES attempts,
    number  INTEGER NOT NULL,
    kind    TEXT NOT NULL,
    action  TEXT,
    asked   TEXT NOT NULL
);
CREATE INDEX questions_by_attempt ON questions (attempt);
