"""Non-maximum suppression: of the boxes that overlap, only those with the best scores are kept."""

import heapq
import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ..ir import Array, Tensor, TensorType
from ..ir.dims import unknown_dim
from .common import float32, shape_of_rank
from .context import ExecutionContext, ShapeContext, UnsupportedError
from .registry import Computed, Inferred, OpInfo, register
from .sequence import row_spans
from .traits import SELECTION

_ROW = 6  # A detection is a label, a score, and two corners.
_COUNTS = ("NmsRoisNum", "RoisNum")  # What the ops call the number of detections in each image.

# Takes one class's boxes and scores, best first. Gives the place and final score of those that stay, best first.
Suppression = Callable[[ExecutionContext, Array, Array], Iterator[tuple[int, float]]]


class _Detection(NamedTuple):
    label: int
    score: float
    box: int


def _overlap(a: Array, b: Array, pixel: int) -> Any:
    """Intersection over union. `pixel` is 1 where a box includes its far edges."""

    def area(box: Array) -> Any:
        sides = box[..., 2:] - box[..., :2]
        return np.where((sides < 0).any(-1), 0, (sides + pixel).prod(-1))

    apart = ((b[..., :2] > a[..., 2:]) | (b[..., 2:] < a[..., :2])).any(-1)
    shared = (np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2]) + pixel).prod(-1)
    return np.where(apart, 0, shared / (area(a) + area(b) - shared))


def _nms(ctx: ExecutionContext) -> Array:
    boxes, kept = ctx.input("Boxes"), []
    has_area, stays = (boxes[:, 2:] > boxes[:, :2]).min(1), np.ones(len(boxes), bool)
    for index, box in enumerate(boxes):
        if stays[index]:
            kept.append(index)
            stays &= ~(has_area[index] & has_area & (_overlap(box, boxes, 0) > ctx.attr("iou_threshold")))
    return np.array(kept, np.int64)


def _greedy(ctx: ExecutionContext, boxes: Array, scores: Array) -> Iterator[tuple[int, float]]:
    limit, worst = ctx.attr("nms_threshold"), np.zeros(len(boxes), boxes.dtype)
    for index, box in enumerate(boxes):
        if worst[index] <= limit:
            yield index, scores[index]
            worst = np.maximum(worst, _overlap(box, boxes, not ctx.attr("normalized")))
            if limit > 0.5:
                limit *= min(ctx.attr("nms_eta"), 1)


def _decaying(ctx: ExecutionContext, boxes: Array, scores: Array) -> Iterator[tuple[int, float]]:
    """Matrix NMS lowers a box's score by its overlap with each better one, less so if that one is overlapped too."""
    overlaps = np.tril(_overlap(boxes[:, None], boxes, not ctx.attr("normalized")), -1)
    worst = overlaps.max(1, initial=0)
    if ctx.attr("use_gaussian"):
        decay = np.exp((worst**2 - overlaps**2) * ctx.attr("gaussian_sigma"))
    else:
        decay = (1 - overlaps) / (1 - worst)
    scores = scores * np.fmin.reduce(decay, 1, initial=1, where=np.tri(len(boxes), k=-1, dtype=bool))
    return ((index, scores[index]) for index in _best(scores, ctx.attr("post_threshold")))


def _best(scores: Array, threshold: float) -> Any:
    """The places of the scores above a threshold, best first."""
    above = np.flatnonzero(scores > threshold)
    return above[np.argsort(-scores[above], kind="stable")]


def _detect(ctx: ExecutionContext, suppress: Suppression, boxes: Array, scores: Array) -> list[_Detection]:
    """One image's detections, best first, from boxes [classes, M, 4] and scores [classes, M]."""

    def most(name: str) -> int | None:
        return ctx.attr(name) if ctx.attr(name) >= 0 else None

    def of_class(label: int) -> Iterator[_Detection]:
        order = _best(scores[label], ctx.attr("score_threshold"))[: most("nms_top_k")]
        for index, score in suppress(ctx, boxes[label, order], scores[label, order]):
            yield _Detection(label, score, order[index])

    # The merge is lazy, so no class is searched further than the limit on all detections needs.
    classes = [of_class(label) for label in range(len(scores)) if label != ctx.attr("background_label")]
    return list(itertools.islice(heapq.merge(*classes, key=lambda found: -found.score), most("keep_top_k")))


def _images(ctx: ExecutionContext) -> Iterator[tuple[Array, Array, Array]]:
    """Each image's boxes, their scores, and their indices in the whole batch, all by class and then by box."""
    boxes, scores = ctx.input("BBoxes"), ctx.input("Scores")
    if boxes.shape[-1] != 4:
        raise UnsupportedError(f"no kernel for {ctx.op.type} of polygons")
    if scores.ndim == 2:  # Each class has its own boxes, and the images lie one after the other.
        indices = np.arange(scores.size).reshape(scores.shape)
        for span in row_spans(ctx, "BBoxes", "RoisNum"):
            yield boxes[span].swapaxes(0, 1), scores[span].T, indices[span].T
        return
    ctx.agree([boxes.shape[1], scores.shape[2]])
    for image, (shared, each) in enumerate(zip(boxes, scores, strict=True)):
        indices = np.arange(len(shared)) + image * len(shared)
        yield np.broadcast_to(shared, (*each.shape, 4)), each, np.broadcast_to(indices, each.shape)


def _multiclass(ctx: ExecutionContext) -> Computed:
    is_matrix, dtype = ctx.op.type == "matrix_nms", ctx.input("Scores").dtype
    rows, indices, counts = [], [], []
    for boxes, scores, places in _images(ctx):
        found = _detect(ctx, _decaying if is_matrix else _greedy, boxes, scores)
        if not is_matrix:
            found.sort(key=lambda each: (each.label, each.box if ctx.input("Scores").ndim == 2 else 0))
        rows += [[label, score, *boxes[label, box]] for label, score, box in found]
        indices += [places[label, box] for label, _, box in found]
        counts.append(len(found))
    out = Tensor(np.array(rows, dtype).reshape(-1, _ROW))
    if ctx.op.type == "multiclass_nms":
        offsets = tuple(itertools.accumulate(counts, initial=0))
        out = Tensor(out.data, (offsets,)) if rows else Tensor(np.full((1, 1), -1, dtype), ((0, 1),))
    index = np.array(indices, np.int32).reshape(-1, 1)
    return {"Out": out, "Index": index, **dict.fromkeys(_COUNTS, np.array(counts, np.int32))}


def _infer_multiclass(ctx: ShapeContext) -> Inferred:
    scores, found = ctx.input("Scores"), unknown_dim()
    if ctx.op.type == "multiclass_nms":  # With nothing found, it gives [[-1]].
        return TensorType(scores.dtype, (found, unknown_dim()), (unknown_dim(),))
    images = scores.dims[0] if scores.shape and scores.rank == 3 else unknown_dim()
    sides = shape_of_rank(ctx, "BBoxes", 3)[2]
    return {
        "Out": TensorType(scores.dtype, (found, sides + 2)),
        "Index": TensorType("int32", (found, 1)),
        **dict.fromkeys(_COUNTS, TensorType("int32", (images,))),
    }


def _register(type: str, inputs: tuple[str, ...], outputs: tuple[str, ...], attrs: dict[str, Any]) -> None:
    shared = {"score_threshold": 0.0, "nms_top_k": -1, "keep_top_k": -1, "normalized": True, "background_label": 0}
    register(
        OpInfo(
            type,
            ("BBoxes", "Scores", *inputs),
            ("Out", *outputs),
            shared | attrs,
            infer=_infer_multiclass,
            kernel=_multiclass,
            traits=(SELECTION,),
        )
    )


_GREEDY = {"nms_threshold": float32(0.3), "nms_eta": 1.0}
_register("multiclass_nms", (), (), _GREEDY)
_register("multiclass_nms3", ("RoisNum",), ("Index", "NmsRoisNum"), _GREEDY)
_register("matrix_nms", (), ("Index", "RoisNum"), {"post_threshold": 0.0, "use_gaussian": False, "gaussian_sigma": 2.0})
register(
    OpInfo(
        "nms",
        ("Boxes",),
        ("KeepBoxesIdxs",),
        {"iou_threshold": 1.0},
        infer=lambda ctx: TensorType("int64", (unknown_dim(),)),
        kernel=_nms,
        traits=(SELECTION,),
    )
)
