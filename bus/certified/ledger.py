"""A correspondent's ledger, in SQLite: its state in one row, and a row for each batch that is still owed."""

import secrets
import sqlite3
import zlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from bus.certified.receiver import Positions
from bus.certified.sender import Registration
from bus.certified.settings import CertifiedError
from bus.limits import GIB, read_limit
from bus.message import Message
from bus.text.sizes import size_text

MAX_LEDGER_BYTES = read_limit("BUSBOARD_MAX_LEDGER_BYTES", GIB)
# Version 2 added attributes at the end of a message, so the rows of version 1 are read as they are.
VERSION = 2

_APPLICATION_ID = 0x42424C47
_SCHEMA = f"""
    PRAGMA application_id = {_APPLICATION_ID}; PRAGMA user_version = {VERSION};
    CREATE TABLE state (content BLOB NOT NULL);
    CREATE TABLE queued (number INTEGER PRIMARY KEY, messages BLOB);
    CREATE TABLE batches (last INTEGER PRIMARY KEY, time_us INTEGER, owed BLOB, messages BLOB);
"""
_RESTORE = "restore it, or move it away to start afresh without what it holds"
_encode = msgspec.msgpack.encode


class State(msgspec.Struct):
    name: str
    ledger_id: str = msgspec.field(default_factory=lambda: secrets.token_hex(4))
    next_sequence: int = 1
    listeners: dict[str, Registration] = {}
    done: Positions = {}
    # Its user's own note of how far its source is, stored with each batch.
    mark: bytes = b""


class Batch(NamedTuple):
    last: int
    time_us: int
    owed: dict[str, list[int]]
    messages: list[Message]
    # The queued batch that it takes the place of.
    queued: int = 0


def _sealed(value: object) -> bytes:
    """SQLite does not notice damage within a value."""
    data = _encode(value)
    return zlib.crc32(data).to_bytes(4) + data


def _opened(data: bytes) -> memoryview:
    if zlib.crc32(content := memoryview(data)[4:]).to_bytes(4) != data[:4]:
        raise sqlite3.DatabaseError("a checksum is wrong")
    return content


def _read_state(database: sqlite3.Connection) -> State:
    return msgspec.msgpack.decode(
        _opened(database.execute("SELECT content FROM state").fetchone()[0]), type=State
    )


def read_ledger_id(path: Path) -> str | None:
    """None if it is missing, damaged or in use."""
    with (
        suppress(sqlite3.DatabaseError, msgspec.DecodeError, TypeError),
        closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=rw", timeout=0, uri=True)) as database,
    ):
        return _read_state(database).ledger_id
    return None


def skip_used_numbers(path: Path, now_us: int) -> None:
    """For an earlier copy of a ledger. Its listeners would take the numbers given since for repeats.

    No sender gives a number every microsecond, so the time is past all of them. A damaged file stays as it is.
    """
    with (
        suppress(sqlite3.DatabaseError, msgspec.DecodeError, TypeError),
        closing(sqlite3.connect(path)) as database,
        database,
    ):
        state = _read_state(database)
        state.next_sequence = max(state.next_sequence, now_us)
        database.execute("UPDATE state SET content = ?", [_sealed(state)])


class Ledger:
    """It blocks. Its file stays locked until it is closed."""

    def __init__(
        self, path: Path | None, name: str, *, sync: bool, max_bytes: int = MAX_LEDGER_BYTES
    ) -> None:
        self._place, self._max_bytes = f"the ledger {path or 'in memory'}", max_bytes
        self._failure: CertifiedError | None = None
        with self._explained():
            if path and not path.exists():
                self._create(path, name)
            self._database = database = sqlite3.connect(
                path or ":memory:", timeout=1, check_same_thread=False
            )
            try:
                if not path:
                    self._fill(database, name)
                self.state = self._load(name, sync)
            except BaseException:
                database.close()
                raise

    @staticmethod
    def _fill(database: sqlite3.Connection, name: str) -> None:
        database.executescript(_SCHEMA)
        with database:
            database.execute("INSERT INTO state VALUES (?)", [_sealed(State(name))])

    def _create(self, path: Path, name: str) -> None:
        """Linked into place whole, so that an empty file is always a damaged one."""
        draft = path.with_name(f"{path.name}.{secrets.token_hex(4)}")
        try:
            draft.touch(0o600)
            with closing(sqlite3.connect(draft)) as database:
                self._fill(database, name)
            path.hardlink_to(draft)
        finally:
            draft.unlink(missing_ok=True)

    def _load(self, name: str, sync: bool) -> State:
        def pragma(text: str) -> object:
            return next(iter(self._database.execute(f"PRAGMA {text}").fetchone() or ()), None)

        pragma("locking_mode = EXCLUSIVE")
        if pragma("application_id") != _APPLICATION_ID:
            raise CertifiedError(f"{self._place} is damaged, or is no ledger; {_RESTORE}")
        if (version := pragma("user_version")) not in range(1, VERSION + 1):
            raise CertifiedError(f"{self._place} is from a later Busboard; upgrade this one")
        pragma("journal_mode = WAL")
        pragma(f"synchronous = {'FULL' if sync else 'NORMAL'}")
        pragma(f"max_page_count = {self._max_bytes // int(str(pragma('page_size')))}")
        self._database.executescript("BEGIN EXCLUSIVE; COMMIT")
        if (verdict := pragma("quick_check(1)")) != "ok":
            raise sqlite3.DatabaseError(verdict)
        state = _read_state(self._database)
        if state.name != name:
            raise CertifiedError(
                f"{self._place} belongs to {state.name!r}, not {name!r}; give each name a file of its own"
            )
        if version != VERSION:
            pragma(f"user_version = {VERSION}")
        return state

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise CertifiedError(
                f"{self._place} cannot be made: {error.strerror}; check its folder and its disk"
            ) from None
        except (sqlite3.Error, msgspec.DecodeError, TypeError) as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
                problem = "is locked by another process; stop that one, or use another name and ledger"
            elif code == sqlite3.SQLITE_FULL:
                problem = (
                    f"is full at {size_text(self._max_bytes)}, or its disk is; start or remove the listener "
                    "that is away, make room, or raise BUSBOARD_MAX_LEDGER_BYTES"
                )
            elif code in (sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY):
                problem = f"cannot be used ({error}); check its folder and its disk"
            else:
                problem = f"is damaged ({error}); {_RESTORE}"
            self._failure = CertifiedError(f"{self._place} {problem}")
            raise self._failure from None

    def owed(self) -> list[tuple[int, int, dict[str, list[int]]]]:
        with self._explained():
            rows = self._database.execute("SELECT last, time_us, owed FROM batches ORDER BY last")
            return [(last, time_us, msgspec.msgpack.decode(_opened(owed))) for last, time_us, owed in rows]

    def commit(self, state: bytes, first_owed: int, batch: Batch | None = None) -> None:
        """After one has failed, all do: the state would count a batch that is not there."""
        if self._failure:
            raise self._failure
        with self._explained(), self._database as database:
            database.execute("DELETE FROM batches WHERE last < ?", [first_owed])
            database.execute("UPDATE state SET content = ?", [state])
            if batch and batch.queued:
                database.execute("DELETE FROM queued WHERE number = ?", [batch.queued])
            if batch and batch.owed:
                row = [batch.last, batch.time_us, _sealed(batch.owed), _sealed(batch.messages)]
                database.execute("INSERT INTO batches VALUES (?, ?, ?, ?)", row)

    def queue(self, batches: Iterable[list[Message]]) -> None:
        """All or none. They are numbered when they are sent."""
        with self._explained(), self._database as database:
            database.executemany(
                "INSERT INTO queued (messages) VALUES (?)", ([_sealed(each)] for each in batches)
            )

    def first_queued(self) -> tuple[int, list[Message]] | None:
        with self._explained():
            row = self._database.execute(
                "SELECT number, messages FROM queued ORDER BY number LIMIT 1"
            ).fetchone()
            return row and (row[0], msgspec.msgpack.decode(_opened(row[1]), type=list[Message]))

    def sealed_state(self) -> bytes:
        """As it is now, for a `commit` in another thread."""
        return _sealed(self.state)

    def messages(self, sequences: Collection[int]) -> dict[int, Message]:
        found: dict[int, Message] = {}
        with self._explained():
            for sequence in sorted(sequences):
                if sequence not in found:
                    query = "SELECT last, messages FROM batches WHERE last >= ? ORDER BY last LIMIT 1"
                    last, data = self._database.execute(query, [sequence]).fetchone()
                    messages = msgspec.msgpack.decode(_opened(data), type=list[Message])
                    found.update(enumerate(messages, last - len(messages) + 1))
        return found

    def close(self) -> None:
        self._database.close()
