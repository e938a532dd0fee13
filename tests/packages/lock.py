"""Usage: python lock.py URL, where the package is installed."""

import sys
from pathlib import Path

import libredlock

with libredlock.Client(sys.argv[1]).lock("order:42", ttl=60) as lock:
    is_bundled = str(Path(libredlock.__file__).with_name("libredlock.so.1")) in Path("/proc/self/maps").read_text()
    print(f"holding {lock.name}" if is_bundled else "another library was loaded")
