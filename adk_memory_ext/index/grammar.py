"""The words that show what a clause does, whatever it is about. A change needs a new `ANALYZER_VERSION`."""

from .lexicon import words

# What a word shows of its clause.
SELF, NUMBER, TIME, STANCE, CHANGE, PAST, NAME, THIRD_PERSON, RULE, OWNS = (1 << bit for bit in range(10))
BITS = 10
ALSO = 1 << BITS
"""What is said stands beside what was said before. Unlike the traits above, it is not stored."""

MONTHS = words("""
    january february march april may june july august september october november december
    jan feb apr jun jul aug sep sept oct nov dec
""")
WEEKDAYS = words("monday tuesday wednesday thursday friday saturday sunday")
NUMBERS = words("""
    two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen
    nineteen twenty thirty forty fifty sixty seventy eighty ninety hundred thousand million dozen twice
""")
RELATIONS = words("""
    friend buddy mate pal colleague coworker boss manager neighbor neighbour roommate flatmate client customer
    landlord teacher student patient ex husband wife partner spouse girlfriend boyfriend fiance fiancee son daughter
    kid kids mother father mom mum dad parents brother sister cousin aunt uncle niece nephew grandma grandpa
    grandmother grandfather hubby gf bf bro sis sibling child bestie housemate teammate classmate granny nana
    stepson stepdaughter stepmom stepdad grandson granddaughter character protagonist hero
""")

TRAITS = {
    SELF: words("""
        i me my myself mine ich mein meine meinen meinem meiner mir je j'ai mon mes yo mi mis soy estoy tengo eu meu
        minha sou tenho io mio mia sono ik mijn я мой моя мои моё меня мне saya aku benim मैं मेरा मेरी मेरे मुझे أنا انا
        אני 저는 제 나는 내
    """),
    OWNS: words("my"),
    NUMBER: NUMBERS,
    TIME: (MONTHS - {"may"})
    | WEEKDAYS
    | words("""
        yesterday today tonight tomorrow ago last next recently lately since week weeks weekend month months year years
    """),
    STANCE: words("""
        prefer prefers preference favorite favourite dislike dislikes disliked hate hates hated avoid avoids refuse
        allergic allergy intolerant never always only enjoy enjoyed enjoying love loved fan aversion averse detest
        loathe adore drawn into uncomfortable opposed strongly strict strictly
    """),
    CHANGE: words("""
        now anymore instead switched switching changed moved relocated updated upgraded replaced scratch correction
        rescheduled postponed pushed delayed extended increased decreased raised lowered reduced bumped dropped
        improved revised adjusted traded swapped sold quit stopped cancelled canceled longer nowadays
        shortened reached migrated reschedule rebooked upped doubled halved ported shifted transferred promoted
        retrained ditched jetzt maintenant ahora agora теперь
    """),
    PAST: words("""
        was did had got went came took made bought spent ran saw met gave found ate drove flew wrote won lost began
        brought caught told said left sold paid broke split quit
    """),
    ALSO: words("also too side second another additionally"),
    THIRD_PERSON: words("he she they his her their him"),
    RULE: words("always never whenever prefer rather preferred"),
}
CHANGE_PAIRS = words("went_up went_down gone_up gone_down came_down these_days as_of any_more")
SELF_CHARACTERS = frozenset("我私僕俺")

# Patterns are written against these plain forms. An empty one is a filler, which patterns do not see.
PLAIN_FORMS = {
    written: plain
    for plain, forms in {
        "": "just really actually currently now also still recently finally already always very strictly"
        " officially totally completely basically literally definitely honestly pretty quite kinda"
        " super fully newly happily proudly sadly unfortunately mainly mostly primarily usually normally generally"
        " presently permanently originally",
        "i": "we",
        "me": "us",
        "my": "our",
        "you": "u",
        "be": "am is are been",
        "was": "were",
        "have": "has",
        "i be": "i'm im iam we're",
        "i have": "i've ive we've",
        "i would": "i'd we'd",
        "i will": "i'll we'll",
        "it be": "it's",
        "name be": "name's",
        "what be": "what's whats",
        "where be": "where's wheres",
        "who be": "who's whos",
        "when be": "when's",
        "do not": "don't dont doesn't doesnt",
        "did not": "didn't didnt",
        "can not": "can't cant cannot",
        "will not": "won't",
        "be not": "isn't aren't",
        "have not": "haven't hasn't havent",
        "allergic": "alergic allergik allegic alergik",
        "allergy": "alergy allergie",
        "diabetes": "diabetis diabeties",
        "asthma": "athsma asma",
        "vegetarian": "vegitarian vegeterian vegatarian",
        "daughter": "daugther dauther",
        "favorite": "favourite fave fav",
        "year": "yr",
        "years": "yrs",
        **{
            verb: f"{verb}s"
            for verb in words("live work drive speak own use take eat play prefer earn follow")
        },
    }.items()
    for written in forms.split()
}

# These are never a name, nor part of a noun phrase.
FUNCTION_WORDS = words("""
    , i me my you your he she it they him her his its their them this that these those a an the some any no not be was
    have had do does did will would can could should may might must to of in on at for from with by about as into
    like and or but so if than then when where what which who how why because there here up out over off back home
    too all both such need want needs wants wanted thinking looking planning going trying considering hoping
    了 的 是 不 他 她 你 们 什么 哪 谁 吗 过 は が を の に で です 何 どこ
""")

# These end a noun phrase as a claim: "I'm a terrible cook" is no occupation, and "my ex husband" no partner.
DISOWNING = words("""
    terrible awful bad good great decent keen avid amateur beginner novice aspiring wannabe hobby casual nervous slow
    fast careful picky lazy former ex future late dream ideal imaginary fictional favorite favourite toy rental
    worst best lousy useless hopeless poor fake pretend virtual stuffed plush backseat armchair budding prospective
    potential hypothetical never almost nearly hardly barely probably maybe possibly practically non anti once
    previous rented borrowed
""")

# People write "I'm Done" and "I'm Fine" too.
STATES = words("""
    done fine good ok okay sorry sure ready stuck lost back glad happy sad tired busy sick well hungry bored late new
    curious confused afraid serious right wrong alone free great out off
    dead broke drunk hot cold old young mad angry upset furious excited nervous anxious scared safe stupid dumb crazy
    online offline next first last early awake alive away hard long short weird unique different common down
""")

# A noun phrase does not go on with one of these, nor with a function word, a name, a number or a time.
AFTER_NOUNS = words("""
    since while though although after before until during without through near around under plus each every either
    now again anymore ever right myself full part most lol haha btw tbh fyi tho cause cuz bc coz atm rn please pls yet
    daily weekly once whose whom im aged age due per via except between outside alone together
""")

# People live in these, move to them and work at them, and they are neither places nor firms.
NOT_PLACES = words("""
    fear hope denial chaos peace dread misery terror pain shame sin luxury poverty comfort harmony silence reality
    fantasy limbo hell heaven paradise squalor regret awe doubt debt constant perpetual total complete pure real
    chapter step page section slide phase stage level plan option question line row column tab settings version
    production prod staging main master dark light manual paper cash digital cloud mobile front top bottom middle
    end start beginning scratch zero dawn dusk midnight lunch morning afternoon evening pace speed scale random
    least full half another other same each every myself someone everyone nobody town city country suburbs
    countryside village office school church room moment present past future world earth internet management
""")

# What follows one of these, up to the next comma, is supposed and not stated.
SUPPOSING = words("""
    if whether suppose supposing imagine wish unless assume assuming pretend pretending dreamt dreamed
    si wenn falls если अगर 如果 假如 もし
""")

# What comes straight after one of these is reported, denied, guessed or of another time.
DISTANCING = words("""
    say said says think thinks thought claim claims claimed joke jokes joked like maybe perhaps hope hopefully
    when whenever once until before not never stop no nao ne не
""")

# Chinese and Japanese have no spaces, so their text is cut at the words that patterns use.
UNSPACED_WORDS = words("""
    我 叫 名字 住在 搬到 来自 今年 岁 对 过敏 有 患有 在 工作 上班
    一名 一个 个 吃素 素食者 现在 外卖 车 了 的 是 不 他 她 你 们 什么 哪 谁 吗 过 如果 假如
    孩子 儿子 女儿 一只 两只 养 狗 猫 糖尿病 哮喘 高血压 护士 医生 老师
    工程师 程序员 律师 会计 设计师 学生
    私 僕 俺 名前 と申します といいます 住んでいます 住んでます 住んでいる 引っ越しました
    出身 歳 アレルギー あります 働いています 勤めています 飼っています います
    ベジタリアン ヴィーガン 看護師 医者 教師 エンジニア 会社員 弁護士 犬 喘息
    子供 息子 娘 は が を の に で です 何 どこ もし
""")
