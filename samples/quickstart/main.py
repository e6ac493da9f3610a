"""One process tells the agent some things and exits. A second, with only the SQLite file, asks about them."""

import subprocess
import sys
import tempfile
from pathlib import Path

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for step in ("tell", "ask"):
            command = [sys.executable, "-m", "quickstart.steps", step, Path(folder, "memory.db")]
            if status := subprocess.call(command, cwd=Path(__file__).resolve().parents[1]):
                sys.exit(status)
