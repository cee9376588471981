"""torchwrench's path to the safetensors functions."""

from ..core.packaging import safetensors_is_available as safetensors_is_available
from ..serialization.safetensors import dump_safetensors as dump_safetensors, load_safetensors as load_safetensors
