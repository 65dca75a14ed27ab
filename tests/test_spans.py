"""A window becomes the sentences that answer. In a passage, ‹› mark the window and «» the span."""

import copy
import json
import pickle
import random
from dataclasses import astuple, replace

import pytest

from re2_keras.results import Match, Ranked, ranked_from
from re2_keras.spans import answer_span

TIDES = "what causes tides"
RUN_ON = "and so on " * 60


def unmarked(marked, marks):
    kept = "".join(c for c in marked if c in marks or c not in "‹›«»")
    return kept.index(marks[0]), kept.index(marks[1]) - 1


@pytest.mark.parametrize(
    ("query", "marked"),
    [
        (TIDES, "It was a ‹dry year. «The moon causes the tides.» What is bread› made of?"),
        (TIDES, "Hello. «Long ago, it was seen that the ‹moon causes tides, twice› a day.» Bye."),
        (TIDES, "‹«Tides come daily. They are caused by the moon.» Cats sleep.›"),
        (TIDES, "‹Tides are fun. Cats sleep. «The moon is causing a tide.» Tides are wet.›"),
        (TIDES, "Tides have their causes in ‹the sky. «The moon pulls the tides.» Cats› sleep."),
        (TIDES, "Hi. «Dr. J. Li of the U.S. Navy et al. saw 3.5 m ‹tides (e.g. Fig. 2).» Ca›ts."),
        (TIDES, 'He left. «"Why?" she ‹asked, "are there tides."» Cats› sleep.'),
        (TIDES, "a dry ‹year . «the moon causes tides .» cats› sleep ."),
        (TIDES, "A dry year.[1] «The ‹moon causes tides.[2][3]» Cats› sleep."),
        (TIDES, "Cats sleep. ‹«What causes tides? The moon does.» Bread› is good."),
        (TIDES, "Cats\n\n«## ‹Tides\nThe moon pulls the sea.»\n\n## Bread›\nIt is good."),
        (TIDES, "Facts:\r\n1. Cats ‹sleep.\r\n«2. The moon causes tides.»\r\n3. Dogs› bark."),
        (
            TIDES,
            "Hi. «It was known to all who sailed the wide seas, long before\nNewton, that ‹the "
            "moon causes\ntides.» Cats› sleep.",
        ),
        ("car price", "We met on a cold day in ‹May. «An automobile costs a lot.» We› left early."),
        (TIDES, f"{RUN_ON}«unbe‹lievable tides and what›ever» {RUN_ON}"),
        ("潮汐是什么引起的", "今天天‹气是什么样的？«月球的引力引起了潮汐。»面包是›面粉做的。"),
        ("潮汐的原因", "他走了!«她说：“‹潮汐来自月球。”»猫在›睡觉。"),
        ("潮汐的原因", "猫在‹睡觉\n«潮汐来自月球。»\n狗›在叫"),
        ("潮汐", f"{'很长' * 200}«‹潮汐很大›»{'很长' * 200}"),
        (TIDES, "«‹›»"),
    ],
)
def test_the_span_is_the_sentences_that_answer(query, marked):
    text = "".join(c for c in marked if c not in "‹›«»")
    span = answer_span(query, text, unmarked(marked, "‹›"))
    assert text[slice(*span)] == text[slice(*unmarked(marked, "«»"))]


def test_any_span_is_near_its_window_and_shares_a_part_of_it():
    choose = random.Random(0)
    pieces = [*"ab .\n?。潮汐”#\ud83d", "tides", "Dr.", "x" * 400, " " * 400]
    for _ in range(1000):
        text = "".join(choose.choices(pieces, k=choose.randrange(30)))
        start, end = sorted(choose.randint(0, len(text)) for _ in range(2))
        left, right = answer_span("tides 潮汐", text, (start, end))
        assert max(0, start - 300) <= left <= right <= min(len(text), end + 300)
        assert max(left, start) < min(right, end) or not text[start:end].strip()


def test_a_ranked_candidate_is_its_three_fields_and_keeps_its_span_when_copied():
    text = "Cats sleep. The moon causes tides."
    [one] = ranked_from([(TIDES, text)], [Match(0.5, truncated=True, window=(5, 30))], None)
    plain = Ranked(0, text, 0.5)
    assert (one, hash(one), repr(one)) == (plain, hash(plain), repr(plain))
    assert (astuple(one), json.loads(json.dumps(vars(one)))["score"]) == ((0, text, 0.5), 0.5)
    for same in (one, copy.copy(one), pickle.loads(pickle.dumps(one)), replace(one, score=1)):
        assert (same.span, same.truncated) == ((12, 34), True)
    assert plain.span == (0, len(text))
