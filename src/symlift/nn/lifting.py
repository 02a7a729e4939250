"""PyTorch modules for lifting: the trainable layer, its loss estimators, and a fitted lift."""

from symlift._core.errors import require

require("torch", "torch", "symlift.nn.lifting")

from symlift._lifting.neural.critics import JensenShannon, ShiftInvariance  # noqa: E402
from symlift._lifting.neural.entropy import JointEntropy, MarginalEntropy  # noqa: E402
from symlift._lifting.neural.layer import FittedLift, LiftingLayer  # noqa: E402

__all__ = [
    "FittedLift",
    "JensenShannon",
    "JointEntropy",
    "LiftingLayer",
    "MarginalEntropy",
    "ShiftInvariance",
]
