"""The small recogniser that `tensorwrench demo` trains: its features, its network and its files."""

from pathlib import Path

import torch
from torch import Tensor, nn

from ..ctc import greedy_decode
from ..decoding import Vocabulary
from ..hub import RegistryHub
from ..lightconv import LightConv1d
from ..nn.functional import log_mel, pad_and_stack_rec, pad_dim
from ..serialization import dump_torch
from ._models.acoustic import AcousticModel

FORMAT_VERSION = 1  # Of the checkpoint and of the final model.
REGISTRY = "registry.json"
MODEL_NAME = "demo"

BANDS = 40
STACK = 2  # Frames of 10 ms in each step of the model.
WIDTH = 96
HEADS = 16
KERNEL_SIZES = (3, 7, 15, 31)


def features_of(waveform: Tensor, rate: int) -> Tensor:
    """Return normalised features, (steps, STACK * BANDS)."""
    if waveform.numel() == 0 or not waveform.isfinite().all():
        raise ValueError("it is empty or holds samples that are not finite")
    # The telephone band, so that recordings at any rate from 8 kHz up can be mixed.
    mel = log_mel(waveform.mean(0), rate, bands=BANDS, max_frequency=4000)
    mel = mel.clamp(min=mel.max() - 16)
    mel = (mel - mel.mean()) / (mel.std() + 1e-5)
    return pad_dim(mel, len(mel) + -len(mel) % STACK, dim=0).reshape(-1, STACK * BANDS)


class _Block(nn.Module):
    def __init__(self, kernel_size: int) -> None:
        super().__init__()
        self.gate = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 2 * WIDTH), nn.GLU())
        self.conv = LightConv1d(WIDTH, kernel_size, num_heads=HEADS, layout="BTC")
        self.mix = nn.Sequential(nn.GELU(), nn.Linear(WIDTH, WIDTH), nn.Dropout(0.1))

    def forward(self, x: Tensor, lengths: Tensor) -> Tensor:
        return x + self.mix(self.conv(self.gate(x), lengths=lengths))


class Recogniser(nn.Module):
    """Gated blocks of lightweight convolution, over characters.

    It maps features (batch, time, values) to logits (batch, time, classes). Class 0 is the blank.
    """

    def __init__(self, alphabet: str) -> None:
        super().__init__()
        self.alphabet = alphabet
        self.embed = nn.Linear(STACK * BANDS, WIDTH)
        self.blocks = nn.ModuleList(_Block(size) for size in KERNEL_SIZES)
        self.head = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 1 + len(alphabet)))

    def forward(self, features: Tensor, lengths: Tensor) -> Tensor:
        x = self.embed(features)
        for block in self.blocks:
            x = block(x, lengths)
        return self.head(x)

    def encode(self, texts: list[str]) -> tuple[Tensor, Tensor]:
        """Return padded labels and their lengths."""
        labels = [[1 + self.alphabet.index(character) for character in text] for text in texts]
        return pad_and_stack_rec(labels, 0), torch.tensor([len(text) for text in texts])

    @torch.no_grad()
    def log_probs(self, features: Tensor) -> Tensor:
        """Return (time, 1, classes) for one recording."""
        logits = self.eval()(features[None].to(self.embed.weight.device), torch.tensor([len(features)]))
        return logits.log_softmax(-1).transpose(0, 1)

    def transcribe(self, features: Tensor) -> str:
        (labels,) = greedy_decode(self.log_probs(features), [len(features)])
        return " ".join("".join(self.alphabet[label - 1] for label in labels).split())

    def as_acoustic_model(self) -> AcousticModel:
        """Return the model in the form that `transcribe` and `align` take."""
        rate = 16000
        return AcousticModel(
            lambda waveform: self.log_probs(features_of(waveform[None], rate))[:, 0],
            Vocabulary(["<blank>", *self.alphabet], kind="characters"),
            rate,
            STACK * rate // 100,
            least_frames=1,  # Added silence would shift the mean that the features are normalised by.
        )


def check_version(stored: dict, path: Path) -> dict:
    """Return the content of a checkpoint or a model's file, unless a later release wrote it."""
    if stored.get("format_version") != FORMAT_VERSION:
        raise ValueError(f"{path} has format {stored.get('format_version')}; this release reads {FORMAT_VERSION}")
    return stored


def save_recogniser(model: Recogniser, path: Path) -> None:
    """Write the model, and record its hash in the registry beside it."""
    stored = {"format_version": FORMAT_VERSION, "alphabet": model.alphabet, "model": model.state_dict()}
    dump_torch(stored, path, return_content=False)
    registry = path.parent / REGISTRY
    hub: RegistryHub[str] = RegistryHub.from_file(registry) if registry.exists() else RegistryHub({}, path.parent)
    hub.register(MODEL_NAME, path)
    hub.save(registry)


def load_recogniser(folder: Path, device: torch.device) -> Recogniser:
    """Load the model that the registry in `folder` names."""
    hub: RegistryHub[str] = RegistryHub.from_file(folder / REGISTRY)
    path = hub.download_file(MODEL_NAME)[0]
    stored = check_version(hub.load_state_dict(path, device="cpu"), path)
    model = Recogniser(stored["alphabet"])
    model.load_state_dict(stored["model"])
    return model.to(device)
