"""Runs inside the user's Paddle interpreter, which need not have graphopt. Imports only Paddle and NumPy.

Reads pickled requests from standard input: a list of jobs, and the terms of a race or None. It answers with a dict for
each job. A job runs in a forked child, because Paddle can abort, hang or corrupt its heap. Arrays are sent as (dtype,
shape, bytes), since the two sides may have different major versions of NumPy. The answer to a job that failed has the
key "failure", with the name of a `FailureKind` from paddle.py.
"""

import contextlib
import functools
import gc
import multiprocessing
import multiprocessing.connection
import os
import pickle
import re
import resource
import signal
import sys
import tempfile
import time
from typing import Any

_MOST_AT_ONCE = 4  # Each holds a copy of the weights.
_WALL_SECONDS_PER_CPU_SECOND = 4  # A deadlock uses no CPU time, so there is a limit on both.
_TURN_SECONDS = 0.025  # Long enough to warm the caches again after the other model's turn.
_FEWEST_TURNS = 3
_LONGEST_SPIN = 0.5  # seconds
_ONEDNN_KERNEL = re.compile(r",exec,cpu,(\w+),([^,]+),")  # The primitive and its implementation.
_CPP_SOURCE = re.compile(r"\s*\(at \S+:\d+\)")


def _predictor(job: dict[str, Any]) -> Any:
    from paddle import inference

    config = inference.Config(*job["files"])
    config.disable_glog_info()
    config.set_cpu_math_library_num_threads(job["threads"])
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
    """Calls a predictor, and notes each tensor that an op writes, with the time since the one before."""

    def __init__(self, predictor: Any, clock: Any, logs_kernels: bool = False) -> None:
        self._predictor, self._clock, self._logs_kernels = predictor, clock, logs_kernels
        self._predictor.register_output_hook(self._note)

    def __call__(self, feeds: dict[str, Any], earlier: Any = ()) -> list[Any]:
        """The fields of each `Event` from paddle.py, with the lesser of its time and that in an `earlier` call."""
        self._events: list[Any] = []
        _feed(self._predictor, feeds)
        self._read_kernels()
        self._start = self._clock()
        self._predictor.run()
        if len(earlier) == len(self._events):  # A loop that draws random numbers may take more steps, or fewer.
            for old, new in zip(earlier, self._events):
                new[-1] = min(old[-1], new[-1])
        return self._events

    def _note(self, type: str, name: str, tensor: Any) -> None:
        seconds = self._clock() - self._start
        self._events.append([type, name, tuple(tensor.shape), self._read_kernels(), seconds])
        self._start = self._clock()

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


class _Loaded:
    """A job's model, with its inputs."""

    def __init__(self, job: dict[str, Any]) -> None:
        import numpy as np
        from paddle.base import core

        self.calls = [
            {name: (np.frombuffer(raw, kind).reshape(shape).copy(), lod) for name, (kind, shape, raw, lod) in c.items()}
            for c in job["calls"]
        ]
        self.clock = time.process_time if job["threads"] == 1 else time.perf_counter
        start = time.process_time()
        self.predictor = None if job["setting"] is None else _predictor(job)
        self.call = _jit_load(job) if self.predictor is None else functools.partial(_call, self.predictor)
        self.load_seconds = time.process_time() - start
        self._weight_bytes = core.host_memory_stat_current_value("Allocated", 0)

    def timed(self, feeds: dict[str, Any]) -> float:
        wall_start, start = time.perf_counter(), self.clock()
        self.call(feeds)
        return self.clock() - start or time.perf_counter() - wall_start  # Some sandboxes have a coarse CPU clock.

    def take_peak_bytes(self) -> int:
        """The most that was allocated since this was last asked, or on Paddle 2, ever. Weights are excluded."""
        from paddle.base import core

        peak: int = core.host_memory_stat_peak_value("Allocated", 0) - self._weight_bytes
        if hasattr(core, "host_memory_stat_reset_peak_value"):
            core.host_memory_stat_reset_peak_value("Allocated", 0)
        return peak


def _run_job(job: dict[str, Any], pipe: Any) -> None:
    if not job["time_for"]:  # The timer makes the CPU clock too coarse for timing.
        signal.signal(signal.SIGPROF, signal.SIG_DFL)
        signal.setitimer(signal.ITIMER_PROF, job["timeout"])
    if job["logs_kernels"]:
        os.environ["ONEDNN_VERBOSE"] = "1"  # It is read once, so a process that logs cannot also be timed.
        with tempfile.TemporaryFile() as log:
            os.dup2(log.fileno(), 1)
    model = _Loaded(job)
    outputs, events = [], []
    if job["logs_kernels"]:
        *_, events = map(_Tracer(model.predictor, model.clock, logs_kernels=True), model.calls)
    else:
        outputs = [model.call(feeds) for feeds in model.calls]
    times: list[float] = []
    while job["time_for"] and (len(times) < 3 or sum(times) < job["time_for"]):
        times.append(model.timed(model.calls[-1]))
    packed = [{name: (d.dtype.name, d.shape, d.tobytes(), lod) for name, (d, lod) in o.items()} for o in outputs]
    totals = {"call_seconds": min(times, default=0.0), "total_seconds": time.process_time()}
    costs = {"load_seconds": model.load_seconds, "peak_bytes": model.take_peak_bytes()}
    pipe.send({"outputs": packed, "events": events, **totals, **costs})


def _take_turns(job: dict[str, Any], pipe: Any) -> None:
    """Load and warm up. Then, on each order, make the job's calls in turn for a while, and send their least times."""
    model = _Loaded(job)
    for feeds in model.calls:
        model.call(feeds)
    model.take_peak_bytes()
    answer: dict[str, Any] = {}
    while True:
        if job["threads"] > 1:
            _wait_for_threads()
        pipe.send(answer)
        order, seconds = pipe.recv()
        answer = _trace(job, model, seconds) if order == "trace" else _turn(model, seconds)


def _turn(model: _Loaded, seconds: float) -> dict[str, Any]:
    end = time.monotonic() + seconds
    calls: list[Any] = []
    while not calls or time.monotonic() < end:
        calls.append([(model.timed(feeds), model.take_peak_bytes()) for feeds in model.calls])
    times, peaks = zip(*(map(min, zip(*repeats)) for repeats in zip(*calls)))
    rss = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return {"times": list(times), "peak_bytes": max(peaks), "rss_bytes": rss, "load_seconds": model.load_seconds}


def _trace(job: dict[str, Any], model: _Loaded, seconds: float) -> dict[str, Any]:
    # The new IR gives a loop's body only the hooks that it has on its first run.
    tracer = _Tracer(_predictor(job) if job["has_loops"] else model.predictor, model.clock)
    for feeds in model.calls if job["has_loops"] else ():
        tracer(feeds)
    end = time.monotonic() + seconds
    events = list(map(tracer, model.calls))
    while time.monotonic() < end:
        events = list(map(tracer, model.calls, events))
    return {"events": events}


def _wait_for_threads() -> None:
    """OpenMP's threads spin for a while after a call, which would take cores from the other model."""
    end = time.monotonic() + _LONGEST_SPIN
    while time.monotonic() < end:
        start = time.process_time()
        time.sleep(0.01)
        if time.process_time() - start < 0.002:
            return


def _child_main(work: Any, job: dict[str, Any], pipe: Any, parents_end: Any) -> None:
    parents_end.close()  # So that a child which waits for an order ends with its parent.
    signal.signal(signal.SIGALRM, signal.SIG_DFL)  # Nor may one that hangs outlive it for long.
    signal.alarm(int(_WALL_SECONDS_PER_CPU_SECOND * job["timeout"]) + 2)
    try:
        with _ir_for(job):
            work(job, pipe)
    except Exception as error:
        lines = [line.strip() for line in str(error).splitlines() if line.strip()]
        cause = next((line for line in reversed(lines) if "Error" in line), " ".join(lines[-2:]))
        pipe.send({"failure": "RAISED", "detail": _CPP_SOURCE.sub("", cause)[:300]})


class _Child:
    def __init__(self, job: dict[str, Any], work: Any = _run_job) -> None:
        self.pipe, other_end = multiprocessing.Pipe()
        self.deadline = time.monotonic() + _WALL_SECONDS_PER_CPU_SECOND * job["timeout"]
        arguments = work, job, other_end, self.pipe
        self._process = multiprocessing.get_context("fork").Process(target=_child_main, args=arguments, daemon=True)
        self._process.start()
        other_end.close()

    def answer(self, deadline: float = 0, if_late: str = "HUNG", order: Any = None) -> Any:
        try:
            if order:
                self.pipe.send(order)
            return self.pipe.recv() if self.pipe.poll(max(deadline - time.monotonic(), 0)) else {"failure": if_late}
        except (EOFError, OSError):
            self._process.join(1)
            return {"failure": "HUNG" if self._process.exitcode == -signal.SIGPROF else "CRASHED"}

    def close(self) -> None:
        self._process.kill()
        self._process.join()
        self.pipe.close()


def _library_bytes() -> int:
    """What importing Paddle made resident of its libraries. Linux leaves that out of a forked child's RSS."""
    if sys.platform != "linux":
        return 0
    with open("/proc/self/statm") as pages:
        return int(pages.read().split()[2]) * resource.getpagesize()


def _race(jobs: list[dict[str, Any]], seconds: float, trace_seconds: Any, limit: float) -> list[Any]:
    """The jobs load side by side, and then take turns until each has had `seconds`. All ends after `limit` seconds."""
    deadline = time.monotonic() + limit
    with contextlib.ExitStack() as stack:
        limited = [{**job, "timeout": limit} for job in jobs]
        children = [stack.enter_context(contextlib.closing(_Child(job, _take_turns))) for job in limited]

        def ask_each(*order: Any) -> list[Any]:
            return [child.answer(deadline, "TOO_SLOW", order) for child in children]

        answers = ask_each()
        turns: list[list[Any]] = []
        start = time.monotonic()
        while not any("failure" in each for each in answers):
            now = time.monotonic()
            has_enough = len(turns) >= _FEWEST_TURNS and now - start >= seconds * len(jobs)
            if has_enough or (turns and now + 2 * (now - start) / len(turns) > deadline):
                traced = [{}] * len(jobs) if trace_seconds is None else ask_each("trace", trace_seconds)
                for index, answer in enumerate(answers):
                    own = [turn[index] for turn in turns]
                    answer["peak_bytes"] = min(each["peak_bytes"] for each in own)
                    answer["rss_bytes"] += _library_bytes()
                    answer.update(turns=[each.pop("times") for each in own], events=traced[index].get("events", []))
                break
            answers = ask_each("time", min(_TURN_SECONDS, seconds / _FEWEST_TURNS))
            turns.append(answers)
        return answers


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
                with contextlib.closing(running.pop(index)):
                    answers[index] = child.answer()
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

    def send(answer: Any) -> None:
        """Keeps no answer, which each later child would inherit and count as its own memory."""
        pickle.dump(answer, answers, protocol=4)
        answers.flush()

    send(paddle.__version__)
    while True:
        try:
            jobs, race = pickle.load(sys.stdin.buffer)
        except EOFError:
            os._exit(0)  # Paddle's own shutdown is slow.
        send(_race(jobs, *race) if race else _run_all(jobs))


if __name__ == "__main__":
    main()
