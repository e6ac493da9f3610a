"""Dates in queries, and the days that stored turns speak of. Today is Wednesday 11 June 2025."""

import re
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from adk_memory_ext.language.dates import day_mentions, mentions_of, times_in
from adk_memory_ext.language.languages import without_recall_words
from adk_memory_ext.language.terms import analyzer_for
from adk_memory_ext.model.times import EARLIEST, LATEST

quickly = settings(derandomize=True, deadline=None, max_examples=150)
NOW = datetime(2025, 6, 11, 12, tzinfo=UTC).timestamp()


def periods_in(text, now, zone):
    return times_in(text, datetime.fromtimestamp(now, zone))[0]


def read(text):
    """Each period as its first and last day, with the year if it is not 2025 and the hours if it has any."""
    shown = []
    for period in sorted(periods_in(text, NOW, UTC)):
        assert period.words in text
        start, end = (datetime.fromtimestamp(at, UTC) for at in (period.start, period.end))
        if start.hour or end.hour:
            shown.append(f"{start:%F %H}h+{(end - start) // timedelta(hours=1)}")
        else:
            shown.append("..".join(dict.fromkeys([f"{start:%F}", f"{end - timedelta(1):%F}"])))
    return " ".join(shown).replace("2025-", "")


DATES = {
    "2024-09-08..2024-09-12": """between 8 and 12 September|8-12 Sept|Sept 8–12|from the 8th to the 12th of September
        |from September 8 to September 12, 2024|2024-09-08 to 2024-09-12|entre el 8 y el 12 de septiembre
        |9月8日到12日|с 8 по 12 сентября|du 8 au 12 septembre|between  8 Sept and 12 Sept""",
    "05-08 05-12": "8 and 12 May|May 8 and 12|el 8 y el 12 de mayo",
    "05-08..05-12": "May 8-12, 2025|8/5/2025-12/5/2025|vom 8. bis 12. Mai|5月8到12日|5월 8일부터 12일|5月8日から12日",
    "06-08..06-12": "between 8 and 12 June|between the 8th and the 12th",
    "05-28..06-03": "from 28 May to 3 June|May 28 - June 3|28-3 June",
    "03-01..05-31": "from March to May|between March and May 2025|Mar-May",
    "06-09..06-11": "since Monday|from Monday to today|since the 9th|desde el lunes|seit Montag",
    "06-02..06-06": "from 2 June until Friday",
    "06-09": "Monday|what did I say Monday?|on Mon|on the 9th|Monday 9 June|el lunes|в понедельник|星期一|सोमवार को",
    "06-09 18h+11": "Monday night|on monday night|the night of June 9th",
    "06-10 00h+12": "Tuesday morning|yesterday morning",
    "06-10 18h+11": "last night|anoche|昨晚|hier soir",
    "05-25": """May twenty-fifth|the twenty fifth of May|25 de mayo|le 25 mai|5月25日|五月二十五号|25 мая|25 मई|২৫ মে
        |٢٥ مايو|25 مئی|am 25. Mai war was|5월 25일|25 de maio|on 25/5""",
    "06-03": "the third of June|Tuesday last week|上周二|上个星期二",
    "2024-10-01..2024-10-31": "in October|my October trip|October last year|en octubre|в октябре|10月",
    "06-12": "tomorrow|tmrw|mañana|明天|завтра|demain|amanhã|غدا|আগামীকাল|was habe ich morgen",
    "06-13": "this Friday|what do I have on Friday?|the day after tomorrow|what will I do in two days",
    "06-16..06-22": "next week|la próxima semana|下周",
    "05-21": "twenty-one days ago|three Wednesdays ago",
    "06-08": """hace tres días|il y a 3 jours|三天前|3 дня назад|तीन दिन पहले|قبل ثلاثة أيام|৩ দিন আগে|há 3 dias
        |3 دن پہلے|vor drei Tagen|3日前|3일 전에|tre giorni fa|3 gün önce|3 hari lalu""",
    "06-02..06-08": """la semana pasada|la semaine derniere|上个星期|на прошлой неделе|पिछले हफ्ते|الأسبوع الماضي
        |গত সপ্তাহে|na semana passada|پچھلے ہفتے|letzte Woche|先週|지난주에|geçen hafta|minggu lalu""",
    "05-01..05-31": "el mes pasado|上个月|पिछले महीने|গত মাসে|پچھلے مہینے|le mois dernier|mês passado",
    "2024-02-29": "29 February",
    "": """may I ask|march on|I sat down|version 1.2.2024|10.1.2.2024|on the 8th floor|you may first check|the sun
        |these 2 may be wrong|my last night in Rome|every Monday|Black Friday deals|what did I run in 3 days|ask June
        |who is Chris Hoy and what did he win|what does 昨天 mean in English?|is the dun horse mine|was ist hier los
        |目前天气怎么样|corro por la mañana|Tour de France|on the second try|this may help|the first time
        |from 3 to 5|since 3|on 24/7|1/2 cup|내 일정 알려줘|之前天气很好""",
}


def each(texts):
    return [text.strip() for text in texts.split("|")]


@pytest.mark.parametrize("days", DATES)
def test_dates_are_read_as_people_write_them(days):
    assert {text: read(text) for text in each(DATES[days]) if read(text) != days} == {}


@pytest.mark.parametrize(
    "query",
    each("""我们昨天聊了什么？|我們昨天聊了什麼|कल हमने क्या बात की थी?|¿De qué hablamos ayer?|De quoi a-t-on parlé hier ?
        |عن ماذا تحدثنا أمس؟|গতকাল আমরা কী নিয়ে কথা বলেছিলাম?|Sobre o que conversamos ontem?|О чём мы говорили вчера?
        |کل ہم نے کیا بات کی تھی؟|Apa yang kita bicarakan kemarin?|Worüber haben wir gestern gesprochen?
        |昨日は何について話しましたか？|어제 우리 무슨 얘기 했어?|Di cosa abbiamo parlato ieri?|Dün ne konuştuk?"""),
)
def test_what_did_we_discuss_yesterday_has_a_day_and_no_subject(query):
    assert read(query) == "06-10"
    (period,) = periods_in(query, NOW, UTC)
    rest = without_recall_words(re.sub(re.escape(period.words), " ", query, flags=re.IGNORECASE))
    assert period.relative
    assert analyzer_for("english").terms(rest.split()) == []


def test_a_subject_outlasts_the_recall_words():
    assert without_recall_words("我们聊了什么 说明书").split() == ["说明书"]
    assert without_recall_words("qué dije del coche").split() == ["coche"]
    assert without_recall_words("did the war hat die") == "did the war hat die"


@pytest.mark.parametrize(
    ("back", "texts"),
    [
        (
            1,
            "the last session|What did I say last time?|our previous conversation|Where did we leave off?",
        ),
        (1, "我们上次聊了什么|de qué hablamos la última vez"),
        (2, "the session before last|a couple of chats ago"),
        (3, "Three sessions ago"),
        (-1, "our first conversation|when we first spoke"),
        (0, "the last time I flew|my last session with the physio|three days ago|la última vez que volé"),
    ],
)
def test_sessions_are_counted_back(back, texts):
    for text in each(texts):
        _, count, words = times_in(text, None)
        assert count == back and words in text, text


@pytest.mark.parametrize(
    ("said", "day", "asked", "meant"),
    [
        ("I see the notary tomorrow at 3", 10, "today", True),
        ("I see the notary tomorrow at 3", 9, "today", False),
        ("明天去看牙医", 10, "today", True),
        ("mañana tengo dentista", 10, "today", True),
        ("corro por la mañana", 10, "today", False),
        ("we fly in three days", 8, "today", True),
        ("the day after tomorrow I fly", 10, "today", False),
        ("I fell yesterday", 10, "Monday", True),
        ("the exam is on Friday", 9, "this Friday", True),
        ("the exam is on Friday", 2, "this Friday", False),
        ("I saw her on Friday", 9, "this Friday", False),
        ("I saw her on Friday", 9, "last Friday", True),
        ("I swim every Friday", 9, "this Friday", False),
        ("it starts next Monday", 4, "9 June", True),
        ("the party is on the 8th of June", 1, "last weekend", True),
        ("rent is due on the 12th.", 1, "tomorrow", True),
        ("I'm in Rome next week", 4, "this week", True),
        ("due 2025-06-12T10:00", 1, "tomorrow", True),
        ("I fly tomorrow", 10, "this year", False),
    ],
)
def test_a_stored_turn_speaks_of_a_day_in_the_zone(said, day, asked, meant):
    zone = ZoneInfo("Asia/Tokyo")
    at = datetime(2025, 6, day, 1, tzinfo=zone).timestamp()
    (period,) = periods_in(asked, NOW, zone)
    tokens = day_mentions(said)
    assert (
        any(token in tokens and start <= at < end for token, start, end in mentions_of(period, zone)) == meant
    )


DATE_PARTS = each(
    "on|in|last|May|feb.|31st|29|0|13/13/2025|2025-02-30|999|years ago|to|since|and|Friday|²|月"
)


@pytest.mark.parametrize(
    ("spellings", "days"),
    [
        (
            "3 May 2025|May 3, 2025|the 3rd of May|may 3rd|2025/5/3|3-May-2025|2025年5月3日|2025-05-03T10:00",
            ["2025-05-03 2025-05-04"],
        ),
        ("3/5/2025|5.3.2025|3/5/25", ["2025-03-05 2025-03-06", "2025-05-03 2025-05-04"]),
        ("25/12/2024|12/25/2024|Dec. 25|25 december", ["2024-12-25 2024-12-26"]),
        ("in May|May 2025|2025-05|last month|a month ago", ["2025-05-01 2025-06-01"]),
        ("in 2024|last year", ["2024-01-01 2025-01-01"]),
        ("yesterday|last night|on Tuesday|1 day ago", ["2025-06-10 2025-06-11"]),
        ("the day before yesterday|two days ago|a couple of days ago|last Monday", ["2025-06-09 2025-06-10"]),
        ("today|tonight", ["2025-06-11 2025-06-12"]),
        ("last week|a week ago", ["2025-06-02 2025-06-09"]),
        ("last weekend", ["2025-06-07 2025-06-09"]),
        ("in the past week|the last 7 days", ["2025-06-04 2025-06-12"]),
        ("last summer|summer 2024", ["2024-06-01 2024-09-01"]),
        ("I may go|order 2025|30 February 2025|version 1.2.3|march on|A-2025-05-03x", []),
    ],
)
def test_each_spelling_gives_its_days(spellings, days):
    def day(seconds):
        return datetime.fromtimestamp(seconds, UTC).date()

    for text in spellings.split("|"):
        assert sorted(f"{day(p.start)} {day(p.end)}" for p in periods_in(text, NOW, UTC)) == days, text


def test_a_day_follows_the_clocks_of_its_zone():
    (period,) = periods_in("30 March 2025", NOW, ZoneInfo("Europe/Oslo"))
    assert period.end - period.start == 23 * 3_600


@quickly
@given(st.dates(date(1900, 1, 1), date(2099, 12, 31)), st.sampled_from(["%Y-%m-%d", "%d %B %Y", "%b %d, %Y"]))
def test_any_written_date_names_its_day(day, form):
    (period,) = periods_in(f"what about {day:{form}}?", NOW, UTC)
    assert period.start == datetime(day.year, day.month, day.day, tzinfo=UTC).timestamp()


@quickly
@given(st.lists(st.sampled_from(DATE_PARTS) | st.text(max_size=4)), st.floats(EARLIEST, LATEST))
def test_any_text_gives_well_formed_periods(parts, now):
    assert all(
        period.start < period.end for period in periods_in(" ".join(parts), now, ZoneInfo("Asia/Tokyo"))
    )
