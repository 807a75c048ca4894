"""Feeds mutated examples to the command line, under caps on time and memory. Prints each that ends badly.

usage: fuzz.py FIRST_SEED COUNT
"""

import random
import resource
import signal
import sys
import tempfile
import traceback
from pathlib import Path

from commandline import CONVNET, LOOP, LSTM, read_message, run

MOST_SECONDS = 30
MOST_BYTES = 3 * 2**30
PROGRAMS = (LSTM, CONVNET / "inference.pdmodel", LOOP)
INTEGERS = (-(2**31), -2, -1, 0, 1, 2, 3, 5, 7, 13, 64, 1000, 10**6, 2**31 - 1)
FLOATS = (0.0, -1.0, 1e30, float("inf"), float("nan"))


class Timeout(BaseException):
    """No handler of errors may swallow it."""


def mutate_bytes(data, rng):
    data, at = bytearray(data), rng.randrange(min(len(data), rng.choice((40, len(data)))))
    match rng.randrange(5):
        case 0:
            del data[at:]
        case 1:
            del data[at : at + rng.randint(1, 20)]
        case 2:
            data[at : at + 4] = rng.randbytes(4)
        case _:
            data[at] ^= 1 << rng.randrange(8)
    return bytes(data)


def fields(message):
    """Each field that is set, at any depth, as (message, name, value)."""
    for field, value in message.ListFields():
        yield message, field.name, value
        if field.message_type:
            for inner in value if hasattr(value, "append") else [value]:
                yield from fields(inner)


def mutate_message(program, rng):
    """Change one field. The result still parses, so it gets much further than broken bytes do."""
    everything = list(fields(program))
    if not everything:
        return
    message, name, value = rng.choice(everything)
    alike = rng.choice([other for m, n, other in everything if type(m) is type(message) and n == name])

    def other(old, like):
        choices = {int: INTEGERS, float: FLOATS, bool: (not old,), str: (like, like, like, "", "../x", "\x1b[")}
        return rng.choice(choices[type(old)])

    if hasattr(value, "append"):
        index, donor = rng.randrange(len(value)), rng.choice(list(alike))
        if (action := rng.randrange(4)) == 0:
            del value[index]
        elif action == 1:
            value.append(donor)
        elif hasattr(donor, "CopyFrom"):
            value[index].CopyFrom(donor)
        else:
            value[index] = other(value[index], donor)
    elif hasattr(value, "CopyFrom") or rng.random() < 0.15:
        message.ClearField(name)
    else:
        setattr(message, name, other(value, alike))


def try_seed(seed, folder):
    rng = random.Random(seed)
    example = rng.choice(PROGRAMS)
    program, weights = example.read_bytes(), example.with_suffix(".pdiparams").read_bytes()
    if (kind := rng.random()) < 0.1:
        weights = mutate_bytes(weights, rng)
    elif kind < 0.3:
        program = mutate_bytes(program, rng)
    else:
        message = read_message(example)
        for _ in range(rng.randint(1, 3)):
            mutate_message(message, rng)
        program = message.SerializeToString()
    model = folder / "model.pdmodel"
    model.write_bytes(program)
    if rng.random() < 0.8:
        model.with_suffix(".pdiparams").write_bytes(weights)
    reports = ("--report", folder / "report.json", "--report", folder / "report.html")
    for command in (
        ("optimize", model, "--runtime", "builtin", "--verbose", *reports),
        ("inspect", model, *rng.choice(((), ("--text", "--json")))),
        ("diff", example, model),
        ("verify", example, model, "--runtime", "builtin"),
    ):
        outcome = run(*command, status=None)
        assert outcome.status in (0, 1, 2) and "\x1b" not in outcome.out + outcome.err, outcome
        assert " failed with " not in outcome.err, outcome.err  # The file is at fault, and not a pass.
        assert "Error: unexpected" not in outcome.err, outcome.err


def time_out(*_):
    raise Timeout


def main(first, count):
    resource.setrlimit(resource.RLIMIT_AS, (MOST_BYTES, MOST_BYTES))
    signal.signal(signal.SIGALRM, time_out)
    failures = 0
    for seed in range(first, first + count):
        with tempfile.TemporaryDirectory() as folder:
            signal.alarm(MOST_SECONDS)
            try:
                try_seed(seed, Path(folder))
            except (Exception, Timeout):
                failures += 1
                print(f"seed {seed}: {traceback.format_exc(-3)}")
            signal.alarm(0)
    print(f"{failures} of {count} ended badly")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
