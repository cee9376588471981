"""Prove a package's kernels on the device at hand. A package lists its operators as `ENTRIES` in `_selftest.py`."""
