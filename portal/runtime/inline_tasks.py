"""A full Redis takes no task into its queue, yet alerts must go out, and what was deleted must free its memory."""

import logging
import threading

from django.db import connection
from django.utils.module_loading import import_string

logger = logging.getLogger(__name__)

_MOST_AT_ONCE = 16
_running: set[tuple[str, tuple[int, ...]]] = set()
_starting = threading.Lock()


def run_task_here(task: str, *arguments: int) -> None:
    """In a thread, unless it runs already or too many do. Whoever wants it done asks again."""

    def run() -> None:
        try:
            import_string(task)(*arguments)
        except Exception:
            logger.exception("the task %s failed", task)
        finally:
            connection.close()
            _running.discard((task, arguments))

    with _starting:
        if (task, arguments) not in _running and len(_running) < _MOST_AT_ONCE:
            _running.add((task, arguments))
            threading.Thread(target=run, name=task).start()
