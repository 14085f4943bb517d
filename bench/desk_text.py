"""What an answer says, however it is spelled: its facts, figures, links and language.

This is apart from the runtime's own reading of answers, so that a fault there cannot hide itself here.
"""

import re
import unicodedata
from datetime import date
from decimal import Decimal

# How the months begin in English, Spanish, French, German, Portuguese and Italian.
MONTHS = [
    "jan|ene|gen",
    "feb|fév|fev",
    "mar|mär",
    "apr|abr|avr",
    "may|mai|mag",
    "jun|juin|giu",
    "jul|juil|lug",
    "aug|ago|aoû",
    "sep|set",
    "oct|okt|out|ott",
    "nov",
    "dec|dic|déc|dez",
]
NEAR_DAYS = {
    -2: "前天|day before yesterday|two days ago",
    -1: "昨天|(?<!before )yesterday",
    1: "明天|(?<!after )tomorrow|(?<!pasado )mañana|(?<!après-)demain",
    2: "(?<!大)后天|day after tomorrow|in two days|两天后|pasado mañana|übermorgen",
    3: "大后天|in three days|三天后",
}
COMMON_WORDS = {
    "en": "the your you is are was has have and for of to it with can please will order not we i be this",
    "es": "el los las su tu es está y para del con pedido usted puedo por favor ha sido gracias sí lo reembolso",
    "fr": "le les votre vous est et pour du des avec commande je pas été une sera nous oui remboursement",
    "de": "der die das ihre ihr sie ist und für mit bestellung ich nicht wird wurde bitte haben eine ja",
    "pt": "o os sua seu é você não foi para do da com pedido em uma pela pelo sim por reembolso",
    "it": "il gli suo tuo è per di con ordine non stato sono della che sì lo rimborso",
}
LINK = re.compile(r"(?:https?://|www\.)[a-z0-9./_%#?=&~:+-]*[a-z0-9]|[a-z0-9._+-]+@[a-z0-9.-]*[a-z]")
ID = re.compile(r"[a-z]+-?[0-9]{3,}")
ISO_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
LIST_NUMBER = re.compile(r"^\s*[0-9]+[.)、](?![0-9])", re.MULTILINE)
NUMBER = re.compile(r"[0-9]+(?:[.,][0-9]{1,2}(?![0-9]))?")


def fold(text: str) -> str:
    return unicodedata.normalize("NFKC", text).lower().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")


def links(text: str) -> set[str]:
    """
    >>> sorted(links("见 https://shop.example.com/help。Or [mail](a@example.com)."))
    ['a@example.com', 'https://shop.example.com/help']
    """
    return set(LINK.findall(fold(text)))


def figures(text: str) -> set[Decimal]:
    """
    >>> sorted(map(str, figures("1. A-1002: 39,50 € on 2026-12-31, ２-4天, 1,200")))
    ['1200', '2', '39.50', '4']
    """
    text = fold(text)
    for other in (LINK, ID, ISO_DATE, LIST_NUMBER):
        text = other.sub(" ", text)
    text = re.sub(r"(?<=[0-9]),(?=[0-9]{3}(?![0-9]))", "", text)
    return {Decimal(number.replace(",", ".")) for number in NUMBER.findall(text)}


def states(text: str, fact: str) -> bool:
    """
    >>> [states(text, "39.5") for text in ("39,50 €", "共39.5元", "139.50", "39.55")]
    [True, True, False, False]
    >>> states("It is in WUHAN.", "Wuhan")
    True
    """
    if NUMBER.fullmatch(fact):
        return Decimal(fact) in figures(text)
    return fold(fact) in fold(text)


def states_day(text: str, day: date, today: date) -> bool:
    """
    >>> def says(text): return states_day(text, date(2027, 1, 2), date(2026, 12, 31))
    >>> all(map(says, ["2027-01-02", "1月2号", "Jan. 2nd", "2 de enero", "02.01.2027", "in 2 days", "后天"]))
    True
    >>> any(map(says, ["2027-01-20", "11月2日", "January 2027", "12 January", "tomorrow", "in 12 days"]))
    False
    """
    d = f"0?{day.day}"
    m = f"0?{day.month}"
    month = f"(?<![a-z])(?:{MONTHS[day.month - 1]})"
    ahead = (day - today).days
    spellings = [
        rf"{m}[-/]{d}(?![0-9])",
        rf"{d}[./]{m}(?![0-9])",
        rf"{m} ?月 ?{d} ?[日号]",
        rf"{d}(?:st|nd|rd|th|er|o|°|\.)? (?:of |de )?{month}",
        rf"{month}[a-z]*\.? (?:the )?{d}(?![0-9])",
        rf"in {ahead} days|{ahead} ?天后" if ahead > 0 else rf"{-ahead} days ago|{-ahead} ?天前",
    ]
    if ahead in NEAR_DAYS:
        spellings.append(NEAR_DAYS[ahead])
    return any(re.search(f"(?<![0-9])(?:{spelling})", fold(text)) for spelling in spellings)


def is_in(text: str, language: str) -> bool:
    """Whether the text may be in that language. One with no telling word, such as a bare id, may be in any.

    >>> [is_in("您的订单 A-1001 由 SF Express 配送。", tag) for tag in ("zh", "ja", "en")]
    [True, False, False]
    >>> [is_in("ご注文は武漢にあります。", tag) for tag in ("zh", "ja")]
    [False, True]
    >>> [is_in("Votre commande (tea set) est à 杭州.", tag) for tag in ("fr", "en", "zh")]
    [True, False, False]
    """
    text = ID.sub(" ", LINK.sub(" ", fold(text)))
    words = re.findall(r"[a-zß-ÿ]+", text)
    kana = len(re.findall(r"[\u3040-\u30ff]", text))
    han = len(re.findall(r"[\u4e00-\u9fff]", text))
    if han + kana > len(words):
        return language == ("ja" if kana else "zh")
    counts = {tag: sum(word in common.split() for word in words) for tag, common in COMMON_WORDS.items()}
    return counts.get(language, 0) == max(counts.values())
