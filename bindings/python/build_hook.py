"""Puts the shared library and its declarations in the wheel.

It builds this machine's library with make, unless WHEEL_LIBRARY names one. WHEEL_PLATFORM is then its tag.
"""

import os
import re
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class Hook(BuildHookInterface):  # type: ignore[type-arg]  # Its parameters differ between releases.
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            raise RuntimeError("libredlock has no editable install, since the library is built; leave out -e")
        root = Path(self.root)
        library = root / (os.environ.get("WHEEL_LIBRARY") or self._build_library())
        declarations = root / "build/python/_abi.py"
        declarations.parent.mkdir(parents=True, exist_ok=True)
        subprocess.run([sys.executable, root / "bindings/python/declare.py", declarations], check=True)

        platform = os.environ.get("WHEEL_PLATFORM") or re.sub(r"[-.]", "_", sysconfig.get_platform())
        # cffi calls the library at run time, so one wheel serves every Python.
        build_data["tag"] = f"py3-none-{platform}"
        build_data["pure_python"] = False
        build_data["force_include"] |= {str(file): f"libredlock/{file.name}" for file in (library, declarations)}

    def _build_library(self) -> str:
        make = ["make", "-s", "--no-print-directory", "python-library"]
        return subprocess.run(make, cwd=self.root, check=True, text=True, stdout=subprocess.PIPE).stdout.split()[-1]
