"""torchwrench's import path for `data.bucketing`."""

from ...data.bucketing import LengthBucketSampler as LengthBucketSampler
