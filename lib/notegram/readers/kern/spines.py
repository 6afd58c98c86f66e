"""The spines of a Humdrum file, and the interpretations that start, split, join and end them."""

import re
from dataclasses import dataclass, replace
from itertools import count, groupby

from notegram.errors import ReadError

MANIPULATORS = frozenset({"*^", "*v", "*x", "*+", "*-"})
LYRIC_TYPES = ("**text", "**silbe", "**lyrics")

_PART = re.compile(r"\*part([1-9][0-9]{0,2})")
_STRAND_ENDS = ("*S/fin", "*S-", "*Xstrophe")
_MAX_SPINE_COUNT = 1000


@dataclass(slots=True)
class Spine:
    """The state of one column."""

    data_type: str = ""
    """Such as `**kern`; empty until a new spine is given one."""
    part: int = 0
    """0 unless the spine is kern."""
    voice: int = 1
    end_time: int = 0
    """The end of its latest note or rest, in ticks."""
    is_percussion: bool = False
    is_alternative: bool = False
    """True in an ossia, or in another strand of a strophe than the main one."""
    signature: int | None = None


def start_spines(spines: list[Spine], tokens: list[str], part_count: int, time: int) -> int:
    """Apply exclusive interpretations, numbering new parts from the right; return the new count.

    Args:
        spines: The open spines.
        tokens: One interpretation per spine.
        part_count: The number of parts so far.
        time: The current time in ticks.
    """
    _check_spine_count(spines)
    for spine, token in zip(reversed(spines), reversed(tokens), strict=True):
        if token.startswith("**") and token != spine.data_type:
            is_kern = token == "**kern"
            part_count += is_kern
            spine.data_type, spine.part, spine.end_time = token, part_count * is_kern, time
    return part_count


def group_into_parts(spines: list[Spine], tokens: list[str]) -> dict[int, int]:
    """Apply the `*part1`, `*part2` and so on in `tokens`, if every kern spine has one.

    Returns:
        The new number of each old part number; empty if nothing was applied.
    """
    kern_tokens = [pair for pair in zip(spines, tokens, strict=True) if pair[0].part]
    matches = [(spine, match) for spine, token in kern_tokens if (match := _PART.fullmatch(token))]
    if len(matches) < len(kern_tokens):
        return {}
    new_parts = {spine.part: int(match[1]) for spine, match in matches}
    voice_counts: dict[int, int] = {}
    for spine, match in reversed(matches):
        spine.part = int(match[1])
        spine.voice = voice_counts[spine.part] = voice_counts.get(spine.part, 0) + 1
    return new_parts


def select_strands(spines: list[Spine], tokens: list[str]) -> None:
    """Apply the strand labels in `tokens`. A part's main strand is `sic`, or else its first."""
    labelled = [
        (spine, token) for spine, token in zip(spines, tokens, strict=True) if token[:3] == "*S/"
    ]
    main_labels = {spine.part: token for spine, token in labelled if token == "*S/sic"}
    for spine, token in labelled:
        is_ossia = token == "*S/ossia"
        if token not in _STRAND_ENDS:
            spine.is_alternative = is_ossia or main_labels.setdefault(spine.part, token) != token
    for spine, token in zip(spines, tokens, strict=True):
        if token in _STRAND_ENDS:
            spine.is_alternative = False


def get_lyric_parts(spines: list[Spine]) -> list[int]:
    """Return for each lyric spine the part on its left, and 0 for each other spine."""
    lyric_parts, part = [], 0
    for spine in spines:
        part = spine.part or part
        lyric_parts.append(part if spine.data_type in LYRIC_TYPES else 0)
    return lyric_parts


def apply_manipulators(spines: list[Spine], tokens: list[str]) -> list[Spine]:
    """Return the `spines` after `tokens` have split, joined, exchanged, added or ended them."""
    spines = spines.copy()
    indices = [index for index, token in enumerate(tokens) if token == "*x"]
    for left, right in zip(indices[::2], indices[1::2], strict=False):
        spines[left], spines[right] = spines[right], spines[left]
    result: list[Spine] = []
    used_voices = {(spine.part, spine.voice) for spine in spines}
    for token, pairs in groupby(zip(spines, tokens, strict=True), lambda pair: pair[1]):
        run = [spine for spine, _ in pairs]
        if token == "*v":
            result.append(_join_spines(run))
        elif token == "*^":
            result += [half for spine in run for half in _split_spine(spine, used_voices)]
        elif token == "*+":
            result += [item for spine in run for item in (spine, Spine())]
        elif token != "*-":
            result += run
    _check_spine_count(result)
    return result


def _check_spine_count(spines: list[Spine]) -> None:
    if len(spines) > _MAX_SPINE_COUNT:
        raise ReadError(f"the score exceeds the limit of {_MAX_SPINE_COUNT:,} spines")


def _join_spines(run: list[Spine]) -> Spine:
    joined = next((spine for spine in run if spine.part), run[0])
    joined.end_time = max(spine.end_time for spine in run)
    joined.is_alternative = all(spine.is_alternative for spine in run)
    return joined


def _split_spine(spine: Spine, used_voices: set[tuple[int, int]]) -> tuple[Spine, Spine]:
    voice = next(voice for voice in count(1) if (spine.part, voice) not in used_voices)
    used_voices.add((spine.part, voice))
    return spine, replace(spine, voice=voice)
