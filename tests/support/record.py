"""Reads the virtual board's record of what truly ran."""
import mmap
import struct
from collections import namedtuple

from support.paths import join

SLICE = struct.Struct("<IIIIQQQ")  # tests/virtual-board/plugin/record.c writes it
RUN = struct.Struct("<QQ")

# `tid` is the context ID, `el` the exception level, `traced` whether the CPU's ETM let it pass
# its filters, and `time` the generic counter near its start.
Slice = namedtuple("Slice", "cpu traced tid el time instructions run_count offset")


class Record:
    """Slices of execution, in an order that is right for each thread and for each CPU.

    The methods select with any of Slice's fields, as in `record.runs(tid=412, el=0)`.
    """

    def __init__(self, path):
        with open(path, "rb") as file:
            empty = not file.read(1)
            self.data = b"" if empty else mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        self.all_slices = []
        offset = 0
        while offset < len(self.data):
            piece = Slice(*SLICE.unpack_from(self.data, offset), offset + SLICE.size)
            self.all_slices.append(piece)
            offset = piece.offset + piece.run_count * RUN.size

    def slices(self, **wanted):
        return [piece for piece in self.all_slices
                if all(getattr(piece, field) == value for field, value in wanted.items())]

    def threads(self, **wanted):
        """Thread IDs, in the order of their first appearance."""
        return list(dict.fromkeys(piece.tid for piece in self.slices(**wanted)))

    def instructions(self, **wanted):
        return sum(piece.instructions for piece in self.slices(**wanted))

    def runs_in(self, piece):
        return RUN.iter_unpack(self.data[piece.offset:piece.offset + piece.run_count * RUN.size])

    def runs(self, **wanted):
        """Joined (start, end) pairs, to compare with paths.runs_of(events)."""
        return join(run for piece in self.slices(**wanted) for run in self.runs_in(piece))

    def addresses(self, **wanted):
        """One for each instruction, to compare with `cs-decode -F addr`."""
        return [address for start, end in self.runs(**wanted) for address in range(start, end, 4)]
