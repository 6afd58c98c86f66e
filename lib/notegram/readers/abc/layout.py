"""The layout of the integer arrays that the ABC kernels read and write.

The kernels are cached with these values: increment `jit.KERNEL_CACHE_VERSION` after a change.
"""

# The columns of `tokens`. START and END are offsets in the code.
TOKEN_COLUMN_COUNT = 10
KIND, START, END, PROBLEM, NUMERATOR, DENOMINATOR, COUNT, STEP, ALTER, IS_TIED = range(
    TOKEN_COLUMN_COUNT
)
# The token kinds, with the columns that each uses.
NOTE = 0  # length as NUMERATOR / DENOMINATOR; STEP above C-1; ALTER; IS_TIED
REST = 1  # length. The COUNT of a note or rest is the number of tokens in its chord.
GRACE_NOTE = 2  # STEP, ALTER
BAR_LINE, TIE, SEGMENT, IGNORED = 3, 4, 5, 6
BROKEN_RHYTHM = 7  # the factor on the first note's length
TUPLET = 8  # (DENOMINATOR:NUMERATOR:COUNT, where NUMERATOR is 0 by default
MULTI_BAR_REST = 9  # COUNT
OVERLAY, OVERLAY_START, OVERLAY_END = 10, 11, 12
# The values of PROBLEM.
NO_PROBLEM, INVALID_SYMBOL, INVALID_LENGTH, INVALID_OCTAVE = range(4)
UNEQUAL_BROKEN_RHYTHM, MISPLACED_BROKEN_RHYTHM, REPEATED_TUPLET, REST_WITHOUT_METRE = range(4, 8)

NO_ACCIDENTAL = 9
STEP_COUNT = 12 * 7

# The columns of `staves`, which has one row per segment: a run of music code without fields.
STAFF_COLUMN_COUNT = 17
VOICE_INDEX, UNIT_TICKS, METRE_BEATS, METRE_UNIT, IS_PERCUSSION = range(5)
WRITTEN_INTERVAL, SOUNDING_INTERVAL = 5, 6  # from the pitch in the code
PROPAGATION, RESETS_ACCIDENTALS = 7, 8
PART = 9
SIGNATURE = 10  # and the next six: the alteration of each letter from C
# The values of PROPAGATION: an accidental applies to all octaves, to its own, or to one note.
PROPAGATE_PITCH, PROPAGATE_OCTAVE, PROPAGATE_NOT = range(3)
