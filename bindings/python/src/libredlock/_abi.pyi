# The module is made from redlock.h by declare.py.
from typing import Any

ffi: Any
