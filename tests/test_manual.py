"""The manual's examples that are not doctests."""

import ast
import re
import shlex
from pathlib import Path

import pytest
import torch

from tensorwrench._cli import _parser, main
from tensorwrench.serialization import dump_audio, dump_csv, dump_json
from tensorwrench.speech import load_model

REPOSITORY = Path(__file__).parents[1]
PAGES = [REPOSITORY / "README.md", *REPOSITORY.glob("docs/**/*.md"), *REPOSITORY.glob("packages/*/README.md")]


def commands(page):
    """Yield the arguments of each `tensorwrench` command in a shell block, but for synopses with [options]."""
    for block in re.findall(r"(?ms)^```(?:sh|console)\n(.*?)^```", page.read_text()):
        for arguments in re.findall(r"(?m)^(?:\$ |torchrun .* -m )?tensorwrench (.*)", block.replace("\\\n", " ")):
            if " [-" not in arguments and "--help" not in arguments:
                yield shlex.split(re.split(r" [>|] ", arguments)[0], comments=True)


@pytest.mark.parametrize("page", [page for page in sorted(PAGES) if any(commands(page))], ids=lambda page: page.stem)
def test_the_commands_have_the_arguments_that_a_page_shows(page):
    for arguments in commands(page):
        assert callable(_parser().parse_args(arguments).run), arguments


def test_troubleshooting_quotes_real_messages():
    trees = (ast.parse(file.read_bytes()) for file in REPOSITORY.glob("packages/*/src/**/*.py"))
    source = "\n".join(str(node.value) for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Constant))
    messages = re.findall(r"(?m)^\| `(.+?)` \|", (REPOSITORY / "docs/troubleshooting.md").read_text())
    assert len(messages) > 30
    assert [text for text in messages if not all(part.strip() in source for part in text.split("..."))] == []


def test_the_fine_tuning_tutorial_learns(tmp_path, monkeypatch):
    """Run its script on a tiny model, in a folder that has the real one's name, and on noise that says "zero"."""
    transformers = pytest.importorskip("transformers")
    page = REPOSITORY / "docs/tutorials/fine-tune.md"
    (script,) = re.findall(r"(?ms)^```python\n(.*?)^```", page.read_text())
    assert sum(map(bool, script.splitlines())) < 15
    monkeypatch.chdir(tmp_path)
    name = "facebook/wav2vec2-base-960h"
    tokens = ["<pad>", "<s>", "</s>", "<unk>", "|", *"ZERO"]
    dump_json({token: label for label, token in enumerate(tokens)}, "vocab.json")
    parts = transformers.Wav2Vec2FeatureExtractor(), transformers.Wav2Vec2CTCTokenizer("vocab.json")
    transformers.Wav2Vec2Processor(*parts).save_pretrained(name)
    sizes = {"hidden_size": 128, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}
    config = transformers.Wav2Vec2Config(vocab_size=len(tokens), conv_dim=[8] * 7, num_conv_pos_embeddings=4, **sizes)
    transformers.Wav2Vec2ForCTC(config).save_pretrained(name)
    rows = [{"path": f"{take}.wav", "text": "zero"} for take in range(2)]
    for row in rows:
        dump_audio(torch.rand(1, 2000), f"fsdd/{row['path']}", 8000)
    dump_csv(rows, "fsdd/train.csv")

    (pack,) = (arguments for arguments in commands(page) if arguments[0] == "pack")
    assert main([*pack, "--workers", "0"]) == 0
    variables = {}
    exec(script, variables)
    losses = [entry["loss"] for entry in variables["trainer"].state.log_history if "loss" in entry]
    assert losses[-1] < 0.9 * losses[0]
    assert load_model("digits").vocabulary.encode("ZERO") == [5, 6, 7, 8]
