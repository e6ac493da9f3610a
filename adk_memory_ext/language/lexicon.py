"""The word lists that texts are analysed with. A change to one needs a new `ANALYZER_VERSION`."""


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


FIRST_PERSON = words("i me my mine myself we us our ours ourselves im ive")

STOP_WORDS = FIRST_PERSON | words("""
    a about above after again against all also am an and any anything are as at be because been before being
    below between both but by can cannot could did do does doing done down during each either else ever few
    for from further had has have having he her here hers herself him himself his how if in into is it its
    itself just may might more most much must no nor not now of off on once only or other out over own please
    same shall she should so some something such than that the their theirs them themselves then there these
    they this those through to too under until up upon very was were what whats when where whether which while
    who whom whose why will with would yet you your yours yourself yourselves dont didnt
    का की के को में से पर है हैं था थी थे और क्या यह वह मैं मुझे मेरा मेरी मेरे
    في من علي الي عن ما ماذا هل هو هي انا اين متي كيف هذا هذه ان
    и в во на с со к у о по из за не что как где я мне меня мой моя мое мои ты вы это
    אני אתה את הוא היא אנחנו הם של שלי שלך לי על עם זה זאת מה מי איפה מתי איך למה האם יש לא כן גם אבל או כי
    আমি আমার আমরা তুমি আপনি কি কী কে কোথায় এই এবং ও না আছে
    میں میرا میری میرے ہم کا کی کے کو سے نے ہے ہیں ہوں تھا تھی اور کیا کہاں یہ وہ
    ο η το οι τα του τησ την τον και να σε στο στη στην με για απο ειναι μου εγω τι που ποιο
    제 저 저는 제가 나 나는 내 내가 우리 뭐 뭐예요
""")

# Stop words that are also names, which they are taken to be when capitalised.
NAMES = words("will may")

# Single characters of Chinese and Japanese that carry grammar and no topic.
STOP_CHARACTERS = frozenset("的了是我你您他她它们們在有和与與吗嗎呢吧啊这這那哪什么麼个個不也都就很一私僕何")

KOREAN_PARTICLES = frozenset("은는이가을를에의도와과로")
KOREAN_ENDINGS = words("니다 입니 습니 합니 니까 예요 에요 이에 어요 아요 해요 세요 나요 인가 가요 에서")

# Forms that no suffix stemmer relates. The first word of each group stands for the rest.
_FORMS = """
    become became, begin began begun, break broke broken, bring brought, build built, buy bought,
    catch caught, choose chose chosen, come came, draw drew drawn, drink drank drunk, drive drove driven,
    eat ate eaten, fall fell fallen, feed fed, feel felt, fight fought, find found, fly flew flown,
    forget forgot forgotten, get got gotten, give gave given, go went gone goes, grow grew grown, hang hung,
    hear heard, hide hid hidden, hold held, keep kept, know knew known, lead led, learn learnt, lend lent,
    lose lost, make made, mean meant, meet met, pay paid, ride rode ridden, run ran, say said, see saw seen,
    seek sought, sell sold, send sent, shoot shot, show shown, sing sang sung, sit sat, sleep slept,
    speak spoke spoken, spend spent, stand stood, steal stole stolen, swim swam swum, take took taken,
    teach taught, tell told, think thought, throw threw thrown, understand understood, wake woke woken,
    wear wore worn, win won, write wrote written, child children kid kids, man men, woman women,
    person people, foot feet, tooth teeth, mouse mice, wife wives, knife knives, shelf shelves,
    mother mom mum, father dad, favorite favourite favourites fave fav, color colour colours,
    photo picture pictures pic pics
"""
BASE_FORMS = {form: base for base, *forms in map(str.split, _FORMS.split(",")) for form in forms}
