"""Run strict mypy on the source as it is installed, with the four folders as one package."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

root = Path(__file__).resolve().parent.parent
with tempfile.TemporaryDirectory() as folder:
    package = Path(folder, "sqlvec")
    skip = shutil.ignore_patterns("__pycache__")
    shutil.copytree(root / "sqlvec", package, ignore=skip)
    for name in ("storage", "index", "repl"):
        shutil.copytree(root / name, package / name, ignore=skip)
    options = ["--config-file", root / "pyproject.toml", "--cache-dir", root / ".mypy_cache"]
    command = [sys.executable, "-m", "mypy", *options, *(sys.argv[1:] or ["sqlvec"])]
    sys.exit(subprocess.run(command, cwd=folder, check=False).returncode)
