"""Run strict mypy and import-linter on the source as it is installed: four folders, one package."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

root = Path(__file__).resolve().parent.parent
config = root / "pyproject.toml"
commands = [
    ["-m", "mypy", "--config-file", config, "--cache-dir", root / ".mypy_cache", "sqlvec"],
    ["-c", "from importlinter.cli import lint_imports_command as run; run()", config, "--no-logo"],
]
with tempfile.TemporaryDirectory() as folder:
    package = Path(folder, "sqlvec")
    skip = shutil.ignore_patterns("__pycache__")
    shutil.copytree(root / "sqlvec", package, ignore=skip)
    for name in ("storage", "index", "repl"):
        shutil.copytree(root / name, package / name, ignore=skip)
    codes = [subprocess.call([sys.executable, *command], cwd=folder) for command in commands]
sys.exit(any(codes))
