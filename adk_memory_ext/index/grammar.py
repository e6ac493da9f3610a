"""The words that show what a clause does, whatever it is about. A change needs a new `ANALYZER_VERSION`."""

from .lexicon import words

# What a word shows of its clause.
SELF, NUMBER, TIME, STANCE, CHANGE, PAST, NAME, THIRD_PERSON, RULE, OWNS = (1 << bit for bit in range(10))
BITS = 10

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
    grandmother grandfather character protagonist hero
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
        shortened reached migrated jetzt maintenant ahora agora теперь
    """),
    PAST: words("""
        was did had got went came took made bought spent ran saw met gave found ate drove flew wrote won lost began
        brought caught told said left sold paid broke split quit
    """),
    THIRD_PERSON: words("he she they his her their him"),
    RULE: words("always never whenever prefer rather preferred"),
}
SELF_CHARACTERS = frozenset("我私僕俺")

# Patterns are written against these plain forms. An empty one is a filler, which patterns do not see.
PLAIN_FORMS = {
    written: plain
    for plain, forms in {
        "": "just really actually currently now also still recently finally been already always very strictly"
        " officially totally completely basically literally definitely honestly pretty quite kinda",
        "i": "we",
        "me": "us",
        "my": "our",
        "you": "u",
        "be": "am is are",
        "was": "were",
        "have": "has",
        "i be": "i'm im we're",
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
        "have not": "haven't hasn't",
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
""")

# These end a noun phrase as a claim: "I'm a terrible cook" is no occupation, and "my ex husband" no partner.
DISOWNING = words("""
    terrible awful bad good great decent keen avid amateur beginner novice aspiring wannabe hobby casual nervous slow
    fast careful picky lazy former ex future late dream ideal imaginary fictional favorite favourite toy rental
""")

# People write "I'm Done" and "I'm Fine" too.
STATES = words("""
    done fine good ok okay sorry sure ready stuck lost back glad happy sad tired busy sick well hungry bored late new
    curious confused afraid serious right wrong alone free great out off
""")

# What follows one of these is supposed or reported, and not stated.
SUPPOSING = words(
    "if whether suppose supposing imagine wish unless say said says thinks thought dreamt dreamed"
)
