"""torchwrench's import path for `data.collate`."""

from ...data.collate import AdvancedCollateDict as AdvancedCollateDict, CollateDict as CollateDict
