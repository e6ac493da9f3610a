"""Stop words for the languages that `language=` offers. A change to them needs a new `ANALYZER_VERSION`.

They are the lists of stopwordsiso, less the words in those that a user might ask about.
"""

from collections.abc import Callable

import Stemmer

from .lexicon import words

# Each language's code, and what is taken off its list: name, work, home, people, times, numbers and the like.
_LISTS = {
    "arabic": (
        "ar",
        "اسم عمل يوم عام سنة سنوات شخص مليون مليار دولار ريال درهم دينار يورو أب أخ حم فم صباح مساء",
    ),
    "armenian": ("hy", ""),
    "basque": ("eu", ""),
    "catalan": ("ca", "nom treball feina casa temps llarg valor estat dos"),
    "czech": (
        "cs",
        """jméno práce doma den rok čas člověk lidé hodina děti místo strana zprávy dva tři čtyři pět šest sedm
        osm devět deset sto tisíc nový""",
    ),
    "danish": ("da", "navn arbejde hjem mand dag år ny nyt tre fire fem seks syv otte ni ti"),
    "dutch": (
        "nl",
        "naam werk huis mens man dag jaar tijd geld nieuw oud twee drie vier vijf zes zeven acht negen tien",
    ),
    "esperanto": ("eo", "nomo laboro domo jaro tago du tri kvar kvin ses sep ok naŭ dek"),
    "estonian": ("et", ""),
    "finnish": (
        "fi",
        """nimi työ koti aika vuosi vuoden päivä ihminen asia uusi kaksi kolme neljä viisi kuusi seitsemän
        kahdeksan yhdeksän kymmenen""",
    ),
    "french": (
        "fr",
        """nom travail maison personne gens état valeur parole nouveau nouvelle début fin retour droite dos bas
        deux trois quatre cinq six sept huit neuf dix onze douze treize quatorze quinze seize vingt trente quarante
        cinquante soixante cent mille""",
    ),
    "german": (
        "de",
        """name heisst arbeit mann mensch jahr tag tage tagen zeit uhr morgen gott teil mittel recht ende ordnung tel
        ei ernst suche neue gross kleine zwei drei vier fünf sechs sieben acht neun zehn elf zwölf zwanzig""",
    ),
    "greek": ("el", "όνομα δουλειά σπίτι μέρα δύο τρία"),
    "hindi": ("hi", "नाम काम घर दिन साल समय वर्ग दो"),
    "hungarian": ("hu", "név munka ház év nap idő új cikk két kettő három négy öt hat hét nyolc kilenc tíz"),
    "indonesian": (
        "id",
        """nama kerja bekerja rumah ibu bapak pak hari bulan tahun minggu waktu tempat masalah jumlah tinggal baru
        besar kecil dua tiga empat lima enam""",
    ),
    "irish": ("ga", "ainm obair teach duine daoine trí ceathair cúig seacht ocht naoi deich fiche"),
    "italian": (
        "it",
        """nome lavoro casa vita anno anni giorno giorni ora ore tempo paese città mondo uomo persone gruppo governo
        ministro consiglio posto parte fine nuovo grande marche milioni miliardi due tre quattro cinque sette otto
        nove""",
    ),
    "lithuanian": ("lt", ""),
    "norwegian": ("no", "navn arbeid hjem folk tid år verdi ny lang bruke tre"),
    "persian": (
        "fa",
        "نام اسم کار خانه روز سال ماه شب زمان وقت مردم جدید بزرگ دو سه چهار پنج شش هفت هشت ده هزار میلیون",
    ),
    "polish": ("pl", "imię praca dom pan pani rok roku dzień tel dwa dwie trzy cztery pięć"),
    "portuguese": (
        "pt",
        """nome trabalho trabalhar casa ano anos dia hora horas mês meses noite tarde tempo vida país estado área
        grupo sistema número valor local lugar ponto conselho apoio questão relação obra novo nova grande dois duas
        três quatro cinco seis sete oito nove dez onze doze treze catorze quinze vinte cento mil segunda quarta
        quinta sexta""",
    ),
    "romanian": ("ro", "nume muncă casă acasă zi timp doi două trei patru cinci șase șapte opt zece"),
    "russian": (
        "ru",
        """имя работа работать дом жизнь жить человек люди друг жена мать отец ребенок женщина город страна россия
        москва мир год года году лет день ночь утро вечер час время место дело деньги вода голова глаз рука нога
        лицо дверь окно стол комната машина книга дорога земля война слово вопрос голос новый старый любить два две
        три четыре пять шесть семь восемь девять десять двадцать тысяч миллионов""",
    ),
    "serbian": ("hr", ""),
    "sesotho": ("st", ""),
    "spanish": (
        "es",
        """nombre trabajo trabajar trabajamos trabajais casa país día días horas tiempo lugar cuenta valor acuerdo
        empleo tarde mayor nuevo sal ex dos tres cuatro cinco seis siete ocho""",
    ),
    "swedish": (
        "sv",
        "namn heter arbete jobb hem dag dagar år tid ny nya gammal två tre fyra fem sex sju åtta nio tio tjugo",
    ),
    "turkish": (
        "tr",
        "ad isim iş ev kaynak yüz iki üç dört beş altı yedi sekiz dokuz yirmi otuz kırk elli bin",
    ),
}
_LISTS["dutch_porter"] = _LISTS["dutch"]

# For the languages that have no list, or one that lacks common words.
_ADDED = {
    "armenian": "ինչ որտեղ ով երբ ինչպես իմ քո",
    "basque": "nire zure naiz dut",
    "estonian": "kus millal kuidas milline minu sinu",
    "italian": "qual",
    "nepali": """म मेरो हामी तिमी तपाईं ऊ यो त्यो र वा तर मा ले लाई बाट छ छु छन् हो हुँ थियो कुन कहाँ कहिले कसरी
        पनि""",
    "serbian": """šta ko gde koji moj moja moje ја ти он она ми ви они је сам си смо су и или али у на за од до са да
        се не шта ко где када како који која које мој моја моје то""",
    "sesotho": "eng kae mang neng joang",
    "tamil": "நான் என் எனது எனக்கு நீ நீங்கள் அவர் அது இது ஒரு மற்றும் என்ன எங்கே யார் எப்போது எப்படி இந்த அந்த உள்ளது",
    "turkish": "nedir neydi kaç mi mısın misin miyim mıyım",
    "yiddish": """איך דו ער זי עס מיר זיי דער די דאס דעם א אן און אדער אין פון צו מיט איז בין וואס ווו ווער
        ווען מיין ניט""",
}
# A shorter stem is shared by unrelated words: Spanish "casa" is a house, and "casi" is almost.
_SHORTEST_STEM = 4


def stop_words_of(language: str, fold: Callable[[str], str]) -> frozenset[str]:
    """A language's own stop words, as `fold` leaves them. English has none beyond the lexicon's."""
    added = words(fold(_ADDED.get(language, "")))
    if language not in _LISTS:
        return added
    from stopwordsiso import stopwords  # Here, since it reads every language's list when it is imported.

    code, content = _LISTS[language]
    stem = Stemmer.Stemmer(language, 0).stemWord
    kept = words(fold(content))
    stems = {each for each in map(stem, kept) if len(each) >= _SHORTEST_STEM}
    listed = {fold(word) for word in stopwords(code)} - kept
    return added | {word for word in listed if stem(word) not in stems and not word.isdigit()}
