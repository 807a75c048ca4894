"""Runs inside the user's Paddle interpreter, which need not have graphopt. Imports only Paddle and NumPy.

Reads pickled jobs from standard input, one at a time, and answers each with a pickled dict. Each job runs in a
forked child, because Paddle can abort, hang or corrupt its heap. Arrays are sent as (dtype, shape, bytes), since
the two sides may have different major versions of NumPy. The answer to a job that failed has the key
"failure", with the name of a `FailureKind` from paddle.py.
"""

import multiprocessing
import os
import pickle
import sys
import time
from typing import Any


def _predictor(job: dict[str, Any]) -> Any:
    from paddle import inference

    config = inference.Config(*job["files"])
    config.disable_glog_info()
    config.set_cpu_math_library_num_threads(1)
    for method, *arguments in job["setting"]:
        getattr(config, method)(*arguments)
    return inference.create_predictor(config)


def _call(predictor: Any, feeds: dict[str, Any]) -> dict[str, Any]:
    for name, (data, lod) in feeds.items():
        handle = predictor.get_input_handle(name)
        handle.copy_from_cpu(data)
        if lod:
            handle.set_lod([list(level) for level in lod])
    predictor.run()
    handles = {name: predictor.get_output_handle(name) for name in predictor.get_output_names()}
    return {name: (handle.copy_to_cpu(), handle.lod()) for name, handle in handles.items()}


def _run_job(job: dict[str, Any]) -> dict[str, Any]:
    import numpy as np
    from paddle.base import core

    calls = [
        {name: (np.frombuffer(raw, dtype).reshape(shape).copy(), lod) for name, (dtype, shape, raw, lod) in c.items()}
        for c in job["calls"]
    ]
    start = time.process_time()
    predictor = _predictor(job)
    load_seconds = time.process_time() - start
    loaded = core.host_memory_stat_current_value("Allocated", 0)
    outputs = [_call(predictor, feeds) for feeds in calls]
    times: list[float] = []
    while job["time_for"] and (len(times) < 3 or sum(times) < job["time_for"]):
        start = time.process_time()
        _call(predictor, calls[-1])
        times.append(time.process_time() - start)
    return {
        "outputs": [{name: (d.dtype.name, d.shape, d.tobytes(), lod) for name, (d, lod) in o.items()} for o in outputs],
        "load_seconds": load_seconds,
        "call_seconds": min(times, default=0.0),
        "peak_bytes": core.host_memory_stat_peak_value("Allocated", 0) - loaded,
    }


def _child_main(job: dict[str, Any], pipe: Any) -> None:
    try:
        pipe.send(_run_job(job))
    except Exception as error:
        lines = [line.strip() for line in str(error).splitlines() if line.strip()]
        cause = next((line for line in reversed(lines) if "Error" in line), " ".join(lines[-2:]))
        pipe.send({"failure": "RAISED", "detail": cause[:300]})


def _run_in_child(job: dict[str, Any]) -> Any:
    reader, writer = multiprocessing.Pipe(duplex=False)
    child = multiprocessing.get_context("fork").Process(target=_child_main, args=(job, writer), daemon=True)
    child.start()
    writer.close()
    try:
        return reader.recv() if reader.poll(job["timeout"]) else {"failure": "HUNG"}
    except EOFError:
        return {"failure": "CRASHED"}
    finally:
        child.kill()
        child.join()


def main() -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Paddle prints to standard output.
    os.environ.update(OMP_NUM_THREADS="1", MKL_NUM_THREADS="1", GLOG_minloglevel="3")
    del sys.path[0]  # This file's folder. Its paddle.py would shadow the real package.
    import paddle

    answer = paddle.__version__
    while True:
        pickle.dump(answer, answers, protocol=4)
        answers.flush()
        try:
            job = pickle.load(sys.stdin.buffer)
        except EOFError:
            os._exit(0)  # Paddle's own shutdown is slow.
        answer = _run_in_child(job)


if __name__ == "__main__":
    main()
