"""cstrace.h, for ctypes. The header has the contracts."""
import ctypes
import os
from ctypes import (POINTER, Structure, c_bool, c_char, c_char_p, c_int, c_int8, c_int16, c_int32,
                    c_size_t, c_ssize_t, c_uint, c_uint8, c_uint16, c_uint32, c_uint64, c_void_p)
from typing import Any

NO_TIME = 2**64 - 1
RANGE, EXCEPTION, EXCEPTION_RETURN, TIME, CYCLES, GAP, SOFTWARE, MARK = range(8)
HAS_ADDRESS, BRANCH, TAKEN, LOST = 1, 2, 4, 8


def _fields(kind: Any, names: str) -> list[tuple[str, Any]]:
    return [(name, kind) for name in names.split()]


class Error(Structure):
    _fields_ = [("code", c_int), ("message", c_char * 2048)]


class Problem(Structure):
    _fields_ = [*_fields(c_char_p, "code message"), ("unsound", c_bool)]


class Event(Structure):
    """Its pointers are numbers here, since NumPy has no other way to hold them."""
    _fields_ = [*_fields(c_uint8, "type isa"), ("flags", c_uint16), ("count", c_uint32),
                *_fields(c_uint64, "address end"), *_fields(c_size_t, "mapping name"),
                ("value", c_uint64), *_fields(c_uint32, "master channel"), ("tid", c_int32),
                ("cpu", c_int16), ("exception_level", c_int8), ("trace_id", c_uint8)]


EVENT_LAYOUT = "BBHIQQPPQII8x"  # the same for struct, less what the batch's context has


class Context(Structure):
    _fields_ = [*_fields(c_int32, "cpu trace_id pid tid exception_level"), ("comm", c_char_p)]


class Batch(Structure):
    _fields_ = [("context", POINTER(Context)), ("events", c_void_p), ("count", c_size_t)]


COLUMNS = {"address": c_uint64, "end": c_uint64, "count": c_uint16, "flags": c_uint16,
           "mapping": c_size_t, "tid": c_int32, "cpu": c_int16}


class Columns(Structure):
    _fields_ = [(name, POINTER(kind)) for name, kind in COLUMNS.items()]


class Call(Structure):
    _fields_ = [*_fields(c_char_p, "function file"), *_fields(c_int32, "pid tid"),
                ("depth", c_uint32), *_fields(c_uint64, "instructions own_instructions"),
                *_fields(c_bool, "entered returned"),
                *_fields(c_uint64, "number cycles start duration at_least at_most")]


class Symbol(Structure):
    _fields_ = [("function", c_char_p), ("offset", c_uint64), ("file", c_char_p)]


class Line(Structure):
    _fields_ = [("path", c_char_p), ("number", c_uint)]


class Instruction(Structure):
    _fields_ = [("bytes", c_void_p), ("size", c_uint), ("text", c_char_p)]


library = ctypes.CDLL(os.path.join(os.path.dirname(__file__), "libcstrace.so.0"))


def _declare(name: str, result: Any, *arguments: Any) -> None:
    function = getattr(library, "cstrace_" + name)
    function.restype, function.argtypes = result, arguments


_HANDLE, _ERROR = c_void_p, POINTER(Error)
_declare("version", c_char_p)
_declare("options_new", _HANDLE)
_declare("options_free", None, _HANDLE)
_declare("options_set", c_int, _HANDLE, c_char_p, c_char_p, _ERROR)
_declare("open", _HANDLE, c_char_p, _HANDLE, _ERROR)
_declare("close", None, _HANDLE)
_declare("problem", POINTER(Problem), _HANDLE, c_size_t)
_declare("nanoseconds", c_bool, _HANDLE, c_uint64, POINTER(c_uint64))
_declare("cursor_open", _HANDLE, _HANDLE, _HANDLE, _ERROR)
_declare("cursor_close", None, _HANDLE)
_declare("seek_instruction", c_int, _HANDLE, c_uint64, _ERROR)
_declare("next_events", c_int, _HANDLE, POINTER(POINTER(Batch)), _ERROR)
_declare("read_events", c_ssize_t, _HANDLE, c_uint, c_void_p, c_size_t, _ERROR)
_declare("read_columns", c_ssize_t, _HANDLE, POINTER(Columns), c_size_t, _ERROR)
_declare("choose_calls", c_int, _HANDLE, c_char_p, _ERROR)
_declare("next_call", c_int, _HANDLE, POINTER(POINTER(Call)), _ERROR)
_declare("symbol", POINTER(Symbol), _HANDLE, _HANDLE, c_uint64)
_declare("line", POINTER(Line), _HANDLE, _HANDLE, c_uint64)
_declare("disassemble", POINTER(Instruction), _HANDLE, _HANDLE, c_uint64, c_int)


def text(raw: bytes) -> str:
    """Text from the input may hold any bytes."""
    return raw.decode(errors="backslashreplace")
