"""Chinese questions beside near copies, as people ask one thing twice, or ask the next thing.

The corpus has few such pairs. A head that learns contrasts without them takes any small change for
one: a moved word, a polite opening, or the 没 of 有没有.
"""

import random
from collections.abc import Iterator, Sequence

from pretraining.rewordings import WORDINGS, chinese_phrases

# Two texts, and whether they mean the same. None where no rule can tell.
JudgedPair = tuple[str, str, bool | None]

# These hold a negation and deny nothing. The first two strings take a thing, the others an action.
_EITHER_WAY = (
    "有没有{}|有什么{}|有{}吗|有没有什么{}|{}有没有|有哪些{}|有没有人知道{}|谁有{}",
    "是不是{}|是{}吗|不是{}吗|是否是{}",
    "能不能{}|可不可以{}|可以{}吗|{}行不行|能{}吗",
    "要不要{}|需不需要{}|需要{}吗|用不用{}",
    "会不会{}|会{}吗|是否会{}",
)
_OPENINGS = ["请问", "问一下", "大家", "谁知道", "我想问", "你们说", "那个", "现在", "到底"]
_CLOSINGS = [*"啊呀呢？?！。", "，谢谢", "，求解", "，急", "？不知道", "，我不懂", "，求大神"]
_ASIDES = ["不要{}的", "没有{}", "不是{}", "最好是{}", "要{}的", "还有{}"]


def near_copies(texts: Sequence[str], count: int, rng: random.Random) -> Iterator[JudgedPair]:
    """Five pairs for each of `count` questions, made of phrases from `texts`."""
    (actions, things), wording = chinese_phrases(texts), WORDINGS["zh"]
    meanings = [(ways.split("|"), actions) for ways in (*wording.of_action, *_EITHER_WAY[2:])]
    meanings += [(ways.split("|"), things) for ways in (*wording.of_thing, *_EITHER_WAY[:2] * 2)]

    def asked(way: str, parts: Sequence[str], other: str) -> str:
        joined = "".join(part + "的" * (rng.random() < 0.15) for part in parts[:-1]) + parts[-1]
        opening = rng.choice(_OPENINGS) * (rng.random() < 0.1)
        closing = rng.choice(_CLOSINGS) * (rng.random() < 0.3)
        return opening + way.rstrip("？").format(joined, other=other) + closing

    for _ in range(count if actions and things else 0):
        ways, phrases = rng.choice(meanings)
        other, new, *parts = rng.choices(things, k=2 + rng.randrange(3))
        parts.append(rng.choice(phrases))
        way, at = rng.choice(ways), rng.randrange(len(parts))
        before, after = parts[:at], parts[at + 1 :]
        moved = [*before[:-1], parts[at], *before[-1:], *after]
        variants: list[tuple[Sequence[str], Sequence[str], bool | None]] = [
            (ways, parts, True),
            (rng.choice([ways, [way]]), moved, True),
            (rng.choice([ways, [way]]), [*before, new, *after], False),
            (others := rng.choice(meanings)[0], parts, others == ways),
            rng.choice(
                [
                    (ways, [*before, new, *parts[at:]], None),
                    ([f"{way.rstrip('？')}，{rng.choice(_ASIDES).format(new)}"], parts, None),
                ]
            ),
        ]
        for choices, changed, is_same in variants:
            yield asked(way, parts, other), asked(rng.choice(choices), changed, other), is_same
