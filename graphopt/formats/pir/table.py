"""How JSON spells each op. Where an op of the graph has several rows, the first that can spell it is written.

An op that is not listed passes through as it is. A name with a trailing `_` overwrites its first operand, and
needs no row of its own.
"""

from typing import Any

from ...ir import DTYPE_CODES, Op
from ...ops import attr
from . import adjustments as adjust
from .attributes import ANY_PLACE, CPU_PLACE
from .forms import DropoutState, Form, Ints, Number, form

_PLACE = {"place": (ANY_PLACE, "place")}
_WINDOW = "strides:i32[] paddings:i32[] padding_algorithm:str dilations:i32[] groups:i32 data_format:str"
_POOL = (
    "strides:i64[]@2 paddings:i64[]@2 ceil_mode:bool exclusive:bool data_format:str pooling_type:str "
    "global_pooling:bool adaptive:bool padding_algorithm:str"
)
_INTERPOLATION = (
    "data_format=data_layout:str out_d:i32 out_h:i32 out_w:i32 scale:f64[]@4 interp_method:str align_corners:bool "
    "align_mode:i32"
)
_LSTM = "use_peepholes:bool is_reverse:bool gate_activation:str cell_activation:str candidate_activation:str"
_LSTM_RESULTS = "Hidden Cell XX BatchedInput BatchedHidden BatchedCell ReorderedH0 ReorderedC0"
_GRU = "activation:str gate_activation:str is_reverse:bool origin_mode:bool"
_BATCH_NORM: dict[str, Any] = {
    "out": "Y MeanOut VarianceOut SavedMean SavedVariance ReserveSpace",
    "attrs": "is_test:bool momentum:f32 epsilon:f32 data_format=data_layout:str use_global_stats:bool "
    "trainable_statistics:bool",
}
_SHAPE = Ints("shape", "ShapeTensor", "ShapeTensorList")
_STARTS, _ENDS, _STRIDES = (
    Ints(name.lower(), f"{name}Tensor", f"{name}TensorList") for name in ("Starts", "Ends", "Strides")
)
_BOX = [Ints(name.lower(), each=f"{name}TensorList") for name in ("Starts", "Ends", "Steps")]
_BOX_AXES = "axes:i64[] decrease_axes:i64[] none_axes:i64[]"
_AXIS = Number("axis", "int32", "AxisTensor")


def _is_int_array(op: Op) -> bool:
    return attr(op, "dtype") == DTYPE_CODES["int64"] and len(attr(op, "shape")) == 1


def _updates_own_statistics(op: Op) -> bool:
    return op.outputs.get("MeanOut") == op.inputs.get("Mean")


def _each(names: str, *operands: Any, **rest: Any) -> list[Form]:
    return [form(name, *operands, **rest) for name in names.split()]


_CREATION = [
    form("full=fill_constant", attrs="shape:intarray value:f64 dtype:dtype", required=_PLACE, adjustment=adjust.FILL),
    form("full_with_tensor=fill_constant", Number("value", "float32", "ValueTensor"), _SHAPE, attrs="dtype:dtype",
         adjustment=adjust.FILL),
    form("full_batch_size_like=fill_constant_batch_size_like", "Input", required=_PLACE, adjustment=adjust.FILL,
         attrs="shape:i32[] dtype:dtype value:f64 input_dim_idx:i32 output_dim_idx:i32"),
    form("full_like=fill_any_like", "X", Number("value", "float32"), attrs="dtype:dtype", required=_PLACE,
         adjustment=adjust.FILL_LIKE),
    form("full_int_array=assign_value", attrs="value=values:i64[] dtype:dtype", adjustment=adjust.INT_ARRAY,
         required={"place": (CPU_PLACE, "place")}, when=_is_int_array),
    form("assign_value", attrs="shape:i32[] dtype:dtype values:f64[]", required=_PLACE, adjustment=adjust.LITERAL),
    form("arange=range", "Start End Step", required={"dtype": (-1, "dtype"), **_PLACE}, adjustment=adjust.RANGE),
    form("linspace", "Start Stop Num", attrs="dtype:dtype", required=_PLACE),
    form("uniform=uniform_random", _SHAPE, Number("min", "float32"), Number("max", "float32"),
         attrs="dtype:dtype seed:i32", required=_PLACE),
    form("gaussian=gaussian_random", _SHAPE, attrs="mean:f32 std:f32 seed:i32 dtype:dtype", required=_PLACE),
    form("shape", "Input"),
    form("numel=size", "Input"),
    form("one_hot=one_hot_v2", "X", Number("depth", "int32", "depth_tensor")),
    form("sequence_mask", "X", Number("maxlen", "int32", "MaxLenTensor"), out="Y", attrs="out_dtype:dtype"),
]  # fmt: skip

_POINTWISE = [
    *_each("abs acos acosh asin asinh assign atan atanh bitwise_not ceil cos cosh erf exp expm1 floor log log10 log1p "
           "log2 logical_not logsigmoid reciprocal relu relu6 rsqrt sigmoid sign silu sin sinh softsign sqrt square "
           "swish tan tanh tanh_shrink hardswish=hard_swish isnan=isnan_v2 isinf=isinf_v2 isfinite=isfinite_v2", "X"),
    *_each("elu celu", "X", attrs="alpha:f32"),
    form("selu", "X", attrs="scale:f32 alpha:f32"),
    form("gelu", "X", attrs="approximate:bool"),
    form("hardsigmoid=hard_sigmoid", "X", attrs="slope:f32 offset:f32"),
    form("hardtanh=brelu", "X", attrs="t_min:f32 t_max:f32"),
    form("hardshrink=hard_shrink", "X", attrs="threshold:f32"),
    form("softshrink", "X", attrs="threshold=lambda:f32"),
    form("leaky_relu", "X", attrs="negative_slope=alpha:f64@4"),
    form("mish", "X", attrs="lambda=threshold:f32"),
    form("softplus", "X", attrs="beta:f64@4 threshold:f64@4"),
    form("prelu", "X Alpha", attrs="data_format:str mode:str"),
    form("pow", "X", attrs="y=factor:f32"),
    form("increment", "X", attrs="value=step:f32"),
    form("cast", "X", attrs="dtype=out_dtype:dtype", adjustment=adjust.CAST),
    form("scale", "X", Number("scale", "float32", "ScaleTensor"), attrs="bias:f32 bias_after_scale:bool"),
    form("clip", "X", Number("min", "float32", "Min"), Number("max", "float32", "Max")),
    form("dropout", "X Seed", Number("dropout_prob", "float32"), out="Out Mask",
         attrs="is_test:bool mode=dropout_implementation:str seed:i32 fix_seed:bool"),
    *_each("add=elementwise_add subtract=elementwise_sub multiply=elementwise_mul divide=elementwise_div "
           "maximum=elementwise_max minimum=elementwise_min remainder=elementwise_mod "
           "floor_divide=elementwise_floordiv elementwise_pow equal not_equal less_than less_equal greater_than "
           "greater_equal", "X Y", adjustment=adjust.BROADCAST),
    *_each("logical_and logical_or logical_xor bitwise_and bitwise_or bitwise_xor", "X Y"),
    form("where", "Condition X Y"),
    form("add_n=sum", "X*"),
]  # fmt: skip

_LAYERS = [
    *_each("conv2d depthwise_conv2d conv3d", "Input Filter", out="Output", attrs=_WINDOW),
    *_each("conv2d_transpose depthwise_conv2d_transpose", "Input Filter", Ints("output_size"), out="Output",
           attrs=f"{_WINDOW} output_padding:i32[]"),
    form("conv3d_transpose", "Input Filter", out="Output", attrs=f"{_WINDOW} output_padding:i32[] output_size:i32[]"),
    form("pool2d", "X", Ints("ksize"), attrs=_POOL),
    form("pool3d", "X", attrs=f"kernel_size=ksize:i64[]@2 {_POOL}"),
    form("matmul=matmul_v2", "X Y", attrs="transpose_x=trans_x:bool transpose_y=trans_y:bool"),
    form("legacy_matmul=matmul", "X Y", attrs="transpose_x=transpose_X:bool transpose_y=transpose_Y:bool alpha:f32"),
    form("matmul_with_flatten=mul", "X Y", attrs="x_num_col_dims:i32 y_num_col_dims:i32"),
    form("bmm", "X Y"),
    form("addmm", "Input X Y", attrs="beta=Beta:f32 alpha=Alpha:f32"),
    form("fc", "Input W Bias", attrs="in_num_col_dims:i32 activation_type:str padding_weights:bool"),
    form("embedding=lookup_table_v2", "Ids W", attrs="padding_idx:i64", required={"sparse": (False, "bool")}),
    form("batch_norm_=batch_norm", "X Mean Variance Scale Bias", **_BATCH_NORM, when=_updates_own_statistics),
    form("batch_norm", "X Mean Variance Scale Bias", **_BATCH_NORM),
    form("layer_norm", "X Scale Bias", out="Y Mean Variance", attrs="epsilon:f32 begin_norm_axis:i32"),
    form("group_norm", "X Scale Bias", out="Y Mean Variance",
         attrs="epsilon:f64@4 groups:i32 data_format=data_layout:str"),
    form("instance_norm", "X Scale Bias", out="Y SavedMean SavedVariance", attrs="epsilon:f32"),
    form("affine_channel", "X Scale Bias", attrs="data_layout:str"),
    *_each("softmax log_softmax", "X", attrs="axis:i32"),
    *(form(f"{method}_interp={method}_interp_v2", "X OutSize SizeTensor* Scale", attrs=_INTERPOLATION)
      for method in ("nearest", "linear", "bilinear", "bicubic", "trilinear")),
    form("grid_sample=grid_sampler", "X Grid", out="Output", attrs="mode:str padding_mode:str align_corners:bool"),
    form("affine_grid", "Theta", Ints("output_shape", "OutputShape"), out="Output", attrs="align_corners:bool"),
]  # fmt: skip

_REDUCTIONS = [
    form("sum=reduce_sum", "X", Ints("dim"), attrs="dtype=out_dtype:dtype keepdim=keep_dim:bool",
         adjustment=adjust.REDUCTION),
    *_each("mean=reduce_mean max=reduce_max min=reduce_min", "X", Ints("dim"), attrs="keepdim=keep_dim:bool",
           adjustment=adjust.REDUCTION),
    form("prod=reduce_prod", "X", Ints("dim"), attrs="keepdim=keep_dim:bool reduce_all:bool",
         adjustment=adjust.REDUCTION),
    *_each("all=reduce_all any=reduce_any", "X", attrs="axis=dim:i64[] keepdim=keep_dim:bool",
           adjustment=adjust.REDUCTION),
    form("mean_all=mean", "X"),
    form("logsumexp", "X", attrs="axis:i32[] keepdim:bool reduce_all:bool"),
    form("p_norm", "X", attrs="porder:f32 axis:i32 epsilon:f32 keepdim:bool asvector:bool"),
    *_each("argmax=arg_max argmin=arg_min", "X", Number("axis", "int64"),
           attrs="keepdims:bool flatten:bool dtype:dtype"),
    form("topk=top_k_v2", "X", Number("k", "int32", "K"), out="Out Indices", attrs="axis:i32 largest:bool sorted:bool"),
    form("cumsum", "X", Number("axis", "int32"), attrs="flatten:bool exclusive:bool reverse:bool"),
]  # fmt: skip

_MOVES = [
    form("reshape=reshape2", "X", Ints("shape", "Shape", "ShapeTensor")),
    form("squeeze=squeeze2", "X", Ints("axes")),
    form("unsqueeze=unsqueeze2", "X", Ints("axes", "AxesTensor", "AxesTensorList")),
    form("flatten=flatten_contiguous_range", "X", attrs="start_axis:i32 stop_axis:i32"),
    form("transpose=transpose2", "X", attrs="perm=axis:i32[]"),
    form("flip", "X", attrs="axis:i32[]"),
    form("roll", "X", Ints("shifts", "ShiftsTensor"), attrs="axis:i64[]"),
    form("pixel_shuffle", "X", attrs="upscale_factor:i32 data_format:str"),
    form("pixel_unshuffle", "X", attrs="downscale_factor:i32 data_format:str"),
    form("channel_shuffle", "X", attrs="groups:i32 data_format:str"),
    form("shuffle_channel", "X", attrs="group:i32"),
    form("unfold", "X", out="Y", attrs="kernel_sizes:i32[] strides:i32[] paddings:i32[] dilations:i32[]"),
    form("concat", "X*", _AXIS),
    form("stack", "X*", out="Y", attrs="axis:i32"),
    form("split_with_num=split", "X", _AXIS, out="Out*", attrs="num:i32", adjustment=adjust.SPLIT,
         when=lambda op: attr(op, "num")),
    form("split", "X", Ints("sections", each="SectionsTensorList"), _AXIS, out="Out*", adjustment=adjust.SPLIT),
    form("unbind", "X", out="Out*", attrs="axis:i32"),
    form("unstack", "X", out="Y*", attrs="axis:i32 num:i32"),
    form("meshgrid", "X*", out="Out*"),
    form("expand=expand_v2", "X", Ints("shape", "Shape", "expand_shapes_tensor")),
    form("expand_as=expand_as_v2", "X Y", attrs="target_shape:i64[]@2"),
    form("tile", "X", Ints("repeat_times", "RepeatTimes", "repeat_times_tensor")),
    form("repeat_interleave", "X", attrs="repeats=Repeats:i32 axis=dim:i32", required={"output_size": (-1, "i64")}),
    form("pad", "X", Number("pad_value", "float32"), attrs="paddings:i32[]"),
    form("pad3d", "X", Ints("paddings", "Paddings"), attrs="mode:str pad_value=value:f64@4 data_format:str"),
    form("tril=tril_triu", "X", attrs="diagonal:i32", implied={"lower": True}),
    form("triu=tril_triu", "X", attrs="diagonal:i32", implied={"lower": False}),
]  # fmt: skip

_INDEXING = [
    form("slice", "Input", _STARTS, _ENDS, attrs="axes:i64[] infer_flags:i64[] decrease_axis:i64[]"),
    form("strided_slice", "Input", _STARTS, _ENDS, _STRIDES, attrs="axes:i32[]", adjustment=adjust.STRIDED_SLICE),
    form("set_value", "Input", *_BOX, attrs=f"{_BOX_AXES} shape:i64[] values:f64[]", adjustment=adjust.LITERAL),
    form("set_value_with_tensor=set_value", "Input ValueTensor", *_BOX, attrs=_BOX_AXES, adjustment=adjust.SET_TENSOR),
    form("gather", "X Index", Number("axis", "int32", "Axis")),
    *_each("gather_nd index_sample", "X Index"),
    form("index_select", "X Index", attrs="axis=dim:i32"),
    form("take_along_axis", "Input Index", out="Result", attrs="axis=Axis:i32"),
    form("scatter", "X Ids Updates", attrs="overwrite:bool"),
    form("scatter_nd_add", "X Index Updates"),
    form("masked_select", "X Mask", out="Y"),
    form("nonzero=where_index", "Condition"),
    form("array_read=read_from_array", "X I"),
    form("array_length=lod_array_length", "X"),
    form("array_to_tensor=tensor_array_to_tensor", "X", out="Out OutIndex", attrs="axis:i32 use_stack:bool"),
]  # fmt: skip

_SEQUENCES = [
    form("rnn", "Input PreState* WeightList* SequenceLength", DropoutState(), out="Out DropoutState State* Reserve",
         attrs="dropout_prob:f32 is_bidirec:bool input_size:i32 hidden_size:i32 num_layers:i32 mode:str seed:i32 "
         "is_test:bool"),
    form("lstm", "Input H0 C0 Weight Bias", out="Hidden Cell BatchGate BatchCellPreAct", attrs=f"{_LSTM} is_test:bool"),
    form("gru", "Input H0 Weight Bias", out="BatchGate BatchResetHiddenPrev BatchHidden Hidden",
         attrs=f"{_GRU} is_test:bool"),
    form("fusion_lstm", "X WeightX WeightH Bias H0 C0", out=f"{_LSTM_RESULTS} CheckedCell",
         attrs=f"{_LSTM} use_seq:bool scale_data=Scale_data:f32 shift_data=Shift_data:f32 "
         "scale_weights=Scale_weights:f32[] force_fp32_output:bool"),
    form("fused_embedding_fc_lstm", "Ids Embeddings WeightH Bias H0 C0", out=_LSTM_RESULTS,
         attrs=f"{_LSTM} use_seq:bool"),
    form("lod_reset", "X Y", attrs="target_lod:i32[] append:bool", when=lambda op: op.inputs.get("Y")),
    form("im2sequence", "X Y", attrs="kernels:i32[] strides:i32[] paddings:i32[] out_stride:i32[]"),
    form("sequence_pool", "X", out="Out MaxIndex", attrs="is_test:bool pooltype:str pad_value:f32"),
    form("viterbi_decode", "Input Transition Length", out="Scores Path", attrs="include_bos_eos_tag:bool"),
]  # fmt: skip

_DETECTION = [
    form("nms", "Boxes", out="KeepBoxesIdxs", attrs="threshold=iou_threshold:f32"),
    form("multiclass_nms3", "BBoxes Scores RoisNum", out="Out Index NmsRoisNum",
         attrs="score_threshold:f32 nms_top_k:i32 keep_top_k:i32 nms_threshold:f32 normalized:bool nms_eta:f32 "
         "background_label:i32"),
    form("matrix_nms", "BBoxes Scores", out="Out Index RoisNum",
         attrs="score_threshold:f32 nms_top_k:i32 keep_top_k:i32 post_threshold:f32 use_gaussian:bool "
         "gaussian_sigma:f32 background_label:i32 normalized:bool"),
    form("roi_align", "X ROIs RoisNum",
         attrs="pooled_height:i32 pooled_width:i32 spatial_scale:f32 sampling_ratio:i32 aligned:bool"),
    form("yolo_box", "X ImgSize", out="Boxes Scores",
         attrs="anchors:i32[] class_num:i32 conf_thresh:f32 downsample_ratio:i32 clip_bbox:bool scale_x_y:f32 "
         "iou_aware:bool iou_aware_factor:f32"),
    form("prior_box", "Input Image", out="Boxes Variances",
         attrs="min_sizes:f32[] max_sizes:f32[] aspect_ratios:f32[] variances:f32[] flip:bool clip:bool step_w:f32 "
         "step_h:f32 offset:f32 min_max_aspect_ratios_order:bool"),
    form("deformable_conv", "Input Offset Filter Mask", out="Output",
         attrs="strides:i32[] paddings:i32[] dilations:i32[] deformable_groups:i32 groups:i32 im2col_step:i32"),
    form("box_coder", "PriorBox PriorBoxVar TargetBox", out="OutputBox",
         attrs="code_type:str box_normalized:bool axis:i32 variance:f32[]"),
]  # fmt: skip

FORMS = (*_CREATION, *_POINTWISE, *_LAYERS, *_REDUCTIONS, *_MOVES, *_INDEXING, *_SEQUENCES, *_DETECTION)
BY_NAME = {each.name: each for each in FORMS}
BY_TYPE: dict[str, list[Form]] = {}
for _form in FORMS:
    BY_TYPE.setdefault(_form.type, []).append(_form)
