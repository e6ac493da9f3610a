"""The word lists by which a subject is read, and followed through a conversation. All are in lower case."""

from ..index.lexicon import words

# What a request says around its subject, and verbs that link the user to it.
FRAMING = words("""
    forget delete erase remove wipe everything thing things stuff info information detail details fact
    memory mention mentioned regarding concerning related relating involving said told talked discussed
    conversation chat know see seeing get go going take taking called named
""")

# Nouns that a subject is often named with, but seldom spoken of with: "my HIV status", "the Japan trip".
GENERAL = words("""
    status diagnosis condition situation history problem problems issue issues story matter incident
    plan plans trip holiday vacation visit home current session sessions
""")
# The same, but only beside a name: "my old job at Stripe" is all about Stripe, while "my old car" is not any car.
GENERAL_BESIDE_NAMES = words("old new former job work time years life")

# First words of a name that do not stand for it, as a person's first name does.
NAME_PREFIXES = words("new project operation san santa los las saint st north south east west dr mr mrs ms")

# They have a capital in "my wife is German", and are not her name.
NOT_NAMES = words("""
    american australian brazilian canadian catholic christian dutch french german greek hindu indian iranian
    italian korean mexican muslim nigerian norwegian russian swiss thai ukrainian welsh
""")
DETERMINERS = words("a an the this that some any my your no")

# Talk of a former partner often goes on in these words, with no pronoun.
SEPARATION = words(
    "divorce divorced custody alimony married marriage separated separation hearing court mediation"
)

PARTNERS = words("wife husband girlfriend boyfriend partner spouse fiance fiancee gf bf")
WOMEN = words("wife girlfriend gf fiancee mother mum mom sister daughter aunt niece grandmother grandma")
MEN = words("husband boyfriend bf fiance father dad brother son uncle nephew grandfather grandpa")
# A user has one of these, as a rule, so "my boss Priya" is also meant by "my boss".
SOLE_RELATIONS = PARTNERS | words("mother mum mom father dad boss manager therapist landlord dog cat")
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
