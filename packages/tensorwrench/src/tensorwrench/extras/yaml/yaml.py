"""torchwrench's path to the YAML functions."""

from ...serialization.yaml import (
    IgnoreTagLoader as IgnoreTagLoader,
    SafeLoader as SafeLoader,
    SplitTagLoader as SplitTagLoader,
    dump_yaml as dump_yaml,
    dumps_yaml as dumps_yaml,
    load_yaml as load_yaml,
    loads_yaml as loads_yaml,
    read_yaml as read_yaml,
    save_yaml as save_yaml,
)
