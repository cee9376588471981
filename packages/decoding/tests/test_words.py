# ruff: noqa: RUF001
import string

import pytest
from hypothesis import given, strategies as st

from tensorwrench.decoding import Vocabulary, words

CAPITALS = ["", "|", "'", *string.ascii_uppercase]
SMALL = ["", "|", *string.ascii_lowercase]
BYTES = [f"<0x{byte:02X}>" for byte in range(256)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("well-known,\u00a0isn't it", "well-known,|isn't|it"),
        ("他说：“你好。”再见", "他|说：|“你|好。”|再|见"),
        ("买iPhone15手机 3.5元", "买|iPhone15|手|机|3.5|元"),
        ("ちょっとコーヒー々", "ちょっ|と|コー|ヒー々"),
        ("ไปเที่ยวทะเล น้ำ", "ไป|เที่|ย|ว|ทะ|เล|น้ำ"),
        ("안녕하세요 नमस्ते", "안녕하세요|नमस्ते"),
    ],
)
def test_words(text, expected):
    assert words.split_words(text) == expected.split("|")


@given(st.text('ab1 今天ょเก่（。"') | st.text(st.characters(exclude_characters="\r\n")))
def test_joining_undoes_splitting(text):
    assert words.join_words(words.split_words(text), text) == " ".join(text.split())


def test_without_a_source_only_unspaced_scripts_are_joined():
    assert words.join_words(["a", "今", "天", "。", "好", "b", "c"]) == "a 今天。好 b c"
    assert words.join_words(["今", "天", "a", "b"], "今\n天a\nb") == "今天a b"
    assert words.join_words(["a", "b", "今"], "other words") == "a b 今"


def test_sentences_end_as_in_unicode():
    sentences = ["Dr. J. Li paid 3.5 dollars!", "“Why?”", "好。", "यह है।", "کیا؟", "ነው።", "Բարև։", "A heading", "End"]
    assert words.split_sentences(" ".join(sentences).replace("heading ", "heading\n\n")) == sentences
    assert words.split_sentences("好。我。") == ["好。", "我。"]


def test_only_the_end_of_a_word_is_read_for_its_marks():
    dots = "." * 1_000_000  # A search from each dot would take hours.
    assert [words.ends_sentence(dots + "ab"), words.ends_clause(dots + "ab"), words.ends_sentence("ab" + dots)] == [
        0,
        0,
        1,
    ]


def test_scripts_and_widths():
    assert [words.uses_spaces(text) for text in ("", "the 好 one", "안녕", "用 PC 看书。", "ทะเล")] == [1, 1, 1, 0, 0]
    assert [words.display_width(text) for text in ("ab", "今天。", "cafe\u0301", "ที่")] == [2, 6, 4, 1]


@pytest.mark.parametrize(
    ("tokens", "text", "expected"),
    [
        (CAPITALS, "“O’Brien,” Jean-Luc: cafe\u0301 İzmir Straße ﬁn", "O'BRIEN JEAN LUC CAFE IZMIR STRASSE FIN"),
        (SMALL, "Łódź Søren O’Brien ＡＢ R2", "lodz soren obrien ab r\0"),
        (CAPITALS, "Œuvre Cæsar Hawaiʻi ❤\ufe0f", "OEUVRE CAESAR HAWAI'I"),
        ([*SMALL, *string.ascii_uppercase], "Straße", "Strasse"),
        ([*SMALL, "-", "é"], "CAFÉ Jean-Luc —", "café jean-luc"),
        ([*SMALL, "ı"], "İzmir IRMAK", "izmir ırmak"),
        ([*SMALL, "ı"], "I AM", "i am"),
        ([*CAPITALS, "İ"], "izmir ırmak", "İZMİR IRMAK"),
        (["", "|", *"οδσς"], "ΟΔΌΣ ΟΔΟΣ", "οδος οδος"),
        ([*SMALL, *BYTES], "Café £5", "café £5"),
        ([*CAPITALS, *string.ascii_lowercase], "McCoy", "McCoy"),
    ],
)
def test_spelling(tokens, text, expected):
    assert words.Speller(Vocabulary(tokens)).spell(text) == expected


def test_words_that_cannot_be_spelt_can_be_counted():
    speller = words.Speller(Vocabulary([*SMALL, "今"]))
    assert speller.spell_words("In 1984, 今天 да") == ["in", None, "今", None, None]


def test_a_phrase_has_each_of_its_spellings():
    assert words.Speller(Vocabulary([*SMALL, "ı", "-"])).spellings("Ia-b") == ["ia-b", "ıa-b", "ia b"]
    assert words.Speller(Vocabulary([*SMALL, "A", "B"])).spellings("AB") == ["AB", "ab", "Ab"]
    for phrase, message in ("a1", "no token has '1'"), ("?!", "only punctuation"):
        with pytest.raises(ValueError, match=message):
            words.Speller(Vocabulary(SMALL)).spellings(phrase)
