"""The checksums, from `core.checksum`."""

from ...core.checksum import (
    checksum_any as checksum_any,
    checksum_dataframe as checksum_dataframe,
    checksum_dtype as checksum_dtype,
    checksum_module as checksum_module,
    checksum_numpy as checksum_numpy,
    checksum_object as checksum_object,
    checksum_series as checksum_series,
    checksum_tensor as checksum_tensor,
)
