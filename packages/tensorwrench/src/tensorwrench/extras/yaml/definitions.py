"""torchwrench's path to PyYAML's classes."""

import yaml as yaml
from yaml import (
    BaseLoader as BaseLoader,
    FullLoader as FullLoader,
    Loader as Loader,
    MappingNode as MappingNode,
    Node as Node,
    SafeLoader as SafeLoader,
    ScalarNode as ScalarNode,
    SequenceNode as SequenceNode,
    UnsafeLoader as UnsafeLoader,
)
from yaml.parser import ParserError as ParserError
from yaml.scanner import ScannerError as ScannerError

from ...core.packaging import yaml_is_available as yaml_is_available
from ...serialization.yaml import YamlLoaders as YamlLoaders
