"""Everyday questions, made up from the corpus's phrases, each with three that are close to it.

Users match questions more than anything else, and the corpus has few. One variant is worded
otherwise, one asks for more, and one has a related word. The teachers say how alike they are.
"""

import random
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from pretraining.corpus import unique
from re2_keras.data.pair import Texts

_RELATED_WORDS = 8


class _Wording(NamedTuple):
    """Ways to ask, with `|` between them. Those in one string mean about the same."""

    of_action: list[str]
    of_thing: list[str]
    detail: str
    word: re.Pattern[str]


WORDINGS = {
    "en": _Wording(
        [
            "How do I {}?|How can I {}?|How do you {}?|What is the best way to {}?|How to {}|"
            "What should I do to {}?|What are some good ways to {}?|How can one {}?|"
            "What are some tips to {}?|What's the easiest way to {}?",
            "Can I {}?|Is it possible to {}?|Is there any way to {}?|Am I allowed to {}?",
            "I want to {}|I need to {}. What should I do?|Can you help me {}?|How should I {}?",
            "Why do people {}?|Why would someone {}?|What makes people {}?",
            "Should I {}?|Is it a good idea to {}?|Is it worth it to {}?|Is it bad to {}?",
            "What happens if you {}?|What would happen if we {}?|What is it like to {}?",
            "How long does it take to {}?|How much time do I need to {}?|When can I {}?",
            "Why can't I {}?|I am unable to {}|Why is it so hard to {}?",
            "Where can I {}?|What is the best place to {}?|Where should I go to {}?",
        ],
        [
            "What is {}?|What does {} mean?|What is meant by {}?|What exactly is {}?",
            "What is the best {}?|Which is the best {}?|What are some good {}?|Which {} is best?",
            "What do you think of {}?|What is your opinion on {}?|What are your views about {}?",
            "How does {} work?|What is the purpose of {}?|Why is {} important?|Why do we need {}?",
            "How much does {} cost?|What is the price of {}?|Is there a fee for {}?",
            "How can I learn {}?|What are the best books on {}?|How do I prepare for {}?",
            "What are the benefits of {}?|What are the pros and cons of {}?|Is {} good?",
            "What causes {}?|What is the reason for {}?|What are the effects of {}?",
            "How do I get {}?|Where can I find {}?|How do I get rid of {}?|How can I improve {}?",
            "What is the difference between {} and {other}?|How is {other} different from {}?|"
            "Which is better, {} or {other}?|How does {} compare to {other}?",
        ],
        "{} in {other}|{} for {other}|{} without {other}|{} with {other}|{} on {other}|"
        "{} after {other}|{} and {other}",
        re.compile(r"[A-Za-z]{3,}"),
    ),
    "zh": _Wording(
        [
            "怎么{}|如何{}？|怎样{}|怎样才能{}？|{}的方法|有什么办法可以{}|请问怎么{}啊",
            "可以{}吗？|能不能{}|能{}么|是否可以{}？",
            "为什么{}？|{}是什么原因|{}是怎么回事？|为啥{}呢",
            "{}怎么办？|{}该怎么办|{}了咋办|{}怎么解决？",
            "什么时候{}？|{}要多久|几点{}|{}需要多长时间？",
            "在哪里{}？|哪里可以{}|去哪儿{}呢|什么地方能{}",
            "我想{}|帮我{}|我要{}|麻烦{}一下，谢谢",
        ],
        [
            "{}是什么？|什么是{}|{}是什么意思|{}啥意思啊|{}指的是什么？",
            "{}多少钱？|{}的价格是多少|{}贵吗|{}怎么收费",
            "{}哪个好？|什么{}比较好|有什么好的{}|求推荐{}|{}有哪些？",
            "{}怎么样？|{}好不好|大家觉得{}如何|{}好吗？",
            "求{}|谁有{}？|哪里有{}|{}在哪里？|谁知道{}",
            "这个{}叫什么名字|这是什么{}？|请问这个{}叫什么",
            "{}有什么用？|{}的作用是什么|{}有什么好处",
            "{}和{other}有什么区别？|{other}与{}的区别|{}和{other}哪个好",
        ],
        "{other}{}|{other}的{}|{}{other}|在{other}{}",
        re.compile(r"[\u4e00-\u9fff]"),
    ),
}

_VERB = re.compile(r"\b(?:want to|need to|how to|you can|should|must) ([a-z]{3,})")
_ACTION = re.compile(r"(?:^|\bto )(([A-Za-z]+)(?: [\w']+){1,5})(?=[.,?!;]|$| and | when | if )")
_THING = re.compile(r"\b(?:the|an?|of|about|in) ([\w-]+(?: [\w-]+){0,2}?)(?=[.,?]| (?:of|is|in) )")
_CHINESE_PHRASE = re.compile(r"[\u4e00-\u9fff]+")
_CHINESE_JOINT = re.compile("[的了是在和与及或我你他她它们这那吗呢吧啊也都就很有个]")


def reworded_questions(
    texts: Sequence[str], words: Sequence[str], vectors: np.ndarray, language: str, count: int
) -> Iterator[Texts]:
    """Three pairs for each of `count` questions. `vectors` has a row for each of `words`."""
    rng, wording, related = random.Random(0), WORDINGS[language], _related(words, vectors)
    actions, things = chinese_phrases(texts) if language == "zh" else _english_phrases(texts)
    # A corpus misses many words, but a single Chinese character is seldom a thing.
    topics: list[Sequence[str]] = [things, *([words] if language == "en" else [])]
    kinds: list[tuple[Sequence[str], list[Sequence[str]]]]
    kinds = [(wording.of_action, [actions]), (wording.of_thing, topics)]
    for _ in range(count if actions and things else 0):
        meanings, phrases = rng.choice(kinds)
        other, *details = (rng.choice(rng.choice(topics)) for _ in range(3))
        phrase, ways = rng.choice(rng.choice(phrases)), rng.choice(meanings).split("|")
        if rng.random() < 0.4:
            phrase = rng.choice(wording.detail.split("|")).format(phrase, other=details[0])
        longer = rng.choice(wording.detail.split("|")).format(phrase, other=details[1])
        changed = _with_related_word(phrase, wording.word, related, rng)
        first, second = rng.sample(ways, 2)
        variants = [
            (rng.choice([second, second, rng.choice(rng.choice(meanings).split("|"))]), phrase),
            (rng.choice([first, second]), longer),
            (rng.choice([first, second]), changed),
        ]
        for way, variant in variants:
            yield first.format(phrase, other=other), way.format(variant, other=other)


def _english_phrases(texts: Sequence[str]) -> tuple[list[str], list[str]]:
    counts = Counter(verb for text in texts for verb in _VERB.findall(text))
    verbs = {verb for verb, times in counts.items() if times > 1} - ENGLISH_STOP_WORDS
    verbs |= {"get", "make", "find", "become", "take", "keep"}
    actions = [
        action[0].lower() + action[1:]
        for text in texts
        for action, verb in _ACTION.findall(text)
        if verb.lower() in verbs
    ]
    things = [thing for text in texts for thing in _THING.findall(text)]
    return unique(actions), unique(x for x in things if ENGLISH_STOP_WORDS.isdisjoint(x.split()))


def chinese_phrases(texts: Sequence[str]) -> tuple[list[str], list[str]]:
    """What stands between particles. With no tagger, the longer ones pass for actions.

    One that recurs is more often a whole word.
    """
    runs = (run for text in texts for run in _CHINESE_PHRASE.findall(text))
    counts = Counter(phrase for run in runs for phrase in _CHINESE_JOINT.split(run))
    phrases = [phrase for phrase, times in counts.items() if times > 1]
    return [x for x in phrases if 3 <= len(x) <= 7], [x for x in phrases if 2 <= len(x) <= 4]


def _related(words: Sequence[str], vectors: np.ndarray) -> dict[str, list[str]]:
    units = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    most = min(_RELATED_WORDS, len(words) - 1)
    blocks = np.array_split(units, 1 + len(units) // 1000)
    nearest = np.concatenate([np.argpartition(-x @ units.T, most)[:, : most + 1] for x in blocks])
    return {
        word: [words[row] for row in rows if words[row] != word]
        for word, rows in zip(words, nearest, strict=True)
    }


def _with_related_word(
    phrase: str, word: re.Pattern[str], related: Mapping[str, list[str]], rng: random.Random
) -> str:
    known = [x for x in word.finditer(phrase) if x[0].lower() in related]
    if not (known := [x for x in known if x[0].lower() not in ENGLISH_STOP_WORDS]):
        return phrase
    found = rng.choice(known)
    return phrase[: found.start()] + rng.choice(related[found[0].lower()]) + phrase[found.end() :]
