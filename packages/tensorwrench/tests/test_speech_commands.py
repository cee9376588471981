import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from tensorwrench import speech
from tensorwrench._cli import main
from tensorwrench._transcribing.journal import Journal
from tensorwrench.ctc import Vocabulary
from tensorwrench.serialization import dump_audio

WORDS = {"a": "AB", "b": "BA", "c": "ABA", "d": "BAB"}


def hear(samples):
    """A frame's level is its label, in tenths."""
    return 20 * torch.eye(4)[(10 * samples.unfold(0, 160, 160).mean(1)).round().long()]


def model_of(forward):
    return speech.AcousticModel(forward, Vocabulary(["<blank>", "|", "A", "B"]), 8000, 160)


def record(name, text):
    levels = torch.tensor([["_ AB".index(letter) / 10 for letter in f"_{text}_"]])
    dump_audio(levels.repeat_interleave(800, 1), name, 8000, return_content=False)


class Calls(list):
    stop_at = None


@pytest.fixture
def calls(tmp_path, monkeypatch):
    """Four recordings, and a model that lists its calls."""
    monkeypatch.chdir(tmp_path)
    for name, text in WORDS.items():
        record(f"{name}.wav", text)
    calls = Calls()

    def forward(samples):
        calls.append(None)
        if len(calls) == calls.stop_at:
            raise KeyboardInterrupt
        return hear(samples)

    monkeypatch.setattr(speech, "load_model", lambda *_, **__: model_of(forward))
    return calls


def run(command):
    return main(command.split())


def texts(path):
    return [each["text"] for each in json.loads(Path(path).read_bytes())]


def test_the_default_models(calls, monkeypatch):
    names = []
    monkeypatch.setattr(speech, "load_model", lambda name, *_, **__: names.append(name) or model_of(hear))
    Path("a.txt").write_text("Ab")
    assert run("transcribe a.wav") == run("align a.wav a.txt -o a.srt") == 0
    assert names == ["nvidia/parakeet-tdt-0.6b-v3", "nvidia/parakeet-ctc-0.6b"]


def test_a_corpus_keeps_its_ids_and_score_reads_each_output(calls, capsys):
    record("long.wav", "AB__BA")
    Path("set.csv").write_text("id,path,start,end,text\n../x,long.wav,0,0.4,ab\nu.1,long.wav,0.4,0.8,ba\n")
    assert run("transcribe set.csv") == 0 and capsys.readouterr().out == "../x\tAB\nu.1\tBA\n"
    assert run("transcribe set.csv -o out/{name}.srt") == 0 and sorted(os.listdir("out")) == ["..%2fx.srt", "u.1.srt"]
    for output in ("heard.json", "heard.ctm", "heard.tsv"):
        assert run(f"transcribe set.csv -o {output}") == 0
        report = speech.score("set.csv", output)
        assert (report.wer, report.utterances) == (0, 2)


def test_any_name_gives_one_line_of_two_fields(calls, capsys):
    names = ["a\tb.wav", "a\\tb.wav", "a\nb.wav", os.fsdecode(b"caf\xe9.wav")]
    for name in names:
        record(name, "A")
    assert main(["transcribe", *names]) == 0
    assert capsys.readouterr().out == "a\\tb.wav\tA\na\\\\tb.wav\tA\na\\nb.wav\tA\ncaf\\xe9.wav\tA\n"


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("transcribe a.wav b.wav -o a.wav/all.json", "cannot be written: Not a directory"),
        ("transcribe a.wav b.wav -o {name}.wav/words.json", "cannot be written"),
        (f"transcribe a.wav -o new/{'x' * 300}.srt", "more than 255 bytes"),
        ("transcribe set.json -o link.json", "is an input"),
        ("transcribe set.json link.json", "both have the id 'a'"),
        ("transcribe missing.wav", "No such file"),
        ("transcribe a.wav --alpha 1", "needs --lm"),
        ("align a.wav set.json -o a.wav/a.jsonl", "cannot be written"),
        ("align a.wav set.json -o a.srt --max-cost 3", "ends in .jsonl"),
    ],
)
def test_a_mistake_is_refused_before_any_work(calls, capsys, command, message):
    Path("set.json").write_text('{"audio_filepath": "a.wav", "text": "ab"}')
    Path("link.json").symlink_to("set.json")
    before = sorted(os.listdir())
    assert run(command) == 1 and message in capsys.readouterr().err
    assert not calls and sorted(os.listdir()) == before


@pytest.mark.parametrize("output", ["all.json", "{name}.json"])
def test_the_same_command_goes_on_after_ctrl_c(calls, output):
    command, calls.stop_at = f"transcribe a.wav b.wav c.wav d.wav -o out/{output}", 3
    assert run(command) == 130
    [journal] = Path("out").glob("*.progress/*")
    journal.write_text(journal.read_text() + '{"version": 1, "ke')  # As a kill may leave it.
    assert run(command) == 0 and len(calls) == 5
    stored = [json.loads(path.read_bytes()) for path in sorted(Path("out").iterdir())]
    assert [each["text"] for each in (stored[0] if output == "all.json" else stored)] == list(WORDS.values())


def test_only_what_failed_or_changed_is_heard_again(calls):
    Path("b.wav").write_text("no sound")
    command = "transcribe a.wav b.wav c.wav d.wav -o all.json"
    assert run(command) == 1 and texts("all.json") == ["AB", "ABA", "BAB"]
    assert run(f"{command} --beam 3") == 1 and len(calls) == 6
    record("b.wav", "BA")
    record("d.wav", "B")
    assert run(command) == 0 and len(calls) == 8 and texts("all.json") == ["AB", "BA", "ABA", "B"]
    assert not Path("all.json.progress").exists()


def test_the_first_version_of_the_journal_is_read():
    transcript = speech.Transcript("a.wav", 2.0, [speech.TimedWord("Héllo", 0.5, 1.0, 0.25)], id="a", offset=1.5)
    assert Journal(Path(__file__).parent / "fixtures/progress-1").read() == {"0f": transcript}


SCRIPT = """
import os, sys
import torch
from tensorwrench import speech
from tensorwrench._cli import main
from tensorwrench.ctc import Vocabulary

def forward(samples):
    open(f"heard-by-{os.environ['RANK']}", "a").write("x")
    return 20 * torch.eye(4)[(10 * samples.unfold(0, 160, 160).mean(1)).round().long()]

speech.load_model = lambda *_, **__: speech.AcousticModel(forward, Vocabulary(["<blank>", "|", "A", "B"]), 8000, 160)
sys.exit(main())
"""


def test_ranks_share_the_recordings_and_outlive_a_bad_one(calls):
    Path("script.py").write_text(SCRIPT)
    launcher = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    command = "--nproc-per-node 2 script.py transcribe a.wav missing.wav b.wav c.wav d.wav -o all.json --device cpu"
    done = subprocess.run([*launcher, *command.split()], capture_output=True, text=True, timeout=600)
    assert done.returncode == 1 and "skipped missing.wav" in done.stderr
    assert texts("all.json") == list(WORDS.values())
    assert [Path(f"heard-by-{rank}").read_text() for rank in range(2)] == ["xxx", "x"]


def test_align_writes_a_manifest_for_pack_and_names_what_it_left_out(calls, capsys):
    record("talk.wav", ("_" * 12).join(["AB BA ABAB", "BAB A BABA", "ABA B AB"]))
    Path("talk.txt").write_text("Ab ba abab.\n\nBab baba.\nAba, b ab!\n")
    assert run("align talk.wav talk.txt -o set/lines.jsonl") == 0
    out, err = capsys.readouterr()
    assert "kept 2 of 3 lines" in out and 'left out line 3, "Bab baba.": heard "BAB A BABA"' in err
    assert run("pack set/lines.jsonl -o set.h5 --workers 0") == 0
    assert [each.text for each in speech.read_corpus("set/lines.jsonl")] == ["Ab ba abab.", "Aba, b ab!"]


def test_align_reads_subtitles_as_cues(calls):
    Path("old.srt").write_text("1\n00:00:07,000 --> 00:00:08,000\n<i>Ab</i>\n")
    assert run("align a.wav old.srt -o new.srt") == run("align a.wav old.srt -o new.json") == 0
    assert Path("new.srt").read_text() == "1\n00:00:00,000 --> 00:00:00,400\n<i>Ab</i>\n"
    assert json.loads(Path("new.json").read_bytes())["text"] == "Ab"


@pytest.mark.parametrize("output", ["a.srt", "a.jsonl"])
def test_a_text_that_is_not_spoken_gives_no_file(calls, capsys, output):
    record("quiet.wav", "_" * 20)
    Path("a.txt").write_text("ab ba ab")
    assert run(f"align quiet.wav a.txt -o {output}") == 1 and "next to nothing" in capsys.readouterr().err
    assert not Path(output).exists()
