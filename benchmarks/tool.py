"""Times graphopt itself, whole process, beside Paddle's and Paddle Lite's optimizers. Prints Markdown tables.

usage: tool.py [--exporter PYTHON] [--lite PYTHON] [--large] [FOLDER...]

Each FOLDER holds a .pdmodel and its .pdiparams. The exporter is an interpreter with Paddle 2.6, and adds an LSTM
unrolled over 512 steps. --large adds programs of 10,000 and 100,000 ops, and 3 GiB of weights. Linux only.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import synthetic

GRAPHOPT = str(Path(sys.executable).with_name("graphopt"))
PADDLE = """
import sys
from paddle import inference
config = inference.Config(*sys.argv[1:3])
config.set_optim_cache_dir(sys.argv[3])
config.enable_save_optim_model(True)
inference.create_predictor(config)
"""
LITE = """
import sys
from paddlelite import lite
opt = lite.Opt()
opt.set_model_file(sys.argv[1])
opt.set_param_file(sys.argv[2])
opt.set_valid_places("x86")
opt.set_optimize_out(sys.argv[3])
opt.run()
"""
API = "import sys, graphopt; graphopt.optimize(sys.argv[1], verify=False, bench=False).save(sys.argv[2])"
PATIENCE = 120  # seconds


def run_once(command):
    """Seconds, and the peak MiB of memory that is not a mapped file. None if it fails or takes too long."""
    start, peak = time.perf_counter(), 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            if time.perf_counter() - start > PATIENCE:
                process.kill()
            lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
            peak = max([peak, *(int(line.split()[1]) for line in lines if line.startswith("RssAnon"))])
            time.sleep(0.003)
    return (time.perf_counter() - start, peak / 1024) if process.returncode in (0, 1) else None


def best(*command):
    runs = [run_once(command)]
    while runs[-1] and len(runs) < 5 and sum(seconds for seconds, _ in runs) < 5:
        runs.append(run_once(command))
    return "{:.2f} s, {:.0f} MiB".format(*min(runs)) if runs[-1] else f"fails, or over {PATIENCE} s"


def commands(folder, out, lite):
    program = next(folder.glob("*.pdmodel"))
    files, optimize = (program, program.with_suffix(".pdiparams")), (GRAPHOPT, "optimize", folder, "-o", out)
    yield "`optimize --no-verify --no-bench`", (*optimize, "--no-verify", "--no-bench")
    if files[1].stat().st_size > 2**30:
        yield "`cp`", ("cp", files[1], out.with_name("copy"))
    else:
        yield "`optimize --runtime builtin`", (*optimize, "--runtime", "builtin")
        reports = (f"--report={out}.{suffix}" for suffix in ("json", "html"))
        yield (
            "`optimize --no-verify --no-bench`, with JSON and HTML",
            (*optimize, "--no-verify", "--no-bench", *reports),
        )
        yield "`verify --runtime builtin`", (GRAPHOPT, "verify", folder, out, "--runtime", "builtin")
    yield "Python API, unverified", (sys.executable, "-c", API, folder, out)
    yield "`inspect`", (GRAPHOPT, "inspect", folder)
    yield "`diff`", (GRAPHOPT, "diff", folder, out)
    if folder.parent.name != "synthetic":
        yield "Paddle's `enable_save_optim_model`", (sys.executable, "-c", PADDLE, *files, out.with_name("paddle"))
        if lite:
            yield "Paddle Lite's `opt`", (lite, "-c", LITE, *files, out.with_name("lite"))


def inputs(args, scratch):
    yield from args.folders
    if args.exporter:
        script = Path(__file__).with_name("recurrent_models.py")
        subprocess.run([args.exporter, script, scratch, "64", "512", "lstm_cell_unrolled"], check=True)
        yield scratch / "lstm_cell_unrolled"
    if args.large:
        sizes = [(make, ops) for make in (synthetic.deep, synthetic.wide) for ops in (10_000, 100_000)]
        for make, size in [*sizes, (synthetic.heavy, 3)]:
            yield synthetic.save(make(size), scratch / "synthetic" / f"{make.__name__} {size}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--exporter", help="an interpreter with Paddle 2.6")
    parser.add_argument("--lite", help="an interpreter with paddlelite")
    parser.add_argument("--large", action="store_true")
    parser.add_argument("folders", nargs="*", metavar="FOLDER", type=Path)
    args = parser.parse_args()
    print(f"`--help`: {best(GRAPHOPT, '--help')}. `list-passes`: {best(GRAPHOPT, 'list-passes')}.")
    with tempfile.TemporaryDirectory() as scratch:
        for folder in inputs(args, Path(scratch)):
            print(f"\n| {folder.name} | |\n|---|---|")
            for label, command in commands(folder, Path(scratch, "outputs", "model"), args.lite):
                print(f"| {label} | {best(*command)} |", flush=True)
            shutil.rmtree(Path(scratch, "outputs"))


if __name__ == "__main__":
    main()
