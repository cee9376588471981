import json
import pickle
from types import SimpleNamespace

import pytest
import torch

from tensorwrench.data import pack_to_hdf
from tensorwrench.speech import CTCCollator

transformers = pytest.importorskip("transformers")

SIZES = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}


def make_processor(folder, letters="ABÉ", extractor="Wav2Vec2FeatureExtractor", **options):
    tokens = ["<pad>", "<s>", "</s>", "<unk>", "|", *letters]
    (folder / "vocab.json").write_text(json.dumps({token: label for label, token in enumerate(tokens)}))
    tokenizer = transformers.Wav2Vec2CTCTokenizer(str(folder / "vocab.json"))
    return SimpleNamespace(tokenizer=tokenizer, feature_extractor=getattr(transformers, extractor)(**options))


def pack(folder, texts, rate=16000, column="waveform"):
    items = [{"id": f"u{i}", "text": text, column: 1 + torch.randn(16000 - 6400 * i)} for i, text in enumerate(texts)]
    return pack_to_hdf(items, folder / "packed.h5", user_attrs={"sample_rate": rate}, exists="overwrite")


@pytest.mark.parametrize(("letters", "text"), [("ABÉ", " ab\te\u0301 "), ("abé", "AB É"), ("Abéa", "Ab é")])
def test_texts_take_the_tokenizers_case(letters, text, tmp_path):
    dataset = pack(tmp_path, [text, "b"])
    collator = pickle.loads(pickle.dumps(CTCCollator(make_processor(tmp_path, letters), dataset)))
    assert collator([dataset[0], dataset[1]])["labels"].tolist() == [[5, 6, 4, 7], [6, -100, -100, -100]]


@pytest.mark.parametrize("masked", [False, True])
def test_padding_changes_no_sample(masked, tmp_path):
    dataset, processor = pack(tmp_path, ["a", "b"]), make_processor(tmp_path, return_attention_mask=masked)
    batch = CTCCollator(processor, [dataset])([dataset[0], dataset[1]])
    alone = torch.tensor(dataset[1, "waveform"])
    expected = torch.cat([(alone - alone.mean()) / alone.std(correction=0), torch.zeros(6400)])
    torch.testing.assert_close(batch["input_values"][1], expected)
    assert ("attention_mask" in batch) == masked


@pytest.mark.parametrize(
    ("model_type", "extractor", "settings"),
    [
        ("wav2vec2", "Wav2Vec2FeatureExtractor", SIZES | {"conv_dim": [8] * 7, "feat_extract_norm": "layer"}),
        ("wav2vec2-bert", "SeamlessM4TFeatureExtractor", SIZES),
        ("lasr_ctc", "LasrFeatureExtractor", {"encoder_config": SIZES | {"subsampling_conv_channels": 4}}),
        ("parakeet_ctc", "ParakeetFeatureExtractor", {"encoder_config": SIZES | {"subsampling_conv_channels": 4}}),
    ],
)
def test_a_batchs_loss_is_the_sum_of_its_utterances(model_type, extractor, settings, tmp_path):
    dataset = pack(tmp_path, ["ab a", "b"])
    collator = CTCCollator(make_processor(tmp_path, extractor=extractor, return_attention_mask=True), dataset)
    config = transformers.AutoConfig.for_model(
        model_type, vocab_size=8, pad_token_id=0, ctc_loss_reduction="sum", **settings
    )
    model = transformers.AutoModelForCTC.from_config(config).eval()
    both, first, second = (model(**collator([dataset[i] for i in rows])).loss.item() for rows in ([0, 1], [0], [1]))
    assert both == pytest.approx(first + second, rel=1e-3)


@pytest.mark.parametrize(
    ("texts", "options", "message"),
    [
        (["a", "b, 7"], {}, "cannot spell ',7' in utterance 'u1'"),
        (["a", " "], {}, "utterance 'u1' has no text"),
        (["a", None], {}, "utterance 'u1' has no text"),
        (["a"], {"rate": 8000}, "sample rate 8000.*--sample-rate 16000"),
        (["a"], {"column": "features"}, "--features waveform"),
    ],
)
def test_mistakes_show_before_training(texts, options, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        CTCCollator(make_processor(tmp_path), pack(tmp_path, texts, **options))


def test_normalize_comes_first_and_removed_columns_are_explained(tmp_path):
    dataset = pack(tmp_path, ["a, b"])
    collator = CTCCollator(make_processor(tmp_path), dataset, normalize=lambda text: text.replace(",", " "))
    assert collator([dataset[0]])["labels"].tolist() == [[5, 4, 6]]
    with pytest.raises(ValueError, match="remove_unused_columns=False"):
        collator([{}])
