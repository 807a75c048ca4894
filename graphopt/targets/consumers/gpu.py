"""Paddle Inference on a GPU. This follows Paddle's source, and no GPU was tried."""

from .consumer import Consumer

_CPU_ONLY = frozenset({"fusion_lstm", "fusion_gru", "fused_embedding_fc_lstm"})  # phi/kernels/fusion/cpu

GPU = Consumer("Paddle on a GPU (untried)", lambda type: type not in _CPU_ONLY, reads_json=True)
