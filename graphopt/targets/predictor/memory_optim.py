"""Predicts the plan that Paddle makes for itself under `enable_memory_optim()` (memory_optimize_pass).

It holds a variable from its first write to its last read, and clusters variables greedily, largest first, by their
declared size with -1 taken as 1. Names that a model already shares constrain it, and can make it worse.
"""

import math
import random
from bisect import bisect
from collections.abc import Mapping
from statistics import median_low

from ...analysis.sizes import Sizes
from ...ir import Graph, Value
from ...ir.dims import declared_size
from .liveness import stored_spans

_NEVER_CLUSTERED = {"while", "conditional_block", "equal", "sequence_pool", "recurrent", "lod_reset", "fetch", "feed"}
_MOST_CLUSTERS_TRIED = 32
_TIE_ORDERS = 5
_LARGE_SHARE = 8  # A variable is large from this fraction of the largest on.
_MANY_VALUES = 2000  # From here on, more orders would take most of the tool's time.


class MemoryOptim:
    def __init__(self, graph: Graph, sizes: Sizes) -> None:
        self._spans = spans = stored_spans(graph, sizes)
        self._by_size = sorted(spans, key=lambda value: spans[value].nbytes)
        self._names = {value: value.name for value in spans}
        self._unclustered = {
            value
            for value in spans
            if value.block.parent or any(op.type in _NEVER_CLUSTERED for op in (*value.writers, *value.readers))
        }
        self._declared = {value: tuple(map(declared_size, value.type.shape or ())) for value in spans}

    def _clusters(self, names: Mapping[Value, str], seed: int) -> list[list[Value]]:
        """The values that would share each buffer."""
        variables: dict[str, list[Value]] = {}
        for value in self._spans:
            variables.setdefault(names[value], []).append(value)
        clusters = [values for values in variables.values() if not self._unclustered.isdisjoint(values)]
        shared: list[tuple[list[int], list[Value]]] = []  # Each with the sorted ends of its variables' spans.
        candidates = list(filter(self._unclustered.isdisjoint, variables.values()))
        random.Random(seed).shuffle(candidates)
        for values in sorted(candidates, key=self._size, reverse=True):
            first, last = min(self._spans[v].first for v in values), max(self._spans[v].last for v in values)
            for ends, members in shared[:_MOST_CLUSTERS_TRIED]:
                place = bisect(ends, first - 1)
                if place % 2 == 0 and place == bisect(ends, last):
                    ends[place:place] = first, last
                    members += values
                    break
            else:
                shared.append(([first, last], values))
        return clusters + [members for _, members in shared]

    @property
    def large_variables(self) -> set[str]:
        largest = max((span.nbytes for span in self._spans.values()), default=0)
        return {self._names[value] for value, span in self._spans.items() if span.nbytes * _LARGE_SHARE >= largest > 0}

    def default_bytes(self, new_names: Mapping[Value, str]) -> int:
        """Without the planner, each variable is as large as its largest value, and none is freed."""
        return sum({new_names.get(v, self._names[v]): self._spans[v].nbytes for v in self._by_size}.values())

    def planned_bytes(self, new_names: Mapping[Value, str]) -> int:
        """Paddle takes variables of one size in hash order, so this is the median over several orders."""
        return median_low(self._peaks({**self._names, **new_names}))

    def luckiest_bytes(self) -> int:
        return min(self._peaks(self._names))

    def _peaks(self, names: Mapping[Value, str]) -> list[int]:
        return [self._peak_bytes(names, seed) for seed in range(_TIE_ORDERS if len(names) < _MANY_VALUES else 1)]

    def _peak_bytes(self, names: Mapping[Value, str], seed: int) -> int:
        cluster_of: dict[Value, _Cluster] = {}
        for values in self._clusters(names, seed):
            cluster_of.update(dict.fromkeys(values, _Cluster(names[values[0]])))
        held = peak = 0
        for value, span in self._spans.items():
            cluster, name = cluster_of[value], names[value]
            if span.nbytes > cluster.size_of(name):
                held += cluster.grow(name, span.nbytes)
                peak = max(peak, held)
                held -= cluster.settle(name)
        return peak

    def _size(self, values: list[Value]) -> int:
        axes = zip(*(self._declared[value] for value in values))
        return abs(math.prod(sizes[0] for sizes in axes if len(set(sizes)) == 1))


class _Cluster:
    """Variables that Paddle has planned to share a buffer.

    Each has a buffer of its own until one grows larger than the first, the leader. Then they all share that one.
    """

    def __init__(self, leader: str) -> None:
        self._leader = leader
        self._shared = 0
        self._own: dict[str, int] = {}

    def size_of(self, name: str) -> int:
        return self._own.get(name, self._shared)

    def grow(self, name: str, nbytes: int) -> int:
        """Give a variable a larger buffer. Returns the bytes added."""
        added = nbytes - self._own.get(name, 0)
        self._own[name] = nbytes
        return added

    def settle(self, name: str) -> int:
        """After the op, make the variable the leader if it is now the largest. Returns the bytes freed."""
        nbytes = self._own[name]
        if nbytes <= self.size_of(self._leader):
            return 0
        freed = sum(self._own.values()) - nbytes + self._shared
        self._leader, self._shared, self._own = name, nbytes, {}
        return freed
