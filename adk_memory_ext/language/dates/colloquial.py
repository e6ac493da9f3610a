"""What people write for dates and CLDR does not hold: spoken forms, inflections and small numbers."""

# "forms = English;". A form with no English only looks like a date, and is passed over.
PHRASES = {
    "zh": """昨晚, 昨夜, 昨天晚上 = last night; 昨日 = yesterday; 今早, 今天早上, 今天上午 = this morning;
        今晚 = tonight; 明晚 = tomorrow; 大前天 = 3 days ago; 上上周 = 2 weeks ago; 上月 = last month;
        前年 = 2 years ago;
        上周末 = last weekend; 周一 = monday; 周二 = tuesday; 周三 = wednesday; 周四 = thursday; 周五 = friday;
        周六 = saturday; 周日, 周天 = sunday;
        以前, 之前, 目前, 当前, 提前, 然后, 以后, 之后, 最后, 如今, 马上, 早上, 晚上,
        过去, 每周, 每个星期, 每星期 =""",
    "ja": """きのう = yesterday; 昨夜, 昨晩, ゆうべ = last night; おととい = 2 days ago; 今朝 = this morning;
        今夜 = tonight; あした = tomorrow; 去年 = last year; 先々週 = 2 weeks ago""",
    "ko": """어젯밤 = last night; 그제, 엊그제 = 2 days ago; 저번 주 = last week; 저번 달 = last month;
        지난해 = last year""",
    "hi": """कल = yesterday or tomorrow; परसों = 2 days ago or 2 days from now; कल रात = last night;
        सितम्बर = september; अक्टूबर, अक्तूबर = october; नवम्बर = november; दिसम्बर = december; फरवरी = february;
        आज कल =""",
    "ur": """کل = yesterday or tomorrow; پرسوں = 2 days ago or 2 days from now; کل رات = last night;
        گزشتہ کل = yesterday; سوموار = monday; آج کل =""",
    "bn": """কাল, কালকে = yesterday or tomorrow; পরশু = 2 days ago; আজকে = today; গত রাতে, কাল রাতে = last night;
        আগামী সপ্তাহ = next week""",
    "ar": """البارحة, امبارح, مبارح, الأمس = yesterday; الليلة الماضية = last night; بكرة, الغد = tomorrow;
        العام الماضي = last year; هذا العام, هذه السنة = this year; الأسبوع المقبل = next week""",
    "ru": """прошлой ночью, вчера вечером = last night; сегодня утром = this morning; неделю назад = 1 week ago;
        месяц назад = 1 month ago; год назад = 1 year ago; в среду = wednesday; пятницу = friday;
        субботу = saturday; среда =; январе = january; феврале = february; марте = march; апреле = april; мае = may;
        июне = june; июле = july; августе = august; сентябре = september; октябре = october; ноябре = november;
        декабре = december""",
    "es": """anoche, ayer por la noche = last night; antier, antes de ayer = 2 days ago; esta mañana = this morning;
        esta noche = tonight; la semana que viene = next week; el fin de semana pasado = last weekend;
        setiembre = september; la mañana, cada mañana =""",
    "fr": """hier soir, la nuit dernière = last night; ce matin = this morning; ce soir = tonight;
        l'an dernier = last year; le week-end dernier = last weekend""",
    "pt": """ontem à noite = last night; semana que vem = next week; {0} dias atrás = {0} days ago;
        {0} semanas atrás = {0} weeks ago; {0} meses atrás = {0} months ago; na sexta = friday; na terça = tuesday""",
    "de": """gestern abend, letzte nacht = last night; heute morgen = this morning;
        guten morgen, am morgen, jeden morgen =""",
    "it": "ieri sera = last night; stamattina = this morning; stasera = tonight",
    "id": "tadi malam, semalam = last night; tadi pagi = this morning; hari minggu = sunday; minggu =",
    "tr": """dün gece, dün akşam = last night; bu sabah = this morning; geçen sene = last year;
        pazar günü = sunday; pazar =""",
}

# Every phrase that has the key may have one of the values in its place.
VARIANTS = {
    "zh": {
        "本": ["这", "这个", "這", "這個"],
        "周": ["星期", "个星期", "礼拜", "个礼拜"],
        "週": ["星期", "個星期", "禮拜"],
        "前": ["之前", "以前"],
    },
    "ja": {"曜日": ["曜"], "か月": ["ヶ月", "カ月"]},
    "hi": {
        "पिछला": ["पिछले"],
        "अगला": ["अगले"],
        "सप्ताह": ["हफ्ते", "हफ़्ते", "हफ्ता"],
        "माह": ["महीने", "महीना"],
        "वर्ष": ["साल"],
    },
    "ur": {
        "گزشتہ": ["پچھلے", "گذشتہ"],
        "ہفتہ": ["ہفتے"],
        "ماہ": ["مہینے"],
        "مہینہ": ["مہینے", "ماہ"],
        "پچھلے": ["گزشتہ"],
    },
    "ar": {"قبل": ["منذ"]},
    "es": {"el ": [""], "la semana": ["semana"]},
    "fr": {"le ": [""], "la semaine": ["semaine"], "dernière": ["passée"]},
    "pt": {"há ": ["faz "], "-feira passada": [" passada"]},
    "de": {"letzte ": ["vorige ", "vergangene ", "letzten "], "letztes": ["letzten", "voriges"]},
    "it": {
        "settimana scorsa": ["scorsa settimana"],
        "mese scorso": ["scorso mese"],
        "anno scorso": ["scorso anno"],
    },
    "id": {" yang lalu": [" lalu"], "minggu ": ["pekan "]},
}

# One to ten, with "/" between the forms of each.
NUMBERS = {
    "es": "un/una dos tres/unos cuatro cinco seis siete ocho nueve diez",
    "fr": "un/une deux trois/quelques quatre cinq six sept huit neuf dix",
    "pt": "um/uma dois/duas três/alguns quatro cinco seis sete oito nove dez",
    "de": "einem/einer zwei drei vier fünf sechs sieben acht neun zehn",
    "it": "un/una due tre quattro cinque sei sette otto nove dieci",
    "id": "satu/se dua tiga empat lima enam tujuh delapan sembilan sepuluh",
    "tr": "bir iki üç dört beş altı yedi sekiz dokuz on",
    "ru": "один/одну два/две/пару три/несколько четыре пять шесть семь восемь девять десять",
    "hi": "एक दो तीन चार पांच/पाँच छह सात आठ नौ दस",
    "ur": "ایک دو تین چار پانچ چھ سات آٹھ نو دس",
    "bn": "এক দুই/দু তিন চার পাঁচ ছয় সাত আট নয় দশ",
    "ar": "واحد اثنين ثلاثة/ثلاث أربعة/أربع خمسة/خمس ستة/ست سبعة/سبع ثمانية تسعة/تسع عشرة/عشر",
}

# The rest are patterns for folded text.
RANGE_WORDS = "-|~|y|al|et|au|e|a|bis|und|sampai|по|и|до|से|سے|থেকে|إلى|و|到|至|から|부터"
PREFIXES = {"ar": "[وبل]?"}
SUFFIXES = {"bn": "(?:ের|কের|ে|র)?", "tr": "(?:'?(?:[dt][ae]n?|k[iu])| ayinda)?"}
# A month with no day needs one of these before it, where its name is also a person's or a thing's.
BEFORE_MONTH = {
    "es": r"en\s",
    "fr": r"en\s|mois d[e']",
    "pt": r"em\s",
    "de": r"im\s",
    "it": r"(?:a|in|nel)\s",
    "id": r"(?:bulan|pada)\s",
    "tr": r"(?=\w+(?:'| ayinda))",
}
