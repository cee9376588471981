"""How much a break between two words hinders reading."""

import re

from ...decoding.words import ends_clause, ends_sentence

# In English a phrase opens with one of these, and is not over after it. In other languages only the length of a word
# hints at that.
_CONJUNCTIONS = re.compile(
    "and|but|n?or|because|(al)?though|if|unless|when(ever)?|while|where(as)?|which|who(m|se)?|that|until|as|since|than"
)
_PREPOSITIONS = re.compile(
    "of|to|in|on|at|by|for|from|with(out)?|into|onto|upon|about|after|before|between|through|under|towards?"
)
_DETERMINERS = re.compile(r"an?|the|my|your|his|its|our|their|every|(mrs?|ms|dr|st|prof)\.?|mister")
_SUBJECTS_AND_AUXILIARIES = re.compile(
    "i|s?he|we|they|is|are|was|were|be(en)?|has|have|had|will|would|shall|should|can|could|may|might|must|very"
)
_SHORT_WORD_LETTERS = 3


def break_cost(before: str, after: str, has_space: bool) -> float:
    """Return 0 after a sentence, 1 after a clause, about 4 between plain words, and up to 9 inside a phrase."""
    if ends_sentence(before):
        return 0
    if not any(map(str.isalnum, after)):  # Punctuation stays with the word before it, unless it is a dash.
        return 1 if ends_clause(after) and after[0] in "\u2013\u2014" else 9
    last, first = before.lower().lstrip("\"'“‘(¿¡"), after.lower().rstrip(",")  # noqa: RUF001
    if _DETERMINERS.fullmatch(last):
        return 9
    if ends_clause(before):
        return 5 if _CONJUNCTIONS.fullmatch(last.rstrip(",")) else 1
    if _CONJUNCTIONS.fullmatch(last) or _PREPOSITIONS.fullmatch(last):
        return 8
    if not has_space:
        return 6
    if _CONJUNCTIONS.fullmatch(first):
        return 2.5
    if _SUBJECTS_AND_AUXILIARIES.fullmatch(last):
        return 6
    if _PREPOSITIONS.fullmatch(first) and first != "of":
        return 3.5
    return 5 if len(last) <= _SHORT_WORD_LETTERS else 4.5
