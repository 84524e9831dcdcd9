"""Text that is still arriving, read on a thread of its own so that waiting for it never holds audio back."""

import threading
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from mizuoto.core.errors import RequestError, quoted
from mizuoto.core.planning.plan import PlannedSegment
from mizuoto.core.planning.segments import check_unicode, plan_segments
from mizuoto.core.services.jobs import Ticket
from mizuoto.core.text.segment import Pause, TextRules, segment_text

_SEGMENTS_AHEAD = 64
#: An engine that waits for text serves nobody else, so it waits this long for a piece, and for a segment's pieces.
_PIECE_SECONDS, _SEGMENT_SECONDS = 2.0, 10.0
_LONGEST_PAUSE_TAG = 40


class LiveText:
    """One segment's pieces, for an engine with `stream_text_input`. Each iteration starts from the first."""

    def __init__(self, ticket: Ticket, first: str) -> None:
        self._ticket = ticket
        self._pieces = [first]
        self._ended = False
        self._changed = threading.Condition()

    @property
    def text(self) -> str:
        return "".join(self._pieces)

    def add(self, piece: str) -> bool:
        """False once the segment has ended."""
        with self._changed:
            if not self._ended:
                self._pieces.append(piece)
                self._changed.notify()
            return not self._ended

    def end(self) -> None:
        with self._changed:
            self._ended = True
            self._changed.notify()

    def __iter__(self) -> Iterator[str]:
        given, waited = 0, 0.0
        while True:
            start = time.monotonic()
            patience = min(_PIECE_SECONDS, _SEGMENT_SECONDS - waited)
            with self._changed:
                while given == len(self._pieces) and not self._ended:
                    self._changed.wait(0.05)
                    self._ended |= self._ticket.cancelled or time.monotonic() - start > patience
                if given == len(self._pieces):
                    return
            waited += time.monotonic() - start
            yield self._pieces[given]
            given += 1


@dataclass(frozen=True)
class Arrival:
    segment: PlannedSegment
    live: LiveText | None = None


@dataclass(frozen=True)
class EndOfText:
    silence_after: float


class Feeder:
    """Puts arrivals in the ticket's inbox, and then the end of the text or whatever the iterable raised."""

    def __init__(self, pieces: Iterable[str], rules: TextRules, gap: float, *, as_it_arrives: bool) -> None:
        self._pieces = pieces
        self._rules = rules
        self._gap = gap
        self._as_it_arrives = as_it_arrives
        self._room = threading.Semaphore(_SEGMENTS_AHEAD)

    def start(self, ticket: Ticket) -> None:
        threading.Thread(target=self._feed, args=[ticket], name="mizuoto:text", daemon=True).start()

    def segment_spoken(self) -> None:
        self._room.release()

    def _feed(self, ticket: Ticket) -> None:
        try:
            silence_after = 0.0
            for item in self._live(ticket) if self._as_it_arrives else self._gathered(ticket):
                if not isinstance(item, Arrival):
                    silence_after = item
                    continue
                while not self._room.acquire(timeout=0.1):
                    if ticket.cancelled:
                        return
                ticket.inbox.put(item)
            ticket.inbox.put(EndOfText(silence_after))
        except BaseException as error:
            ticket.inbox.put(error)

    def _read(self, ticket: Ticket) -> Iterator[str]:
        for piece in self._pieces:
            if ticket.cancelled:
                return
            yield checked_piece(piece)

    def _gathered(self, ticket: Ticket) -> Iterator[Arrival | float]:
        for item in plan_segments(self._read(ticket), self._rules, self._gap):
            yield Arrival(item) if isinstance(item, PlannedSegment) else item

    def _live(self, ticket: Ticket) -> Iterator[Arrival | float]:
        live, pause, budget = None, 0.0, self._rules.max_chars
        for item in _with_pauses(self._read(ticket), self._rules):
            if isinstance(item, Pause):
                pause += item.seconds
                if live:
                    live.end()
                continue
            for piece in (item[start : start + budget] for start in range(0, len(item), budget)):
                if live and len(text := live.text) + len(piece) > budget // 2:
                    at_a_space = text[-1].isspace() or piece[0].isspace()
                    if len(text) + len(piece) > budget or (at_a_space and text.rstrip()[-1] in ".!?"):
                        live.end()
                if not (live and live.add(piece)) and piece.strip():
                    live = LiveText(ticket, piece)
                    yield Arrival(PlannedSegment(text="", source="", silence_before=pause), live)
                    pause = 0.0
        if live:
            live.end()
        yield pause


def checked_piece(piece: object) -> str:
    if not isinstance(piece, str):
        raise RequestError(f"A piece of text cannot be {quoted(piece)}.", "Give strings.")
    return check_unicode(piece)


def _with_pauses(pieces: Iterable[str], rules: TextRules) -> Iterator[str | Pause]:
    """The pieces as they come. Only what may yet turn out to be a pause tag is held back."""
    held = ""
    for piece in pieces:
        held += piece
        while held:
            before, bracket, rest = held.partition("[")
            yield before
            inside, closed, after = rest.partition("]")
            held = bracket + rest
            if len(inside) > _LONGEST_PAUSE_TAG or "[" in inside:
                yield bracket
                held = rest
            elif closed:
                tag, held = f"[{inside}]", after
                first = next(segment_text(tag, rules), None)
                yield first if isinstance(first, Pause) else tag
            else:
                break
    yield held
