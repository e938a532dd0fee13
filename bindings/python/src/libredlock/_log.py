"""A client's events, as records of the logger "libredlock"."""

import logging
import os
import weakref

from ._native import Pointer, create, lib

_logger = logging.getLogger("libredlock")

_RECORDS = {
    lib.REDLOCK_REPORT_ACQUIRED: (logging.DEBUG, "acquired %(name)r after %(duration).3f s"),
    lib.REDLOCK_REPORT_BUSY: (logging.DEBUG, "%(name)r was still busy after %(duration).3f s"),
    lib.REDLOCK_REPORT_RELEASED: (logging.DEBUG, "released %(name)r after %(duration).3f s"),
    lib.REDLOCK_REPORT_LOST: (logging.WARNING, "lost %(name)r after %(duration).3f s: %(reason)s"),
    lib.REDLOCK_REPORT_AWAY: (logging.WARNING, "Redis is away: %(reason)s"),
    lib.REDLOCK_REPORT_BACK: (logging.INFO, "Redis is back after %(duration).3f s"),
}


class Log:
    """It has no thread: events wait in the library until a call ends or a holder learns of a loss."""

    def __init__(self, client: Pointer) -> None:
        self.client = client
        self.observer: Pointer = None
        _logs.add(self)

    def listen(self) -> None:
        """Starts to observe once a record would reach a handler."""
        if self.observer is None and _logger.hasHandlers() and _logger.isEnabledFor(logging.WARNING):
            self.observer = create("observer", self.client)

    def deliver(self) -> None:
        observer = self.observer
        while observer and (report := lib.redlock_observer_next(observer)):
            try:
                level, message = _RECORDS.get(lib.redlock_report_what(report), (0, ""))
                if message and _logger.isEnabledFor(level):
                    from ._records import read_event

                    event = read_event(report)
                    _logger.log(level, message, vars(event), extra={"redlock": event})
            finally:
                lib.redlock_report_free(report)


def _leave_to_parent() -> None:
    for log in _logs:
        log.observer = None


_logs: weakref.WeakSet[Log] = weakref.WeakSet()
os.register_at_fork(after_in_child=_leave_to_parent)
