"""How many partitions a step gets, and which items go to each."""

import heapq
import math
from collections.abc import Sequence

MIN_NOTES_PER_PARTITION = 100_000
"""Below this size, a further Python worker costs more to start than it saves."""
MAX_NOTES_PER_PARTITION = 5_000_000
"""Bounds the memory of a task, and the work that a retry repeats."""
NOTES_PER_SHUFFLE_BLOCK = 10_000
"""A shuffle between two stages of n tasks has n² blocks, each with a fixed cost."""


def estimate_local_partition_count(note_count: float, core_count: int) -> int:
    """Return the partition count for `note_count` notes on one machine with `core_count` cores.

    >>> [estimate_local_partition_count(notes, 4) for notes in (0, 250_000, 10**6, 10**8)]
    [1, 3, 4, 20]
    """
    busy_core_count = min(core_count, math.ceil(note_count / MIN_NOTES_PER_PARTITION) or 1)
    tasks_per_core = math.ceil(note_count / core_count / MAX_NOTES_PER_PARTITION) or 1
    return busy_core_count * tasks_per_core


def estimate_cluster_partition_count(note_count: float) -> int:
    """Return the partition count for `note_count` notes on a cluster of any size.

    A cluster's core count is unknown while executors register, and dynamic allocation derives it
    from the task count. So both the number and the size of tasks grow as the square root of
    `note_count`, within the bounds on a partition's size.

    >>> [estimate_cluster_partition_count(10**exponent) for exponent in range(4, 11)]
    [1, 1, 10, 32, 100, 317, 2000]
    """
    notes_per_partition = math.sqrt(note_count * NOTES_PER_SHUFFLE_BLOCK)
    notes_per_partition = max(notes_per_partition, MIN_NOTES_PER_PARTITION)
    return math.ceil(note_count / min(notes_per_partition, MAX_NOTES_PER_PARTITION)) or 1


def balance_partitions[Item](
    items: Sequence[Item], sizes: Sequence[float], max_partition_count: int
) -> list[list[Item]]:
    """Assign each item, largest first, to the smallest partition. Items keep their order.

    >>> balance_partitions("abcde", [1, 1, 9, 4, 3], 2)
    [['c'], ['a', 'b', 'd', 'e']]
    """
    partitions: list[list[int]] = [[] for _ in range(min(max_partition_count, len(items)))]
    loads = [(0.0, 0, index) for index in range(len(partitions))]
    for item_index in sorted(range(len(items)), key=lambda index: -sizes[index]):
        total_size, item_count, partition_index = loads[0]
        partitions[partition_index].append(item_index)
        heapq.heapreplace(loads, (total_size + sizes[item_index], item_count + 1, partition_index))
    return [[items[index] for index in sorted(partition)] for partition in partitions]
