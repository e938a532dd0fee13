"""What the library tells of locks. Times are seconds, and None is what is not known or not set.

Later releases may add fields to the records, which is why they are built by keyword only, and members to the enums.
"""

from dataclasses import dataclass
from enum import Enum

from ._native import Pointer, decode, ffi, lib, text


class _Word(str, Enum):
    def __str__(self) -> str:
        return str(self.value)


class Kind(_Word):
    """What is at a name. A foreign key is another library's lock, or other data. Later releases may add more."""

    FREE = "free"
    EXCLUSIVE = "exclusive"
    SHARED = "shared"
    FOREIGN = "foreign"


class HolderState(_Word):
    """Why a holder has its name. Later releases may add more."""

    HOLDING = "holding"
    RESERVED = "reserved"
    UNATTENDED = "unattended"
    AT_LEAST = "at-least"


class EventKind(_Word):
    """What happened. Later releases may add more."""

    ACQUIRED = "acquired"
    BUSY = "busy"
    RELEASED = "released"
    LOST = "lost"
    AWAY = "away"
    BACK = "back"


KINDS = {getattr(lib, f"REDLOCK_KIND_{kind.name}"): kind for kind in Kind}
_STATES = {getattr(lib, f"REDLOCK_HOLDER_{state.name}"): state for state in HolderState}
EVENT_KINDS = {getattr(lib, f"REDLOCK_REPORT_{kind.name}"): kind for kind in EventKind}


@dataclass(frozen=True, kw_only=True)
class Key:
    """A name's whole key in Redis, with the URL's prefix."""

    key: str
    fence: int | None


@dataclass(frozen=True, kw_only=True)
class Holder:
    host: str
    pid: int
    ttl: float
    label: str | None
    held: float | None
    permits: int
    state: HolderState


@dataclass(frozen=True, kw_only=True)
class Waiter:
    host: str
    pid: int
    label: str | None
    mode: Kind
    waited: float | None


@dataclass(frozen=True, kw_only=True)
class Info:
    """A name at one moment. `waiters` counts the whole queue, and `queue` has its first 100."""

    name: str
    kind: Kind
    ttl: float | None
    limit: int | None
    permits: int
    waiters: int
    holders: tuple[Holder, ...]
    queue: tuple[Waiter, ...]


@dataclass(frozen=True, kw_only=True)
class Counters:
    acquired: int
    busy: int
    lost: int
    renewed: int
    errors: int
    waited: float


@dataclass(frozen=True, kw_only=True)
class Event:
    """A log record's attribute `redlock`. `missed` counts the earlier ones that a full queue dropped."""

    kind: EventKind
    name: str
    label: str
    duration: float
    reason: str
    missed: int


def _seconds(milliseconds: int) -> float | None:
    return milliseconds / 1000 if milliseconds >= 0 else None


def read_keys(lock: Pointer) -> tuple[Key, ...]:
    return tuple(
        Key(key=text(lib.redlock_lock_key, lock, at) or "", fence=lib.redlock_lock_key_fence(lock, at) or None)
        for at in range(lib.redlock_lock_keys(lock))
    )


def _read_holder(info: Pointer, at: int) -> Holder:
    return Holder(
        host=decode(ffi.string(lib.redlock_info_holder_host(info, at))),
        pid=lib.redlock_info_holder_pid(info, at),
        ttl=lib.redlock_info_holder_ttl_ms(info, at) / 1000,
        label=text(lib.redlock_info_holder_label, info, at),
        held=_seconds(lib.redlock_info_holder_held_ms(info, at)),
        permits=lib.redlock_info_holder_permits(info, at),
        state=_STATES.get(lib.redlock_info_holder_state(info, at), HolderState.HOLDING),
    )


def _read_waiter(info: Pointer, at: int) -> Waiter:
    return Waiter(
        host=decode(ffi.string(lib.redlock_info_waiter_host(info, at))),
        pid=lib.redlock_info_waiter_pid(info, at),
        label=text(lib.redlock_info_waiter_label, info, at),
        mode=KINDS[lib.redlock_info_waiter_mode(info, at)],
        waited=_seconds(lib.redlock_info_waiter_waited_ms(info, at)),
    )


def read_info(info: Pointer) -> Info:
    return Info(
        name=text(lib.redlock_info_name, info) or "",
        kind=KINDS[lib.redlock_info_kind(info)],
        ttl=_seconds(lib.redlock_info_ttl_ms(info)),
        limit=lib.redlock_info_limit(info) or None,
        permits=lib.redlock_info_permits(info),
        waiters=lib.redlock_info_waiters(info),
        holders=tuple(_read_holder(info, at) for at in range(lib.redlock_info_holders(info))),
        queue=tuple(_read_waiter(info, at) for at in range(lib.redlock_info_queue(info))),
    )


def read_counters(client: Pointer) -> Counters:
    acquired, busy, lost, renewed, errors, waited = (
        lib.redlock_client_counter(client, getattr(lib, f"REDLOCK_COUNTER_{name}"))
        for name in ("ACQUIRED", "BUSY", "LOST", "RENEWED", "ERRORS", "WAITED_MS")
    )
    return Counters(acquired=acquired, busy=busy, lost=lost, renewed=renewed, errors=errors, waited=waited / 1000)


def read_event(report: Pointer) -> Event:
    return Event(
        kind=EVENT_KINDS[lib.redlock_report_what(report)],
        name=text(lib.redlock_report_name, report) or "",
        label=text(lib.redlock_report_label, report) or "",
        duration=lib.redlock_report_duration_us(report) / 1e6,
        reason=decode(ffi.string(lib.redlock_report_reason(report))),
        missed=lib.redlock_report_missed(report),
    )
