"""The word lists by which a subject is read, and followed through a conversation. All are in lower case."""

from ..index.lexicon import words

# What a request says around its subject, and verbs that link the user to it.
FRAMING = words("""
    forget delete erase remove wipe everything thing things stuff info information detail details fact
    memory mention mentioned regarding concerning related relating involving said told talked discussed
    conversation chat know see seeing get go going take taking called named user
""")

# Nouns that a subject is often named with, but seldom spoken of with: "my HIV status", "the Japan trip".
GENERAL = words("""
    status diagnosis condition situation history problem problems issue issues story matter incident
    plan plans trip holiday vacation visit home current session sessions data records views beliefs
""")
# The same, but only beside a name: "my old job at Stripe" is all about Stripe, while "my old car" is not any car.
GENERAL_BESIDE_NAMES = words("old new former job work time years life relationship friendship affair")

# First words of a name that do not stand for it, as a person's first name does.
NAME_PREFIXES = words("new project operation san santa los las saint st north south east west dr mr mrs ms")

DETERMINERS = words("a an the this that some any my your no")
# Before a noun, these leave it the user's: "my new address", but not "Anna's address" or "my email address".
OWNERS = words("my our your user's at")
NEUTRAL = words("new old own current previous former full first last real exact main home")

# Other words by which a private matter is told. Those of one group stand for each other.
_ALIKE = """
    pregnancy pregnant, epilepsy epileptic, asthma asthmatic, autism autistic, dyslexia dyslexic, sobriety sober,
    anorexia anorexic, bulimia bulimic, schizophrenia schizophrenic, anxiety anxious, bankruptcy bankrupt,
    miscarriage miscarried, therapy therapist, redundancy redundant, weight weigh, doctor dr gp
"""
_SEXUALITY = words("sexuality gay lesbian bisexual queer asexual")
ALIKE = {
    **{word: group for group in map(words, _ALIKE.split(",")) for word in group},
    **dict.fromkeys(("sexuality", "sexual orientation"), _SEXUALITY),
    "mental health": words("depression depressed anxiety bipolar ocd ptsd adhd schizophrenia suicidal"),
    "gambling": words("poker betting casino roulette blackjack bookies"),
    "criminal record": words("arrested convicted conviction prison jail probation parole felony dui"),
}

# Subjects whose value is a number, a code or an address.
IDENTIFIED = words("number card address email plate passport iban ssn code id account")

# Words of the vocabulary's topics that as often mean something else.
AMBIGUOUS = words("""
    condition conditions stroke blind tablet tablets capsule injection lithium supplement doc stress stressed panic
    meditation lent temple orthodox labour conservative progressive liberal rent landlord lease shepherd breed
""")

# Talk of a former partner often goes on in these words, with no pronoun.
SEPARATION = words(
    "divorce divorced custody alimony married marriage separated separation hearing court mediation"
)

PARTNERS = words("wife husband girlfriend boyfriend partner spouse fiance fiancee gf bf")
WOMEN = words("wife girlfriend gf fiancee mother mum mom sister daughter aunt niece grandmother grandma")
MEN = words("husband boyfriend bf fiance father dad brother son uncle nephew grandfather grandpa")
# A user has one of these, as a rule, so "my boss Priya" is also meant by "my boss".
SOLE_RELATIONS = PARTNERS | words("mother mum mom father dad boss manager therapist landlord dog cat")
_CHILDREN, _PARENTS = words("son daughter baby kids"), words("mother father parents")
GROUPS = {
    **dict.fromkeys(("kids", "children"), _CHILDREN),
    "parents": _PARENTS,
    "siblings": words("brother sister siblings"),
    "family": _CHILDREN
    | _PARENTS
    | words("family wife husband brother sister aunt uncle cousin grandma grandpa"),
}
RELATIONS = (
    SOLE_RELATIONS
    | WOMEN
    | MEN
    | words("""
        friend colleague coworker neighbour neighbor cousin roommate flatmate doctor dentist teacher client
        lawyer baby kids children parents
    """)
)

# Pronouns that point back to someone, beyond English's, by the language that a database is analysed in.
SHE, HE, THEY = words("she her hers 她 彼女"), words("he him his 他"), words("they them their theirs")
PRONOUNS_BY_LANGUAGE = {
    "dutch": words("zij ze haar hij hem"),
    "french": words("elle lui son sa ses"),
    "german": words("sie ihr ihre ihrem ihren ihrer er ihm ihn seine seinem seinen seiner"),
    "italian": words("lei lui suo sua suoi"),
    "portuguese": words("ela ele dela dele"),
    "russian": words("она ее еи он его ему"),
    "spanish": words("ella su sus"),
}
