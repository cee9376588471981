"""torchwrench's import path for `data.bucketing`."""

from ...data import use_batch_sampler as use_batch_sampler
from ...data.bucketing import LengthBucketSampler as LengthBucketSampler
