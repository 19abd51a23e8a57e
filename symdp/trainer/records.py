"""The records, in one SQLite file that belongs to one model.

Every change is committed and on disk before its method returns. Recent ones are in SQLite's write-ahead
log beside the file, which is folded in when the records are closed, or when they are opened after a crash.
"""

from __future__ import annotations

import json
import sqlite3
import threading
import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import fields
from importlib.resources import files
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from symdp.errors import InputError, SymdpError
from symdp.trainer.entries import Attempt, Group, Outcome, Question, Step, Trainee
from symdp.trainer.fingerprint import fingerprint
from symdp.trainer.monitor import Verdict

if TYPE_CHECKING:
    from symdp.model import Model

SCHEMA_VERSION = 1
APPLICATION_ID = int.from_bytes(b"SYTR")
LONGEST_NAME = 80

_STATES = ("start", "state", "next_state")
_ELSEWHERE = "name another file with --records"


class RecordsError(SymdpError):
    """The records cannot be read or written."""


class NotFound(InputError):
    """The records hold no such trainee or attempt."""


class Records:
    """Safe to use from several threads. Without a path, the records last only as long as the object."""

    def __init__(self, path: str | PathLike[str] | None, model: Model, goal: str = "goal") -> None:
        self.name = ":memory:" if path is None else str(path)
        self.model_name, self.fingerprint = model.name, fingerprint(model, goal)
        self._lock = threading.RLock()
        with self._guarded():
            place = self.name if path is None else Path(path).absolute()
            self._db = sqlite3.connect(place, isolation_level=None, check_same_thread=False)
        self._db.row_factory = _read_row
        try:
            self._open()
        except SymdpError:
            self.close()
            raise
        # A rollback journal waits for the disk several times a commit, which would be most of a step's time.
        self._query("PRAGMA journal_mode = WAL")
        self._query("PRAGMA wal_checkpoint")

    def close(self) -> None:
        with self._lock:
            self._db.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def unchanging(self) -> AbstractContextManager[object]:
        """A block in which no other thread changes the records."""
        return self._lock

    def enrol(self, name: str, level: str | None = None) -> Trainee:
        """The trainee of that name, whatever its case and spacing, at that level. A new one practises."""
        name = " ".join(unicodedata.normalize("NFC", name).split())
        if not is_name(name):
            raise InputError(f"a name needs 1 to {LONGEST_NAME} characters, all of them printable")
        with self._transaction():
            (row,) = self._query(
                "INSERT INTO trainees (name, folded_name, level, study_group) VALUES (?, ?, ?, 'practice') "
                "ON CONFLICT (folded_name) DO UPDATE SET level = coalesce(?, level) RETURNING id",
                name,
                name.casefold(),
                level or "novice",
                level,
            )
        return self.trainee(row["id"])

    def assign(self, trainee: int, group: Group) -> None:
        with self._transaction():
            self._query("UPDATE trainees SET study_group = ? WHERE id = ?", group, self.trainee(trainee).id)

    def begin(self, attempt: Attempt) -> Attempt:
        """Add an attempt. If its trainee has one open already, that one is returned instead."""
        with self._transaction():
            open_ = self._query(
                "SELECT * FROM attempts WHERE trainee = ? AND outcome IS NULL", attempt.trainee
            )
            if open_:
                return Attempt(**open_[0])
            return self.attempt(self._insert("attempts", {**vars(attempt), "id": None}))

    def add_step(self, step: Step, outcome: Outcome | None) -> bool:
        """Add a step with the outcome that it brings. Unless it is the step now due, change nothing."""
        with self._transaction():
            if self._due(step.attempt) != step.number:
                return False
            row = vars(step) | vars(step.verdict)
            del row["verdict"]
            self._insert("steps", row)
            self._query(
                "UPDATE attempts SET outcome = ?, completion = ? WHERE id = ?",
                outcome,
                step.completion,
                step.attempt,
            )
            return True

    def add_question(self, question: Question) -> None:
        """Add a question, unless it is about a step that has gone by or repeats the one before."""
        with self._transaction():
            asked = [(q.number, q.kind, q.action) for q in self.questions(question.attempt)[-1:]]
            repeated = (question.number, question.kind, question.action) in asked
            if self._due(question.attempt) == question.number and not repeated:
                self._insert("questions", vars(question))

    def stop(self, attempt: int) -> None:
        with self._transaction():
            self._query("UPDATE attempts SET outcome = 'stopped' WHERE id = ? AND outcome IS NULL", attempt)

    def trainee(self, number: int) -> Trainee:
        return _trainee(self._one("trainees", number))

    def trainees(self) -> list[Trainee]:
        return [_trainee(row) for row in self._query("SELECT * FROM trainees ORDER BY folded_name")]

    def attempt(self, number: int) -> Attempt:
        return Attempt(**self._one("attempts", number))

    def attempts(self, trainee: int | None = None) -> list[Attempt]:
        """A trainee's attempts, or everyone's, oldest first."""
        return [Attempt(**row) for row in self._rows("attempts", "trainee", trainee, "id")]

    def steps(self, attempt: int | None = None) -> list[Step]:
        """An attempt's steps, or those of all attempts, in order."""
        return [_step(row) for row in self._rows("steps", "attempt", attempt, "attempt, number")]

    def questions(self, attempt: int | None = None) -> list[Question]:
        rows = self._rows("questions", "attempt", attempt, "id")
        return [Question(**{name: row[name] for name in row if name != "id"}) for row in rows]

    def tallies(self) -> dict[int, tuple[int, int]]:
        """For each attempt with any steps, how many it has and how many are errors."""
        rows = self._query(
            "SELECT attempt, count(*) AS steps, sum(kind NOT IN ('correct', 'equally_good')) AS errors "
            "FROM steps GROUP BY attempt"
        )
        return {row["attempt"]: (row["steps"], row["errors"]) for row in rows}

    def error_counts(self) -> list[dict[str, Any]]:
        """Errors, counted by relevant variable, action taken, action recommended and kind."""
        return self._query(
            "SELECT relevant, action, recommended, kind, count(*) AS count, sum(critical) AS critical "
            "FROM steps WHERE kind NOT IN ('correct', 'equally_good') GROUP BY 1, 2, 3, 4"
        )

    def _open(self) -> None:
        self._query("PRAGMA foreign_keys = ON")
        self._query("PRAGMA synchronous = FULL")
        with self._transaction():
            if not self._query("SELECT name FROM sqlite_master"):
                self._create()
            (found,) = self._query("SELECT * FROM pragma_application_id, pragma_user_version")
            if found["application_id"] != APPLICATION_ID:
                raise RecordsError(
                    f"{self.name} is a database, but not symdp's training records: {_ELSEWHERE}"
                )
            if found["user_version"] != SCHEMA_VERSION:
                raise RecordsError(
                    f"{self.name} has records of version {found['user_version']}, and this symdp reads "
                    f"version {SCHEMA_VERSION}: upgrade symdp, or {_ELSEWHERE}"
                )
            for made in self._query("SELECT * FROM model WHERE fingerprint != ?", self.fingerprint):
                raise RecordsError(
                    f"{self.name} was made with {made['name']} (fingerprint {made['fingerprint']}), and this "
                    f"model or its goal differs ({self.fingerprint}): train on that model, or {_ELSEWHERE}"
                )

    def _create(self) -> None:
        # One statement at a time, because executescript would commit the transaction.
        for statement in files(__package__).joinpath("schema.sql").read_text("utf-8").split(";"):
            self._query(statement)
        self._query(f"PRAGMA application_id = {APPLICATION_ID}")
        self._query(f"PRAGMA user_version = {SCHEMA_VERSION}")
        self._insert("model", {"name": self.model_name, "fingerprint": self.fingerprint})

    def _due(self, attempt: int) -> int | None:
        """The number of an attempt's next step, if it is still open."""
        (row,) = self._query("SELECT count(*) AS taken FROM steps WHERE attempt = ?", attempt)
        return None if self.attempt(attempt).outcome else row["taken"] + 1

    def _one(self, table: str, number: int) -> dict[str, Any]:
        rows = self._rows(table, "id", number, "id") if 0 < number < 2**63 else []
        if not rows:
            raise NotFound(f"there is no {table.removesuffix('s')} {number}")
        return rows[0]

    def _rows(self, table: str, column: str, value: int | None, order: str) -> list[dict[str, Any]]:
        if value is None:
            return self._query(f"SELECT * FROM {table} ORDER BY {order}")
        return self._query(f"SELECT * FROM {table} WHERE {column} = ? ORDER BY {order}", value)

    def _insert(self, table: str, row: Mapping[str, Any]) -> int:
        values = [json.dumps(v, ensure_ascii=False) if name in _STATES else v for name, v in row.items()]
        slots = ", ".join("?" * len(row))
        sql = f"INSERT INTO {table} ({', '.join(row)}) VALUES ({slots}) RETURNING rowid AS id"
        return int(self._query(sql, *values)[0]["id"])

    def _query(self, sql: str, *values: object) -> list[dict[str, Any]]:
        with self._guarded():
            return self._db.execute(sql, values).fetchall()

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        with self._guarded(), self._db:
            self._db.execute("BEGIN IMMEDIATE")
            yield

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except sqlite3.Error as error:
            raise RecordsError(f"cannot use {self.name} for the records: {error}") from error


def is_name(name: str) -> bool:
    """Whether text can be a trainee's name. Joiners, which some scripts need, count as printable."""
    name = " ".join(name.split()).replace("\u200c", "").replace("\u200d", "")
    return 0 < len(name) <= LONGEST_NAME and name.isprintable()


def _read_row(cursor: sqlite3.Cursor, values: tuple[Any, ...]) -> dict[str, Any]:
    names = (column[0] for column in cursor.description)
    return {name: json.loads(value) if name in _STATES else value for name, value in zip(names, values)}


def _trainee(row: dict[str, Any]) -> Trainee:
    return Trainee(row["id"], row["name"], row["level"], row["study_group"])


def _step(row: dict[str, Any]) -> Step:
    row |= {flag: bool(row[flag]) for flag in ("critical", "replanned")}
    verdict = Verdict(**{field.name: row.pop(field.name) for field in fields(Verdict)})
    return Step(verdict=verdict, **row)
