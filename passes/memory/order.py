"""Which ops are sure to have finished before another starts.

Paddle sorts ops again at load, by data flow alone, and fuses neighbours. So an op is safely behind another only
if it depends on it, and cannot be fused with it.
"""

from collections.abc import Iterable

from graphopt.ir import Block, Op
from graphopt.targets import MemoryModel

_WINDOW = 2048  # Ops farther apart count as unordered, which keeps the cost linear.


class Order:
    def __init__(self, block: Block, memory: MemoryModel) -> None:
        self.index = {op: index for index, op in enumerate(block.ops)}
        # For each op, bit k stands for the op k places before it.
        self._finished: list[int] = []
        window = (1 << _WINDOW) - 1
        ancestors: list[int] = []
        partners: list[int] = []
        for index, op in enumerate(block.ops):
            before = fusible = 0
            for value in op.reads:
                producer = value.producer
                if producer in self.index and (distance := index - self.index[producer]) < _WINDOW:
                    before |= (ancestors[index - distance] | 1) << distance
                    if memory.may_fuse(producer, value, op):
                        fusible |= (partners[index - distance] | 1) << distance
            ancestors.append(before & window)
            partners.append(fusible & window)
            self._finished.append(before & ~fusible & window)

    def all_finish_before(self, earlier: Iterable[Op], op: Op) -> bool:
        index = self.index[op]
        finished = self._finished[index]
        return all(
            (distance := index - self.index.get(each, index)) > 0 and finished >> distance & 1 for each in earlier
        )
