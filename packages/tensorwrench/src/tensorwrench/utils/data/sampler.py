"""torchwrench's import path for `data.sampler`."""

from ...data.sampler import (
    BalancedSampler as BalancedSampler,
    SubsetCycleSampler as SubsetCycleSampler,
    SubsetSampler as SubsetSampler,
)
