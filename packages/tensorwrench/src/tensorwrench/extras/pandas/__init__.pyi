from . import definitions as definitions
from .definitions import pandas as pandas, pandas_is_available as pandas_is_available, pd as pd
