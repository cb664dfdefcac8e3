"""The peak memory of `busboard convert` on a million messages, against a hundred thousand."""

import subprocess
import sys
import time

from bus.codecs import encode
from bus.fields import Field, FieldType
from bus.files import FORMATS
from bus.files.base import Losses
from bus.message import Message

# The peak in rusage would include the memory of the process that started this one.
_MEASURED = """
import atexit, pathlib
from portal.cli import main
atexit.register(lambda: print(pathlib.Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]))
main()
"""
_DISTINCT = 1000


def _convert(folder, source, target, count):
    messages = [
        Message(
            f"orders.{n}", encode([Field("qty", FieldType.I32, n)], "rendezvous"), 1_772_982_245_000_000 + n
        )
        for n in range(_DISTINCT)
    ]
    parts = list(FORMATS[source].write(messages, Losses()))
    path = folder / f"{count}.{source}"
    with path.open("wb") as file:
        file.writelines([*parts[:-_DISTINCT], *[b"".join(parts[-_DISTINCT:])] * (count // _DISTINCT)])
    started = time.monotonic()
    command = [sys.executable, "-c", _MEASURED, "convert", path, path.with_suffix(f".{target}")]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert f"Wrote {count:,} messages" in done.stderr
    return int(done.stdout) * 1024 / 1e6, count / (time.monotonic() - started)


def constant_memory(bench):
    (few, _), (many, rate) = (_convert(bench.folder, "jsonl", "rbz", count) for count in (100_000, 1_000_000))
    bench.show(".jsonl to .rbz, messages of one field", rate, "messages/s")
    bench.show("peak memory for 100,000", few, "MB")
    bench.show("peak memory for 1,000,000", many, "MB")
    bench.check("a million against a hundred thousand", many / few, "times", at_most=1.1)
