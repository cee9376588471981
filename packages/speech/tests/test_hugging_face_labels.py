import json
import random

import pytest
import torch
from safetensors.torch import save_file

from tensorwrench.ctc import BeamDecoder
from tensorwrench.speech import load_model

transformers = pytest.importorskip("transformers")
tokenizers = pytest.importorskip("tokenizers")

SIZES = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
SPECIAL = ["<pad>", "<s>", "</s>", "<unk>"]
TEXT = "the café costs £5 今天 the cat"


def numbered(tokens):
    return {token: label for label, token in enumerate(tokens)}


def from_vocab_file(kind, folder, vocab, **options):
    (folder / "vocab.json").write_text(json.dumps(vocab))
    return getattr(transformers, kind)(str(folder / "vocab.json"), **options)


def letters(folder, tokens=(*SPECIAL, "|", *"THECA'", "[laugh]"), **options):
    return from_vocab_file("Wav2Vec2CTCTokenizer", folder, numbered(tokens), **options)


def phonemes(folder, tokens=(*SPECIAL, "t", "ʃ", "tʃ", "a", "|"), **options):
    return from_vocab_file("Wav2Vec2PhonemeCTCTokenizer", folder, numbered(tokens), do_phonemize=False, **options)


def pieces(model, splitter, decoder):
    core = tokenizers.Tokenizer(model)
    core.pre_tokenizer, core.decoder = splitter, decoder
    return transformers.ParakeetTokenizer(tokenizer_object=core, pad_token="<pad>", unk_token="<unk>")


def byte_fallback(folder):
    tokens = numbered([*SPECIAL, *(f"<0x{byte:02X}>" for byte in range(256)), "▁", "▁t", *"thecaos"])
    steps = [tokenizers.decoders.Replace("▁", " "), tokenizers.decoders.ByteFallback(), tokenizers.decoders.Fuse()]
    model = tokenizers.models.BPE(tokens, [("▁", "t")], byte_fallback=True)
    return pieces(model, tokenizers.pre_tokenizers.Metaspace(), tokenizers.decoders.Sequence(steps))


def byte_level(folder):
    splitter = tokenizers.pre_tokenizers.ByteLevel()
    tokens = numbered([*SPECIAL, *sorted(splitter.alphabet()), "Ġt", "ĠÂ", "Ã©"])
    model = tokenizers.models.BPE(tokens, [("Ġ", "t"), ("Ġ", "Â"), ("Ã", "©")])
    return pieces(model, splitter, tokenizers.decoders.ByteLevel())


def word_pieces(folder):
    model = tokenizers.models.WordPiece(numbered([*SPECIAL, "the", "c", "##at", "."]), unk_token="<unk>")
    return pieces(model, tokenizers.pre_tokenizers.Whitespace(), tokenizers.decoders.WordPiece())


def lasr(folder):
    return transformers.LasrTokenizer(vocab=[(t, -1.0) for t in [*SPECIAL, "▁", "▁the", *"cat"]], extra_ids=0)


TOKENIZERS = {
    "letters": letters,
    "lower case": lambda folder: letters(folder, do_lower_case=True),
    "another gap": lambda folder: letters(folder, [*SPECIAL, "/", "a", "b"], word_delimiter_token="/"),
    "phonemes": phonemes,
    "phonemes with a gap": lambda folder: phonemes(folder, word_delimiter_token="|"),
    "byte fallback": byte_fallback,
    "byte level": byte_level,
    "word pieces": word_pieces,
    "lasr": lasr,
}


def make_network(model_type, classes, **options):
    convolutions = {"conv_dim": [8] * (13 if model_type.startswith("sew") else 7)}
    own = {
        "granite_speech5_ctc": {"encoder_config": SIZES | {"vocab_size": classes, "subsample_layers": [0]}},
        "lasr_ctc": {"encoder_config": SIZES | {"subsampling_conv_channels": 4}},
        "omniasr_ctc": {"audio_config": SIZES | convolutions},
        "parakeet_ctc": {"encoder_config": SIZES | {"subsampling_conv_channels": 4}},
        "wav2vec2-bert": SIZES,
    }.get(model_type, SIZES | convolutions)
    config = transformers.AutoConfig.for_model(model_type, vocab_size=classes, **{"pad_token_id": 0} | own | options)
    return transformers.AutoModelForCTC.from_config(config)


def save(folder, tokenizer, network, extractor="Wav2Vec2FeatureExtractor"):
    for part in (tokenizer, network, getattr(transformers, extractor)()):
        part.save_pretrained(folder)


def assert_decodes_as(tokenizer, vocabulary):
    rng = random.Random(0)
    whole = [label for label in range(len(vocabulary)) if "\ufffd" not in tokenizer.decode([label])]
    rows = [rng.choices(whole, k=40) for _ in range(5)]
    if len(whole) < len(vocabulary):
        rows.append(tokenizer.encode(TEXT, add_special_tokens=False))
    for labels in rows:
        frames = [x for label in labels for x in (label, label, vocabulary.blank)]
        expected = tokenizer.decode(labels, skip_special_tokens=True, group_tokens=False)
        [[best]] = BeamDecoder(vocabulary)(30 * torch.eye(len(vocabulary))[frames])
        assert best.text.split() == expected.removeprefix("##").split() != []


@pytest.mark.parametrize("kind", TOKENIZERS)
def test_the_text_is_the_tokenizers_own(tmp_path, kind):
    tokenizer = TOKENIZERS[kind](tmp_path)
    save(tmp_path, tokenizer, make_network("wav2vec2", len(tokenizer)))
    assert_decodes_as(tokenizer, load_model(tmp_path, "cpu").vocabulary)


@pytest.mark.parametrize("model_type", transformers.models.auto.modeling_auto.MODEL_FOR_CTC_MAPPING_NAMES)
def test_every_architecture_gives_its_tokenizers_text(tmp_path, model_type):
    make_tokenizer, extractor = {
        # Its own extractor needs torchaudio. This one also stacks frames to 320 features.
        "granite_speech5_ctc": (byte_level, lambda: transformers.SeamlessM4TFeatureExtractor(stride=4)),
        "lasr_ctc": (lasr, transformers.LasrFeatureExtractor),
        "omniasr_ctc": (byte_fallback, transformers.OmniASRFeatureExtractor),
        "parakeet_ctc": (byte_fallback, transformers.ParakeetFeatureExtractor),
        "wav2vec2-bert": (letters, transformers.SeamlessM4TFeatureExtractor),
    }.get(model_type, (letters, transformers.Wav2Vec2FeatureExtractor))
    tokenizer = make_tokenizer(tmp_path)
    for part in (tokenizer, make_network(model_type, len(tokenizer)), extractor()):
        part.save_pretrained(tmp_path)
    model = load_model(tmp_path, "cpu")
    assert model.vocabulary.blank == 0
    assert_decodes_as(tokenizer, model.vocabulary)


@pytest.mark.parametrize(
    ("tokens", "model_type", "options", "in_silence", "blank"),
    [
        (["<blank>", "<pad>", "a"], "wav2vec2", {"pad_token_id": 0}, 2, 0),
        (["<s>", "<pad>", "a"], "wav2vec2", {"pad_token_id": 0}, 0, 0),
        (["<pad>", "<s>", "a"], "wav2vec2", {"pad_token_id": 1}, 0, 0),
        (["a", "b", "<pad>"], "wav2vec2", {"pad_token_id": 0}, 0, 2),
        (["<s>", "<pad>", "a"], "omniasr_ctc", {"pad_token_id": 1, "blank_token_id": 0}, 1, 0),
    ],
)
def test_the_blank(tmp_path, tokens, model_type, options, in_silence, blank):
    network = make_network(model_type, len(tokens), **options)
    [head] = [each for each in network.children() if isinstance(each, torch.nn.Linear)]
    head.bias.data[in_silence] = 50
    extractor = "OmniASRFeatureExtractor" if model_type == "omniasr_ctc" else "Wav2Vec2FeatureExtractor"
    save(tmp_path, letters(tmp_path, tokens), network, extractor)
    assert load_model(tmp_path, "cpu").vocabulary.blank == blank


def test_the_weights_and_the_labels_are_of_one_language(tmp_path):
    alphabets = {"rus": ["д", "ж", "щё"], "fra": ["é", "œ"], "eng": ["a", "th"]}
    vocab = {language: numbered([*SPECIAL, "|", *own]) for language, own in alphabets.items()}
    for language, tokens in vocab.items():
        network = make_network("wav2vec2", len(tokens), adapter_attn_dim=4, do_stable_layer_norm=True)
        network.lm_head.bias.data[-1] = 30
        weights = {key: value.data for key, value in network._get_adapters().items()}
        save_file(weights, tmp_path / f"adapter.{language}.safetensors")
    save(tmp_path, from_vocab_file("Wav2Vec2CTCTokenizer", tmp_path, vocab, target_lang="rus"), network)
    for language, text in (None, "щё"), ("fra", "œ"), ("eng", "th"):
        model = load_model(tmp_path, "cpu", language=language)
        assert BeamDecoder(model.vocabulary)(model.forward(torch.randn(8000)))[0][0].text == text
    with pytest.raises(ValueError, match=r"one of its 3, such as fra, .* got 'fr'"):
        load_model(tmp_path, "cpu", language="fr")
    (tmp_path / "adapter.fra.safetensors").unlink()
    with pytest.raises(ValueError, match=r"adapter\.fra"):
        load_model(tmp_path, "cpu", language="fra")


def test_a_language_for_a_model_that_has_none(tmp_path):
    save(tmp_path, letters(tmp_path), make_network("wav2vec2", 12))
    with pytest.raises(ValueError, match="no languages to choose from"):
        load_model(tmp_path, "cpu", language="fra")
