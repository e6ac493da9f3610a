"""Courtesy is told from content."""

import pytest

from adk_memory_ext.index.small_talk import is_assent, is_small_talk

COURTESY = """hi|Good morning!|thanks, that works|thx|ok cool, talk later|how are you?|You're welcome! Anything else?
|你好|merci beaucoup|Heyyy there 👋|THANKSSS so much for your help :D|hahaha|...|🙏|ok thanks|no problem|no, that’s all
|Hello! How can I help you today?|¡Muchas gracias!|ありがとうございました|Спасибо большое|شكراً جزيلاً|बहुत धन्यवाद
|감사합니다 ㅋㅋ|好的，谢谢|Teşekkürler|ขอบคุณครับ|Great!|ধন্যবাদ|❤️"""
ASSENT = (
    "yes|sure, go ahead|no thanks|sí|Yes please!|ok|sounds good|👍|好的|да, давай|はい、お願いします|yesss"
)
CONTENT = """Hi, my biopsy came back|im Dana|Kyoto|42|good books?||  |hi, who am I?|thanks, and her?|I work|God|B
|no nuts|see you in Oslo|你好，我叫李明|my friend|ok 3pm|is it good?|help|what about tomorrow?|Hannah|नमस्ते, मैं राज हूँ"""


def each(texts):
    return texts.replace("\n", "").split("|")


@pytest.mark.parametrize(
    ("texts", "expected"), [(COURTESY, (True, False)), (ASSENT, (True, True)), (CONTENT, (False, False))]
)
def test_small_talk_and_assent_are_told_from_content(texts, expected):
    assert [text for text in each(texts) if (is_small_talk(text), is_assent(text)) != expected] == []
