"""The slope and curvature of the members' training loss, which all three kinds descend."""

from functools import partial

import numpy as np

from .._core import vector_math
from .._core.jit import summing_kernel
from ._loss import Targets

MAX_EXPONENT = 12.0

# Each caller gets its own copy of these kernels. Otherwise it would run another copy, which sums in
# another order, when it is loaded from the cache than when it has just been compiled.
loop_kernel = partial(summing_kernel, forceinline=True)
vector_kernel = partial(loop_kernel, _nrt=True)  # for those that allocate


@loop_kernel
def pulls(
    targets: Targets, start: int, score: np.ndarray, pull: np.ndarray, stiffness: np.ndarray
) -> None:
    """Write minus the slope, and a curvature, at the `score` of the rows from `start` on.

    Their ratio is the Newton step. Past the knee, the curvature is that of the parabola which
    touches the loss from above, so that the step never overshoots.
    """
    y, weight, knee = targets.y[start:], targets.weight[start:], targets.knee[start:]
    if targets.log:
        spread, power = targets.spread, targets.power
        for i in range(len(score)):
            exponent = min(max(spread * score[i], -MAX_EXPONENT), MAX_EXPONENT)
            mean = vector_math.exp(exponent)
            residual = y[i] - (mean - 1) / spread
            share = weight[i] * min(1.0, knee[i] / (abs(residual) + 1e-30))
            share *= vector_math.exp((1 - power) * exponent)
            pull[i], stiffness[i] = share * residual, share * mean
    else:
        for i in range(len(score)):
            gap = y[i] - score[i]
            stiffness[i] = weight[i] * min(np.float32(1), knee[i] / (abs(gap) + np.float32(1e-30)))
            pull[i] = stiffness[i] * gap
