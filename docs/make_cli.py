"""Print docs/cli.md from the commands' own help."""

import os
import subprocess
import sys

NORMS = ["batch", "instance", "layer", "unit", "softmax", "adain"]
COMMANDS = [
    "",
    "fit",
    "apply",
    "show",
    "check",
    "merge",
    "export",
    "norm",
    *(f"norm {n}" for n in NORMS),
]

print("# Command reference\n\nGenerated from `--help` by `python docs/make_cli.py > docs/cli.md`.")
for command in COMMANDS:
    text = subprocess.check_output(
        [sys.executable, "-m", "normcli", *command.split(), "--help"],
        env={**os.environ, "COLUMNS": "100"},
        text=True,
    )
    print(f"\n## {f'normcli {command}'.strip()}\n\n```text\n{text.rstrip()}\n```")
