"""One exception for each of the library's answers."""


class RedlockError(Exception):
    """The base of all that libredlock raises."""


class BusyError(RedlockError):
    """Someone else holds the lock, and the wait ran out."""


class LostError(RedlockError):
    """This handle no longer holds the lock. Stop the work that it guards."""


class UnavailableError(RedlockError):
    """Redis is out of reach, or refused."""


class InvalidError(RedlockError, ValueError):
    """An argument or the URL is wrong. Trying again will not help."""


class InternalError(RedlockError):
    """A defect in the library, or the system denied it a thread or a descriptor."""
