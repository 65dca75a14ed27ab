"""Quantities that differ in a sign, a point, a unit or a symbol, and others that are equal."""

import random
import re

from re2_keras.data.pair import Texts

# A bar parts what differs, and a comma parts ways to write one thing.
_UNITS = {
    "en": [
        "# mg,#mg,# milligrams|# g,#g,# grams|# kg,#kg,# kilos|# lb,# lbs,# pounds|# oz,# ounces",
        "# mm,#mm|# cm,#cm|# m,# meters,# metres|# km,#km,# kilometers|# mi,# miles|# ft,# feet",
        "# ml,#ml,# milliliters|# l,# liters,# litres|# gal,# gallons|# cups",
        "# sec,# seconds|# min,# minutes|# h,# hrs,# hours|# days|# weeks|# months|# yrs,# years",
        "# KB,#KB|# MB,#MB,# megabytes|# GB,#GB,# gigabytes|# TB,#TB",
        "$#,# dollars,# USD|€#,# euros,# EUR|£#,# GBP|¥#,# yen|₹#,# rupees|# cents",
        "$#,$ #|€#,#€|£#|¥#",
        "#%,# percent,# %|$#|#°,# degrees",
        "#°C,# °C|#°F,# °F",
        "# am,#am,# a.m.|# pm,#pm,# p.m.",
        "> #,>#,more than #,over #|< #,<#,less than #,under #|= #,exactly #",
        "≥ #,>= #,at least #|≤ #,<= #,at most #",
    ],
    "zh": [
        "#毫克,#mg|#克,#g|#公斤,#千克,#kg|#斤|#吨",
        "#毫米,#mm|#厘米,#cm|#米|#公里,#千米,#km",
        "#毫升,#ml|#升,#L",
        "#秒,#秒钟|#分钟|#小时,#个小时|#天|#周,#个星期|#个月|#年",
        "#KB|#MB|#GB|#TB",
        "#元,#块,#块钱,¥#|#美元,$#,#美金|#欧元,€#|#英镑,£#|#日元|#港币,#港元|#万元",
        "$#|€#|£#|¥#",
        "#%,百分之#|#倍|#度,#°",
        "#°C,#摄氏度|#°F,#华氏度",
        ">#,大于#,超过#|<#,小于#,低于#|=#,等于#",
        "≥#,>=#,至少#|≤#,<=#,最多#",
    ],
}
_SYMBOLS = [
    "-#,- #,−#|#,+#",
    "-#|#",
    "@+,@ +|@-,@ -|@",
    "@ + #,@+#|@ - #,@-#|@ * #,@ × #|@ / #,@ ÷ #",
    "@ > #,@>#|@ < #,@<#|@ = #,@=#|@ != #,@ ≠ #",
]
_NUMBER = re.compile(r"[$€£]?(?<![A-Za-z\d.,:/-])\d+(?:\.\d+)?(?![A-Za-z\d:/-]|[.,]\d)%?")


def has_quantity(text: str) -> bool:
    return bool(_NUMBER.search(text))


def with_quantities(text: str, language: str, differ: bool, rng: random.Random) -> Texts:
    """`text` twice, with a quantity for its first number, or else at its end."""
    forms = rng.choice(rng.choice([_UNITS[language], _SYMBOLS]))
    meanings = [ways.split(",") for ways in forms.split("|")]
    whole, part = rng.randrange(1, 10 ** rng.randint(1, 3)), rng.randrange(1, 10)
    numbers = [rng.choice([f"{whole}", f"{whole}", f"{whole}0", f"{whole}.{part}"])] * 2
    ways = rng.choice(meanings)
    written = rng.sample(ways, 2) if len(ways) > 1 else ways * 2
    if rng.random() < 0.3:
        written = [rng.choice([written[0] if "#" in written[0] else "#", "#"])] * 2
        numbers = _other_numbers(whole, part, rng) if differ else _equal_numbers(whole, part, rng)
    elif differ:
        written = [rng.choice(ways) for ways in rng.sample(meanings, 2)]
    found, letter = _NUMBER.search(text), rng.choice("ABCDKNOXYZ")
    before, after = (text[: found.start()], text[found.end() :]) if found else (f"{text} ", "")
    first, second = (
        before + form.replace("#", number).replace("@", letter) + after
        for form, number in zip(written, numbers, strict=True)
    )
    return first, second


def _other_numbers(whole: int, part: int, rng: random.Random) -> list[str]:
    others = [f"{whole}{part}", f"{whole}{part}", f"0.{whole}{part}", f"{whole}.0{part}"]
    pairs = [[f"{whole}.{part}", other] for other in others]
    return rng.choice([*pairs, [f"{whole}", f"{whole}0"], [f"{whole}", f"{whole + part}"]])


def _equal_numbers(whole: int, part: int, rng: random.Random) -> list[str]:
    large = 1000 * whole + 100 * part
    return rng.choice([[f"{large}", f"{large:,}"], [f"{whole}", f"{whole}.00"]])
