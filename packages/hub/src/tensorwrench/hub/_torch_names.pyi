# Written by //tools:torch_names. Not every release of torch has each name.
# mypy: ignore-errors
# ruff: noqa
# fmt: off
from torch.hub import (
    download_url_to_file as download_url_to_file, get_dir as get_dir, help as help, list as list, load as load,
    load_state_dict_from_url as load_state_dict_from_url, set_dir as set_dir
)
