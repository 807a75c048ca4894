"""The package and the example plugin, built and installed away from the checkout."""

import os
import shutil
import subprocess
import sys
import sysconfig

import pytest
from commandline import CONVNET, EXAMPLES, ROOT, copy_example, spawn
from harness import save

OFFLINE = ("--no-deps", "--no-build-isolation", "--no-index", "--quiet")
GAINS = "feed x: float32[-1,4]\na = gain(x) {decibels=3.0}\ny = gain(a) {decibels=-9.0}\nfetch y"
BROKEN_PLUGINS = {
    "import absent_module": "No module named 'absent_module'",
    "PASSES = [": "never closed",
    "PASSES = [42]": "42 is not a Pass",
    "from graphopt.pipeline import Pass\nPASSES = Pass('strip-debug', '')": "already a pass named strip-debug",
    "from graphopt.pipeline import Pass\nPASSES = Pass('mine', '', after='nothing')": "no pass named nothing",
}


def pip(*arguments):
    spawn(*arguments, *OFFLINE, launcher=("-m", "pip"))


@pytest.fixture
def sources(tmp_path):
    copy = tmp_path / "sources"
    for name in ("graphopt", "passes"):
        shutil.copytree(ROOT / name, copy / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, copy)
    return copy


def check_installed(requirement, folder):
    site = folder / "site"
    pip("install", "--no-compile", "--target", site, requirement)
    assert {path.name for path in site.glob("*") if "-" not in path.name} == {"bin", "graphopt", "graphopt_passes"}
    # With -S the dependencies are in reach, but no editable install is.
    path = os.pathsep.join([str(site), sysconfig.get_path("purelib")])
    options = {"launcher": ("-S", site / "bin/graphopt"), "env": {"PYTHONPATH": path}, "cwd": folder}
    assert "inplace-reuse" in spawn("list-passes", **options).out
    copy_example(CONVNET, folder)
    assert "passed" in spawn("optimize", "convnet", "--runtime", "builtin", "--report", "r.html", **options).out


def test_wheel(sources, tmp_path):
    pip("wheel", sources, "--wheel-dir", tmp_path)
    check_installed(next(tmp_path.glob("*.whl")), tmp_path)


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_git_url(sources, tmp_path):
    for command in ("init", "add .", "-c user.name=Test -c user.email=test@example.com commit -m Sources"):
        subprocess.run(["git", *command.split()], cwd=sources, check=True, capture_output=True)
    check_installed(f"git+{sources.as_uri()}", tmp_path)


def test_example_plugin(tmp_path):
    pip("install", "--target", tmp_path / "site", shutil.copytree(EXAMPLES / "plugin", tmp_path / "plugin"))
    env = {"PYTHONPATH": str(tmp_path / "site")}
    names = [each["name"] for each in spawn("list-passes", "--json", env=env).json]
    assert names[names.index("buffer-elision") + 1] == "merge-gains"
    model = save(GAINS, tmp_path)[0]
    flags = ("--runtime", "builtin", "--require-verified", "--dump-after", "merge-gains")
    assert "y = gain(x) {decibels=-6.0}" in spawn("optimize", model, *flags, env=env).out
    assert "passed" in spawn("verify", model, tmp_path / "model.opt", "--runtime", "builtin", env=env).out


@pytest.mark.parametrize(("code", "cause"), BROKEN_PLUGINS.items())
def test_broken_plugin_is_named(code, cause, tmp_path):
    (tmp_path / "faulty.py").write_text(code)
    (info := tmp_path / "faulty_package-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: faulty-package\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[graphopt.passes]\nshaky = faulty:PASSES\n")
    (line,) = spawn("list-passes", env={"PYTHONPATH": str(tmp_path)}, status=2).err.splitlines()
    assert "plugin shaky" in line and cause in line and "uninstall faulty-package" in line


def test_pipeline_exports_optimizes_and_gates(tmp_path):
    env = os.environ | {"PATH": os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])}
    done = subprocess.run([EXAMPLES / "pipeline/run.sh"], cwd=tmp_path, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done
    report = (tmp_path / "build/report.md").read_text()
    assert "Verification passed on paddle" in report and "pdiparams.info" not in report
    deployed = tmp_path / "build/deploy/model.json"
    assert "Latency" in spawn("bench", deployed, deployed, "--setting", "paddleocr").out


@pytest.mark.parametrize("script", sorted(EXAMPLES.glob("make_*.py")), ids=lambda path: path.name)
def test_example_models_are_what_their_scripts_write(script, tmp_path):
    spawn(tmp_path, launcher=(script,))
    made = {path.relative_to(tmp_path): path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    assert made and made == {path: (EXAMPLES / path).read_bytes() for path in made}
