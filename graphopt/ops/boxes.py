"""Making boxes, and turning a detector's raw results into boxes. A box is (left, top, right, bottom)."""

import math
from typing import Any

import numpy as np

from ..ir import Array, Shape, TensorType
from .activation import sigmoid
from .common import float32, shape_of_rank, shaped
from .context import ExecutionContext, OpContext, ShapeContext
from .registry import Computed, Inferred, OpInfo, register
from .traits import SELECTION


def _corners(centres: Array, sizes: Array) -> Array:
    return np.concatenate([centres - sizes / 2, centres + sizes / 2], -1)


def _cells(rows: int, columns: int) -> Array:
    """The (x, y) of each cell of a grid, as [rows, columns, 2]."""
    return np.stack(np.meshgrid(np.arange(columns), np.arange(rows)), -1)


def _prior_sizes(ctx: OpContext) -> list[tuple[float, float]]:
    """The width and height of each box around one cell."""
    ratios = [1.0]
    for ratio in ctx.attr("aspect_ratios"):
        if all(abs(ratio - known) >= 1e-6 for known in ratios):
            ratios += [ratio, 1 / ratio] if ctx.attr("flip") else [ratio]
    sizes = []
    for index, side in enumerate(ctx.attr("min_sizes")):
        boxes = [(side * math.sqrt(ratio), side / math.sqrt(ratio)) for ratio in ratios]
        if ctx.attr("max_sizes"):
            larger = math.sqrt(side * ctx.attr("max_sizes")[index])
            boxes.insert(1 if ctx.attr("min_max_aspect_ratios_order") else len(boxes), (larger, larger))
        sizes += boxes
    return sizes


def _infer_prior_box(ctx: ShapeContext) -> Inferred:
    shape = (*shape_of_rank(ctx, "Input", 4)[2:], len(_prior_sizes(ctx)), 4)
    return dict.fromkeys(("Boxes", "Variances"), TensorType(ctx.input("Input").dtype, shape))


def _prior_box(ctx: ExecutionContext) -> Computed:
    (_, _, rows, columns), dtype = ctx.shape("Input"), ctx.input("Input").dtype
    image, steps = np.array(ctx.shape("Image")[:1:-1]), np.array([ctx.attr("step_w"), ctx.attr("step_h")])
    centres = (_cells(rows, columns) + ctx.attr("offset")) * (steps if steps.all() else image / (columns, rows))
    boxes = _corners(centres[:, :, None] / image, np.array(_prior_sizes(ctx)) / image).astype(dtype)
    variances = np.broadcast_to(np.array(ctx.attr("variances"), dtype), boxes.shape)
    return {"Boxes": boxes.clip(0, 1) if ctx.attr("clip") else boxes, "Variances": variances}


def _coded_shape(ctx: OpContext) -> Shape:
    priors = shape_of_rank(ctx, "PriorBox", 2)[0]
    if ctx.attr("code_type") == "encode_center_size":
        return (shape_of_rank(ctx, "TargetBox", 2)[0], priors, 4)
    shape = shape_of_rank(ctx, "TargetBox", 3)
    ctx.agree([priors, shape[1 - ctx.attr("axis")]])
    return shape


def _box_coder(ctx: ExecutionContext) -> Any:
    _coded_shape(ctx)
    priors, targets, pixel = ctx.input("PriorBox"), ctx.input("TargetBox"), int(not ctx.attr("box_normalized"))
    variances = ctx.optional_input("PriorBoxVar")
    if variances is None:
        variances = np.broadcast_to(np.array(ctx.attr("variance") or 1, targets.dtype), priors.shape)
    encodes = ctx.attr("code_type") == "encode_center_size"
    if not encodes and ctx.attr("axis") == 1:
        priors, variances = priors[:, None], variances[:, None]
    sizes = priors[..., 2:] - priors[..., :2] + pixel
    centres = priors[..., :2] + sizes / 2
    if encodes:
        near, far = targets[:, None, :2], targets[:, None, 2:]
        moves, growth = ((near + far) / 2 - centres) / sizes, np.log(np.abs((far - near + pixel) / sizes))
        return np.concatenate([moves, growth], -1) / variances
    codes = targets * variances
    boxes = _corners(codes[..., :2] * sizes + centres, np.exp(codes[..., 2:]) * sizes)
    boxes[..., 2:] -= pixel
    return boxes


def _infer_yolo_box(ctx: ShapeContext) -> Inferred:
    (batch, _, rows, columns), dtype = shape_of_rank(ctx, "X", 4), ctx.input("X").dtype
    count = len(ctx.attr("anchors")) // 2 * rows * columns
    return {
        "Boxes": TensorType(dtype, (batch, count, 4)),
        "Scores": TensorType(dtype, (batch, count, ctx.attr("class_num"))),
    }


def _yolo_box(ctx: ExecutionContext) -> Computed:
    x, anchors, classes = ctx.input("X"), np.reshape(ctx.attr("anchors"), (-1, 1, 1, 2)), ctx.attr("class_num")
    batch, _, rows, columns = x.shape
    overlaps, fields = np.split(x, [len(anchors) * ctx.attr("iou_aware")], 1)
    fields = np.moveaxis(fields.reshape(batch, len(anchors), 5 + classes, rows, columns), 2, -1)
    chances = sigmoid(fields)
    confidence = chances[..., 4:5]
    if ctx.attr("iou_aware"):
        share = ctx.attr("iou_aware_factor")
        confidence = confidence ** (1 - share) * sigmoid(overlaps[..., None]) ** share
    image, stretch = ctx.input("ImgSize")[:, ::-1].reshape(batch, 1, 1, 1, 2), ctx.attr("scale_x_y")
    cell = image / (columns, rows)
    centres = (_cells(rows, columns) + chances[..., :2] * stretch - (stretch - 1) / 2) * cell
    boxes = _corners(centres, np.exp(fields[..., 2:4]) * anchors * cell / ctx.attr("downsample_ratio"))
    if ctx.attr("clip_bbox"):
        boxes = np.concatenate([np.maximum(boxes[..., :2], 0), np.minimum(boxes[..., 2:], image - 1)], -1)
    is_faint = confidence < ctx.attr("conf_thresh")
    return {
        "Boxes": np.where(is_faint, 0, boxes).reshape(batch, -1, 4).astype(x.dtype),
        "Scores": np.where(is_faint, 0, confidence * chances[..., 5:]).reshape(batch, -1, classes),
    }


register(
    OpInfo(
        "prior_box",
        ("Input", "Image"),
        ("Boxes", "Variances"),
        {
            "min_sizes": [], "max_sizes": [], "aspect_ratios": [], "variances": [], "flip": True, "clip": True,
            "step_w": 0.0, "step_h": 0.0, "offset": 0.5, "min_max_aspect_ratios_order": False,
        },
        infer=_infer_prior_box,
        kernel=_prior_box,
    )
)  # fmt: skip
register(
    OpInfo(
        "box_coder",
        ("PriorBox", "PriorBoxVar", "TargetBox"),
        ("OutputBox",),
        {"code_type": "encode_center_size", "box_normalized": True, "axis": 0, "variance": []},
        infer=shaped(_coded_shape, "TargetBox"),
        kernel=_box_coder,
        lod_from="TargetBox",
    )
)
register(
    OpInfo(
        "yolo_box",
        ("X", "ImgSize"),
        ("Boxes", "Scores"),
        {
            "anchors": [], "class_num": 1, "conf_thresh": float32(0.01), "downsample_ratio": 32, "clip_bbox": True,
            "scale_x_y": 1.0, "iou_aware": False, "iou_aware_factor": 0.5,
        },
        infer=_infer_yolo_box,
        kernel=_yolo_box,
        traits=(SELECTION,),
    )
)  # fmt: skip
