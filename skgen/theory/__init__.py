"""Why a model generalizes: bias, variance and noise, and learning bounds."""

from ._bounds import (
    hoeffding_bound,
    hoeffding_margin,
    hoeffding_sample_size,
    is_shattered,
    network_vc_bound,
    pac_sample_size,
    perceptron_vc_dimension,
)
from ._decomposition import bias_variance_curve, bias_variance_decomposition
from ._records import BiasVariance, BiasVarianceCurve, SimulatedBiasVariance
from ._simulation import bias_variance_simulation

__all__ = [
    "BiasVariance",
    "BiasVarianceCurve",
    "SimulatedBiasVariance",
    "bias_variance_curve",
    "bias_variance_decomposition",
    "bias_variance_simulation",
    "hoeffding_bound",
    "hoeffding_margin",
    "hoeffding_sample_size",
    "is_shattered",
    "network_vc_bound",
    "pac_sample_size",
    "perceptron_vc_dimension",
]
