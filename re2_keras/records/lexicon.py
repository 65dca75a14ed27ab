"""The English and Chinese words that the rules of comparison know."""

from re2_keras.data.names import Names

CODE_COLUMNS = Names(
    r".*sku(id|no|code)? (bar)?code (ean|upc|gtin|isbn|asin|mpn)\d* 货号 型号 条形?码 商品编[码号] "
    "(product|item|part|article|model|stock|catalog|catalogue)(code|no|nr|number)"
)
OPTION_COLUMNS = Names(
    "(product|item|variant|shoe|pack)?(size|colou?r|flavou?r)(name)? variant option[123]value "
    "尺码 尺寸 颜色 规格 口味"
)
SELLER_COLUMNS = Names(
    "(seller|merchant|retailer|vendor|shop|store|supplier)(name|id)? (卖家|商家|店铺)(名称?)?"
)
PRODUCT_COLUMNS = Names(".*title (product|item|listing|offer)(name)? .*标题 [商产]品(名称?)?")
BUYER_COLUMNS = Names("(customer|buyer|client|user)(name|id)? e?mail(address)? 买家 客户")
ADDRESS_COLUMNS = Names(".*(address|street|地址)")
PRICE_COLUMNS = Names(".*price.{0,3} .{0,2}(价格?|售价)")
PERSON_COLUMNS = Names(
    "(first|given|fore|f)name first given (full|person|contact|customer|patient|member)?name "
    "person contact customer patient member 姓?名 联系人"
)
SURNAME_COLUMNS = Names("(last|family|sur|middle|l)name last 姓")
# Thousands share a place, however rare it is in one table.
PLACE_COLUMNS = Names(
    ".*(city|town|suburb|county|province|country|zip|zipcode|postcode|postalcode) state region "
    "城市 省份? 国家 地区 邮编"
)
# Two namesakes in one town agree in all of these.
NAMESAKE_COLUMNS = PERSON_COLUMNS | PLACE_COLUMNS | SURNAME_COLUMNS
EMPLOYER_COLUMNS = Names(
    "(company|employer|organi[sz]ation|account)(name)? job(title)? position department "
    "(公司|单位)(名称?)? 职位 部门"
)
# The letters before the @ of an address that several people read.
ROLE_MAILBOXES = Names(
    "info(rmation)? contact(us)? hello hi mail email office admin(istration)? sale support help "
    "helpdesk (customer)?(service|care) team enquir(y|ies) inquir(y|ies) reception frontdesk "
    "account(ing)? billing finance order booking reservation marketing press hr job career "
    "general shop store staff webmaster (do)?not?reply none noemail kefu home .*family"
)


def _words(text: str) -> list[str]:
    return text.split()


def _groups(text: str) -> list[list[str]]:
    return [group.split("/") for group in text.split()]


MONTHS = _words("jan feb mar apr may jun jul aug sep oct nov dec")
_COUNTS = _words("zero one two three four five six seven eight nine ten eleven twelve")
_ORDINALS = _words("first second third fourth fifth sixth seventh eighth ninth tenth")

SHORT_FORMS = {
    **{word: str(number) for number, word in enumerate(_COUNTS)},
    **{word: str(number) for number, word in enumerate(_ORDINALS, 1)},
    **{
        long: short
        for short, *longer in _groups(
            "n/north s/south e/east w/west ne/northeast nw/northwest se/southeast sw/southwest "
            "st/street/saint ave/avenue/av blvd/boulevard rd/road dr/drive/doctor ln/lane "
            "ct/court pl/place sq/square hwy/highway pkwy/parkway apt/apartment ste/suite "
            "inc/incorporated ltd/limited co/company corp/corporation dept/department "
            "intl/international jr/junior sr/senior kg/kilogram/kilograms g/gram/grams "
            "mg/milligram/milligrams l/litre/liter/litres/liters lb/lbs oz/ounce/ounces "
            "qt/quart/quarts gal/gallon/gallons "
            "pro/professional inch/inches $/usd/dollar/dollars €/eur/euro/euros £/gbp %/percent"
        )
        for long in longer
    },
}

FUNCTION_WORDS = frozenset(
    _words(
        "a an the i im me my we our us you your he she it its his her they them their this that "
        "these those is are was were be been being am do does did have has had can could will "
        "would shall should may might must to of in on at by for from with as and or but if so "
        "there here what which who how why when where please just very really some any"
    )
) | frozenset("的了吗呢吧啊呀么我你您他她它们是在有这那个请怎如何什么样能可以要想很把被就都也和")

NEGATIONS = frozenset(
    _words(
        "not no never none nothing nobody neither nor without non cannot cant dont doesnt didnt "
        "isnt arent wasnt werent wont wouldnt couldnt shouldnt hasnt havent hadnt mustnt unable "
        "fails failed ≠"
    )
) | frozenset("不没未无非别勿否")
NEGATING_PREFIXES = ("un", "in", "im", "il", "ir", "dis", "non", "de", "anti")

# A text that has one of these names another thing than the same text without it.
VARIANTS = frozenset(
    _words("plus + ++ # pro max mini lite ultra xl xs xxl jr ii iii iv upgrade refill")
)
# Likewise in a product's title, where 0 is what is left of "Zero".
EDITIONS = VARIANTS | frozenset(_words("0 diet decaf decaffeinated unscented air fe ti xt oled"))

SIZES = frozenset(_words("xxs xs s m l xl xxl xxxl xxxxl"))
COLOURS = {
    word: same[0]
    for same in _groups(
        "black/黑 white/白 red/红 blue/navy/蓝 green/绿 yellow/黄 pink/粉 orange/橙 "
        "purple/violet/紫 grey/gray/graphite/灰 silver/银 gold/金 brown/棕 beige/cream"
    )
    for word in same
}
# For each way to write a unit, the usual one.
UNITS = {
    word: same[0]
    for same in _groups(
        "gb/gig tb mb kg/公斤/千 g/克 mg/毫 lb oz ml l/ltr/升 mm cm/厘 inch/英/寸 ft/feet/foot "
        "w/watt/watts/瓦 v/volt mah hz mhz ghz rpm db mp/megapixel/megapixels "
        "qt gal pack/pk/pcs/count/ct/包/袋/瓶/片/支 user/users"
    )
    for word in same
}
# For each word, its group and its usual form. A product is of one kind in each group.
PRODUCT_KINDS = {
    word: (group, word.removesuffix("s"))
    for group, words in enumerate(
        _groups(
            "aa/aaa/aaaa wired/wireless corded/cordless twin/queen/king left/right "
            "men/mens/women/womens/boys/girls"
        )
    )
    for word in words
}
OPTION_FORMS = {"small": "s", "medium": "m", "large": "l", "gray": "grey"}

HONORIFICS = frozenset(_words("mr mrs ms miss mx dr prof professor sir dame rev phd md esq"))
# For each given name, a number that its short forms share.
NICKNAMES = {
    name: group
    for group, same in enumerate(
        _groups(
            "robert/bob/bobby/rob william/bill/billy/will/liam richard/dick/rick michael/mike/mick "
            "edward/ted/ned/ed/eddie james/jim/jimmy john/jack margaret/peggy/meg/maggie "
            "elizabeth/liz/beth/betty/betsy/lisa anthony/tony charles/chuck henry/hank/harry "
            "catherine/katherine/kate/katie/kathy susan/sue/susie rebecca/becky joseph/joe/joey "
            "andrew/drew/andy nicholas/nick jacob/jake thomas/tom/tommy sarah/sally "
            "daniel/dan/danny david/dave christopher/chris matthew/matt stephen/steven/steve "
            "jennifer/jen/jenny samuel/sam benjamin/ben alexander/alex timothy/tim gregory/greg "
            "kenneth/ken ronald/ron donald/don jeffrey/jeff joshua/josh peter/pete philip/phil "
            "deborah/deb/debbie barbara/barb pamela/pam victoria/vicky jessica/jess abigail/abby"
        )
    )
    for name in same
}

# Starts of words that exclude each other, as in hypertension and hypotension.
RIVAL_PREFIXES = _groups(
    "hyper/hypo micro/macro inter/intra/extra over/under pre/post in/ex im/ex in/de en/de in/out "
    "sub/super up/down max/min homo/hetero endo/exo tachy/brady"
)
# Han characters that stand for each other in a word, as in 修改 and 更改.
HAN_ALIKE = frozenset(map(frozenset, _words("修更 账帐 录陆 买购 怎咋")))

# For each way to put a part of a question, the usual one.
HAN_PHRASES = {
    phrase: same[0]
    for same in _groups(
        "/请问一下/请问/我想问一下/我想问/想问一下/问一下/麻烦问下 "
        "怎么/怎样/如何/咋 为什么/为啥/为何 什么/啥 什么时候/啥时候/何时 哪/哪里/哪儿 "
        "多久/多长时间/多少时间/多少天/几天 能/可以/能够/能不能/可不可以/能否/可否 "
        "无法/不能/不了/没法/没办法/不可以 不了解 改/修改/更改 买/购买"
    )
    for phrase in filter(None, same)
}

HAN_NUMERALS = dict(zip("零一二两三四五六七八九", "01223456789", strict=True))

# Words of one group exclude each other. Words joined by a comma mean the same.
_RIVALS = _groups(
    "n/s/e/w/ne/nw/se/sw left/right up/down on/off in/out before/after above,over/below,under "
    "min,minimum/max,maximum more/less,fewer most/least inside,indoor/outside,outdoor front/rear "
    "increase,raise,rise,rose,grow,grew,higher,high/decrease,reduce,lower,fall,fell,drop,low "
    "good,great,excellent,best,better,wonderful/bad,terrible,awful,poor,worst,worse,horrible "
    "love,like/hate,dislike open/close,shut start,begin/stop,end add/remove,delete buy/sell "
    "accept,approve,allow/reject,deny,denied,decline,refuse,block win,won/lose,lost pass/fail "
    "import/export upload/download login/logout deposit/withdraw,withdrawal send,sent/receive "
    "true/false positive/negative hot/cold fast,quick/slow early/late large,big/medium/small "
    "cheap/expensive new/old,used long/short easy/hard,difficult credit/debit profit/loss "
    "men,man,male,boy/women,woman,female,girl today/tomorrow/yesterday am/pm always/sometimes "
    "black/white/red/blue/green/yellow/pink/purple/grey,gray/silver/gold/brown/orange "
    "monday/tuesday/wednesday/thursday/friday/saturday/sunday "
    "january/february/march/april/may/june/july/august/september/october/november/december "
    "daily,day/weekly,week/monthly,month/yearly,year,annual/hourly,hour/minute "
    "mg/g/kg/mcg/lb/oz ml/l mm/cm/km/inch/mile kb/mb/gb/tb who/why/when/where "
    "东/南/西/北 左/右 上/下 前/后 内/外 开/关 买/卖 进,入/出 男/女 大/小 多/少 高/低 快/慢 早/晚 "
    "增,加,升,涨/减,降,跌 好,棒/坏,差,糟 冷/热 新/旧 长/短 存/取 收/发 借/还 赢,胜/输,败 真/假 "
    "成/败 贵/宜 喜,爱/厌,恨 今/明/昨 年/月/周/天,日 黑/白/红/蓝/绿/黄 甲/乙/丙 阴/阳 正/负"
)
# For each word, its group and its place in that group.
RIVALS = {
    word + ending: (group, place)
    for group, places in enumerate(_RIVALS)
    for place, words in enumerate(places)
    for word in words.split(",")
    for ending in (("", "s", "d", "ed", "es", "ing") if len(word) > 2 else ("",))
}
