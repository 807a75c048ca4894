"""Writes summary.svg: what `graphopt optimize` prints for the example export. It needs Paddle 3.

usage: make_summary.py
"""

import io
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from rich.console import Console
from rich.text import Text

COMMAND = "graphopt optimize build/exported"
DOCS = Path(__file__).parent

with tempfile.TemporaryDirectory() as folder:
    subprocess.run(
        [sys.executable, DOCS.parent / "examples/pipeline/export.py", f"{folder}/build/exported/model"], check=True
    )
    env = os.environ | {"FORCE_COLOR": "1", "NO_COLOR": "", "TERM": "xterm", "COLUMNS": "80"}
    output = subprocess.check_output([sys.executable, "-m", *COMMAND.split()], cwd=folder, env=env, text=True)

console = Console(record=True, width=80, file=io.StringIO())
console.print(Text(f"$ {COMMAND}", "bold"), Text.from_ansi(output.rstrip()), sep="\n")
svg = console.export_svg(title="graphopt", unique_id="summary")
# Without its web fonts and its link, the picture names no host.
(DOCS / "summary.svg").write_text(re.sub(r"\s*(@font-face \{.*?\}|<!--.*?-->)", "", svg, flags=re.DOTALL), "utf-8")
