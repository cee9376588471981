import json
from types import SimpleNamespace

import pytest
import torch

from tensorwrench.speech import AcousticModel, load_model, transcribe, transcribe_all
from tensorwrench.speech._detection.cutting import Window
from tensorwrench.speech._models import hub_files

from .tiny_models import babble, save_conformer, save_wav2vec2

RAW = {"sample_rate": 16000, "vad": False}
LAYER_NORM = {"feat_extract_norm": "layer", "do_stable_layer_norm": True}


@pytest.mark.parametrize(
    ("options", "calls"),
    [
        (None, 1),
        ({}, 3),
        (LAYER_NORM, 1),
        ({**LAYER_NORM, "family": "Hubert"}, 1),
        ({**LAYER_NORM, "family": "WavLM"}, 1),
    ],
)
def test_windows_share_a_batch_only_where_that_changes_nothing(tmp_path, options, calls):
    save_conformer(tmp_path, "ParakeetForCTC") if options is None else save_wav2vec2(tmp_path, **options)
    model, clips, seen = load_model(tmp_path, "cpu"), [babble(1.28 + n / 7, n) for n in range(3)], []
    alone = [torch.cat(list(model.iter_scores(clip, **RAW))) for clip in clips]
    for together, scores in zip(model._score([Window(0, clip) for clip in clips]), alone, strict=True):
        torch.testing.assert_close(together.scores, scores, atol=1e-5 * float(scores.abs().max()), rtol=0)
    model.forward._module.register_forward_hook(lambda *_: seen.append(None))
    assert len(list(transcribe_all(clips, model, **RAW))) == 3 and len(seen) == calls


def test_bfloat16_changes_the_scores_only_by_rounding(tmp_path):
    save_conformer(tmp_path, "ParakeetForCTC")
    models = [load_model(tmp_path, "cpu", dtype=dtype) for dtype in (torch.float32, "bfloat16")]
    full, half = (torch.cat(list(model.iter_scores(babble(1), **RAW))) for model in models)
    assert half.dtype == torch.float32 and 0 < (full - half).norm() < 0.05 * full.norm()
    with pytest.raises(ValueError, match="dtype must be float32, bfloat16 or float16, got 'int8'"):
        load_model(tmp_path, dtype="int8")


def test_a_pretrained_model_is_given_no_silence_and_your_own_is(tmp_path):
    save_wav2vec2(tmp_path)
    model, silence = load_model(tmp_path, "cpu"), (0.01 * torch.randn(48000), 16000)
    assert transcribe(silence, model).words == [] != transcribe(silence, model, vad=False).words
    assert torch.cat(list(model.iter_scores(silence))).argmax(1).tolist() == [model.vocabulary.blank] * 150
    assert transcribe(silence, AcousticModel(model.forward, model.vocabulary, 16000, 320)).words


def add_language_model(folder):
    (folder / "language_model").mkdir()
    (folder / "alphabet.json").write_text(json.dumps({"labels": [*"ab cd", "⁇", ""], "is_bpe": False}))
    weights = {"alpha": 60, "beta": 0, "unk_score_offset": -100, "score_boundary": True}
    (folder / "language_model/attrs.json").write_text(json.dumps(weights))
    unigrams = "-1 <s>\n-1 </s>\n-0.1 a\n-0.1 b\n-50 <unk>"
    (folder / "language_model/lm.arpa").write_text(f"\\data\\\nngram 1=5\n\n\\1-grams:\n{unigrams}\n\n\\end\\\n")


def test_the_language_model_in_a_models_folder_is_used(tmp_path):
    save_wav2vec2(tmp_path)
    plain = transcribe(babble(1), load_model(tmp_path, "cpu"), **RAW).text
    add_language_model(tmp_path)
    model = load_model(tmp_path, "cpu")
    assert "alpha=60" in repr(model.make_decoder()) and "alpha=2" in repr(model.make_decoder(alpha=2))
    assert transcribe(babble(1), model, **RAW).text != plain
    assert transcribe(babble(1), model, model.make_decoder(lm=None), **RAW).text == plain
    (tmp_path / "language_model/lm.arpa").write_text("damaged")
    with pytest.raises(ValueError, match=r"lm\.arpa.*pass --no-lm"):
        transcribe(babble(1), tmp_path, **RAW)


def test_a_first_download_says_what_it_fetches_and_how_large_it_is(tmp_path, monkeypatch, capsys):
    hub, transformers = pytest.importorskip("huggingface_hub"), pytest.importorskip("transformers")
    sizes = {"model-00001-of-00002.safetensors": 2e9, "model-00002-of-00002.safetensors": 5e8, "pytorch_model.bin": 9e9}
    sizes |= {"adapter.fra.safetensors": 9e9, "language_model/attrs.json": 99, "language_model/5gram.bin": 863e6}

    def fetch(name, file, **_):
        (tmp_path / file).parent.mkdir(exist_ok=True)
        (tmp_path / file).touch()
        return str(tmp_path / file)

    listing = SimpleNamespace(siblings=[SimpleNamespace(rfilename=file) for file in sizes])
    monkeypatch.setattr(hub, "model_info", lambda name: listing)
    monkeypatch.setattr(hub, "get_hf_file_metadata", lambda url: SimpleNamespace(size=sizes[url.split("/main/")[1]]))
    monkeypatch.setattr(hub, "try_to_load_from_cache", fetch)
    monkeypatch.setattr(transformers.utils, "cached_file", fetch)
    for _ in range(2):
        hub_files.announce_download("ann/asr")
        fetch("ann/asr", "model-00001-of-00002.safetensors")
        assert hub_files.folder_with_language_model("ann/asr") == tmp_path
    said = [line.partition(" from ")[0] for line in capsys.readouterr().err.splitlines()]
    assert said == ["Downloading ann/asr (2.5 GB)", "Downloading the language model of ann/asr (863 MB)"]
    assert (tmp_path / "language_model/5gram.bin").exists()
