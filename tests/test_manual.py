"""The manual's examples that are not doctests."""

import ast
import gzip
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


def script_of(page):
    (script,) = re.findall(r"(?ms)^```python\n(.*?)^```", (REPOSITORY / "docs" / page).read_text())
    return script


@pytest.fixture
def tiny(tmp_path, monkeypatch):
    """A tiny model and its processor, saved in a working folder under the real model's name."""
    transformers = pytest.importorskip("transformers")
    monkeypatch.chdir(tmp_path)
    tokens = ["<pad>", "<s>", "</s>", "<unk>", "|", *"ZERO"]
    dump_json({token: label for label, token in enumerate(tokens)}, "vocab.json")
    parts = transformers.Wav2Vec2FeatureExtractor(), transformers.Wav2Vec2CTCTokenizer("vocab.json")
    sizes = {"hidden_size": 128, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}
    config = transformers.Wav2Vec2Config(vocab_size=len(tokens), conv_dim=[8] * 7, num_conv_pos_embeddings=4, **sizes)
    variables = {"processor": transformers.Wav2Vec2Processor(*parts), "model": transformers.Wav2Vec2ForCTC(config)}
    for part in variables.values():
        part.save_pretrained("facebook/wav2vec2-base-960h")
    return variables


def test_the_decoding_page_decodes_a_hugging_face_model(tiny):
    arpa = ["\\data\\", "ngram 1=3", "\\1-grams:", "-99 <s>", "-1 </s>", "-1 zero", "\\end\\"]
    Path("lm.arpa.gz").write_bytes(gzip.compress("\n".join(arpa).encode()))
    variables = tiny | {"inputs": {"input_values": torch.randn(2, 8000)}}
    exec(script_of("how-to/decode.md"), variables)
    assert len(variables["texts"]) == 2 and set("".join(variables["texts"])) <= set("ZERO ")


def test_the_fine_tuning_tutorial_learns(tiny):
    """Its corpus here is noise that says "zero"."""
    page, script = REPOSITORY / "docs/tutorials/fine-tune.md", script_of("tutorials/fine-tune.md")
    assert sum(map(bool, script.splitlines())) < 15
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
