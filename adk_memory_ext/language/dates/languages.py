"""Which languages a query may be in, and their words that only ask what was said.

This is decided from short lists, so that locale data is loaded only for a query that needs it.
"""

import re
from typing import NamedTuple

from ..terms import UNSPACED, fold
from .words import words, words_in


class _Language(NamedTuple):
    """A language's words, folded.

    Attributes:
        grammar: Pronouns, question words and the like. Two of them tell the language.
        recall: Verbs of talking and remembering. One of them tells it, as does one of `dates`.
    """

    grammar: frozenset[str]
    recall: frozenset[str]
    dates: frozenset[str]


def _language(grammar: str, recall: str, dates: str = "") -> _Language:
    return _Language(*(words(fold(listed)) for listed in (grammar, recall, dates)))


_LATIN = {
    "es": _language(
        "de del qué el la los las lo en y al a te me mi nos yo tú con sobre cuál fue hemos he has estuvimos tengo",
        """hablamos hablé hablado hablando hablábamos dije dijiste dijimos dicho conté contaste comenté comentamos
        mencioné discutimos conversamos charlamos platicamos pasó hice hicimos recuerdas""",
        """ayer anteayer antier anoche hoy mañana hace semana lunes martes miércoles jueves viernes sábado pasado
        días mes meses domingo enero febrero marzo abril mayo junio julio agosto
        septiembre octubre noviembre diciembre""",
    ),
    "fr": _language(
        """de du quoi que qu est ce le la les l en et à a au on nous avons avais ai as je j tu t te m me il y vous
        mon ma s dont sur""",
        "parlé parlions discuté dit raconté évoqué mentionné passé fait souviens",
        """hier aujourd demain semaine mois jours année lundi mardi mercredi jeudi vendredi samedi dimanche
        janvier février mars avril mai juin juillet août septembre octobre novembre décembre""",
    ),
    "pt": _language(
        "de do da o a os que quê em no na e é eu nós te me lhe você meu minha com sobre foi gente tenho há",
        "falamos falei falou conversamos conversou disse dissemos contei discutimos mencionei aconteceu fiz lembra",
        """ontem anteontem hoje amanhã semana feira sábado passado atrás dias mês domingo
        janeiro fevereiro março abril maio junho julho agosto setembro outubro
        novembro dezembro""",
    ),
    "de": _language(
        """was worüber wovon worum über haben habe hab hast hat wir ich du dir mir uns der die das den dem am im
        ist war vor und es ging wo wie mein meine hier""",
        "gesprochen besprochen geredet gesagt erzählt erwähnt diskutiert unterhalten passiert gemacht erinnerst",
        """gestern vorgestern heute morgen übermorgen woche wochen monat jahr tagen montag dienstag mittwoch
        donnerstag freitag samstag sonntag januar februar märz mai juni juli oktober dezember""",
    ),
    "it": _language(
        "di cosa che cos il lo la l a e è abbiamo ho hai ti mi ci io noi del della su mio mia",
        "parlato discusso detto raccontato menzionato successo fatto ricordi",
        """ieri oggi domani dopodomani settimana giorni scorso scorsa lunedì martedì mercoledì giovedì venerdì
        sabato domenica mese gennaio febbraio marzo aprile maggio giugno luglio agosto settembre ottobre
        novembre dicembre""",
    ),
    "id": _language(
        "apa yang kita kami saya aku kamu anda tentang pada di saja ini",
        "bicarakan bicara berbicara membicarakan bahas membahas dibahas obrolkan katakan bilang diskusikan terjadi",
        """kemarin besok hari minggu bulan tahun lalu senin selasa rabu kamis jumat sabtu tanggal januari februari
        maret mei juni juli agustus oktober desember""",
    ),
    "tr": _language(
        "ne neler neyi neden nelerden hakkında biz ben sen sana bana mi mu bu günü var",
        "konuştuk konuşmuştuk konuşuyorduk söyledim söyledin dedim dedin bahsettik bahsettim anlattım oldu yaptım",
        """dün bugün yarın hafta geçen gün ay pazartesi salı çarşamba perşembe cuma cumartesi pazar ocak şubat mart
        nisan mayıs haziran temmuz ağustos eylül ekim kasım aralık""",
    ),
}
_OTHERS = {
    "ru": _language(
        "о об чём что мы я ты вы с со тобой вами тебе мне в во на про было",
        """говорили говорил говорила разговаривали обсуждали обсудили сказал сказала рассказывал рассказывала
        беседовали общались упоминал упоминала произошло делал делала помнишь напомни""",
    ),
    "ar": _language(
        "ما ماذا عن عم عما عماذا في فيه عنه الذي لك لي نحن أنا كنا يوم هل به",
        "تحدثنا تكلمنا نتحدث ناقشنا ناقشناه قلت قلته قلنا أخبرتك ذكرت حدث فعلت تتذكر",
    ),
    "ur": _language(
        "ہم میں نے آپ تم کیا کس کے کی کو سے بارے پر تھا تھی تھے ہے کن",
        "بات باتیں گفتگو کہا بتایا ہوئی ہوا کیں یاد",
    ),
    "hi": _language(
        "हम हमने हमारी मैंने मैं आप आपने आपसे आपको तुमसे तुम्हें ने क्या किस के की को से बारे में पर था थी थे थीं है",
        "बात बातें बातचीत चर्चा कहा बताया हुई हुआ किया कीं याद विषय",
    ),
    "bn": _language(
        "আমরা আমি আমাদের তুমি তোমাকে আপনাকে কী কি নিয়ে বিষয়ে সম্পর্কে কোন",
        "কথা আলোচনা বলেছিলাম বলেছি বললাম করেছিলাম করেছি হয়েছিল হয়েছে",
    ),
    "ko": _language(
        "우리 우리가 우리는 내가 제가 나 뭐 뭘 뭐라고 뭐에 무슨 무엇을 무엇에 어떤 대해 대해서",
        "얘기 얘기를 이야기 이야기를 대화 대화를 말 말을",
    ),
    "zh": _language(
        """我们 我們 咱们 我 你 您 跟 和 都 了 过 過 的 些 吗 嗎 呢 是 在 有 什么 什麼 啥 哪些 来着""",
        "聊天 聊到 聊 谈论 談論 谈到 谈 談 讨论 討論 说 說 讲 講 提到 告诉 告訴 发生 發生 记得 記得 内容 话题",
    ),
    "ja": _language(
        "私たち 私 僕 何 なに なん どんな について こと は を の に で か と っけ ました ましたか した して いた",
        "話し合い 話し 話 言い 言った 言って 会話 相談 覚えて",
    ),
}
_LANGUAGES = _LATIN | _OTHERS
_SCRIPTS = {
    "[\u0400-\u04ff]": ("ru",),
    "[\u0600-\u06ff]": ("ar", "ur"),
    "[\u0900-\u097f]": ("hi",),
    "[\u0980-\u09ff]": ("bn",),
    "[\uac00-\ud7a3]": ("ko",),
    "[\u3041-\u30ff]": ("ja",),
    "^[^\u3041-\u30ff]*?[\u3400-\u9fff]": ("zh", "zh_Hant", "ja"),
}
# English words that none of the languages above has.
_ENGLISH = words("""
    the what when where which who why how did does is are were my our your you we of to and with about for from
    that this it have had mean say
""")
# These tell a language only beside a number or a word of its grammar.
_ALSO_NAMES = words(
    "mayo julio abril domingo mars mai avril marco juni juli mei mart nisan dias sali pazar ay"
)
_TELLING = frozenset().union(*(each.recall | each.dates for each in _LATIN.values()))
_GRAMMAR = frozenset().union(*(each.grammar for each in _LATIN.values())) - words(
    "a me on was he has do am no s t m"
)
_WORD = re.compile(r"[\w\u0300-\u036f\u064b-\u065f\u0900-\u0963\u0980-\u09ff]+")
_KOREAN_VERB = re.compile("(?:얘기|이야기|대화|말|논의)?(?:했|나눴|나누었)[가-힣]{0,4}")
# Words of one character are taken out only beside another listed word: 说 also begins 说明书, a manual.
_UNSPACED_WORDS = {
    code: "|".join(sorted(_OTHERS[code].grammar | _OTHERS[code].recall, key=lambda word: (-len(word), word)))
    for code in ("zh", "ja")
}


def languages_of(text: str) -> list[str]:
    """The locales whose date words apply to a text. There are none for English."""
    folded = fold(text)
    said = set(words_in(folded))
    english = len(said & _ENGLISH)
    if english >= 2 and len(folded.encode("ascii", "ignore")) >= len(folded) / 2:
        return []
    if not folded.isascii() and (
        found := [code for script, codes in _SCRIPTS.items() if re.search(script, folded) for code in codes]
    ):
        return found
    if said.isdisjoint(_GRAMMAR) and not said.isdisjoint(_ALSO_NAMES) and not re.search("[0-9]", folded):
        said -= _ALSO_NAMES
    if said.isdisjoint(_TELLING) and len(said & _GRAMMAR) < 2:
        return []
    scores = {
        code: len(said & each.grammar) + 2 * len(said & (each.recall | each.dates))
        for code, each in _LATIN.items()
    }
    best = max(scores.values())
    return [code for code, score in scores.items() if score == best >= 2 + 2 * english]


def without_recall_words(text: str) -> str:
    """The text without the words for "what did we talk about?" in its language. English is left as it is."""
    for code in languages_of(text):
        if code in _UNSPACED_WORDS:
            listed = _UNSPACED_WORDS[code]
            text = re.sub(rf"(?:{listed}){{2,}}|(?<![{UNSPACED}])(?:{listed})(?![{UNSPACED}])", " ", text)
        elif code in _LANGUAGES:
            text = _without(text, _LANGUAGES[code].grammar | _LANGUAGES[code].recall)
    return text


def _without(text: str, listed: frozenset[str]) -> str:
    return _WORD.sub(
        lambda word: "" if fold(word[0]) in listed or _KOREAN_VERB.fullmatch(word[0]) else word[0], text
    )
