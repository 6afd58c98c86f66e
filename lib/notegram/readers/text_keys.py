"""Keys as ABC and kern write them: a tonic and a three-letter abbreviation of the mode."""

ORDER_OF_SHARPS = "FCGDAEB"

MODES = {
    "maj": ("major", 0),
    "ion": ("major", 0),
    "min": ("minor", -3),
    "aeo": ("minor", -3),
    "dor": ("dorian", -2),
    "phr": ("phrygian", -4),
    "lyd": ("lydian", 1),
    "mix": ("mixolydian", -1),
    "loc": ("locrian", -5),
}
"""Each mode's name, and its signature's offset in fifths from the major on the same tonic."""


def get_signature_and_mode(tonic: str, alter: int, abbreviation: str) -> tuple[int, str]:
    """Return a key's number of sharps (negative for flats) and the name of its mode.

    >>> get_signature_and_mode("b", -1, "dor")
    (-4, 'dorian')

    Args:
        tonic: The tonic's letter, in either case.
        alter: The tonic's alteration in semitones.
        abbreviation: A key of `MODES`.
    """
    mode, offset = MODES[abbreviation]
    return ORDER_OF_SHARPS.index(tonic.upper()) - 1 + 7 * alter + offset, mode
