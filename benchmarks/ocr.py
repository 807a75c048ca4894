"""Reads a page with OCR clients, before and after their models are optimized, and prints a Markdown table.

usage: ocr.py [--paddleocr PYTHON DETECTOR RECOGNIZER]... [--rapidocr PYTHON DETECTOR RECOGNIZER]...

Each PYTHON has that client: paddleocr 3, or rapidocr-paddle. Linux only.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import graphopt

COLUMNS = ("Client", "Models", "Page, ms", "Speed-up", "Peak RSS, MiB", "Text")
TARGETS = {"paddleocr": "paddleocr", "rapidocr": "cpu"}


def read_page(python, client, folders):
    """None if the client raises or crashes."""
    command = [python, Path(__file__).with_name("read_page.py"), client, *folders]
    done = subprocess.run(command, capture_output=True, text=True)
    return None if done.returncode else json.loads(done.stdout.splitlines()[-1])


def measure(client, python, folders, scratch):
    outputs = [scratch / name for name in ("detector", "recognizer")]
    for folder, output in zip(folders, outputs):
        graphopt.optimize(folder, target=TARGETS[client], verify=False, bench=False).save(output)
    models = ", ".join(Path(folder).name for folder in folders)
    before, after = (read_page(python, client, each) for each in (folders, outputs))
    if not before and client == "paddleocr":
        before, models = read_page(python, "paddleocr-no-onednn", folders), f"{models}; the originals need oneDNN off"
    if not (before and after):
        sys.exit(f"{client} fails on the {'optimized' if before else 'original'} models. Run read_page.py to see why.")
    return (
        f"{client} on Paddle {after['paddle']}",
        models,
        f"{before['seconds'] * 1000:.0f} → {after['seconds'] * 1000:.0f}",
        f"{before['seconds'] / after['seconds']:.2f}",
        f"{before['mib']:.0f} → {after['mib']:.0f}",
        f"the same {len(after['lines'])} lines" if after["lines"] == before["lines"] else "DIFFERENT",
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for client in TARGETS:
        parser.add_argument(f"--{client}", nargs=3, action="append", default=[], metavar=("PYTHON", "DET", "REC"))
    args = vars(parser.parse_args())
    print(f"| {' | '.join(COLUMNS)} |\n{'|---' * len(COLUMNS)}|")
    for client, runs in args.items():
        for python, *folders in runs:
            with tempfile.TemporaryDirectory() as scratch:
                print(f"| {' | '.join(measure(client, python, folders, Path(scratch)))} |", flush=True)


if __name__ == "__main__":
    main()
