"""Read pandas' columns without importing pandas. Its missing values become None."""

import sys
from typing import Any

from ..core._optional import is_instance


def is_pandas_column(value: object) -> bool:
    kinds = [("pandas", "Series"), ("pandas", "Index"), ("pandas.api.extensions", "ExtensionArray")]
    return any(is_instance(value, *kind) for kind in kinds)


def is_missing(value: object) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and (value is pandas.NA or value is pandas.NaT)


def cells_of(column: Any, keep_nan: bool, builtin: bool = False) -> Any:
    """Return a column's values, as numpy's or Python's. With `keep_nan`, NaN stands for a missing float."""
    series = sys.modules["pandas"].Series(column, dtype=column.dtype)
    missing = series.isna().to_numpy()
    if not missing.any() or (keep_nan and series.dtype.kind in "fc"):
        return series.tolist() if builtin else series.to_numpy()
    present = series[~missing]  # Converted with the gaps, integers would become floats.
    dtype = getattr(series.dtype, "numpy_dtype", None) if series.dtype.kind in "biuf" else None  # For pandas 2.1.
    values = iter(present.tolist() if builtin else present.to_numpy(dtype))
    return [None if gap else next(values) for gap in missing.tolist()]
