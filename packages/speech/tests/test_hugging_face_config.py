import json
from unittest import mock

import pytest

from tensorwrench.speech import load_model

transformers = pytest.importorskip("transformers")

SIZES = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
KERNEL = "example/attention@main"


@pytest.fixture
def load_with(tmp_path):
    """Loads a model that has a sub-config, with some settings changed."""
    (tmp_path / "vocab.json").write_text(json.dumps({"<pad>": 0, "<unk>": 1, "|": 2, "A": 3}))
    audio = transformers.OmniASRAudioConfig(conv_dim=[8] * 7, **SIZES)
    network = transformers.OmniASRForCTC(transformers.OmniASRCTCConfig(audio_config=audio, vocab_size=4))
    tokenizer = transformers.Wav2Vec2CTCTokenizer(str(tmp_path / "vocab.json"))
    for part in (network, tokenizer, transformers.OmniASRFeatureExtractor()):
        part.save_pretrained(tmp_path)

    def load(settings, is_nested):
        config = json.loads((tmp_path / "config.json").read_text())
        (config["audio_config"] if is_nested else config).update(settings)
        (tmp_path / "config.json").write_text(json.dumps(config))
        return load_model(tmp_path, "cpu")

    return load


@pytest.mark.parametrize("is_nested", [False, True])
@pytest.mark.parametrize(
    "settings",
    [
        {"attn_implementation": KERNEL},
        {"attn_implementation": {"": KERNEL, "audio_config": KERNEL}},
        {"attn_implementation": "flash_attention_2"},
        {"_attn_implementation_internal": KERNEL},
        {"experts_implementation": "sonicmoe"},
    ],
)
def test_no_implementation_that_a_config_names_reaches_transformers(load_with, settings, is_nested):
    base, asked = transformers.PreTrainedModel, set()

    def choose(model, name, *args, **kwargs):
        asked.update([name, model.config._experts_implementation])
        return "eager"

    with mock.patch.object(base, "_check_and_adjust_attn_implementation", choose):
        load_with(settings, is_nested)
    assert None in asked and asked <= {None, "eager", "sdpa"}


@pytest.mark.parametrize(
    ("settings", "is_nested", "message"),
    [
        ({"quantization_config": {"quant_method": "eetq"}}, False, "is quantised"),
        ({"quantization_config": {"quant_method": "eetq"}}, True, "is quantised"),
        ({"model_type": "mamba"}, True, "names a mamba model where"),
        ({"model_type": "own", "auto_map": {"AutoConfig": "a/b--c.D"}}, False, "model_type that transformers has"),
    ],
)
def test_a_config_that_needs_code_is_refused_before_a_model_is_built(load_with, settings, is_nested, message):
    with mock.patch.object(transformers.AutoModelForCTC, "from_pretrained") as build:
        with pytest.raises(ValueError, match=message):
            load_with(settings, is_nested)
        build.assert_not_called()
