"""The iterators over a recording."""
import contextlib
import ctypes
import functools
import struct
from collections.abc import Iterator
from typing import cast

from . import _native as native
from ._items import Call, Context, Event, ExceptionTaken, Gap, Instruction, Range
from ._native import library, text
from ._recording import (Error, ErrorCode, Line, Option, Problem, Recording, Symbol, Value,
                         c_string, checked, native_options)

INPUT_OPTIONS = {"elf", "vmlinux", "dump", "maps", "kallsyms", "symfs", "board", "set", "core",
                 "wrap_at"}
ISAS = ("A64", "A32", "T32")
TAKEN = {0: None, native.BRANCH: False, native.BRANCH | native.TAKEN: True}
BATCH_EVENTS = 1 << 14
COLUMN_ROWS = 1 << 17


def _known(number: int) -> int | None:
    return None if number in (-1, native.NO_TIME) else number


def _context_of(own: native.Context) -> Context:
    return Context(_known(own.cpu), own.trace_id, _known(own.pid), _known(own.tid),
                   _known(own.exception_level), own.comm and text(own.comm))


class Trace:
    """An open recording. Each iterator takes options that select, in place of the same of open().

    Any number of them can be in use at once. When one ends, each new problem gives a TraceWarning.
    """

    def __init__(self, path: Value, /, **options: Option) -> None:
        options = {name: list(value) if isinstance(value, Iterator) else value
                   for name, value in options.items()}
        self._recording = Recording(path, options)
        self._selection = {name: value for name, value in options.items()
                           if name not in INPUT_OPTIONS}

    def __enter__(self) -> "Trace":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._recording.close()

    @property
    def problems(self) -> list[Problem]:
        """Those found so far. Most are found when an iterator ends."""
        return self._recording.problems()

    @contextlib.contextmanager
    def _cursor(self, selection: dict[str, Option], first: int = 1) -> Iterator[int]:
        if not 0 < first < 2**64:
            raise Error(ErrorCode.MISUSED, "instructions are numbered from 1")
        with native_options(self._selection | selection) as options, self._recording as handle:
            cursor = checked(library.cstrace_cursor_open, handle, options)
        try:
            if first > 1:
                with self._recording:
                    checked(library.cstrace_seek_instruction, cursor, first)
            yield cursor
            self._recording.warn_of_new_problems()
        finally:
            self._recording.close_cursor(cursor)

    def _next_batch(self, cursor: int) -> tuple[Context, bytes] | None:
        batch = ctypes.POINTER(native.Batch)()
        with self._recording:
            if not checked(library.cstrace_next_events, cursor, batch):
                return None
            size = batch[0].count * ctypes.sizeof(native.Event)
            return _context_of(batch[0].context[0]), ctypes.string_at(batch[0].events, size)

    def _events(self, types: set[int], first: int, selection: dict[str, Option]) -> Iterator[Event]:
        recording, number, wants_ranges = self._recording, first, native.RANGE in types
        times: dict[tuple[int | None, int], int] = {}
        with self._cursor(selection, first) as cursor:
            while batch := self._next_batch(cursor):
                context, events = batch
                time = times.get(context[:2])
                for (kind, isa, flags, count, address, end, mapping, name, value, _,
                     _) in struct.iter_unpack(native.EVENT_LAYOUT, events):
                    if kind == native.RANGE:
                        if wants_ranges:
                            yield Range(recording, mapping, context, time, address, number, end,
                                        count, TAKEN[flags & ~native.HAS_ADDRESS], ISAS[isa])
                            number += count
                    elif kind == native.TIME:
                        time = times[context[:2]] = recording.time(value)
                    elif kind in types:
                        place = (recording, mapping, context, time,
                                 address if flags & native.HAS_ADDRESS else None)
                        word = text(ctypes.string_at(name))
                        yield (ExceptionTaken(*place, word, value) if kind == native.EXCEPTION
                               else Gap(*place, word, count, bool(flags & native.LOST)))

    def events(self, *, first: int = 1, **selection: Option) -> Iterator[Event]:
        """Ranges, exceptions and gaps in their order, from instruction number `first` on."""
        return self._events({native.RANGE, native.EXCEPTION, native.GAP}, first, selection)

    def ranges(self, *, first: int = 1, **selection: Option) -> Iterator[Range]:
        return cast(Iterator[Range], self._events({native.RANGE}, first, selection))

    def exceptions(self, **selection: Option) -> Iterator[ExceptionTaken]:
        return cast(Iterator[ExceptionTaken], self._events({native.EXCEPTION}, 1, selection))

    def gaps(self, **selection: Option) -> Iterator[Gap]:
        return cast(Iterator[Gap], self._events({native.GAP}, 1, selection))

    def instructions(self, *, first: int = 1, **selection: Option) -> Iterator[Instruction]:
        disassemble = functools.lru_cache(1 << 16)(self._recording.disassemble)
        for run in self.ranges(first=first, **selection):
            listed = disassemble(run._mapping, run.address, run.end, ISAS.index(run.isa))
            for i, (address, opcode, assembly) in enumerate(listed):
                yield Instruction(self._recording, run._mapping, run.context, run.time, address,
                                  run.number + i, opcode, assembly,
                                  run.taken if i == run.count - 1 else None)

    def calls(self, name: str | None = None, **selection: Option) -> Iterator[Call]:
        """Each call of `name`, or of any function, as it ends: a callee before its caller."""
        found = ctypes.POINTER(native.Call)()
        with self._cursor(selection) as cursor:
            if name is not None:
                with self._recording:
                    checked(library.cstrace_choose_calls, cursor, c_string(name))
            while True:
                with self._recording:
                    if not checked(library.cstrace_next_call, cursor, found):
                        return
                    own = found[0]
                    call = Call(text(own.function), own.number or None, text(own.file),
                                _known(own.pid), _known(own.tid), own.depth, own.instructions,
                                own.own_instructions, own.entered, own.returned, own.cycles or None,
                                _known(own.start), _known(own.duration), _known(own.at_least),
                                _known(own.at_most))
                yield call

    def batches(self, *, only_ranges: bool = True, first: int = 1,
                **selection: Option) -> Iterator[memoryview]:
        """Arrays of struct cstrace_event, for numpy.frombuffer(batch, cstrace.EVENT_FIELDS).

        Each has memory of its own, which lasts as long as it is referred to.
        """
        types = 1 << native.RANGE if only_ranges else ~0
        with self._cursor(selection, first) as cursor:
            while True:
                events = (native.Event * BATCH_EVENTS)()
                with self._recording:
                    count = checked(library.cstrace_read_events, cursor, types, events, len(events))
                if not count:
                    return
                yield memoryview(events)[:count]

    def columns(self, *names: str, first: int = 1,
                **selection: Option) -> Iterator[tuple[memoryview, ...]]:
        """Batches of ranges, as an array for each name, for numpy.asarray. It is the quickest way.

        Each has memory of its own, which lasts as long as it is referred to.
        """
        if not names or not set(names) <= native.COLUMNS.keys():
            raise Error(ErrorCode.MISUSED, "name some of the columns " + ", ".join(native.COLUMNS))
        with self._cursor(selection, first) as cursor:
            while True:
                arrays = {name: (native.COLUMNS[name] * COLUMN_ROWS)() for name in names}
                with self._recording:
                    count = checked(library.cstrace_read_columns, cursor, native.Columns(**arrays),
                                    COLUMN_ROWS)
                if not count:
                    return
                yield tuple(memoryview(arrays[name])[:count] for name in names)

    def symbol(self, mapping: int, address: int) -> Symbol | None:
        """For a row of a batch. `mapping` must be one that this trace has given."""
        return self._recording.symbol(int(mapping), int(address))

    def line(self, mapping: int, address: int) -> Line | None:
        """For a row of a batch. `mapping` must be one that this trace has given."""
        return self._recording.line(int(mapping), int(address))
