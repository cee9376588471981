from . import definitions as definitions, yaml as yaml
from .definitions import SafeLoader as SafeLoader, YamlLoaders as YamlLoaders, yaml_is_available as yaml_is_available
from .yaml import (
    IgnoreTagLoader as IgnoreTagLoader,
    SplitTagLoader as SplitTagLoader,
    dump_yaml as dump_yaml,
    dumps_yaml as dumps_yaml,
    load_yaml as load_yaml,
    loads_yaml as loads_yaml,
    read_yaml as read_yaml,
    save_yaml as save_yaml,
)
