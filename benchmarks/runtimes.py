"""Loads a model folder on each runtime that a user might choose, on one thread and in float32.

Each loader returns a function from feeds by name to the list of outputs. This file needs no graphopt, and runs on
Python 3.7, which Paddle Lite needs. As a program, it serves `consumers.Consumer`.
"""

import importlib
import json
import multiprocessing
import os
import sys
import warnings
from pathlib import Path

os.environ.update(OMP_NUM_THREADS="1", MKL_NUM_THREADS="1", GLOG_minloglevel="3", ORT_DISABLE_TELEMETRY="1")
warnings.filterwarnings("ignore", "No ccache found")
sys.modules["openvino_telemetry"] = None  # OpenVINO reports each import, unless it cannot import this.

OPSET = 16
PATIENCE = 120  # seconds


def files(folder):
    """The program, and the combined weights if there are any."""
    folder = Path(folder)
    programs = [path for path in folder.glob("*.json") if path.with_suffix(".pdiparams").exists()]
    program = next(iter(sorted(folder.glob("*.pdmodel")) + sorted(programs)), folder / "__model__")
    candidates = program.with_suffix(".pdiparams"), folder / "__params__", folder / "params"
    return program, next((path for path in candidates if path.exists()), None)


def convert_to_onnx(folder):
    """The ONNX model's bytes. Given a file to write, paddle2onnx 2 would pip-install tools to simplify it with."""
    import paddle2onnx

    program, params = files(folder)
    return paddle2onnx.export(str(program), str(params or ""), opset_version=OPSET, verbose=False)


def load_onnxruntime(model):
    """`model` is a path or bytes."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    return lambda feeds: session.run(None, {each.name: feeds[each.name] for each in session.get_inputs()})


def load_onnx(folder):
    return load_onnxruntime(convert_to_onnx(folder))


def load_openvino(folder):
    program = files(folder)[0]
    return load_openvino_file(program if program.suffix else folder)


def load_openvino_file(path):
    """A ProgramDesc or an ONNX model."""
    import openvino

    settings = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1, "ENABLE_CPU_PINNING": False}
    model = openvino.Core().compile_model(str(path), "CPU", settings)
    inputs = [(each, name) for each in model.inputs for name in each.get_names()]
    return lambda feeds: list(model({each: feeds[name] for each, name in inputs if name in feeds}).values())


def load_lite(folder):
    import tempfile

    from paddlelite import lite

    program, params = files(folder)
    opt, config = lite.Opt(), lite.MobileConfig()
    if params:
        opt.set_model_file(str(program))
        opt.set_param_file(str(params))
    else:
        opt.set_model_dir(str(folder))
    with tempfile.TemporaryDirectory() as scratch:
        opt.set_valid_places("x86")
        opt.set_model_type("naive_buffer")
        opt.set_optimize_out(f"{scratch}/model")
        opt.run()
        config.set_model_from_buffer(Path(scratch, "model.nb").read_bytes())

    def run(feeds):
        predictor = lite.create_paddle_predictor(config)  # On x86, a convolution corrupts the heap if its input grows.
        for name, data in feeds.items():
            predictor.get_input_by_name(name).from_numpy(data)
        predictor.run()
        # Each array is a view of the predictor's memory.
        return [predictor.get_output(index).numpy().copy() for index in range(len(predictor.get_output_names()))]

    return run


def load_paddle(folder):
    """Under PaddleOCR 3's settings."""
    from paddle import inference

    program, params = files(folder)
    config = inference.Config(str(program), str(params)) if params else inference.Config(str(folder))
    config.disable_glog_info()
    config.set_cpu_math_library_num_threads(1)
    config.enable_mkldnn()
    config.set_mkldnn_cache_capacity(10)
    config.enable_new_ir(True)
    config.enable_new_executor(True)
    config.set_optimization_level(3)
    config.enable_memory_optim()
    predictor = inference.create_predictor(config)

    def run(feeds):
        for name, data in feeds.items():
            predictor.get_input_handle(name).copy_from_cpu(data)
        predictor.run()
        return [predictor.get_output_handle(name).copy_to_cpu() for name in predictor.get_output_names()]

    return run


# Each one's package, and its loader.
CONSUMERS = {
    "onnx": ("paddle2onnx", load_onnx),
    "openvino": ("openvino", load_openvino),
    "lite": ("paddlelite.lite", load_lite),
}


def _run_job(load, folder, scratch):
    """Answer each in*.npz of `scratch` with an out*.npz, from one loaded model."""
    import numpy as np

    with open(f"{scratch}/log", "w") as log:
        for stream in (1, 2):
            os.dup2(log.fileno(), stream)
    run = load(folder)
    for path in sorted(Path(scratch).glob("in*.npz")):
        np.savez(path.with_name(f"out{path.name[2:]}"), *run(dict(np.load(path))))


def serve(consumer):
    """Run each job in a fork, as a consumer may abort or hang, and print the fork's exit status."""
    package, load = CONSUMERS[consumer]
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    importlib.import_module(package)
    for line in sys.stdin:
        child = multiprocessing.get_context("fork").Process(target=_run_job, args=(load, *json.loads(line)))
        child.start()
        child.join(PATIENCE)
        child.kill()
        child.join()
        print(child.exitcode, file=answers, flush=True)


if __name__ == "__main__":
    serve(sys.argv[1])
