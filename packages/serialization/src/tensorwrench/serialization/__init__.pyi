from . import (
    audio as audio,
    common as common,
    csv as csv,
    disk_cache as disk_cache,
    dump_fn as dump_fn,
    hdf as hdf,
    json as json,
    jsonl as jsonl,
    load_fn as load_fn,
    numpy as numpy,
    pickle as pickle,
    safetensors as safetensors,
    text as text,
    torch as torch,
    torchaudio as torchaudio,
    yaml as yaml,
)
from ._files import open_expanded as open_expanded
from ._unpickling.unpickler import StandIn as StandIn
from .audio import (
    AudioMetaData as AudioMetaData,
    AudioReader as AudioReader,
    dump_audio as dump_audio,
    info_audio as info_audio,
    iter_audio as iter_audio,
    load_audio as load_audio,
    save_audio as save_audio,
)
from .common import as_builtin as as_builtin
from .csv import (
    dump_csv as dump_csv,
    dumps_csv as dumps_csv,
    load_csv as load_csv,
    loads_csv as loads_csv,
    read_csv as read_csv,
    save_csv as save_csv,
)
from .disk_cache import disk_cache_call as disk_cache_call, disk_cache_decorator as disk_cache_decorator
from .dump_fn import dump_to as dump_to, save_to as save_to
from .hdf import dump_hdf as dump_hdf, load_hdf as load_hdf
from .json import (
    dump_json as dump_json,
    dumps_json as dumps_json,
    load_json as load_json,
    loads_json as loads_json,
    read_json as read_json,
    save_json as save_json,
)
from .jsonl import dump_jsonl as dump_jsonl, load_jsonl as load_jsonl
from .load_fn import load_from as load_from, read_from as read_from
from .numpy import dump_ndarray as dump_ndarray, load_ndarray as load_ndarray
from .pickle import (
    dump_pickle as dump_pickle,
    dumps_pickle as dumps_pickle,
    load_pickle as load_pickle,
    loads_pickle as loads_pickle,
    read_pickle as read_pickle,
    save_pickle as save_pickle,
)
from .safetensors import dump_safetensors as dump_safetensors, load_safetensors as load_safetensors
from .text import iter_text as iter_text, load_text as load_text
from .torch import dump_torch as dump_torch, load_torch as load_torch
from .yaml import (
    dump_yaml as dump_yaml,
    dumps_yaml as dumps_yaml,
    load_yaml as load_yaml,
    loads_yaml as loads_yaml,
    read_yaml as read_yaml,
    save_yaml as save_yaml,
)
