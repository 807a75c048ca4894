"""Runs inside the user's Paddle interpreter, which need not have graphopt. Imports only Paddle and NumPy.

Reads pickled lists of jobs from standard input, and answers each list with a dict for each job. A job runs in a
forked child, because Paddle can abort, hang or corrupt its heap. Arrays are sent as (dtype, shape, bytes), since
the two sides may have different major versions of NumPy. The answer to a job that failed has the key
"failure", with the name of a `FailureKind` from paddle.py.
"""

import contextlib
import functools
import gc
import multiprocessing
import multiprocessing.connection
import os
import pickle
import re
import signal
import sys
import tempfile
import time
from typing import Any

_MOST_AT_ONCE = 4  # Each holds a copy of the weights.
_WALL_SECONDS_PER_CPU_SECOND = 4  # A deadlock uses no CPU time, so there is a limit on both.
_ONEDNN_KERNEL = re.compile(r",exec,cpu,(\w+),([^,]+),")  # The primitive and its implementation.


def _predictor(job: dict[str, Any]) -> Any:
    from paddle import inference

    config = inference.Config(*job["files"])
    config.disable_glog_info()
    config.set_cpu_math_library_num_threads(1)
    for method, *arguments in job["setting"]:
        getattr(config, method)(*arguments)
    return inference.create_predictor(config)


def _feed(predictor: Any, feeds: dict[str, Any]) -> None:
    for name, (data, lod) in feeds.items():
        handle = predictor.get_input_handle(name)
        handle.copy_from_cpu(data)
        if lod:
            handle.set_lod([list(level) for level in lod])


def _call(predictor: Any, feeds: dict[str, Any]) -> dict[str, Any]:
    _feed(predictor, feeds)
    predictor.run()
    handles = {name: predictor.get_output_handle(name) for name in predictor.get_output_names()}
    return {name: (handle.copy_to_cpu(), handle.lod()) for name, handle in handles.items()}


class _Tracer:
    """Calls a predictor, and notes each tensor that an op writes, with the CPU time since the one before."""

    def __init__(self, job: dict[str, Any]) -> None:
        self._logs_kernels = job["trace"] == "kernels"
        if self._logs_kernels:
            os.environ["ONEDNN_VERBOSE"] = "1"  # It is read once, so a process that logs cannot also be timed.
            with tempfile.TemporaryFile() as log:
                os.dup2(log.fileno(), 1)
        self._predictor = _predictor(job)
        self._predictor.register_output_hook(self._note)
        self.events: list[Any] = []  # The fields of an `Event` from paddle.py, with the least time of any call.

    def __call__(self, feeds: dict[str, Any]) -> dict[str, Any]:
        earlier, self.events = self.events, []
        _feed(self._predictor, feeds)
        self._read_kernels()
        self._start = time.process_time()
        self._predictor.run()
        if len(earlier) == len(self.events):  # A loop that draws random numbers may take more steps, or fewer.
            for old, new in zip(earlier, self.events):
                new[-1] = min(old[-1], new[-1])
        return {}

    def _note(self, type: str, name: str, tensor: Any) -> None:
        seconds = time.process_time() - self._start
        self.events.append([type, name, tuple(tensor.shape), self._read_kernels(), seconds])
        self._start = time.process_time()

    def _read_kernels(self) -> list[tuple[str, str]]:
        """Empty oneDNN's log, and return the kernels that it named."""
        if not self._logs_kernels:
            return []
        text = os.pread(1, os.lseek(1, 0, os.SEEK_CUR), 0).decode(errors="replace")
        os.lseek(1, 0, os.SEEK_SET)
        return _ONEDNN_KERNEL.findall(text)


def _jit_load(job: dict[str, Any]) -> Any:
    """A function from feeds to results. They have no names here, so they are numbered."""
    import paddle

    paddle.disable_static()
    layer = paddle.jit.load(os.path.splitext(job["files"][0])[0])
    layer.eval()

    def call(feeds: dict[str, Any]) -> dict[str, Any]:
        results = layer(*(paddle.to_tensor(data) for data, _ in feeds.values()))
        results = results if isinstance(results, (list, tuple)) else [results]
        return {str(index): (each.numpy(), []) for index, each in enumerate(results)}

    return call


def _ir_for(job: dict[str, Any]) -> Any:
    """Paddle 3 loads a ProgramDesc through `paddle.jit.load` only under its old IR."""
    import paddle

    needs_old = job["setting"] is None and not job["files"][0].endswith(".json")
    return (
        paddle.pir_utils.OldIrGuard()
        if needs_old and not paddle.__version__.startswith("2.")
        else contextlib.nullcontext()
    )


def _run_job(job: dict[str, Any]) -> dict[str, Any]:
    import numpy as np
    from paddle.base import core

    calls = [
        {name: (np.frombuffer(raw, dtype).reshape(shape).copy(), lod) for name, (dtype, shape, raw, lod) in c.items()}
        for c in job["calls"]
    ]
    start = time.process_time()
    tracer = _Tracer(job) if job["trace"] else None
    call = tracer or (_jit_load(job) if job["setting"] is None else functools.partial(_call, _predictor(job)))
    load_seconds = time.process_time() - start
    loaded = core.host_memory_stat_current_value("Allocated", 0)
    outputs = [call(feeds) for feeds in calls]
    times: list[float] = []
    while job["time_for"] and (len(times) < 3 or sum(times) < job["time_for"]):
        start = time.process_time()
        call(calls[-1])
        times.append(time.process_time() - start)
    return {
        "outputs": [{name: (d.dtype.name, d.shape, d.tobytes(), lod) for name, (d, lod) in o.items()} for o in outputs],
        "load_seconds": load_seconds,
        "call_seconds": min(times, default=0.0),
        "peak_bytes": core.host_memory_stat_peak_value("Allocated", 0) - loaded,
        "total_seconds": time.process_time(),
        "events": tracer.events if tracer else [],
    }


def _child_main(job: dict[str, Any], pipe: Any) -> None:
    if not job["time_for"]:  # The timer makes the CPU clock too coarse for timing.
        signal.signal(signal.SIGPROF, signal.SIG_DFL)
        signal.setitimer(signal.ITIMER_PROF, job["timeout"])
    try:
        with _ir_for(job):
            pipe.send(_run_job(job))
    except Exception as error:
        lines = [line.strip() for line in str(error).splitlines() if line.strip()]
        cause = next((line for line in reversed(lines) if "Error" in line), " ".join(lines[-2:]))
        pipe.send({"failure": "RAISED", "detail": cause[:300]})


class _Child:
    def __init__(self, job: dict[str, Any]) -> None:
        self.pipe, writer = multiprocessing.Pipe(duplex=False)
        self.deadline = time.monotonic() + _WALL_SECONDS_PER_CPU_SECOND * job["timeout"]
        self._process = multiprocessing.get_context("fork").Process(target=_child_main, args=(job, writer), daemon=True)
        self._process.start()
        writer.close()

    def finish(self) -> Any:
        try:
            return self.pipe.recv() if self.pipe.poll() else {"failure": "HUNG"}
        except (EOFError, OSError):
            self._process.join(1)
            return {"failure": "HUNG" if self._process.exitcode == -signal.SIGPROF else "CRASHED"}
        finally:
            self._process.kill()
            self._process.join()
            self.pipe.close()


def _run_all(jobs: list[dict[str, Any]]) -> list[Any]:
    answers: dict[int, Any] = {}
    running: dict[int, _Child] = {}
    while len(answers) < len(jobs):
        index = len(answers) + len(running)
        if index < len(jobs) and len(running) < min(_MOST_AT_ONCE, os.cpu_count() or 1):
            running[index] = _Child(jobs[index])
            continue
        patience = min(child.deadline for child in running.values()) - time.monotonic()
        ready = multiprocessing.connection.wait([child.pipe for child in running.values()], max(patience, 0))
        for index, child in list(running.items()):
            if child.pipe in ready or child.deadline <= time.monotonic():
                answers[index] = running.pop(index).finish()
    return [answers[index] for index in range(len(jobs))]


def main() -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Paddle prints to standard output.
    os.environ.update(OMP_NUM_THREADS="1", MKL_NUM_THREADS="1", GLOG_minloglevel="3")
    del sys.path[0]  # This file's folder. Its paddle.py would shadow the real package.
    gc.disable()  # Collecting slows the import, and makes each child copy the pages that it shares.
    import paddle

    gc.freeze()
    gc.enable()
    answer: Any = paddle.__version__
    while True:
        pickle.dump(answer, answers, protocol=4)
        answers.flush()
        try:
            jobs = pickle.load(sys.stdin.buffer)
        except EOFError:
            os._exit(0)  # Paddle's own shutdown is slow.
        answer = _run_all(jobs)


if __name__ == "__main__":
    main()
