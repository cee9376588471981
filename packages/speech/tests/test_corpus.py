import json
import re
import subprocess
import sys

import pytest
import torch

from tensorwrench.serialization import dump_audio, dump_csv, dump_jsonl
from tensorwrench.speech import Utterance, load_utterance, read_corpus

SAVED = {
    "plain": lambda text: text.encode(),
    "windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "old mac": lambda text: text.replace("\n", "\r").rstrip("\r").encode(),
    "utf-16": lambda text: text.encode("utf-16"),
    "blank lines": lambda text: ("\n" + text.replace("\n", "\n \n\n")).encode(),
}


def write(folder, files, saved="plain", rename=str):
    for name, text in files.items():
        path = folder / rename(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(SAVED[saved](text))
    return folder / rename(next(iter(files)))


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def cut(name, start, supervisions, **source):
    recording = {"sources": [{"type": "file", "channels": [0], "source": "/r.wav"} | source]}
    return {"id": name, "start": start, "duration": 2, "supervisions": supervisions, "recording": recording}


SPOKEN = [
    {"id": "u1", "start": 0.5, "duration": 1.0, "text": "café  ouvert", "speaker": "007"},
    {"id": "u2", "start": 2.0, "duration": 0.3, "text": "", "speaker": "bo"},
]
SEGMENTED = {
    "csv": {"a.csv": "ID,Path,Text,Speaker,Start,End\nu1,/r.wav,café  ouvert,007,0.5,1.5\nu2,/r.wav,,bo,2,2.3\n"},
    "semicolons": {
        "a.csv": "id;audio;text;speaker;offset;duration\nu1;/r.wav;café  ouvert;007;0,5;1\nu2;/r.wav;;bo;2;0,3"
    },
    "tsv": {
        "a.tsv": "id\twav\ttext\tSpk ID\tstart\tend\nu1\t/r.wav\tcafé  ouvert\t007\t.5\t1.5\nu2\t/r.wav\t\tbo\t2\t2.3"
    },
    "nemo": {"a.json": lines(*({"Audio_Filepath": "/r.wav", "offset": each["start"]} | each for each in SPOKEN))},
    "lhotse": {"cuts.jsonl": lines(cut("c", 0.25, [each | {"start": each["start"] - 0.25} for each in SPOKEN]))},
    "kaldi": {
        "wav.scp": "r /r.wav\n",
        "segments": "u1 r 0.5 1.5\nu2\tr  2.00 2.30\n",
        "text": "u2\nu1 café  ouvert \n",
        "utt2spk": "u1 007\nu2 bo\n",
    },
}


@pytest.mark.parametrize("rename", [str, str.upper])
@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("layout", SEGMENTED)
def test_every_layout_gives_the_same_utterances_however_it_was_saved(tmp_path, layout, saved, rename):
    path = write(tmp_path, SEGMENTED[layout], saved, rename)
    expected = [Utterance(audio=tmp_path / "/r.wav", **each) for each in SPOKEN]
    assert read_corpus(tmp_path if layout == "kaldi" else path) == expected


@pytest.mark.parametrize("rename", [str, str.upper])
@pytest.mark.parametrize("saved", SAVED)
def test_a_librispeech_tree(tmp_path, saved, rename):
    files = {"19/7/19-7.trans.txt": "19-7-0 A B\n19-7-1 IT'S\n", "26/8/26-8.trans.txt": "26-8-0 C\n"}
    audio = ["19/7/19-7-0.flac", "19/7/19-7-1.flac", "26/8/26-8-0.wav"]
    write(tmp_path / "dev", files | dict.fromkeys([*audio, "19/7/._19-7.trans.txt"], "junk"), saved, rename)
    (tmp_path / "dev/loop").symlink_to(tmp_path)
    spoken = [("19-7-0", "A B", "19"), ("19-7-1", "IT'S", "19"), ("26-8-0", "C", "26")]
    paths = [tmp_path / "dev" / rename(name) for name in audio]
    assert read_corpus(tmp_path) == [Utterance(key, p, *rest) for p, (key, *rest) in zip(paths, spoken, strict=True)]


def test_a_recording_without_a_transcript_is_a_bad_row(tmp_path):
    write(tmp_path, {"1-2.trans.txt": "1-2-0 A\n", "1-2-1.flac": ""})
    with pytest.raises(ValueError, match=r"1-2-1\.flac: it has no line in"):
        read_corpus(tmp_path)


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize(
    "texts",
    [['"We sail at dawn.', "The soup is cold.", 'Never again."', "Fine."], ['"All of it."', "No"], ['"Hi," I said.']],
)
def test_quotes_in_common_voice_are_text(tmp_path, texts, saved):
    table = "client_id\tpath\tsentence\tage\n" + "".join(f"c\t{n}.mp3\t{text}\t\n" for n, text in enumerate(texts))
    path = write(tmp_path, {"validated.tsv": table, "clips/0.mp3": ""}, saved)
    assert read_corpus(path) == [Utterance(str(n), tmp_path / f"clips/{n}.mp3", t, "c") for n, t in enumerate(texts)]


@pytest.mark.parametrize("column", ["sentence", "text"])
@pytest.mark.parametrize("texts", [['say "hi"', "plain"], ['"whole"'], ["a\tb", "two\nlines"]])
@pytest.mark.parametrize("name", ["a.tsv", "a.csv"])
def test_a_table_from_a_csv_writer(tmp_path, texts, column, name):
    dump_csv([{"path": f"{n}.wav", column: text} for n, text in enumerate(texts)], tmp_path / name)
    assert [utterance.text for utterance in read_corpus(tmp_path / name)] == texts


@pytest.mark.parametrize(
    ("paths", "ids"),
    [("x/a.wav y\\b.wav", "a b"), ("x/a.wav y/a.wav", "x/a y/a"), ("a.wav b.wav a.wav", "a#1 b a#2")],
)
def test_default_ids_are_unique(tmp_path, paths, ids):
    corpus = read_corpus(write(tmp_path, {"a.csv": "\n".join(["path", *paths.split()])}))
    assert [(each.id, each.text, each.start, each.duration) for each in corpus] == [
        (i, None, 0, None) for i in ids.split()
    ]


@pytest.mark.parametrize("home", ["recipe", "recipe/data/train", "elsewhere"])
def test_where_kaldis_relative_paths_start(tmp_path, monkeypatch, home):
    write(tmp_path, {"recipe/data/train/wav.scp": "u my wavs/a.wav\n", f"{home}/my wavs/a.wav": "", "elsewhere/x": ""})
    monkeypatch.chdir(tmp_path / "elsewhere")
    assert read_corpus("../recipe/data/train")[0].audio.resolve() == (tmp_path / home / "my wavs/a.wav").resolve()


def test_a_command_is_never_run(tmp_path):
    write(tmp_path, {"wav.scp": f"u touch {tmp_path}/ran |\n"})
    with pytest.raises(ValueError, match=r"wav\.scp line 1 .* never run\. Write the recording's own path"):
        read_corpus(tmp_path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.csv": "path,words\na.wav,x\n"}, "no column 'text'"),
        ({"a.csv": "name,text\na.wav,x\n"}, "no column 'path'"),
        ({"a.csv": "path,text\n,x\n"}, "row 1 (no path): it needs the path"),
        ({"a.csv": "id,path\n1,a.wav\n1,b.wav\n"}, "row 2 (b.wav): the id '1' is already"),
        ({"a.csv": "path,start\na.wav,0:05\n"}, "start must be a number of seconds"),
        ({"a.csv": "path;duration\na.wav;1,234\n"}, "duration must be a number of seconds"),
        ({"a.csv": "path,start,end\na.wav,2,1\n"}, "end must come after start"),
        ({"a.csv": 'path,text\na.wav,"One\nb.wav,two"\n'}, "stray quote"),
        ({"a.tsv": 'path\tsentence\na.mp3\t"Hi," I said\nb.mp3\n'}, "line 3: has 1 cell"),
        ({"a.json": '{"audio_filepath": "a.wav", "duration": NaN}'}, "duration must be"),
        ({"a.json": '{"audio_filepath": "a.wav", "text": 7}'}, "text must be in quotes"),
        ({"a.jsonl": '{"id": "r", "sources": []}'}, "not a file of lhotse's cuts"),
        ({"a.jsonl": "3"}, "row 1: it must be a JSON object"),
        ({"a.jsonl": lines(cut("c", 0, [], type="command"))}, "nothing is run or fetched"),
        ({"a.jsonl": lines(cut("c", 0, [{"id": "s"}]))}, "lacks the key 'start'"),
        ({"wav.scp": "r a.ark:17\n"}, "wav-copy"),
        ({"wav.scp": "r a.wav\nr b.wav\n"}, "line 2: 'r' is already"),
        ({"wav.scp": "r a.wav\n", "segments": "u q 0 1\n"}, "recording 'q' is not in"),
        ({"wav.scp": "r a.wav\n", "segments": "u r 0\n"}, "a segment needs"),
        ({"wav.scp": "r a.wav\n", "text": "\n"}, "has no line in"),
        ({"wav.scp": "r a.wav\n", "text": "r a\nq b\n"}, "text line 2 (q): it is not in"),
    ],
)
def test_errors_name_the_place_and_the_cause(tmp_path, files, message):
    with pytest.raises(ValueError, match=re.escape(message)) as error:
        read_corpus(write(tmp_path, files))
    assert str(tmp_path) in str(error.value)


def test_a_folder_of_manifests_lists_them(tmp_path):
    write(tmp_path, {"dev.tsv": "", "train.tsv": ""})
    with pytest.raises(ValueError, match=r"dev\.tsv, train\.tsv"):
        read_corpus(tmp_path)


def test_bad_rows_can_be_collected_and_title_rows_skipped(tmp_path):
    path, bad = write(tmp_path, {"a.csv": "My corpus\npath,start\na.wav,x\nb.wav,1\n"}), []
    assert [each.id for each in read_corpus(path, on_bad_row=bad.append, skiprows=1)] == ["b"] and len(bad) == 1


def test_real_lhotse_cuts_give_lhotses_own_samples(tmp_path):
    lhotse = pytest.importorskip("lhotse")
    dump_audio(torch.rand(2, 40000) - 0.5, tmp_path / "call.wav", 8000)
    recordings = lhotse.RecordingSet([lhotse.Recording.from_file(tmp_path / "call.wav")])
    spans = [(0.25, 1.0, 0), (1.5, 2.125, 1), (4.0, 1.0, [0, 1])]
    said = [lhotse.SupervisionSegment(f"s{n}", "call", *span, text=f"t{n}") for n, span in enumerate(spans)]
    whole = lhotse.CutSet.from_manifests(recordings, lhotse.SupervisionSet(said))
    trimmed = whole.trim_to_supervisions(keep_overlapping=False).to_eager()
    for name, cuts in {"a.jsonl.gz": whole, "b.json": trimmed, "c.jsonl": whole.cut_into_windows(2.0)}.items():
        cuts.to_eager().to_file(tmp_path / name)
        corpus = read_corpus(tmp_path / name)
        assert [(each.id, each.text) for each in corpus] == [(each.id, each.text) for each in said]
        for utterance, expected in zip(corpus, trimmed, strict=True):
            assert torch.equal(load_utterance(utterance, mono=False)[0], torch.from_numpy(expected.load_audio()))

    for cuts, message in [(whole.perturb_speed(1.1), "changed by Speed"), (trimmed.pad(9), "MixedCut")]:
        cuts.to_file(tmp_path / "d.jsonl")
        with pytest.raises(ValueError, match=message):
            read_corpus(tmp_path / "d.jsonl")


@pytest.mark.parametrize("rate", [11025, 22050, 44100])
def test_lhotses_overlapping_windows_give_each_supervision_once(tmp_path, rate):
    lhotse = pytest.importorskip("lhotse")
    dump_audio(torch.zeros(1, 20 * rate), tmp_path / "talk.wav", rate)
    recordings = lhotse.RecordingSet([lhotse.Recording.from_file(tmp_path / "talk.wav")])
    spans = [(0.0, 9.0), (3.123, 4.0), (9.001, 10.9)]
    said = [lhotse.SupervisionSegment(f"s{n}", "talk", *span, text="so") for n, span in enumerate(spans)]
    cuts = lhotse.CutSet.from_manifests(recordings, lhotse.SupervisionSet(said)).cut_into_windows(4.0, hop=3.7513)
    lhotse.CutSet(list(cuts)[::-1]).to_file(tmp_path / "cuts.jsonl")
    found = sorted((each.start, each.duration) for each in read_corpus(tmp_path / "cuts.jsonl"))
    assert found == [pytest.approx(span, abs=1 / rate) for span in spans]


@pytest.mark.parametrize(
    ("record", "expected"),
    [
        ({"path": "b.mp3", "file": "c.mp3", "sentence": "no", "text": "so"}, ("a.wav", "so", 0, 4)),
        ({"start": 31, "end": 35, "text": "so"}, ("a.wav", "so", 0, 4)),
        ({"start": 31, "offset": 2, "end_time": 35, "duration": 0}, ("a.wav", None, 2, None)),
        ({"audio_filename": "b.wav", "normalized_text": "so", "sentence": "no"}, ("b.wav", "so", 0, 4)),
        ({"text_filepath": "a.txt", "normalized_text": "no"}, ("a.wav", "so we begin", 0, 4)),
        ({"text_filepath": "absent.txt", "text": "so"}, ("a.wav", "so", 0, 4)),
    ],
)
def test_nemos_own_keys_count(tmp_path, record, expected):
    records = [{"audio_filepath": "a.wav", "duration": 4, "id": 7} | record] * 2
    path = write(tmp_path, {"a.json": lines(*records), "a.txt": "so we\nbegin\n"})
    assert [(each.audio.name, each.text, each.start, each.duration) for each in read_corpus(path)] == [expected] * 2


def test_each_of_nemos_paths_starts_from_the_manifest_or_else_the_working_folder(tmp_path, monkeypatch):
    records = [{"audio_filepath": name} for name in ("a.wav", "b.wav")]
    path = write(tmp_path, {"m/a.json": lines(*records), "m/a.wav": "", "a.wav": "", "b.wav": ""})
    monkeypatch.chdir(tmp_path)
    assert [each.audio.resolve() for each in read_corpus(path)] == [tmp_path / "m/a.wav", tmp_path / "b.wav"]


@pytest.mark.parametrize(
    ("files", "level"),
    [
        ({}, 0.5),
        ({"segments": "r r 0 1 1"}, -0.25),
        ({"segments": "r r 0 1", "reco2file_and_channel": "r call B"}, -0.25),
        ({"segments": "r r 0 1", "reco2file_and_channel": "r call B", "wav.scp": "r mono.wav"}, 0.125),
        ({"segments": "r r 0 1"}, "has 2 channels.*--channel"),
        ({"segments": "r r 0.5 1.49 0"}, 0.5),
        ({"segments": "r r 0.5 1.51 0"}, "too short"),
    ],
)
def test_kaldis_channel_and_overshoot(tmp_path, files, level):
    dump_audio(torch.tensor([[0.5], [-0.25]]).expand(2, 8000), tmp_path / "call.wav", 8000)
    dump_audio(torch.full((1, 8000), 0.125), tmp_path / "mono.wav", 8000)
    (utterance,) = read_corpus(write(tmp_path, {"wav.scp": "r call.wav"} | files))
    if isinstance(level, str):
        with pytest.raises(ValueError, match=level):
            load_utterance(utterance)
    else:
        assert load_utterance(utterance)[0].unique().tolist() == [level]


def test_common_voices_spontaneous_speech(tmp_path):
    header = "client_id\taudio_id\taudio_file\tduration_ms\tprompt\ttranscription\tvotes\n"
    rows = 'ab\t1\ts-1.mp3\t4200\tWhat?\t"rice" mostly\t1\nab\t2\ts-2.mp3\t900\tWhy?\t\t0\n'
    assert read_corpus(write(tmp_path, {"ss-corpus-en.tsv": header + rows, "audios/s-1.mp3": ""})) == [
        Utterance("s-1", tmp_path / "audios/s-1.mp3", '"rice" mostly', "ab"),
        Utterance("s-2", tmp_path / "audios/s-2.mp3", None, "ab"),
    ]


SPANS = {"a": (2205, 11026, 0.4), "b": (7, 7, 1.0), "c": (11025, 44100, 1.5), "d": (1, 101, 1.0)}
SPEECHBRAIN = {
    "train.csv": "ID,duration,wav,start,stop,wrd\n"
    + "".join(f"{key},{seconds},$data_root/x/a.wav,{a},{b},so\n" for key, (a, b, seconds) in SPANS.items()),
    "train.json": json.dumps(
        {
            key: {"wav": {"file": "{data_root}/x/a.wav", "start": a, "stop": b}, "length": seconds, "words": "so"}
            for key, (a, b, seconds) in SPANS.items()
        },
        indent=2,
    ),
}


@pytest.mark.parametrize("name", SPEECHBRAIN)
def test_speechbrains_spans_are_in_samples(tmp_path, name):
    dump_audio(samples := torch.rand(1, 22050) - 0.5, tmp_path / "x/a.wav", 22050)
    corpus = read_corpus(write(tmp_path, {f"save/{name}": SPEECHBRAIN[name]}))
    assert [(each.id, each.text) for each in corpus] == [(key, "so") for key in SPANS]
    for utterance, (start, stop, _) in zip(corpus, SPANS.values(), strict=True):
        assert torch.equal(load_utterance(utterance)[0], samples[:, start : None if stop == start else stop])


@pytest.mark.parametrize("span", ["2,a.wav,1,3", "2.0,a.wav,0.5,2.5"])
def test_seconds_are_not_taken_for_speechbrains_samples(tmp_path, span):
    dump_audio(torch.zeros(1, 40000), tmp_path / "a.wav", 8000)
    with pytest.raises(ValueError, match="rename the column stop to end"):
        read_corpus(write(tmp_path, {"a.csv": f"id,duration,wav,start,stop\nu,{span}\n"}))


@pytest.mark.parametrize(
    "columns",
    ["begin_time,end_time", "start,finish", "start,stop", "beginMs,duration", "inicio,duration", "t0,t1", "start,end"],
)
@pytest.mark.parametrize("name", ["a.csv", "a.jsonl"])
def test_a_span_with_one_end_understood_is_an_error(tmp_path, columns, name):
    first, second = columns.split(",")
    rows = [{"audio": "a.wav", first: "" if columns == "start,end" else n, second: n + 2, "text": "so"} for n in (1, 5)]
    (dump_csv if name == "a.csv" else dump_jsonl)(rows, tmp_path / name)
    with pytest.raises(ValueError, match=r"but (has )?no (column 'start'|column 'end'|start)"):
        read_corpus(tmp_path / name)


def test_other_columns_of_numbers_are_ignored(tmp_path):
    table = ",path,duration,text,age,gender,votes\n0,a.wav,2,so,30,f,1\n1,a.wav,2,no,30,f,1\n2,b.wav,3,go,41,m,0\n"
    assert [each.duration for each in read_corpus(write(tmp_path, {"a.csv": table}))] == [2, 2, 3]


GOOD = {
    "a.csv": ["path,text", "a.wav,one", 'b.wav,"two, too"', "c.wav,three"],
    "a.tsv": ["client_id\tpath\tsentence", 'x\ta.mp3\t"One', "x\tb.mp3\ttwo", 'x\tc.mp3\tthree"'],
    "a.json": [json.dumps({"audio_filepath": f"{name}.wav", "text": "so"}) for name in "abc"],
    "a.jsonl": [json.dumps(cut(name, 0, [])) for name in "abc"],
    "wav.scp": [f"{name} {name}.wav" for name in "abc"],
}
BAD = {
    "a.csv": ["x.wav", "x.wav,yes, please", 'x.wav,"Hi," I said', 'x.wav,"open', "path,text", ",no path"],
    "a.tsv": ["x\tx.mp3", "x\tx.mp3\tso\tmore", '"x'],
    "a.json": ['{"audio_filepath": "x.w', "7", '{"audio_filepath": ["x.wav"]}', '{"text": 1, "text": 2}'],
    "a.jsonl": ["{}", "null", "{,", '{"recording": 7, "supervisions": 7}', json.dumps(cut("x", 0, [{"start": "1"}]))],
    "wav.scp": ["x", "x sox x.wav |", "a a.wav"],
}


@pytest.mark.parametrize(("name", "bad_row"), [(name, row) for name in BAD for row in BAD[name]])
@pytest.mark.parametrize("place", [-3, -2, 9])
def test_a_bad_row_costs_that_row_alone(tmp_path, name, bad_row, place):
    expected = read_corpus(write(tmp_path, {name: "\n".join(GOOD[name])}))
    path, errors = write(tmp_path, {name: "\n".join([*GOOD[name][:place], bad_row, *GOOD[name][place:]])}), []
    assert read_corpus(path, on_bad_row=errors.append) == expected and len(expected) == 3
    with pytest.raises(ValueError, match=re.escape(str(path))) as raised:
        read_corpus(path)
    assert list(map(str, errors)) == [str(raised.value)]


def test_reading_a_corpus_does_not_import_torch(tmp_path):
    paths = [str(write(tmp_path / layout, files)) for layout, files in SEGMENTED.items()]
    program = f"from tensorwrench.speech import read_corpus; import sys; list(map(read_corpus, {paths}))"
    subprocess.run([sys.executable, "-c", f"{program}; sys.exit('torch' in sys.modules)"], check=True)
