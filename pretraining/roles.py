"""The same words in another order, which swaps who does what to whom, or changes nothing."""

import random
import re

from re2_keras.data.pair import Texts

_PARTIES = {
    "en": "the teacher|the student|the doctor|the patient|the bank|the customer|the company|"
    "the manager|the driver|the police|the tenant|the landlord|the client|the server|the dog|"
    "the cat|a man|a woman|the boy|the girl|my brother|my friend|our team|the agent|the supplier|"
    "the court|the city|the owner|a child|Tom|Mary|John|Anna|David|Sarah|China|France|Google",
    "zh": "老师|学生|医生|病人|银行|客户|公司|经理|司机|警察|房东|租客|甲方|乙方|客户端|服务器|"
    "狗|猫|男孩|女孩|哥哥|妹妹|朋友|妈妈|供应商|法院|我|你|他|我们|小明|小红|张三|李四|中国|法国|美国",
}
_VERBS = {
    "en": "paid|called|helped|sued|hired|followed|attacked|warned|invited|thanked|blamed|chased|"
    "defeated|visited|replaced|asked|bought|taught|pushed|contacted|informed|charged|supported",
    "zh": "打败|帮助|起诉|邀请|批评|通知|感谢|拒绝|跟踪|攻击|收购|联系|警告|欺骗|取代|"
    "找到|赔偿|推荐",
}
# Within a string, the wordings agree on who does what.
_FRAMES = {
    "en": [
        "{a} {verb} {b}|{b} was {verb} by {a}",
        "{a} {verb} {b} yesterday|yesterday {a} {verb} {b}|{b} was {verb} by {a} yesterday",
        "{a} sent {b} the money|{a} sent the money to {b}",
        "{a} gives {b} a book|{a} gives a book to {b}",
        "{a} is older than {b}|{a} is much older than {b}",
        "{a} works for {b}|{a} is working for {b}",
    ],
    "zh": [
        "{a}{verb}了{b}|{b}被{a}{verb}了",
        "昨天{a}{verb}了{b}|{a}昨天{verb}了{b}",
        "{a}要{verb}{b}|{a}将要{verb}{b}",
        "{a}给了{b}一本书|{a}把一本书给了{b}",
        "{a}向{b}支付费用|{a}支付费用给{b}",
        "{a}比{b}大|{a}比{b}更大",
        "{a}对{b}负责|{a}要对{b}负责",
    ],
}
_NAMED = re.compile(
    r"(?:(?<=\b[Tt]he )|(?<=\bmy )|(?<=\ba ))[a-z]{3,}\b"
    r"(?= (?:\w+(?:s|ed)|is|to|of|in|an?|the)\b|\W*$)"
    r"|(?<= )[A-Z][a-z]{2,}\b(?! [A-Z])|[我你他她]们?|汤姆|玛丽"
)
_JOINED = re.compile(r"\b(and|or|versus|vs|between)\b|[和与或跟、]")
_COORDINATION = re.compile(r"\b(\w{3,})( and | or )(\w{3,})\b|(\w{2})([和与或])(\w{2})(?=\W|$|的)")
_CLOSING_PHRASE = re.compile(r"(.{12,}) ((?:in|on|at|after|during|if|when)(?: \w+){1,4})[.?!]?")
_TWO_CLAUSES = re.compile(r"(\w{3,})，(\w{3,})[。？！]?")


def made_up_roles(language: str, swapped: bool, rng: random.Random) -> Texts:
    a, b = rng.sample(_PARTIES[language].split("|"), 2)
    verb, ways = rng.choice(_VERBS[language].split("|")), rng.choice(_FRAMES[language]).split("|")
    first, second = rng.sample(ways, 2)
    if not swapped:
        return first.format(a=a, b=b, verb=verb), second.format(a=a, b=b, verb=verb)
    second = rng.choice([first, first, second])
    return first.format(a=a, b=b, verb=verb), second.format(a=b, b=a, verb=verb)


def with_swapped_roles(text: str, rng: random.Random) -> str | None:
    if len(named := list(_NAMED.finditer(text))) < 2:
        return None
    start = rng.randrange(len(named) - 1)
    one, other = named[start : start + 2]
    between = text[one.end() : other.start()]
    if one[0] == other[0] or not between.strip() or _JOINED.search(between):
        return None
    return text[: one.start()] + other[0] + between + one[0] + text[other.end() :]


def reordered(text: str, rng: random.Random) -> str | None:
    if found := _CLOSING_PHRASE.fullmatch(text) or _TWO_CLAUSES.fullmatch(text):
        return found[2] + rng.choice([" ", ", "]) + found[1]
    edited = _COORDINATION.sub(r"\3\2\1\6\5\4", text, count=1)
    return None if edited == text else edited
