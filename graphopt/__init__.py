"""Makes PaddlePaddle models faster and smaller in memory, and checks that their results stay the same."""

from importlib import import_module
from typing import TYPE_CHECKING

from .errors import GraphoptError

__all__ = [
    "Benchmark", "Difference", "GraphoptError", "Inspection", "Profile", "Report", "Result", "Verification", "bench",
    "diff", "inspect", "optimize", "profile", "verify",
]  # fmt: skip

if TYPE_CHECKING:
    from .api.comparison import bench, diff, verify
    from .api.inspection import inspect
    from .api.optimization import optimize
    from .api.profiling import profile
    from .api.result import Result
    from .report.difference import Difference
    from .report.inspection import Inspection
    from .report.model import Report
    from .report.profile import Profile
    from .runtime.bench import Benchmark
    from .runtime.verdict import Verification
else:
    _HOMES = {
        **dict.fromkeys(("bench", "diff", "verify"), ".api.comparison"),
        "inspect": ".api.inspection",
        "optimize": ".api.optimization",
        "profile": ".api.profiling",
        "Profile": ".report.profile",
        "Result": ".api.result",
        "Difference": ".report.difference",
        "Inspection": ".report.inspection",
        "Report": ".report.model",
        "Benchmark": ".runtime.bench",
        "Verification": ".runtime.verdict",
    }

    def __getattr__(name):
        """Imports each part on first use, so that a command pays only for what it needs."""
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_HOMES[name], __name__), name)
