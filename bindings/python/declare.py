"""Usage: declare.py MODULE. Writes redlock.h's declarations as a module that loads without parsing C."""

import re
import sys
from pathlib import Path

import cffi

HEADER = Path(__file__).resolve().parents[2] / "include/redlock.h"

if __name__ == "__main__":
    for_c = re.sub(r"(?ms)^#ifdef __cplusplus.*?^#endif.*?$", "", HEADER.read_text())
    ffi = cffi.FFI()
    ffi.cdef(re.sub(r"(?m)^#.*", "", for_c))
    ffi.set_source("libredlock._abi", None)  # None selects the ABI mode.
    ffi.emit_python_code(sys.argv[1])
