"""Judges the language of a sentence when the request names none: by its script, then by its commonest words."""

import re
import unicodedata
from collections import Counter

from mizuoto.core.text.abbreviations import word_set
from mizuoto.core.text.tags import Span

UNKNOWN = "und"  # plainly not English, but no telling which: its digits are left to the engine

_ENGLISH = word_set(
    """the and you that with this are have from they she his it not but what were when your there which their would
    about been could should after before than then them these those only each per our its who how why where will can
    my or if out up just some more most other into over between until while because costs cost said says see call"""
)
# English, but common in other languages too.
_SHARED = word_set("a i in is was to of on at for he we me no so an as be by do has had her us am all")
_COMMON_WORDS = {
    "de": """der das und ist sind nicht ein eine einen ich sie wir mit von für auf den dem des im um zu es er uhr habe
        haben kostet jahre jahr wurde bis nach bei aus auch noch nur zum zur gibt kapitel seite etwa""",
    "fr": """le la les et est sont une un des du de je il elle nous vous dans avec sur au aux que qui ne pas à ai y ans
        coûte heures en mais très été ont chapitre c j l d""",
    "es": """el la los las y es una un del de en que por para tengo tiene años cuesta hay está están muy pero más su al
        se fue horas días capítulo tenemos con""",
    "it": """il lo la gli le e è sono una un di del della che per non ho ha anni costa ore alle nel più questo abbiamo
        ci si da capitolo con""",
    "pt": """o os e é são uma um da dos das de em que para não tenho tem anos custa está há às na foi muito eu você
        mais horas dias com""",
    "nl": "het een en van ik niet zijn de dat met voor op te er heb heeft jaar uur kost wij ze naar ook hoofdstuk",
    "pl": "w z na się nie jest że są mam lat kosztuje od po przed dla oraz jak roku czy ma",
    "cs": "je se na že jsou jsem mám v z stojí roku ale jako není",
    "sv": "och är att det jag har inte på som ett en år kostar av för vi",
    "tr": "ve bir bu için ile çok var değil yıl saat ben yaşında",
    "id": "dan yang ini itu saya tidak dengan untuk ada tahun adalah di dari ke",
    "vi": "và là của có không tôi một người được năm những này",
    UNKNOWN: "og jeg det har på ikke er til ja ei oli että olen minulla az egy és nem hogy și este sunt în su kwa",
}
_FOREIGN = {code: word_set(words) for code, words in _COMMON_WORDS.items()}
_FOREIGN_SPELLING = r"[à-ɏḀ-ỿ]|ij|sz|cz|rz|aa[^r]|ii$|uu[^m]|cht|[^so]ung$|eux$|zion|[a-z]{3}[aiu]$"
_SCRIPTS = {
    **{"CJK": "zh", "HIRAGANA": "ja", "KATAKANA": "ja", "HANGUL": "ko", "THAI": "th", "GREEK": "el", "HEBREW": "he"},
    **{"CYRILLIC": "ru", "ARABIC": "ar", "DEVANAGARI": "hi", "TAMIL": "ta", "GEORGIAN": "ka", "ARMENIAN": "hy"},
}
# Letters that only some of a script's languages have.
_TELLTALES = {
    "ru": [("ў", "be"), ("әғқңөұүһ", UNKNOWN), ("іїєґ", "uk"), ("јљњћђџѓќ", UNKNOWN), ("ыэё", "ru"), ("ъ", "bg")],
    "ar": [("ٹڈڑںےھ", UNKNOWN), ("پچژگکی", "fa")],
}
_LETTER = r"[^\W\d_\0-\u036f\u1d00-\u218f\u2460-\u24ff\uff21-\uff5a]"  # of a script other than Latin


def judge(sentence: str, earlier: str) -> tuple[str, list[Span]]:
    """The language of `sentence`, and its stretches in another script. `earlier` settles a sentence with no clues."""
    return _judge(sentence) or ((_judge(earlier) or ("en", []))[0], [])


def _judge(text: str) -> tuple[str, list[Span]] | None:
    words = re.findall(r"[A-Za-zÀ-ÖØ-öø-ɏḀ-ỿ]+", text)
    letters = "" if text.isascii() else "".join(re.findall(_LETTER, text))
    language = script_language(letters)
    if not language or (language == "el" and len(letters) < 4):  # a Greek letter or two is mathematics
        language = _latin_language(words)
        return (language, []) if language else None
    latin = _latin_language(words)
    if latin != "en" or len(letters) > 6 * len(words):
        return (latin, []) if latin and len(words) > len(letters) else (language, [])
    stretch = rf"[\d.:%]*{_LETTER}(?:[^A-Za-z]*{_LETTER})?(?:\d[\d.:%]*)?"
    return "en", [match.span() for match in re.finditer(stretch, text)]


def script_language(text: str) -> str | None:
    """The language of the letters that are not Latin."""
    counts = Counter(unicodedata.name(char, "").partition(" ")[0] for char in re.findall(_LETTER, text))
    if not counts:
        return None
    if counts["HIRAGANA"] or counts["KATAKANA"]:
        return "ja"
    language = _SCRIPTS.get(counts.most_common(1)[0][0], UNKNOWN)
    for letters, other in _TELLTALES.get(language, []):
        if any(letter in text.lower() for letter in letters):
            return other
    return language


def _latin_language(words: list[str]) -> str | None:
    english = sum(1 if word in _ENGLISH else 0.6 * (word in _SHARED) for word in map(str.lower, words))
    # Capitals inside a sentence are names and acronyms ("Los Angeles", "UN"), and a lone letter may be a unit.
    plain = [word.lower() for index, word in enumerate(words) if word.islower() or (index == 0 and word.istitle())]
    scores = {
        code: sum(0.4 if len(word) == 1 and word.isascii() else 1 for word in plain if word in common)
        for code, common in _FOREIGN.items()
    }
    second, first = sorted(scores, key=scores.__getitem__)[-2:]
    spelling = sum(0.5 if word.isascii() else 0.9 for word in plain if re.search(_FOREIGN_SPELLING, word))
    foreign = scores[first] + spelling
    if foreign > english and foreign >= 0.9:
        return first if scores[first] >= 1.4 and scores[first] > scores[second] else UNKNOWN
    return "en" if english else None
