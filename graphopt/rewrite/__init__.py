"""Rules, the rewriter that applies them safely, its record, and the analyses that rules may use."""

from ..analysis.constants import constant_of, evaluate_op, is_constant
from ..analysis.shapes import infer_op
from ..analysis.sizes import Sizes
from .edit import Refusal, is_unused, require
from .literals import emit_constant, emit_literal
from .record import Miss, OpRecord, PassRecord, Rewrite
from .rewriter import Rewriter
from .rules import Rule, is_understood, rule

__all__ = [
    "Miss", "OpRecord", "PassRecord", "Refusal", "Rewrite", "Rewriter", "Rule", "Sizes", "constant_of", "emit_constant",
    "emit_literal", "evaluate_op", "infer_op", "is_constant", "is_understood", "is_unused", "require", "rule",
]  # fmt: skip
