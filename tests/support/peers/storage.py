"""A backend for Django's storage whose files have no paths, as in an object store."""

import sqlite3
from contextlib import closing

from django.core.files.base import ContentFile
from django.core.files.storage import Storage


class ObjectStorage(Storage):
    def __init__(self, database):
        self._database = database
        self._run("CREATE TABLE IF NOT EXISTS objects (name PRIMARY KEY, content)")

    def _run(self, statement, *values):
        with closing(sqlite3.connect(self._database, timeout=30)) as database, database:
            return [row[0] for row in database.execute(statement, values)]

    def _save(self, name, content):
        self._run("INSERT INTO objects VALUES (?, ?)", name, content.read())
        return name

    def _open(self, name, mode="rb"):
        for content in self._run("SELECT content FROM objects WHERE name = ?", name):
            return ContentFile(content)
        raise FileNotFoundError(name)

    def exists(self, name):
        return bool(self._run("SELECT 1 FROM objects WHERE name = ?", name))

    def delete(self, name):
        self._run("DELETE FROM objects WHERE name = ?", name)

    def listdir(self, path):
        names = self._run("SELECT name FROM objects WHERE name LIKE ?", f"{path}/%")
        steps = [name.removeprefix(f"{path}/").partition("/") for name in names]
        return list({first for first, slash, _ in steps if slash}), [
            first for first, slash, _ in steps if not slash
        ]
