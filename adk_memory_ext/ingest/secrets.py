"""Masks credentials: in turns by default, and in any memory under the `redact_secrets` write policy."""

import json
import re
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from string import digits, punctuation
from typing import Any

from ..language import (
    Found,
    answered_credentials,
    is_credential_label,
    is_remark,
    is_stand_in,
    labelled_credentials,
    may_be_credential,
)
from ..model import limits
from ..model.memory import Memory
from ..model.query import WeightedQuery
from ..model.results import Verdict
from ..runtime.process import Recent
from .drafts import Draft
from .events import Turn

MASK = "[REDACTED]"

# Vendors' prefixes that begin no ordinary word or identifier.
_PREFIXES = (
    r"AIza|ya29\.|GOCSPX-|1//0|gh[pousr]_|github_pat_|gl(?:pat|rt|dt|ptt|cbt|oas)-|xox[abeprs]-|xapp-|hf_"
    r"|[sr]k_(?:live|test)_|whsec_|sk-|pypi-Ag|dckr_(?:pat|oat)_|shp(?:at|ss|ca|pa)_|do[opr]_v1_|sq0(?:atp|csp)-"
    r"|hv[sb]\.|lin_api_|nvapi-|pcsk_|tvly-|lsv2_|sb_secret_|ATATT|PMAK-|dp\.(?:pt|st)\.|figd_|glsa_|sntry[su]_"
    r"|xkeysib-|tskey-|AGE-SECRET-KEY-|SG\.[\w-]{16,32}\."
)
# Those that may, such as `npm_config_registry`, so a long run of letters and digits must follow.
_WORDLIKE_PREFIXES = r"npm_|ntn_|secret_|r8_|gsk_|xai-|pplx-|sbp_|glc_|rubygems_|nfp_|pul-|AKCp"
_PLAIN_WORDS = r"(?:[a-z]{1,14}[_-]){1,9}[a-z]{1,14}(?![\w-])"
_ARGUMENTS = r"\b(?:(?! && )[^\n|;]|(?<=\\)\n){0,300}?\s"
_ARGUMENT = r"""(?:\\?["'])?((?<=')[^'\n]{1,200}|(?<=")[^"\\\n]{1,200}|[^\s"'`\\]{1,200})"""
_NO_PROSE = r"(?!(?:[a-z]{1,20} ){3}[a-z])"  # A sentence about a command goes on in plain words.
_HTPASSWD_OPTION = r"(?: -\w{1,9}+(?: \d\d?\b)?)"
_COOKIE = r"""[\w.$%\[\]-]{1,99}+=(?:\\?"[^\s;,"\\]{1,999}+\\?"|[^\s;"'\\]*+)"""
# Each form's one group is the secret. Every repeat before a required character is bounded or possessive,
# so the time taken grows no faster than the text.
_TOKENS = (
    r"((?:AKIA|ASIA)[A-Z0-9]{16}|(?:SK|dapi|key-)[0-9a-f]{32}|[0-9a-f]{32}-us\d\d?)\b",
    rf"((?:{_PREFIXES})(?!{_PLAIN_WORDS})[\w-]{{16,}}|(?:{_WORDLIKE_PREFIXES})[A-Za-z0-9]{{28,}})",
    r"(?:bot)?(\d{8,10}:AA[\w-]{30,})",  # A Telegram bot's token.
    r"([MNO][\w-]{23,27}\.[\w-]{6}\.[\w-]{27,})",  # A Discord bot's.
    r"(?<!-)(eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*)",
    r"(?:hooks\.slack\.com/\w{1,20}|discord(?:app)?\.com/api/webhooks)/([\w/-]{20,})",
    r"(?<=[?&])(?i:sig|(?:x-amz-|x-goog-)?signature)=([\w%+/=-]{16,})",
)
_IN_CONTEXT = (
    r"(?<=-----)BEGIN [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
    r"(?:\s|\\n)*+((?:(?!-----)[\s\S]){1,65535}?(?=(?:\s|\\n)?-----END )|(?:(?:\s|\\n)?[\w+/=]{16,})++)",
    r"""(?i:bearer +(?=[\w.~+/-]{16})|authorization[\\"']{0,2}: *[\\"']{0,2}(?:basic|bearer|token) +)"""
    r"([\w.~+/-]+=*)",
    r"[a-z][a-z0-9]{1,20}://[^\s:/@]{0,200}:([^\s/]{1,200})@",
    rf"(?:mysql\w{{0,9}}|mariadb|sshpass){_ARGUMENTS}-p(?=\S){_ARGUMENT}",
    rf"(?:sshpass|mongo\w{{0,9}}|(?:docker|podman|az|oc|registry) login){_ARGUMENTS}-p {_ARGUMENT}",
    rf"(?:redis-cli{_ARGUMENTS}-a|sqlcmd{_ARGUMENTS}-P|ldap\w{{1,9}}{_ARGUMENTS}-w) {_ARGUMENT}",
    rf"""curl{_ARGUMENTS}(?:-[a-zA-Z]{{0,4}}u ?|--(?:proxy-)?user[ =])[\\"']{{0,2}}[^\s:]{{0,99}}:{_ARGUMENT}""",
    # An archiver's name is also a word and a file's ending, so what follows must look like its arguments.
    rf"(?<!\.)(?:7z[arz]?|rar|unrar)(?:\.exe)?(?= [a-z] | -){_ARGUMENTS}-h?p(?=\S){_ARGUMENT}",
    rf"(?<!\.)(?:un)?zip(?= ++(?:-|\S{{0,200}}\.\w)){_ARGUMENTS}-[a-z]{{0,4}}P *+{_NO_PROSE}{_ARGUMENT}",
    # With -n there is no file before the user's name.
    rf"htpasswd(?={_HTPASSWD_OPTION}{{0,9}} -\w{{0,9}}b)(?:(?={_HTPASSWD_OPTION}{{0,9}} -\w{{0,9}}n)"
    rf"{_HTPASSWD_OPTION}{{1,9}}+|{_HTPASSWD_OPTION}{{1,9}}+ {_NO_PROSE}[^\s|;&>]{{1,200}}+)"
    rf" [^\s|;&>]{{1,200}}+ (?![|;&>]){_ARGUMENT}",
    r"""(?:echo(?: -\w{1,3})?|printf) [\\"']{0,2}[\w.${}-]{1,60}:([^\n]{1,200}?)(?:\\n)?[\\"']{0,2} {0,9}"""
    r"\| {0,9}(?:sudo (?:-\w )?)?(?:/[\w/]{1,20}/)?chpasswd",
    rf"""chpasswd ?<<< ?[\\"']{{0,2}}[\w.${{}}-]{{1,60}}:{_ARGUMENT}""",
    rf"openssl(?:{_ARGUMENTS}(?:-pass\w{{0,3}} pass:|-k )"
    rf"| passwd(?: -(?:salt|in) \S{{1,200}}| -\w{{1,9}}){{1,9}}+ (?![|;&>]){_NO_PROSE}){_ARGUMENT}",
    rf"smbclient{_ARGUMENTS}(?:-U ?|--user[ =])[^\s%]{{1,99}}%{_ARGUMENT}",
    # After the bare word, short values and placeholders alone are no credentials.
    r"""(?:(?i:cookie)[\\"'\]]{0,3}(?::| =) *+\[?(?=[^\n]{1,300}?=[\\"]{0,2}(?![<${])[^\s;"'\\]{6})"""
    rf"""|curl{_ARGUMENTS}(?:-[a-zA-Z]{{0,4}}b ?|--cookie[ =]))[\\"']{{0,2}}"""
    rf"((?:[\w-]{{1,99}}+; ?){{0,9}}{_COOKIE}(?:; *+{_COOKIE}){{0,99}})",
    rf"(?i:identified by) (?=\\?['\"]){_ARGUMENT}",
)
_FORMS = re.compile(
    rf"(?:\b|(?<=\\n))(?=\w)(?:(?=\S{{19}})(?:{'|'.join(_TOKENS)})|{'|'.join(_IN_CONTEXT)})", re.ASCII
)
# A text with none of these, and no word as long as a token, has none of the forms.
_SIGNS_OF_FORMS = ("://", " -", "-----", "bearer ", "authorization", "identified", "cookie", "chpasswd")
_TOKEN_CHARS = 19
_NUMBERS = re.compile(
    r"(\d(?<![\d.-]\d)(?:(?<=[3-6])\d{3}|(?<=2)[2-7]\d\d)(?:[ -]?\d){11,12})(?![\d-]|\.\d)"
    r"|(\d(?<![\w-]\d)\d\d-\d\d-\d{4})\b",
    re.ASCII,
)
_CARD = 1  # The group of a payment card's number. The other is a US Social Security number.
_WORD = re.compile(r"""(?:(?!\\n)[^\s"'`=:,;/()<>\[\]{}\u2018-\u201f\u3000-\ud7af\uff00-\uff65])+""")

# One search holds the GIL, and so stalls the event loop from any thread. This much takes a few milliseconds.
_WINDOW = 32_768
_OVERLAP = 8_192  # More than it takes to recognise any secret. A JWT needs the most.
_SESSIONS = 10_000


Said = Turn | Memory
"""A turn, before or after it is stored."""


class Masker:
    """Masks the credentials in turns, and wherever their session repeats them.

    For that it keeps the hashes of each recent session's credentials, which Python salts in each process.
    One that nobody would say by chance is lasting. A plain word or a PIN passes with its exchange.
    """

    def __init__(self) -> None:
        self._echoes: Recent[dict[int, bool]] = Recent(_SESSIONS)

    def mask(
        self,
        session: Hashable,
        turns: Sequence[Said],
        batch: Sequence[Said] = (),
        stored: Callable[[], Iterable[Said]] = tuple,
    ) -> list[str]:
        """Each turn's text, masked.

        Args:
            batch: All that came with `turns`, in order, if those are only the new ones.
            stored: Gives the session's turns. It is called only if the first of the batch may be a bare answer.
        """
        batch = batch or turns
        places = {turn.id: place for place, turn in enumerate(batch)}

        def question_for(turn: Said) -> str:
            if place := places.get(turn.id):
                return batch[place - 1].text
            earlier = [each for each in stored() if each.time <= turn.time and each.id != turn.id]
            return max(reversed(earlier), key=lambda each: each.time).text if earlier else ""

        def credentials_in(turn: Said) -> tuple[Found, ...]:
            may_answer = turn.role == "user" and (places.get(turn.id) or may_be_credential(turn.text))
            answers = answered_credentials(question_for(turn), turn.text) if may_answer else ()
            return (*_find(turn.text), *answers)

        found, echoes = [*map(credentials_in, turns)], dict(self._echoes.get(session) or {})
        if not echoes and not any(found):
            return [turn.text for turn in turns]
        for turn, own in zip(turns, found, strict=True):
            echoes |= _lasting(_hashes(turn.text, own))
        texts = []
        for turn, own in zip(turns, found, strict=True):
            echoes = (_lasting(echoes) if turn.role == "user" else echoes) | _hashes(turn.text, own)
            texts.append(_masked(turn.text, own, echoes))
        self._echoes.put(session, echoes)
        return texts

    def mask_drafts(
        self,
        scope: str,
        drafts: Sequence[Draft],
        batch: Sequence[Said] = (),
        stored: Callable[[], Iterable[Said]] = tuple,
    ) -> list[Draft]:
        """`mask`, for the turns of one session with their attachments."""
        turns = [draft.memory for draft in drafts]
        texts = self.mask((scope, turns[0].session_id), turns, batch, stored) if turns else []
        return [
            draft
            if text == turn.text
            else draft._replace(memory=replace(turn, text=text[: limits.TEXT_CHARS]))
            for draft, turn, text in zip(drafts, turns, texts, strict=True)
        ]


def masked(text: str) -> str:
    """A text that stands alone, such as a query, with its credentials masked."""
    return _masked(text, _find(text))


def masked_query(query: str) -> str:
    """A query's context has the turns before it, of which one may have asked for what it says."""
    if not isinstance(query, WeightedQuery):
        return masked(query)
    texts = [query.main, *(text for text, _ in query.context)]
    found = [
        _find(text) + [each for other in texts for each in answered_credentials(other, text)]
        for text in texts
    ]
    echoes = {each for text, own in zip(texts, found, strict=True) for each in _hashes(text, own)}
    main, *rest = map(partial(_masked, echoes=echoes), texts, found)
    return WeightedQuery(main, [*zip(rest, (weight for _, weight in query.context), strict=True)])


def redact_secrets(memory: Memory) -> Verdict:
    """A write policy that masks credentials and US Social Security numbers, in what is stored on purpose too.

    It looks at the text and the metadata. The metadata keeps its shape and types, and so does JSON in it, such as
    a record's value. So a secret number there becomes 0.
    """
    text, metadata = _redact_text(memory.text), _redacted(memory.metadata)
    if text == memory.text and metadata == memory.metadata:
        return Verdict.accept()
    return Verdict.rewrite(text, metadata=metadata, reason="secrets were redacted")


def _redact_text(text: str) -> str:
    return _masked(text, _find(text, with_ids=True))


def _redacted(value: Any, is_secret: bool = False) -> Any:
    if isinstance(value, Mapping):
        return {
            _redact_text(key): _redacted(item, is_secret or _is_secret_field(key, item))
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [_redacted(item, is_secret) for item in value]
    if not isinstance(value, str):
        is_number = type(value) in (int, float)
        return 0 if is_number and (is_secret or _redact_text(str(value)) != str(value)) else value
    if is_secret:
        return MASK
    if value.startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            data = json.loads(value)
            if (redacted := _redacted(data)) == data:
                return value
            return json.dumps(redacted, ensure_ascii=False, separators=(",", ":"))
    return _redact_text(value)


def _is_secret_field(key: str, value: object) -> bool:
    """A flag is never one, and the rest are judged as they would be in a text."""
    return (
        is_credential_label(key)
        and not isinstance(value, bool)
        and (isinstance(value, Mapping | list) or any(labelled_credentials(f'{key}: "{value}"')))
        and value is not None
    )


def _find(text: str, *, with_ids: bool = False) -> list[Found]:
    found = list(labelled_credentials(text))
    if len(text) > _WINDOW or _has_signs_of_forms(text):
        for match in _matches(_FORMS, text):
            start, end = match.span(match.lastindex or 0)
            if not is_stand_in(value := text[start:end]) and not (
                text[start - 1] == " " and is_remark(value)
            ):
                found.append(Found(start, end, may_echo=not value.isalpha()))
    for match in _matches(_NUMBERS, text) if any(map(text.__contains__, digits)) else ():
        if _passes_luhn(match[0]) if match.lastindex == _CARD else with_ids:
            found.append(Found(*match.span(), may_echo=False))
    return found


def _has_signs_of_forms(text: str) -> bool:
    text = text.lower().replace(" - ", " ")  # A dash begins no option of a command.
    return (
        any(map(text.__contains__, _SIGNS_OF_FORMS)) or max(map(len, text.split()), default=0) >= _TOKEN_CHARS
    )


def _hashes(text: str, found: Iterable[Found]) -> dict[int, bool]:
    """The hash of each credential that may be repeated, and whether it is lasting."""
    values = [text[start:end] for start, end, may_echo in found if may_echo]
    values += [value for each in values for value in _cookie_values(each)]
    words = [
        max(_WORD.findall(each), key=len, default="").strip(punctuation) for each in values if " " not in each
    ]
    return {hash(word): len(word) >= 6 and not word.isalpha() for word in words if word}


def _cookie_values(text: str) -> Iterator[str]:
    """Those that nobody would say by chance, as they would a language, a country or a site."""
    for name, _, value in (pair.strip().partition("=") for pair in text.split(";")):
        is_random = len(value) >= 16 or (len(value) >= 6 and any(map(str.isdigit, value)))
        if is_random and name.lower() not in ("domain", "path", "max-age"):
            yield value


def _lasting(echoes: dict[int, bool]) -> dict[int, bool]:
    return {each: True for each, is_lasting in echoes.items() if is_lasting}


def _masked(text: str, found: Sequence[Found], echoes: Collection[int] = ()) -> str:
    spans = [*found]
    for match in _WORD.finditer(text) if echoes else ():
        if hash(match[0].strip(punctuation)) in echoes:
            start = match.end() - len(match[0].lstrip("*_"))
            spans.append(Found(start, match.start() + len(match[0].rstrip("*_.?\\"))))
    kept, position = [], 0
    for start, end, _ in sorted(spans):
        if start >= position:
            kept.append(text[position:start])
        position = max(position, end)
    return MASK.join([*kept, text[position:]])


def _matches(pattern: re.Pattern[str], text: str) -> Iterator[re.Match[str]]:
    """What `finditer` gives, searched for a window at a time."""
    position = 0
    while position < len(text):
        found = pattern.search(text, position, position + _WINDOW + _OVERLAP)
        if found is None or found.start() > position + _WINDOW:
            position += _WINDOW
        elif whole := pattern.match(text, found.start()):  # The window's end may have cut it.
            yield whole
            position = whole.end()
        else:
            position = found.start() + 1


def _passes_luhn(number: str) -> bool:
    values = [int(character) for character in reversed(number) if character.isdigit()]
    return (sum(values[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in values[1::2])) % 10 == 0
