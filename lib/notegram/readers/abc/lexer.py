"""The kernel that splits ABC music code into tokens, without regard to key, metre or voice.

The code is UTF-8 without fields. It ends in LF, which bounds every scan; NUL starts a new segment.
"""

from notegram.algorithms.deferred_jit import DeferredKernel
from notegram.array_types import ByteArray, IntArray
from notegram.errors import ReadError
from notegram.limits import MAX_NOTES
from notegram.readers.abc.layout import (
    ALTER,
    BAR_LINE,
    BROKEN_RHYTHM,
    COUNT,
    DENOMINATOR,
    END,
    GRACE_NOTE,
    IGNORED,
    INVALID_LENGTH,
    INVALID_OCTAVE,
    INVALID_SYMBOL,
    IS_TIED,
    KIND,
    MULTI_BAR_REST,
    NO_ACCIDENTAL,
    NO_PROBLEM,
    NOTE,
    NUMERATOR,
    OVERLAY,
    OVERLAY_END,
    OVERLAY_START,
    PROBLEM,
    REST,
    SEGMENT,
    START,
    STEP,
    STEP_COUNT,
    TIE,
    TUPLET,
)

MAX_TOKEN_COUNT = 2 * MAX_NOTES
# numba compiles a helper again for each literal argument, but not for a named constant.
_FIRST_INDEX, _NO_GROUP, _UNSET, _DEFAULT_FACTOR, _DEFAULT_DIVISOR = 0, 0, 0, 1, 2
_MAX_NUMBER = 999_999
_MAX_BROKEN_RHYTHM_SIGNS = 6
_MAX_CHORD_SIZE = 256
_CHORD_TOO_LARGE = f"a chord exceeds the limit of {_MAX_CHORD_SIZE} notes"
_TOO_MANY_TOKENS = f"the tune exceeds the limit of {MAX_TOKEN_COUNT:,} symbols"


def _make_class(characters: bytes) -> bytes:
    """Return a table, indexed by byte, of whether the byte is in `characters`."""
    return bytes(byte in characters for byte in range(256))


_WHITESPACE = b" \t\n\v\f\r\x1c\x1d\x1e\x1f"
# Slurs, one-letter decorations and reserved signs neither sound nor take time.
_IS_SILENT = _make_class(_WHITESPACE + b").~HIJKLMNOPQRSTUVWYhijklmnopqrstuvw`\\$#*;?@")
_IS_SILENT_IN_GROUP = _make_class(b"(<>/[]!%y")
_IS_DIGIT = _make_class(b"0123456789")
_IS_ENDING_NUMBER = _make_class(b"0123456789,-")
_IS_COLON, _IS_BAR_SIGN = _make_class(b":"), _make_class(b"|:")
_IS_COMMENT = _make_class(bytes(range(256)).replace(b"\n", b""))
_IS_CONTINUATION_BYTE = _make_class(bytes(range(0x80, 0xC0)))
_ENDS_DECORATION = _make_class(_WHITESPACE + b"!|[]:")
_ENDS_OLD_DECORATION = _make_class(_WHITESPACE + b"+|")
_ENDS_CHORD, _ENDS_GRACE_NOTES = _make_class(b'\n[]|"'), _make_class(b"\n{}|")
_ENDS_STRING = _make_class(b'\n"')
_LETTER_STEPS = bytes(35 + "CDEFGABcdefgab".find(chr(byte)) for byte in range(256))
_NOT_A_LETTER = 34
_NUL, _LF, _QUOTE, _BACKSLASH, _EXCLAMATION, _PLUS, _PERCENT, _AMPERSAND = b'\0\n"\\!+%&'
_SHARP, _FLAT, _NATURAL, _COMMA, _APOSTROPHE, _SLASH, _HYPHEN, _BAR, _COLON = b"^_=,'/-|:"
_OPEN_BRACKET, _CLOSE_BRACKET, _OPEN_BRACE, _CLOSE_BRACE, _OPEN_PAREN, _CLOSE_PAREN = b"[]{}()"
_LESS, _GREATER, _ZERO, _LOWER_F, _LOWER_X, _LOWER_Y, _LOWER_Z, _UPPER_X, _UPPER_Z = b"<>0fxyzXZ"


@DeferredKernel
def tokenize_music(code: ByteArray, tokens: IntArray) -> int:
    """Fill `tokens`, shape `(capacity, TOKEN_COLUMN_COUNT)`, from `code`; return the row count."""
    row = offset = _FIRST_INDEX
    # Inside a chord or grace notes: the first row, the kind, and the closing bracket's offset.
    group_row, group_kind, group_end = _FIRST_INDEX, NOTE, _NO_GROUP
    while offset < len(code):
        byte = code[offset]
        if group_end and offset >= group_end:
            offset = _close_group(code, group_end + 1, tokens, group_row, row, group_kind)
            group_end = _NO_GROUP
            continue
        if _IS_SILENT[byte]:
            offset += 1
            continue
        if row == len(tokens):
            raise ReadError(_TOO_MANY_TOKENS)
        tokens[row, KIND], tokens[row, START], tokens[row, PROBLEM] = IGNORED, offset, NO_PROBLEM
        end = _scan_note_or_rest(code, offset, tokens, row)
        if end == offset and not group_end:
            closing, group_kind = _find_group_end(code, offset)
            if closing:
                group_row, group_end, offset = row, closing, offset + 1
                continue
        if end == offset:
            end = _scan_decoration(code, offset, tokens, row)
        if end == offset and not group_end:
            end = _scan_symbol(code, offset, tokens, row)
        if end == offset:
            end = _skip_bytes(code, offset + 1, _IS_CONTINUATION_BYTE)
            if byte == _HYPHEN and row > group_row and tokens[row - 1, KIND] == NOTE:
                tokens[row - 1, IS_TIED] = 1
            elif not (group_end and _IS_SILENT_IN_GROUP[byte]):
                tokens[row, PROBLEM] = INVALID_SYMBOL
        tokens[row, END] = offset = end
        if tokens[row, KIND] != IGNORED or tokens[row, PROBLEM]:
            row += 1
    return row


def _skip_bytes(code: ByteArray, offset: int, is_skipped: bytes) -> int:
    while is_skipped[code[offset]]:
        offset += 1
    return offset


def _find_byte(code: ByteArray, offset: int, is_target: bytes) -> int:
    while not is_target[code[offset]]:
        offset += 1
    return offset


def _scan_number(code: ByteArray, offset: int, default: int) -> tuple[int, int]:
    """Return the number at `offset`, capped just above `_MAX_NUMBER`, and its end."""
    value = 0 if _IS_DIGIT[code[offset]] else default
    while _IS_DIGIT[code[offset]]:
        value = min(10 * value + code[offset] - _ZERO, _MAX_NUMBER + 1)
        offset += 1
    return value, offset


def _scan_length(code: ByteArray, offset: int) -> tuple[int, int, int]:
    """Return the numerator, denominator (0 if invalid) and end of a length such as `3/2`."""
    numerator, offset = _scan_number(code, offset, _DEFAULT_FACTOR)
    denominator = 1
    while code[offset] == _SLASH:
        divisor, offset = _scan_number(code, offset + 1, _DEFAULT_DIVISOR)
        denominator = min(denominator * divisor, _MAX_NUMBER + 1)
    return numerator, denominator if max(numerator, denominator) <= _MAX_NUMBER else 0, offset


def _scan_pitch(code: ByteArray, start: int) -> tuple[int, int, int]:
    """Return the step, alteration and end of the pitch at `start`; the end is `start` if none."""
    offset, alter, sign = start, NO_ACCIDENTAL, code[start]
    if sign == _NATURAL:
        offset, alter = start + 1, 0
    elif sign in (_SHARP, _FLAT):
        size = 2 if code[start + 1] == sign else 1
        offset, alter = start + size, size if sign == _SHARP else -size
    if _LETTER_STEPS[code[offset]] == _NOT_A_LETTER:
        return 0, 0, start
    step = _LETTER_STEPS[code[offset]] & 255
    offset += 1
    while code[offset] == _COMMA or code[offset] == _APOSTROPHE:
        step += -7 if code[offset] == _COMMA else 7
        offset += 1
    return step, alter, offset


def _scan_note_or_rest(code: ByteArray, start: int, tokens: IntArray, row: int) -> int:
    """Like every `_scan` function that takes a `row`: fill it, and return the end or `start`."""
    step, alter, offset = _scan_pitch(code, start)
    kind = NOTE
    if offset == start:
        if code[start] != _LOWER_Z and code[start] != _LOWER_X:
            return start
        kind, offset = REST, start + 1
    numerator, denominator, offset = _scan_length(code, offset)
    is_tied = kind == NOTE and code[offset] == _HYPHEN
    if not denominator:
        numerator, denominator, tokens[row, PROBLEM] = 1, 1, INVALID_LENGTH
    if not 0 <= step < STEP_COUNT:
        kind, tokens[row, PROBLEM] = REST, INVALID_OCTAVE
    tokens[row, KIND], tokens[row, COUNT] = kind, 1
    tokens[row, NUMERATOR], tokens[row, DENOMINATOR] = numerator, denominator
    tokens[row, STEP], tokens[row, ALTER], tokens[row, IS_TIED] = step, alter, is_tied
    return offset + is_tied


def _find_group_end(code: ByteArray, start: int) -> tuple[int, int]:
    """Return the closing offset (0 if none) and note kind of a chord or of grace notes."""
    if code[start] == _OPEN_BRACE:
        end = _find_byte(code, start + 1, _ENDS_GRACE_NOTES)
        return end if code[end] == _CLOSE_BRACE else 0, GRACE_NOTE
    if code[start] == _OPEN_BRACKET and not _IS_DIGIT[code[start + 1]]:
        end = _find_byte(code, start + 1, _ENDS_CHORD)
        while code[end] == _QUOTE:
            end = _find_byte(code, end + 1, _ENDS_STRING)
            if code[end] == _QUOTE:
                end = _find_byte(code, end + 1, _ENDS_CHORD)
        return end if code[end] == _CLOSE_BRACKET else 0, NOTE
    if code[start] == _PLUS:  # `+CEG+` is a chord of ABC 1, but `+fff+` is a decoration.
        end, note_count, f_count = start + 1, 0, 0
        pitch_end = _scan_pitch(code, end)[2]
        while pitch_end > end:
            note_count += 1
            f_count += code[end] == _LOWER_F
            end = _scan_length(code, pitch_end)[2]
            pitch_end = _scan_pitch(code, end)[2]
        if code[end] == _PLUS and note_count > 1 and f_count < end - start - 1:
            return end, NOTE
    return 0, NOTE


def _close_group(
    code: ByteArray, offset: int, tokens: IntArray, first_row: int, end_row: int, kind: int
) -> int:
    """Apply the group's kind, and the length and tie at `offset`, to its rows; return their end."""
    numerator, denominator, is_tied = 1, 1, False
    if code[offset - 1] == _CLOSE_BRACKET:
        numerator, denominator, offset = _scan_length(code, offset)
        is_tied = code[offset] == _HYPHEN
    if kind == NOTE and end_row - first_row > _MAX_CHORD_SIZE:
        raise ReadError(_CHORD_TOO_LARGE)
    for row in range(first_row, end_row):
        if kind == GRACE_NOTE:
            tokens[row, KIND] = GRACE_NOTE if tokens[row, KIND] == NOTE else IGNORED
        elif tokens[row, KIND] != IGNORED:
            tokens[row, COUNT] = end_row - row
            tokens[row, IS_TIED] |= is_tied
            if denominator:
                tokens[row, NUMERATOR] *= numerator
                tokens[row, DENOMINATOR] *= denominator
            else:
                tokens[row, PROBLEM] = INVALID_LENGTH
    return offset + is_tied


def _scan_decoration(code: ByteArray, start: int, tokens: IntArray, row: int) -> int:
    """Scan a quoted string, `!trill!` or `+trill+`."""
    if code[start] == _QUOTE:
        end = start + 1
        while not _ENDS_STRING[code[end]]:
            end += 2 if code[end] == _BACKSLASH and code[end + 1] != _LF else 1
        if code[end] == _QUOTE:
            return end + 1
        tokens[row, PROBLEM] = INVALID_SYMBOL
        return end
    if code[start] == _EXCLAMATION:  # A single `!` is a line break.
        end = _find_byte(code, start + 1, _ENDS_DECORATION)
        return end + 1 if code[end] == _EXCLAMATION else start + 1
    if code[start] == _PLUS:
        end = _find_byte(code, start + 1, _ENDS_OLD_DECORATION)
        return end + 1 if code[end] == _PLUS else start
    return start


def _scan_symbol(code: ByteArray, start: int, tokens: IntArray, row: int) -> int:
    """Scan a symbol that may stand only outside a chord or grace notes."""
    byte, end, kind = code[start], start + 1, IGNORED
    if byte in (_BAR, _COLON, _OPEN_BRACKET):
        return _scan_bar_line(code, start, tokens, row)
    if byte == _OPEN_PAREN and _IS_DIGIT[code[end]]:
        return _scan_tuplet(code, start, tokens, row)
    if byte == _OPEN_PAREN:
        kind = OVERLAY_START if code[end] == _AMPERSAND else IGNORED
        end += code[end] in (_AMPERSAND, _COMMA, _APOSTROPHE)
    elif byte == _AMPERSAND:
        kind = OVERLAY_END if code[end] == _CLOSE_PAREN else OVERLAY
    elif byte in (_LESS, _GREATER):
        while code[end] == byte:
            end += 1
        if end - start > _MAX_BROKEN_RHYTHM_SIGNS:
            tokens[row, PROBLEM] = INVALID_SYMBOL
            return end
        kind, denominator = BROKEN_RHYTHM, 1 << (end - start)
        tokens[row, NUMERATOR] = 1 if byte == _LESS else 2 * denominator - 1
        tokens[row, DENOMINATOR] = denominator
    elif byte in (_UPPER_Z, _UPPER_X, _LOWER_Y):
        kind = IGNORED if byte == _LOWER_Y else MULTI_BAR_REST
        tokens[row, COUNT], end = _scan_number(code, end, _DEFAULT_FACTOR)
    elif byte == _HYPHEN:
        kind = TIE
    elif byte == _NUL:
        kind = SEGMENT
    elif byte == _PERCENT:
        end = _skip_bytes(code, end, _IS_COMMENT)
    elif _IS_DIGIT[byte]:
        tokens[row, PROBLEM], end = INVALID_SYMBOL, _skip_bytes(code, end, _IS_DIGIT)
    else:
        return start
    tokens[row, KIND] = kind
    return end


def _scan_bar_line(code: ByteArray, start: int, tokens: IntArray, row: int) -> int:
    """Scan a bar line with its ending number, or an ending such as `[2` or `["Coda"`."""
    is_bracket = code[start] == _OPEN_BRACKET
    end = _skip_bytes(code, start + is_bracket, _IS_COLON)
    if code[end] == _BAR:
        end = _skip_bytes(code, end, _IS_BAR_SIGN)
        end = _skip_bytes(code, end + (code[end] == _CLOSE_BRACKET), _IS_COLON)
    elif is_bracket and _IS_DIGIT[code[start + 1]]:
        return _skip_bytes(code, start + 1, _IS_ENDING_NUMBER)
    elif is_bracket:
        return start + (code[start + 1] == _QUOTE)
    elif code[end] == _CLOSE_BRACKET:
        end += 1
    elif end == start + 1:
        return end
    tokens[row, KIND] = BAR_LINE
    return _skip_bytes(code, end, _IS_ENDING_NUMBER) if _IS_DIGIT[code[end]] else end


def _scan_tuplet(code: ByteArray, start: int, tokens: IntArray, row: int) -> int:
    """Scan `(p:q:r`: the next r notes take q/p of their length."""
    p, end = _scan_number(code, start + 1, _UNSET)
    q = r = 0
    if code[end] == _COLON:
        q, end = _scan_number(code, end + 1, _UNSET)
        if code[end] == _COLON:
            r, end = _scan_number(code, end + 1, _UNSET)
    if p < 2 or max(p, q, r) > _MAX_NUMBER:
        tokens[row, PROBLEM] = INVALID_SYMBOL
    else:
        tokens[row, KIND], tokens[row, COUNT] = TUPLET, r or p
        tokens[row, NUMERATOR], tokens[row, DENOMINATOR] = q, p
    return end
