"""Corrects `<backup>` and `<forward>` in a bar whose tuplets have rounded durations."""

from math import gcd

from notegram.readers.musicxml.durations import BAR_RESTART, JUMP, NOTE, REST

_MIN_JUMP_DIVISOR = 32
"""No real jump is shorter than a quarter note divided by this."""


def correct_jumps(
    kinds: list[int], durations: list[int], errors: list[int], division: int, resolution: int
) -> list[int]:
    """Return `durations` with the stored distance of each jump replaced by the exact one.

    Args:
        kinds: The kind of each event of one bar.
        durations: The exact ticks of each note, and the stored ticks of each jump.
        errors: The stored ticks of each note minus its exact ticks.
        division: The ticks of one `<duration>` unit.
        resolution: Ticks per quarter note.
    """
    bar, position, corrected = _RoundedBar(division, resolution), 0, []
    for kind, ticks, error in zip(kinds, durations, errors, strict=True):
        if kind in (NOTE, REST):
            bar.add_note(position, ticks, error)
            position += ticks
        elif kind == JUMP:
            ticks = bar.resolve_jump(position, ticks) - position
            position = max(position + ticks, 0)
        elif kind == BAR_RESTART:
            bar, position = _RoundedBar(division, resolution), 0
        corrected.append(ticks)
    return corrected


class _RoundedBar:
    """Maps stored to exact times. Editors jump by either rounded sums or rounded exact times."""

    def __init__(self, division: int, resolution: int) -> None:
        self._division = division
        self._resolution = resolution
        self._drift = 0  # stored time minus exact time
        self._exact_by_stored_time = {0: 0}
        self._exact_by_division = {0: 0}

    def add_note(self, onset: int, length: int, rounding_error: int) -> None:
        self._record_time(onset)
        self._drift += rounding_error
        self._record_time(onset + length)

    def _record_time(self, exact_time: int) -> None:
        self._exact_by_stored_time[exact_time + self._drift] = exact_time
        self._exact_by_division[exact_time // self._division] = exact_time

    def resolve_jump(self, position: int, distance: int) -> int:
        """Return the exact time after moving `distance` stored ticks from `position`."""
        self._record_time(position)
        stored = position + self._drift + distance
        if self._is_compensation(distance):
            self._drift += distance
            self._record_time(position)
            return position
        target = self._exact_by_stored_time.get(stored)
        if target is None:
            candidates = [*self._find_times_near(position + distance), position + distance, stored]
            target = max(candidates, key=lambda time: gcd(time, self._resolution * 4))
            target = next(iter(self._find_times_near(target)), target)
            self._drift = 0
        else:
            self._drift = stored - target
        return target

    def _is_compensation(self, distance: int) -> bool:
        """Return whether a jump only makes up for rounding, as MuseScore 2 and 3 write them."""
        cancels_drift = abs(self._drift + distance) < min(abs(self._drift), self._division)
        return cancels_drift or abs(distance) * _MIN_JUMP_DIVISOR < self._resolution

    def _find_times_near(self, time: int) -> list[int]:
        """Return the recorded times within one division of `time`, nearest first."""
        division_index = time // self._division
        known = (self._exact_by_division.get(division_index + offset) for offset in (-1, 0, 1))
        near = [
            candidate
            for candidate in known
            if candidate is not None and abs(candidate - time) < self._division
        ]
        return sorted(near, key=lambda exact_time: abs(exact_time - time))
