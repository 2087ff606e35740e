"""Starts a node, and runs the scenarios in its network."""

import subprocess
import sys
import tempfile
from pathlib import Path

from node import HERE, prepare, started

with tempfile.TemporaryDirectory(prefix="avp-node-") as work:
    folder = prepare(Path(work))
    with started(folder) as process:
        enter = ["nsenter", f"--target={process}", "--net"]
        status = subprocess.call([*enter, sys.executable, HERE / "scenarios.py", folder])
sys.exit(status)
