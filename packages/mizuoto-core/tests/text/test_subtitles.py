import re
from collections import namedtuple

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mizuoto.core.errors import RequestError
from mizuoto.core.text.subtitles import subtitle_text

Timed = namedtuple("Timed", "source start end")


def written(segments, format="srt", keep=()):
    return "".join(subtitle_text([Timed(*segment) for segment in segments], format, keep))


def cues(text):
    for block in text.split("\n\n")[:-1]:
        _, times, *lines = block.split("\n")
        start, end = (
            int(h) * 3600 + int(m) * 60 + float(f"{s}.{ms}")
            for h, m, s, ms in re.findall(r"(\d+):(\d+):(\d+),(\d+)", times)
        )
        yield start, end, lines


def test_srt_and_vtt_are_written_as_players_expect():
    segments = [("It costs $5.", 0, 1.2345), ("Bye.", 3599.9996, 3601)]
    srt = "1\n00:00:00,000 --> 00:00:01,234\nIt costs $5.\n\n2\n01:00:00,000 --> 01:00:01,000\nBye.\n\n"
    assert written(segments) == srt
    assert written(segments, "vtt") == "WEBVTT\n\n" + srt.replace(",", ".")


def test_text_stays_text():
    segments = [("a <b> & c --> d\n\ne {\\an8}", 0, 1)]
    assert written(segments, "vtt").endswith("\na &lt;b&gt; &amp; c --&gt; d e {\\an8}\n\n")
    [(_, _, [line])] = cues(written(segments))
    assert not re.search(r"<b|-->|\{\\", line)
    assert line.replace("\u2060", "") == "a <b> & c --> d e {\\an8}"


def test_engine_tags_are_not_shown():
    text = written([("[sigh]", 0, 1), ("Well[sigh]then.", 1, 2)], keep=[r"\[sigh\]"])
    assert list(cues(text)) == [(1, 2, ["Well then."])]


def test_a_long_sentence_is_divided_in_time():
    found = list(cues(written([("We walked along the river until the rain fell, " * 6, 10, 30)])))
    assert len(found) > 2
    assert all(1 < end - start <= 7 for start, end, _ in found)


def test_an_unknown_format_is_refused_at_once():
    with pytest.raises(RequestError, match="srt, vtt"):
        subtitle_text([], "ass")


@settings(derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.sampled_from(["a ", "word ", "clause, ", "x" * 30, "中文", "。", "ที่นี่", "1987 "]), max_size=60),
    st.integers(1, 60),
)
def test_cues_are_short_lose_nothing_and_fill_their_segment(words, seconds):
    text = "So " + "".join(words)
    found = list(cues(written([(text, 2, 2 + seconds)])))
    assert "".join(line for _, _, lines in found for line in lines).replace(" ", "") == text.replace(" ", "")
    assert all(1 <= len(lines) <= 2 and max(map(len, lines)) <= 42 for _, _, lines in found)
    assert [start for start, _, _ in found] + [2 + seconds] == [2] + [end for _, end, _ in found]
    assert all(start < end for start, end, _ in found)


@pytest.mark.parametrize("name", ["Jan. 3", "Dr. Lee"])
def test_a_line_does_not_end_at_an_abbreviation(name):
    assert name in written([(f"She had paid for it all long before {name} came round again.", 0, 4)])
