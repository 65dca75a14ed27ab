"""Tells a text that names no subject, such as "ok", "can I?", "在吗" or "are you a bot?".

Its few words are all that it can share with an entry, so it scores high against any short entry
that happens to have them. Only an entry that is small talk too can be its answer.
"""

import re
import unicodedata
from collections.abc import Iterator

from re2_keras.text.scripts import HAN

_SOCIAL = """
hello+ hi+ hey+ hiya howdy yo greetings morning afternoon evening night goodnight welcome
thanks? thankyou thx ty cheers appreciated? grateful bye+ goodbye farewell
yes+ yeah yea yep yup no+ nope nah ok+ okay k sure alright fine good great nice cool perfect awesome
right correct true wrong false agreed? maybe perhaps sorry please pls nevermind
hm+ um+ uh+ oh+ ah+ wow lol (?:ha)+ anyone anybody
never.mind how.are.you what.s.up see.you got.it i.see of.course not.really talk.to.you.later
(?:good|nice|great).day
你好 您好 哈喽 嗨 喂 早上好 早安 上午好 中午好 下午好 晚上好 晚安 有人 在不在 在线 在吗 在么 在嘛
谢谢 多谢 感谢 谢 辛苦 再见 拜拜 好 嗯 哦 噢 哈 呵 行 对不起 抱歉 不好意思 对 收到 明白 知道了 算了
(?<!是)真的 没事 没问题 是的 不用
"""
_EMPTY = """
a an the i me my we us you your u it its this that there here is am are was be do does did can could
may will would should have has s m re d ll t not don isn and or but so then to of for just well very
much lot need(?=.{1,6}help) really all some any again too now
请问 可以 可不可以 非常 这样 那样 这个 那个 一下 我 你 您 们 亲 在 是 不 没 有 能 会
这 那 很 还 就 也 都 的 了 吗 么 嘛 呢 吧 啊 呀 啦 哟
"""
# With any other word they ask something, as "where are you" does.
_BARE_QUESTION = re.compile(
    r"\W*(?:what|how|why|where|when|who|什么|啥|怎么|为什么|怎么办|怎么样)\W*"
)
_SOMEONE = r"(?:(?:an?|just|really|real|actual|live)\W+)*"
_ABOUT_THE_BOT = rf"""\b(?:
    (?:who|what)\W+(?:are|r)\W+(?:you|u) | who(?:\W+i|\W)s\W+(?:this|there)
  | who\W+(?:am\W+i\W+(?:talk|speak|chatt)ing(?:\W+with)?|(?:made|built|created)\W+you)
  | (?:what(?:\W+i|\W*)s\W+your|do\W+you\W+have\W+a)\W+name | how\W+old\W+are\W+you
  | (?:(?:are|r)\W+(?:you|u)|you\W+a?re|is\W+this|am\W+i\W+(?:talk|speak|chatt)ing\W+(?:to|with))
    (?:\W+(?:or\W+)?{_SOMEONE}(?:(?:chat\W?|ro)?bot|ai|human(?:\W+being)?|person))+
  | (?:are|r)\W+(?:you|u)\W+{_SOMEONE}(?:real|machine|computer)
  )\b
  | [你您](?:是谁|叫(?:什么|啥)(?:名字)?|几岁|多大|是(?:不是)?(?:个|还是|机器人|真人|人工|人|ai)+)
"""
# Beside a pleasantry these are no subject, as in "Hello, I need help".
_COURTESY = re.compile(
    r"\b(?:need|help(?:ed|ful|s)?|team|guys|folks|everyone|friend|bot|sir|later|soon|doing"
    r"|meet)\b|(?:(?<=thanks)|(?<=thank you))(?: \w+ much)? for\b.*|帮助|帮忙|解答|回复|客服|大家"
)
_ABBREVIATION = re.compile(r"(?<![A-Za-z])(?:IT|US|WHO)(?![A-Za-z])")
_LONGEST = 80


def _any_of(words: str) -> str:
    longest_first = sorted(words.split(), key=len, reverse=True)
    return "|".join(f"{word}(?![a-z])" if word.isascii() else word for word in longest_first)


_BOT = re.compile(_ABOUT_THE_BOT, re.VERBOSE)
_WORD = re.compile(
    rf"(?P<social>{_any_of(_SOCIAL)})|(?P<empty>{_any_of(_EMPTY)})|[{HAN}]{{1,2}}|[^\W{HAN}]+|\S"
)


def says_nothing(query: str) -> bool:
    if len(query) > _LONGEST or _has_abbreviation(query):
        return False
    return not any(_says_something(_BOT.sub(" ", query.lower())))


def is_small_talk(entry: str) -> bool:
    """As "Hello, I need help" is. "No sound" and "Welcome bonus" are not: they have a subject."""
    text = entry[: 2 * _LONGEST].lower()
    if says_nothing(entry) or _BOT.search(text):
        return True
    words = list(_says_something(_COURTESY.sub(" ", text)))
    return bool(words) and not any(words) and not _has_abbreviation(entry)


def _has_abbreviation(text: str) -> bool:
    is_shouted = text.isupper() and text.isascii() and len(text.split()) > 1
    return not is_shouted and _ABBREVIATION.search(text) is not None


def _says_something(lowercase: str) -> Iterator[bool]:
    """`False` for each pleasantry, and `True` for each word or emoji with a meaning of its own."""
    if not _BARE_QUESTION.fullmatch(lowercase):
        for word in _WORD.finditer(lowercase):
            if word.lastgroup != "empty" and unicodedata.category(word[0][0])[0] not in "PMC":
                yield word.lastgroup != "social"
