"""Tiny Hugging Face models with random weights, saved as the real ones are."""

import json

import pytest
import torch

SIZES = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
PIECES = ["<unk>", "<pad>", "▁", ".", "▁a", "▁b", "▁c", "▁A", "a", "b", "c", "<blank>"]


def save_wav2vec2(folder, head=True, family="Wav2Vec2", **options):
    transformers = pytest.importorskip("transformers")
    (folder / "vocab.json").write_text(json.dumps({token: i for i, token in enumerate([*"ab/cd", "[UNK]", "[PAD]"])}))
    names = {"unk_token": "[UNK]", "pad_token": "[PAD]", "word_delimiter_token": "/"}
    tokenizer = transformers.Wav2Vec2CTCTokenizer(str(folder / "vocab.json"), **names)
    extractor = transformers.Wav2Vec2FeatureExtractor(return_attention_mask="feat_extract_norm" in options)
    config = getattr(transformers, f"{family}Config")(
        vocab_size=7, pad_token_id=6, conv_dim=[8] * 7, **SIZES, **options
    )
    network = getattr(transformers, f"{family}ForCTC")(config).eval()
    network.lm_head.weight.data.normal_(0, 1e5 if "add_adapter" in options else 100)[5] = 0
    for part in (tokenizer, extractor, network if head else network.wav2vec2):
        part.save_pretrained(folder)
    return tokenizer, extractor, network


def save_conformer(folder, architecture):
    """`architecture` is a class of Parakeet or Nemotron, such as "ParakeetForTDT"."""
    transformers, tokenizers = pytest.importorskip("transformers"), pytest.importorskip("tokenizers")
    core = tokenizers.Tokenizer(tokenizers.models.BPE({piece: i for i, piece in enumerate(PIECES)}, []))
    core.pre_tokenizer, core.decoder = tokenizers.pre_tokenizers.Metaspace(), tokenizers.decoders.Metaspace()
    blank, is_ctc = len(PIECES) - 1, architecture.endswith("CTC")
    tokenizer = transformers.ParakeetTokenizer(tokenizer_object=core, pad_token=PIECES[blank if is_ctc else 1])
    tokenizer.add_special_tokens({"unk_token": "<unk>", "additional_special_tokens": ["<blank>"]})
    settings = {"blank_token_id": blank, "pad_token_id": 1, "decoder_hidden_size": 16, "max_symbols_per_step": 3}
    encoder = {**SIZES, "num_mel_bins": 80, "subsampling_conv_channels": 4, "initializer_range": 0.3}
    model_class = getattr(transformers, architecture)
    settings = {"pad_token_id": blank} if is_ctc else settings
    config = model_class.config_class(vocab_size=len(PIECES), encoder_config=encoder, initializer_range=0.5, **settings)
    network = model_class(config).eval()
    if not is_ctc:
        network.generation_config.decoder_start_token_id = blank
        network.generation_config.suppress_tokens = list(range(len(PIECES), network.joint.head.out_features)) or None
    family = "Parakeet" if architecture.startswith("Parakeet") else "NemotronAsrStreaming"
    extractor = getattr(transformers, f"{family}FeatureExtractor")()
    processor = getattr(transformers, f"{architecture.partition('For')[0]}Processor")(extractor, tokenizer)
    if not is_ctc:
        _vary_the_labels(network, processor, blank)
    for part in (processor, network):
        part.save_pretrained(folder)
    return processor, network


@torch.no_grad()
def _vary_the_labels(network, processor, blank):
    """Random weights give one label throughout. This makes each about as likely, and the blank likelier."""
    inputs = processor(babble(2).numpy(), sampling_rate=16000, return_tensors="pt")
    network.encoder_projector.weight /= network.get_audio_features(**inputs).pooler_output.std(1).mean() / 2
    frames, predictions = (
        network.get_audio_features(**inputs).pooler_output[0],
        network.decoder(torch.arange(blank)[None])[0],
    )
    logits = network.joint(predictions[:, None], frames[None]).flatten(0, 1)
    head = network.joint.head
    head.bias.copy_((head.bias - logits.mean(0)) / logits.std(0))
    head.weight /= logits.std(0)[:, None]
    head.bias[blank] += 1
    head.bias[len(PIECES) :][:1] -= 20  # transformers sets no limit on a TDT's tokens in one frame.


def babble(seconds, seed=0):
    """Noise whose level changes, so that a model's frames differ."""
    generator, samples = torch.Generator().manual_seed(seed), round(16000 * seconds)
    levels = torch.rand(samples // 800 + 1, generator=generator).repeat_interleave(800)[:samples] ** 3
    return 0.2 * levels * torch.randn(samples, generator=generator)
