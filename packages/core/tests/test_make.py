import numpy as np
import pytest
import torch

from tensorwrench.core import DTypeEnum, make


@pytest.mark.parametrize("convert", [make.as_device, make.as_dtype, make.as_generator])
@pytest.mark.parametrize("value", [None, ...])
def test_none_and_ellipsis_pass_through(convert, value):
    assert convert(value) is value


@pytest.mark.parametrize("convert", [make.as_device, make.as_dtype])
@pytest.mark.parametrize("name", ["none", "null", "None"])
def test_names_for_none(convert, name):
    assert convert(name) is None


@pytest.mark.parametrize("name", ["device", "dtype", "generator"])
@pytest.mark.parametrize("value", [1.5, True, [0]])
def test_a_wrong_type_names_the_argument(name, value):
    with pytest.raises(TypeError, match=f"{name} must be"):
        getattr(make, f"as_{name}")(value)


@pytest.mark.parametrize(("available", "expected"), [(True, "cuda"), (False, "cpu")])
def test_cuda_if_available_is_the_default(monkeypatch, available, expected):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: available)
    assert make.as_device() == torch.device(expected)


def test_the_default_device_follows_torch():
    with torch.device("meta"):
        assert make.as_device("default") == torch.device("meta")


@pytest.mark.parametrize("value", ["long", "int64", "torch.long", DTypeEnum.long, torch.int64])
def test_spellings_of_a_dtype(value):
    assert make.as_dtype(value) is torch.int64


@pytest.mark.parametrize("name", ["Float", "tensor", ""])
def test_an_unknown_dtype_is_a_key_error(name):
    with pytest.raises(KeyError, match="dtype must name"):
        make.as_dtype(name)


@pytest.mark.parametrize("seed", [0, 3, np.int64(3)])
def test_an_int_seeds_a_new_generator(seed):
    assert make.as_generator(seed).initial_seed() == seed
    assert make.as_generator(seed) is not make.as_generator(seed)


def test_an_oversized_seed_is_refused():
    with pytest.raises(ValueError, match="64 bits"):
        make.as_generator(2**64)


def test_setting_the_default_generator_changes_torchs_draws():
    make.set_default_generator(5)
    assert torch.equal(torch.rand(3), torch.rand(3, generator=make.as_generator(5)))


def test_setting_the_default_dtype():
    try:
        make.set_default_dtype("double")
        assert make.as_dtype("default") is make.get_default_dtype() is torch.ones(1).dtype is torch.float64
    finally:
        torch.set_default_dtype(torch.float32)


def test_converters_compile():
    def build(x):
        options = {"dtype": make.as_dtype("double"), "device": make.as_device("default")}
        return x + torch.rand(2, generator=make.as_generator(None), **options) + x.to(make.as_dtype(DTypeEnum.half))

    assert torch.compile(build, fullgraph=True, backend="aot_eager")(torch.ones(2)).dtype is torch.float64
