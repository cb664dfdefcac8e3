"""How Busboard logs: as text, or as one JSON object a line. Importing this loads no Django."""

import json
import logging
import logging.config
import os
import sys
import threading
from collections.abc import Sequence
from contextvars import ContextVar
from typing import Any

from bus.errors import BusboardError
from bus.redaction import without_secrets
from bus.times import SECOND_US, format_time
from portal.core.installation import host_name

# Inherited by the tasks and the threads' calls that a component starts.
current_component: ContextVar[str | None] = ContextVar("component", default=None)

# They chatter below a warning, and some quote URLs and tasks' arguments as they do.
_TALKATIVE = ("apprise", "asyncio", "celery", "daphne", "kombu", "redis", "requests_oauthlib", "urllib3")


def read_choice(variable: str, choices: Sequence[str], default: str) -> str:
    given = os.environ.get(variable, "").strip() or default
    for choice in choices:
        if given.lower() == choice.lower():
            return choice
    raise BusboardError(f"{variable} is {given!r}; set it to {', '.join(choices[:-1])} or {choices[-1]}")


IS_JSON = read_choice("BUSBOARD_LOG_FORMAT", ["text", "json"], "text") == "json"
_level_name = os.environ.get("BUSBOARD_LOG_LEVEL", "").upper()
# Python's other names, such as WARN, are taken too.
LEVEL = logging.getLevelNamesMapping().get(_level_name) or logging.getLevelName(
    read_choice(
        "BUSBOARD_LOG_LEVEL",
        ["DEBUG", "INFO", "WARNING", "ERROR", "CRITICAL"],
        "INFO" if IS_JSON else "WARNING",
    )
)


def event(name: str, **details: object) -> dict[str, Any]:
    """A logging call's `extra`: further keys of the JSON object."""
    return {"details": {"event": name, **details}}


class TextFormatter(logging.Formatter):
    def __init__(self) -> None:
        super().__init__("%(asctime)s %(levelname)s [%(process)d] %(name)s: %(message)s")

    def format(self, record: logging.LogRecord) -> str:
        return without_secrets(super().format(record))


class JsonFormatter(logging.Formatter):
    process_kind = "command"

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": format_time(int(record.created * SECOND_US)),
            "level": record.levelname,
            "process": self.process_kind,
            "host": host_name(),
            "pid": record.process,
            "logger": record.name,
            "component": current_component.get(),
            "message": record.getMessage(),
            "exception": self.formatException(record.exc_info) if record.exc_info else None,
            **getattr(record, "details", {}),
        }
        return json.dumps(
            {key: without_secrets(value) if isinstance(value, str) else value for key, value in line.items()}
        )


LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"chosen": {"()": JsonFormatter if IS_JSON else TextFormatter}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "chosen"}},
    "root": {"handlers": ["stderr"], "level": LEVEL},
    "loggers": {
        **{name: {"level": max(LEVEL, logging.WARNING)} for name in _TALKATIVE},
        "django": {"handlers": [], "level": "ERROR"},
        "django.request": {"filters": ["crashes"]},
        # It reports a lost broker with a traceback for each attempt; the runtime says it once.
        "celery.worker.consumer": {"level": "CRITICAL"},
    },
    "filters": {"crashes": {"()": lambda: lambda record: record.exc_info}},
}


def log_as(process_kind: str) -> None:
    """For a long-running process, from its start: warnings and crashes go to the log too."""
    JsonFormatter.process_kind = process_kind
    logging.config.dictConfig(LOGGING)
    logging.captureWarnings(True)
    crashes = logging.getLogger("portal")
    sys.excepthook = lambda *crash: crashes.critical("the process crashed", exc_info=crash)
    threading.excepthook = lambda crash: crashes.error("a thread crashed", exc_info=crash.exc_value)
