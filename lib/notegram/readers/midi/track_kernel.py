"""The kernel that decodes the events of one MIDI track into arrays."""

from notegram.algorithms.deferred_jit import DeferredKernel
from notegram.array_types import ByteArray, IntArray

# The columns of `notes`. SOURCE is 16 * track index + channel; times are in file ticks.
# NEXT_OPEN links the open notes of one channel and pitch into a queue.
NOTE_COLUMN_COUNT = 5
SOURCE, PITCH, ONSET, END, NEXT_OPEN = range(NOTE_COLUMN_COUNT)
# The columns of `events`. KIND is a meta event's type, or else the event's status byte.
EVENT_COLUMN_COUNT = 4
TICK, KIND, DATA_START, DATA_END = range(EVENT_COLUMN_COUNT)
# The elements of `state`. OFFSET is that of the current event.
STATE_SIZE = 5
NOTE_COUNT, EVENT_COUNT, OFFSET, UNTERMINATED_COUNT, INVALID_PITCH_COUNT = range(STATE_SIZE)
# The results of `decode_track`.
OK, TRUNCATED_EVENT, MISSING_STATUS, INVALID_STATUS, BUFFER_FULL = range(5)

CHANNEL_COUNT = 16
QUEUE_COUNT = CHANNEL_COUNT * 128
NOTE_ON, AFTERTOUCH, CONTROL_CHANGE, PROGRAM_CHANGE, PITCH_BEND = 0x90, 0xA0, 0xB0, 0xC0, 0xE0
SYSTEM_EXCLUSIVE, ESCAPE, META = 0xF0, 0xF7, 0xFF
_END_OF_TRACK = 0x2F
_BANK_SELECT, _ALL_SOUND_OFF, _ALL_NOTES_OFF = 0, 120, 123
_HEAD, _TAIL = range(2)
_OPEN = -1


@DeferredKernel
def decode_track(
    data: ByteArray,
    end: int,
    track_index: int,
    notes: IntArray,
    events: IntArray,
    queues: IntArray,
    state: IntArray,
) -> int:
    """Append a track's notes and other relevant events, and return `OK` or what stopped it.

    Args:
        data: The file, shape `(byte_count,)`.
        end: The offset at which the track ends. It starts at `state[OFFSET]`.
        track_index: The track's index in the file.
        notes: Output, shape `(capacity, NOTE_COLUMN_COUNT)`.
        events: Output for meta, system exclusive, program change and bank select events, shape
            `(capacity, EVENT_COLUMN_COUNT)`.
        queues: The first and last open note of each channel and pitch, as index + 1, shape
            `(QUEUE_COUNT, 2)`. Every queue is empty before and after the call.
        state: Shape `(STATE_SIZE,)`.
    """
    first_note = state[NOTE_COUNT]
    offset, tick, status, result = state[OFFSET], 0, 0, OK
    while offset < end:
        state[OFFSET] = offset
        if state[NOTE_COUNT] == len(notes) or state[EVENT_COUNT] == len(events):
            return BUFFER_FULL
        delta, offset = _read_quantity(data, offset, end)
        if offset >= end:
            result = TRUNCATED_EVENT
            break
        tick += delta
        kind = data[offset] & 255
        if kind >= SYSTEM_EXCLUSIVE:
            if kind != META and kind != SYSTEM_EXCLUSIVE and kind != ESCAPE:
                result = INVALID_STATUS
                break
            if kind == META and offset + 1 < end:
                offset += 1
                kind = data[offset] & 127
                if kind == _END_OF_TRACK:
                    break
            size, start = _read_quantity(data, offset + 1, end)
        else:
            if kind > 127:
                status = kind
                offset += 1
            elif not status:
                result = MISSING_STATUS
                break
            kind, start = status, offset
            size = 1 if PROGRAM_CHANGE <= status < PITCH_BEND else 2
        offset = start + size
        if offset > end:
            result = TRUNCATED_EVENT
            break

        command, channel = kind & 0xF0, kind & 15
        if 0x80 <= kind < AFTERTOUCH:
            key = channel * 128 + data[start]
            if data[start] > 127:
                state[INVALID_PITCH_COUNT] += 1
            elif command == NOTE_ON and data[start + 1]:
                _open_note(notes, queues, state, track_index, key, tick)
            else:
                _close_note(notes, queues, key, tick)
        elif command == CONTROL_CHANGE and data[start] != _BANK_SELECT:
            if data[start] == _ALL_NOTES_OFF or data[start] == _ALL_SOUND_OFF:
                for key in range(channel * 128, channel * 128 + 128):
                    while queues[key, _HEAD]:
                        _close_note(notes, queues, key, tick)
        elif kind < 0x80 or command in (CONTROL_CHANGE, PROGRAM_CHANGE, SYSTEM_EXCLUSIVE):
            row = state[EVENT_COUNT]
            events[row, TICK], events[row, KIND] = tick, kind
            events[row, DATA_START], events[row, DATA_END] = start, offset
            state[EVENT_COUNT] += 1

    for row in range(first_note, state[NOTE_COUNT]):
        if notes[row, END] == _OPEN:
            _close_note(notes, queues, (notes[row, SOURCE] & 15) * 128 + notes[row, PITCH], tick)
            state[UNTERMINATED_COUNT] += 1
    return result


def _read_quantity(data: ByteArray, start: int, end: int) -> tuple[int, int]:
    """Return a variable-length quantity and the offset after it, which exceeds `end` if invalid."""
    value = 0
    for offset in range(start, min(start + 4, end)):
        value = value << 7 | data[offset] & 127
        if data[offset] < 128:
            return value, offset + 1
    return 0, end + 1


def _open_note(
    notes: IntArray, queues: IntArray, state: IntArray, track_index: int, key: int, tick: int
) -> None:
    row = state[NOTE_COUNT]
    state[NOTE_COUNT] = row + 1
    notes[row, SOURCE], notes[row, PITCH] = track_index * CHANNEL_COUNT + (key >> 7), key & 127
    notes[row, ONSET], notes[row, END], notes[row, NEXT_OPEN] = tick, _OPEN, 0
    if queues[key, _HEAD]:
        notes[queues[key, _TAIL] - 1, NEXT_OPEN] = row + 1
    else:
        queues[key, _HEAD] = row + 1
    queues[key, _TAIL] = row + 1


def _close_note(notes: IntArray, queues: IntArray, key: int, tick: int) -> None:
    """End the oldest open note of `key` (128 * channel + pitch), if there is one."""
    row = queues[key, _HEAD] - 1
    if row >= 0:
        notes[row, END] = tick
        queues[key, _HEAD] = notes[row, NEXT_OPEN]
