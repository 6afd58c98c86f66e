"""The instrument family of a part, from its name or its General MIDI program."""

import re
import unicodedata
from functools import lru_cache

# In order of precedence: "bass clarinet" is a reed and "corno inglese" is not a horn.
_NAME_PATTERNS = {
    "bassoon": r"bassoon|basson|fagot|\b(bsn|fag|fg)\b",
    "reed": r"obo[ei]|hautbois|[ck]larinet|english|anglais|ingles|englisch|sax|\b(ob|cl|kl)\b",
    "flute": r"flute|flaut|flote|piccol|recorder|\b(fl|picc)\b",
    "brass": r"horn|trump|tromb|tromp|tuba|posaune|cornet|\b(cor|cors|corn[oi]|hn|tpt|tbn)\b",
    "percussion": r"timp|pauke|timbale|drum|percuss",
    "low strings": r"cell[oie]|([ck]ontr[ae]|double) ?bass|violone|continuo|\b(vc|vlc|cb)\b",
    "viola": r"viol[ae]s?\b|bratsche|\bvla\b",
    "violin": r"violin|violon|geige|fiddle|\b(vln|vl|vn)\b",
    "keyboard": r"piano|klavier|harp|cembal|organ|orgel|guitar|keyboard|accomp|\bpno\b",
    "melody": r"melod|vocal|voice|voix|\bvoce|stimme|gesang|sopran|\b(lead|chant|canto)\b",
}
_PROGRAM_RANGES = {
    # Program 0, a piano, is omitted: it is also the default of a part without an instrument.
    "keyboard": [range(1, 8), range(16, 21), range(24, 29), range(46, 47)],
    "low strings": [range(32, 40), range(42, 44)],
    "violin": [range(40, 41)],
    "viola": [range(41, 42)],
    "percussion": [range(47, 48), range(112, 120)],
    "brass": [range(56, 62)],
    "reed": [range(64, 70), range(71, 72)],
    "bassoon": [range(70, 71)],
    "flute": [range(72, 76)],
}
_FAMILY_BY_PROGRAM = {
    program: family
    for family, ranges in _PROGRAM_RANGES.items()
    for programs in ranges
    for program in programs
}
FAMILIES = ("unknown", *_NAME_PATTERNS)


@lru_cache(maxsize=4096)
def classify_part(name: str | None, program: int | None) -> int:
    """Return an index into `FAMILIES`. The `name` takes precedence over the `program`.

    >>> [FAMILIES[classify_part(*part)] for part in [("Flöte 2", 0), ("Track 3", 42), (None, 0)]]
    ['flute', 'low strings', 'unknown']
    """
    text = unicodedata.normalize("NFKD", name or "").encode("ascii", "ignore").decode().lower()
    for family, pattern in _NAME_PATTERNS.items():
        if re.search(pattern, text):
            return FAMILIES.index(family)
    return FAMILIES.index(_FAMILY_BY_PROGRAM.get(program or 0, "unknown"))
