"""The op types that each converter has, as it lists them itself. JSON ops go by the names of the graph."""


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_COMMON = _names("""
    abs arg_max assign assign_value batch_norm bilinear_interp_v2 cast clip concat conditional_block conv2d
    conv2d_transpose cos cumsum deformable_conv depthwise_conv2d dequantize_linear dropout elementwise_add
    elementwise_div elementwise_floordiv elementwise_max elementwise_min elementwise_mod elementwise_mul
    elementwise_pow elementwise_sub elu equal exp expand_v2 feed fetch fill_any_like fill_constant
    flatten_contiguous_range flip floor gather gather_nd gelu greater_equal greater_than grid_sampler group_norm
    hard_sigmoid hard_swish index_select layer_norm leaky_relu less_equal less_than linspace log logical_and
    logical_not logical_or logical_xor lookup_table_v2 matmul matmul_v2 max_pool2d_with_index meshgrid multiclass_nms3
    nearest_interp_v2 not_equal one_hot_v2 p_norm pad3d pool2d pow quantize_linear range reduce_all reduce_any
    reduce_max reduce_mean reduce_min reduce_prod reduce_sum relu relu6 reshape2 rnn roi_align roll rsqrt scale
    scatter_nd_add select_input shape sigmoid sin slice softmax softplus split sqrt squeeze2 stack strided_slice swish
    tanh tile top_k_v2 transpose2 tril_triu unsqueeze2 unstack where where_index yolo_box
""")
_PADDLE2ONNX = _COMMON | _names("""
    acos arg_min argsort asin atan atan2 bicubic_interp_v2 bitwise_and bitwise_not bitwise_or bitwise_xor bmm brelu
    ceil conv3d cosh depthwise_conv2d_transpose dist dot einsum empty erf expand_as_v2 eye fill_zeros_like flatten2
    gaussian_random hard_shrink index_sample instance_norm linear_interp_v2 log10 log1p log2 log_softmax logsigmoid
    logsumexp lookup_table max_pool3d_with_index mish mul mv pad partial_concat partial_sum pixel_shuffle pool3d prelu
    reciprocal repeat_interleave round scatter selu set_value share_data sign silu sinh size
    softmax_with_cross_entropy softshrink softsign square sum take_along_axis tan tanh_shrink temporal_shift
    thresholded_relu trilinear_interp_v2 unbind unfold unique
""")
PADDLE2ONNX_1 = _PADDLE2ONNX | _names("""
    affine_channel bilinear_interp data_norm expand fill_constant_batch_size_like mean nearest_interp norm top_k while
""")
PADDLE2ONNX_2 = _PADDLE2ONNX | _names("""
    conv3d_transpose fft_r2c index_put isfinite_v2 isinf_v2 isnan_v2 lod_array_length masked_select multinomial print
    put_along_axis read_from_array tensor_array_to_tensor uniform_random while write_to_array
""")
OPENVINO = _COMMON | _names("""
    arg_min atan2 bicubic_interp_v2 bmm box_coder ceil deformable_conv_v1 depthwise_conv2d_transpose expand_as_v2 eye
    fill_constant_batch_size_like generate_proposals_v2 linear_interp_v2 lod_array_length matrix_nms
    max_pool3d_with_index memcpy partial_concat partial_sum pool3d prior_box reverse round scatter set_value
    share_data silu softshrink sum sync_batch_norm take_along_axis tanh_shrink tensor_array_to_tensor
    trilinear_interp_v2 unique while write_to_array
""")
# Those with a kernel for the host or x86, and the quantization ops, which `opt` folds away.
LITE = _COMMON | _names("""
    anchor_generator argsort beam_search beam_search_decode bilinear_interp box_clip box_coder collect_fpn_proposals
    correlation cos_sim crf_decoding crop crop_tensor ctc_align density_prior_box distribute_fpn_proposals expand
    expand_as fake_channel_wise_dequantize_max_abs fake_channel_wise_quantize_dequantize_abs_max
    fake_dequantize_max_abs fake_quantize_abs_max fake_quantize_dequantize_abs_max
    fake_quantize_dequantize_moving_average_abs_max fake_quantize_moving_average_abs_max fake_quantize_range_abs_max
    fc fill_constant_batch_size_like fill_zeros_like flatten flatten2 gather_tree gaussian_random generate_proposals
    generate_proposals_v2 gru gru_unit im2sequence increment instance_norm inverse is_empty lod_array_length lod_reset
    log_softmax lookup_table matrix_nms merge_lod_tensor mish mul multiclass_nms multiclass_nms2 nearest_interp norm
    one_hot pad2d pixel_shuffle polygon_box_transform prelu print prior_box read_from_array reciprocal relu_clipped
    reshape retinanet_detection_output reverse roi_perspective_transform sampling_id sequence_arithmetic
    sequence_concat sequence_conv sequence_expand sequence_expand_as sequence_mask sequence_pad sequence_pool
    sequence_reshape sequence_reverse sequence_softmax sequence_unpad shuffle_channel softsign square squeeze
    sync_batch_norm tensor_array_to_tensor thresholded_relu top_k transpose unbind unfold uniform_random
    unique_with_counts unsqueeze while write_to_array
""")
