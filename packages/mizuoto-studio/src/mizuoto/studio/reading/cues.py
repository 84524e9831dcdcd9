"""SRT and WebVTT."""

import html
import re
from collections.abc import Collection, Iterator, Sequence

from mizuoto.core import RequestError
from mizuoto.studio.errors import brief, refusal
from mizuoto.studio.reading.document import Chapter, Passage
from mizuoto.studio.reading.names import Names, name_key

MAX_HOURS = 24

_TIME = r"(?:(\d{1,4}):)?([0-5]?\d):([0-5]?\d)(?:[.,](\d{1,6}))?"
_TIMING = re.compile(rf"{_TIME}\s*(?:-{{1,3}}|[–—])\s?>\s*{_TIME}(?:\s.*)?")
#: A line that was meant as a timing. It must not be taken for text.
_NEARLY_TIMING = re.compile(r"-?\d+:\d+\S*\s*(?:-+\s?>|→|.?\s*\d+:\d+:\d+[.,:]\d)|\S{0,20}\s*-->\s*\d+:\d")
_VOICE = re.compile(r"<v(?:\.[^\s<>]*)?\s([^<>]+)>")
_STYLE = re.compile(
    r"<rt>[^<>]*</rt>|</?(?:[biusvc]|em|strong|font|span|lang|ruby|rt)(?:[\s.][^<>]*)?>|<[\d:.]+>|\{\\[^{}]*\}|[♪♫\u2060]",
    re.IGNORECASE,
)


def looks_like_cues(lines: Sequence[str]) -> bool:
    opening = [line.strip() for line in lines[:100] if line.strip()][:2]
    return any(line.startswith("WEBVTT") or _TIMING.fullmatch(line) for line in opening)


def read_cues(lines: Sequence[str], name: str, cast: Collection[str]) -> tuple[Chapter, ...]:
    """With a cast, a cue may name its speaker as `<v Name>` or `Name:`. Without one, all are the narrator's."""
    names, passages, faults = Names(), [], []
    for number, timing, said in _cues(lines):
        try:
            span = _span(timing)
        except RequestError as error:
            faults.append((number, error))
            continue
        for speaker, text in _voices(said, cast):
            passages.append(Passage(text=text, line=number, speaker=speaker and names(speaker), span=span))
    if faults:
        raise refusal(name, faults)
    if not passages:
        hint = "A cue is a line such as 00:00:01,000 --> 00:00:03,000, with its text below."
        raise RequestError(f"{brief(name)} has no cue with text in it.", hint)
    return (Chapter("", tuple(sorted(passages, key=lambda passage: passage.span[0] if passage.span else 0))),)


def _cues(lines: Sequence[str]) -> Iterator[tuple[int, str, list[str]]]:
    """Timings mark the cues, since editors drop and double the blank lines between them."""
    texts = [line.strip().lstrip("\ufeff") for line in lines]
    is_vtt = next(filter(None, texts), "").startswith("WEBVTT")
    if is_vtt:
        _blank_comments(texts)
    timings = [index for index, text in enumerate(texts) if _TIMING.fullmatch(text) or _NEARLY_TIMING.match(text)]
    for index, following in zip(timings, [*timings[1:], None], strict=False):
        said = texts[index + 1 : following]
        if following is not None:
            _drop_identifier(said, is_vtt)
        yield index + 1, texts[index], [text for text in said if text]


def _blank_comments(texts: list[str]) -> None:
    in_comment, opens_block = False, True
    for index, text in enumerate(texts):
        if opens_block:
            in_comment = bool(re.match(r"NOTE(?:\s|$)|(?:STYLE|REGION)$", text))
        in_comment &= not _TIMING.fullmatch(text)
        opens_block = not text
        if in_comment:
            texts[index] = ""


def _drop_identifier(said: list[str], is_vtt: bool) -> None:
    """What stands just before the next timing is that cue's number or name."""
    written = [index for index, text in enumerate(said) if text]
    if not written:
        return
    last = written[-1]
    opens_block, touches_timing = last > 0 and not said[last - 1], last == len(said) - 1
    is_number = said[last].isdecimal() and (touches_timing or (opens_block and len(written) > 1))
    if is_number or (is_vtt and opens_block and touches_timing):
        del said[last]


def _span(timing: str) -> tuple[float, float]:
    if not (found := _TIMING.fullmatch(timing)):
        raise RequestError(f"The timing {brief(timing)} is malformed.", "Write it as 00:00:01,000 --> 00:00:03,000.")
    start, end = (
        3600 * int(hours) + 60 * int(minutes) + int(seconds) + float(f"0.{fraction}")
        for hours, minutes, seconds, fraction in (found.groups("0")[:4], found.groups("0")[4:])
    )
    if end < start:
        raise RequestError(f"The cue {brief(timing)} ends before it starts.", "Mend its times.")
    if end > 3600 * MAX_HOURS:
        raise RequestError(f"The cue {brief(timing)} ends after the limit of {MAX_HOURS} hours.", "Mend its times.")
    return start, end


def _voices(said: Sequence[str], cast: Collection[str]) -> Iterator[tuple[str | None, str]]:
    turns: list[tuple[str | None, list[str]]] = [(None, [])]
    for line in said:
        for index, part in enumerate(_VOICE.split(line)):
            if index % 2:
                if cast:
                    turns.append((html.unescape(part), []))
                continue
            text = html.unescape(_STYLE.sub("", re.sub(r"(?i:<br ?/?>)|\\N", " ", part))).strip()
            text = re.sub(r"^(?:[-–—](?!\d)|>>)\s*", "", text)  # the mark of a change of speaker
            label, *rest = re.split("[:：]", text, maxsplit=1)
            if rest and name_key(label) in cast:
                turns.append((label, []))
                text = rest[0]
            turns[-1][1].append(text.strip())
    for speaker, parts in turns:
        if text := "\n".join(filter(None, parts)):
            yield speaker, text
