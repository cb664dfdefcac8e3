"""Reads an installation's plumbing in a process of its own, which can be held between two of its SQL queries."""

import json
import subprocess
import sys

from tests.support.installation import unique

_READER = """
import json
from django.db import connection
from portal.streams.topology import Topology

def hold_before_queries(execute, sql, *more):
    if 'FROM "streams_query"' in sql:
        input("held\\n")
    return execute(sql, *more)

with connection.execute_wrapper(hold_before_queries):
    plumbing = Topology()
print(json.dumps([*plumbing.streams, *plumbing.queries]))
"""


def check_topology_is_of_one_moment(installation):
    """A query that is saved meanwhile must not be seen without its streams, nor be kept waiting."""
    earlier, later = unique("Earlier"), unique("Later")
    installation.apply(streams=[{"name": earlier, "columns": {"n": "long"}}])
    command = [sys.executable, "-m", "django", "shell", "--settings", "portal.settings", "-v0", "-c", _READER]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=installation.environment, **pipes) as reader:
        assert reader.stdout.readline() == "held\n"
        installation.apply(queries=[{"name": later, "ccl": f"INSERT INTO {later} SELECT n FROM {earlier}"}])
        names = json.loads(reader.communicate("\n")[0])
    assert {earlier, later} & set(names) == {earlier}
