import unicodedata
from itertools import product

import numpy as np
import pytest
import tokenizers
from hypothesis import given, settings
from hypothesis import strategies as st

from re2_keras.data.pair import ReadOptions
from re2_keras.data.reader import PairReader
from re2_keras.embedding_sources import CHINESE, ENGLISH
from re2_keras.export.tokenizer_json import tokenizer_json
from re2_keras.text.embeddings import load_embeddings
from re2_keras.text.tokenizer import Tokenizer, learn_vocabulary, normalized

TEXTS = [
    "",
    " \t\r\n",
    "  Reset \u00a0my\u3000PIN\u2003 ",
    "\uff32\uff45\uff53\uff45\uff54\uff11\uff1f ﬁ ½ ㎏ ™",
    "怎么reset我的iPhone密码\uff1f",
    'a 27" screen\ta big screen\t1',
    "a line\nbreak",
    *["007", "1e5", "NA", "null", "True"],
    "[PAD] [UNK] [CLS] a[SEP]b ##s",
    "Straße STRAẞE ΟΔΟΣ οδος ᾳ İstanbul Ꮳꮳ",
    "café cafe\u0301 がぎ 한국어 ที่นี่ हिन्दी",
    "a\0b a\x7fb a\x85b a\u0600b a\u1680b a\u2029b",
    "a\u200bb a\u200db a\u00adb \ufeffa a\u3164b a\U000e0041b",
    "a\ufffdb \ufffd a\ue000b \U000f0000 👩\u200d💻 ❤\ufe0f",
    "a\u3400b a\U00020000b a\U0002b820b a\U0002ceb0b a\U00030000b a\uf900b",
    "$1+2^3 a€b «a»—b… don\u2019t",
    "word " * 500,
]
# Each is 100 bytes when normalised, the most that a word may have.
LONGEST_WORDS = ["a" * 100, "é" * 100, "ß" * 50, "я" * 50, "ก" * 33 + "1", "😀" * 25, "aяก😀" * 10]
TEXTS += [f"go {word}{extra}, go" for word in LONGEST_WORDS for extra in ("", "a")]


def load(tokenizer):
    loaded = tokenizers.Tokenizer.from_str(tokenizer_json(tokenizer))
    return loaded.compile() if hasattr(loaded, "compile") else loaded


def ids(exported, texts):
    return [encoding.ids for encoding in exported.encode_batch(texts)]


def assert_same_ids(ours, exported, texts):
    expected, actual = ours(texts).numpy(), np.array(ids(exported, texts))
    assert actual.shape == expected.shape
    assert [texts[row] for row in np.flatnonzero((actual != expected).any(axis=1))] == []


@pytest.fixture(scope="module")
def learned():
    ours = Tokenizer(learn_vocabulary(TEXTS * 2, 1), rules=1)
    return ours, load(ours)


@pytest.fixture(scope="module", params=product([ENGLISH, CHINESE], [1, 2]), ids=str)
def pretrained(request):
    source, rules = request.param
    ours = Tokenizer(load_embeddings(source).tokenizer.vocabulary, rules=rules)
    return ours, load(ours)


PAIR_FOLDERS = {"abt-buy", "amazon-google", "lcqmc", "quora", "sick", "snli", "stsb", "wikiqa"}


@pytest.fixture(scope="module")
def shared_texts(shared_data):
    texts = set()
    for path in shared_data.glob("*/*"):
        if path.parent.name in PAIR_FOLDERS and path.suffix != ".ref":
            label = "entailment_judgment" if path.parent.name == "sick" else None
            for pair in PairReader(path, ReadOptions(label=label), labelled=False):
                texts.update(pair[:2])
    return sorted(texts, key=lambda text: (len(text), text))


def test_a_batch_is_cut_and_padded_and_has_no_special_tokens():
    exported = load(Tokenizer(["[PAD]", "[UNK]", "pad", "pin", "##s", "["], max_length=4, rules=1))
    assert ids(exported, ["PINs", "", "pin"]) == [[3, 4], [0, 0], [3, 0]]
    assert ids(exported, ["[PAD]", "pin " * 9]) == [[5, 2, 1, 0], [3, 3, 3, 3]]
    assert ids(exported, ["", " "]) == [[], []]


def test_awkward_texts(learned):
    assert_same_ids(*learned, TEXTS)


@pytest.mark.parametrize("word", LONGEST_WORDS, ids=lambda word: word[:4])
def test_the_word_limit_counts_bytes(learned, word):
    ours, exported = learned
    unknown = ours.vocabulary.index("[UNK]")
    assert unknown not in exported.encode(word).ids
    assert exported.encode(word + "a").ids == [unknown]


def is_long_established(character):
    # Libraries agree on these whichever version of Unicode they were built with.
    return unicodedata.ucd_3_2_0.category(character) not in {"Cn", "Cs"}


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.lists(
        st.lists(
            st.sampled_from(sorted(set("".join(TEXTS))))
            | st.sampled_from(" ".join(TEXTS).split(" "))
            | st.characters().filter(is_long_established),
        ).map("".join),
        max_size=8,
    )
)
def test_random_texts(learned, texts):
    assert_same_ids(*learned, [*texts, "go"])


@pytest.mark.slow
def test_every_long_established_character():
    characters = list(filter(is_long_established, map(chr, range(0x30000))))
    # Ideographs and private use stay unknown: there are too many, and they are all alike.
    alphabet = {c for c in "".join(normalized(characters, 1)) if not c.isspace() and c < "\u3400"}
    letters = sorted(alphabet)
    ours = Tokenizer(["[PAD]", "[UNK]", *letters, *(f"##{letter}" for letter in letters)], rules=1)
    assert_same_ids(ours, load(ours), [f"a{character}a" for character in characters])


@pytest.mark.slow
def test_awkward_texts_under_the_default_vocabularies(pretrained):
    assert_same_ids(*pretrained, TEXTS)


@pytest.mark.acceptance
def test_every_shared_text(pretrained, shared_texts):
    assert len(shared_texts) > 150_000
    for start in range(0, len(shared_texts), 4096):
        assert_same_ids(*pretrained, shared_texts[start : start + 4096])
