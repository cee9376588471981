import pytest
import torch

from tensorwrench import hub


def test_the_cache_folder_follows_torchwrenchs_variable(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCHWRENCH_CACHEDIR", str(tmp_path))
    assert hub.get_cache_dir() == tmp_path


def test_the_torch_folder_is_torchs():
    assert hub.paths.get_torch_cache_dir() == torch.hub.get_dir()


@pytest.mark.parametrize("name", ["download_url_to_file", "get_dir", "list", "load", "load_state_dict_from_url"])
def test_torchs_names_are_served(name):
    assert getattr(hub, name) is getattr(torch.hub, name)
