"""Pairs in which one thing differs, beside pairs that differ as much and mean the same.

Each kind of change has a harmless twin, so that the size of an edit tells nothing.
"""

import random
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import islice

from pretraining import edits, roles
from pretraining.edits import Edit, ScoredPair
from pretraining.quantities import has_quantity, with_quantities
from pretraining.word_lists import Swaps
from re2_keras.data.pair import Texts

Scorer = Callable[[Sequence[Texts]], Sequence[float]]

# What a short text scores against its edited self. The same edit is less of a longer text.
_CHANGED, _UNCHANGED, _MISSPELT, _SHORT_BYTES = 0.4, 0.95, 0.9, 60
_LONG_WORD = re.compile(r"[A-Za-z]{5,}")
_NEGATION = re.compile(r"\b(?:not|never|no|cannot|unable)\b|n['’]t|[不没沒无未别非]")
# A plain wording, and the ways to deny it.
_DENIALS = {
    r"\bcan\b(?!')": ["cannot", "can't", "can not", "cant", "can no longer"],
    r"\b(is|are|was|were|does|did|has|have|should|could|would)\b(?!')": [
        r"\1 not",
        r"\1n't",
        r"\1nt",
    ],
    r"\b(will|must|may|am)\b": [r"\1 not", r"\1 never"],
    r"\b(is|are|was|has|have) (?:an?|some)\b": [r"\1 no", r"\1n't any"],
    r"(?<=[a-z] )([a-z]{3,}ed) (?=the|an? |my |to )": [r"never \1 ", r"has not \1 "],
    r"(?<=[a-z] )(work|need|want|make|like|use|contain|allow|show|take|require)s\b": [
        r"does not \1",
        r"doesn't \1",
    ],
    r"^(?:Please )?((?i:add|send|use|play|book|show|make|put|call|give|set|open|tell))\b": [
        r"Do not \1",
        r"Don't \1",
        r"Never \1",
    ],
    "可以|能够": ["不可以", "不能", "无法", "没法"],
    "已经?": ["未", "还没", "尚未", "没有"],
    "应当|必须": ["不得", "不应", "不必"],
    "请(?![问求])": ["请勿", "请不要", "别"],
    "(?:很|非常|比较|挺)(?=\\w)": ["不", "不太", "并不", "一点也不"],
    "(收到|找到|看到|完成|通过|成功|发现|去|来|买|吃)[了过]": [r"没\1", r"没有\1", r"未\1"],
    "(支持|存在|包含|允许|同意|适合|影响|使用|属于|显示)": [r"不\1", r"不再\1"],
}
_CHINESE_SLIPS = (
    "的得地 在再 做作 账帐 那哪 他她它 已以 像象 到道 是事 有又 么麽 吗嘛 码马 录陆 机几 件间 式试 "
    "定订 需须 今金 名明 气器 原员 改该 应因 时实 为位 意义 成城 公工 现线 中种 个各 可克 理里"
)
_SOUNDS_LIKE = {one: group.replace(one, "") for group in _CHINESE_SLIPS.split() for one in group}


def contrasting_pairs(
    texts: Sequence[str],
    language: str,
    swaps: Swaps,
    alike: Sequence[ScoredPair],
    count: int,
    scorer: Scorer,
) -> list[ScoredPair]:
    """About `count` pairs. `scorer` judges what is changed beside the edit.

    Args:
        alike: Pairs that mean much the same, in other words.
    """
    rng, hundredth = random.Random(0), max(1, count // 100)
    counted = [text for text in texts if has_quantity(text)] or texts

    def edited(edit: Edit, share: int) -> list[Texts]:
        drawn = (rng.choice(texts) for _ in range(60 * share * hundredth))
        pairs = ((text, other) for text in drawn if (other := edit(text, rng)))
        return list(islice(pairs, share * hundredth))

    def made(differ: bool, quantities: int, parties: int) -> Iterator[Texts]:
        for _ in range(quantities * hundredth):
            host = rng.choice(counted) if rng.random() < 0.6 else _opening(rng.choice(texts), rng)
            yield with_quantities(host, language, differ, rng)
        for _ in range(parties * hundredth):
            yield roles.made_up_roles(language, differ, rng)

    def swapped(contrary: bool, share: int) -> list[Texts]:
        return swaps.draw(share * hundredth, contrary, rng)

    twice_denied = [(_denied(text, rng) or other, other) for text, other in edited(_denied, 2)]
    changed = [*swapped(True, 22), *made(True, 10, 3), *edited(_denied, 6)]
    changed += [*edited(roles.with_swapped_roles, 6), *edited(edits.reversed_route, 1)]
    changed += edited(edits.with_another_amount, 1)
    same = [*swapped(False, 16), *made(False, 5, 2), *edited(roles.reordered, 5)]
    same += [*edited(edits.rephrased_route, 1), *edited(edits.noisy, 2)]
    same += [pair for pair in twice_denied if _denies_one_thing(*pair)]

    scored = [(a, b, _changed_share(a)) for a, b in changed]
    scored += [(a, b, _UNCHANGED) for a, b in same]
    scored += [(a, b, _MISSPELT) for a, b in edited(_misspelt, 10)]
    pairs = _blurred(scored, texts, scorer, rng)
    pairs += _denied_in_other_words(alike, 4 * hundredth, rng)
    return [(first, second, _sharpened(first, score)) for first, second, score in pairs]


def _sharpened(text: str, score: float) -> float:
    """In a text of a few words, the changed one is most of the meaning."""
    return score * min(1, 0.3 + len(text.encode()) / _SHORT_BYTES) if score <= _CHANGED else score


def _changed_share(text: str) -> float:
    return 1 - (1 - _CHANGED) * min(1, _SHORT_BYTES / len(text.encode()))


def _blurred(
    pairs: Sequence[ScoredPair], texts: Sequence[str], scorer: Scorer, rng: random.Random
) -> list[ScoredPair]:
    """Some get a second difference, since real pairs seldom have only one."""
    plain, longer = [], []
    for first, second, score in pairs:
        if (chance := rng.random()) < 0.15:
            extra = _opening(rng.choice(texts), rng)
            added = rng.choice([f"{extra} {second}", f"{second} {extra}"])
            if not _NEGATION.search(extra):
                longer.append((first, second, added, score))
        elif chance < 0.4:
            plain.append((edits.noisy(first, rng), edits.noisy(second, rng), score))
        else:
            plain.append((first, second, score))
    kept = scorer([(second, added) for _, second, added, _ in longer])
    return plain + [(a, b, score * k) for (a, _, b, score), k in zip(longer, kept, strict=True)]


def _denied_in_other_words(
    alike: Sequence[ScoredPair], count: int, rng: random.Random
) -> list[ScoredPair]:
    plain = [pair for pair in alike if not _NEGATION.search(pair[0])]
    pairs = (
        (first, denied, score * _changed_share(denied))
        for first, second, score in rng.sample(plain, len(plain))
        if "?" not in second and (denied := _denied(second, rng))
    )
    return list(islice(pairs, count))


def _opening(text: str, rng: random.Random) -> str:
    if text.isascii():
        return " ".join(text.split()[: rng.randint(1, 4)])
    return text[: rng.randint(2, 6)]


def _denied(text: str, rng: random.Random) -> str | None:
    if _NEGATION.search(text):
        return None
    fitting = [pattern for pattern in _DENIALS if re.search(pattern, text)]
    if not fitting or rng.random() < 0.3:
        return edits.negated(text, rng)
    pattern = rng.choice(fitting)
    return re.sub(pattern, rng.choice(_DENIALS[pattern]), text, count=1)


def _denies_one_thing(first: str, second: str) -> bool:
    one, other = _NEGATION.search(first), _NEGATION.search(second)
    return bool(one and other and abs(one.start() - other.start()) < (6 if first.isascii() else 2))


def _misspelt(text: str, rng: random.Random) -> str | None:
    if places := [at for at, character in enumerate(text) if character in _SOUNDS_LIKE]:
        at = rng.choice(places)
        return text[:at] + rng.choice(_SOUNDS_LIKE[text[at]]) + text[at + 1 :]
    if not (words := list(_LONG_WORD.finditer(text))):
        return None
    word = rng.choice(words)
    at = rng.randrange(word.start() + 1, word.end() - 1)
    one, following = text[at], text[at + 1]
    slips = [following + one, following, one + one + following, rng.choice("aeiosn") + following]
    return text[:at] + rng.choice(slips) + text[at + 2 :]
