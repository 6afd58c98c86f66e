"""The total entropy of each context's targets, in bits: as observed, and under permutation.

Permuting a parent's targets among its child contexts gives a random contingency table with fixed
margins. Its expectation and its samples depend only on the margins, not on individual tokens.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from notegram.algorithms.hash_table import mix_hash
from notegram.algorithms.hypergeometric import (
    MAX_DEGREE,
    NEWTON_COEFFICIENTS,
    add_mean_x_log_x,
    compute_x_log_x,
    sample_hypergeometric,
)
from notegram.algorithms.jit import compile_inline, compile_kernel, to_int64
from notegram.array_types import FloatArray, IntArray

UNITS_PER_BIT = 2**26
"""The scale of sums of bits. As integers, they do not depend on the order of addition."""


class ContextIndex(NamedTuple):
    """Count rows that are sorted by parent, then context, then target."""

    context_offsets: IntArray
    """Shape (parents + 1,): the range of each parent's contexts."""
    ngram_offsets: IntArray
    """Shape (contexts + 1,): the range of each context's n-grams."""
    row_offsets: IntArray
    """Shape (n-grams + 1,): the range of each n-gram's rows."""
    target_ranks: IntArray
    """Shape (n-grams,): the rank of each target among the targets of its parent."""
    blocks: IntArray
    """Shape (rows,): the block in which a row was counted."""
    counts: FloatArray
    """Shape (rows,)."""


def compute_replicate_bits(
    index: ContextIndex, parent_groups: IntArray, block_weights: FloatArray
) -> tuple[IntArray, FloatArray]:
    """Return the observed bits, and their exact mean over all permutations, in each replicate.

    Args:
        index: The counts.
        parent_groups: Shape (parents,), the group of each parent.
        block_weights: Shape (blocks, replicates): 1 where a replicate has a block, otherwise 0.
            Replicate 0 must have all blocks.

    Returns:
        Shape (groups, 3, replicates): the tokens, and the observed and expected fixed-point bits.
        Shape (3, contexts): the same for each context in replicate 0, in floating point.
    """
    replicate_count = block_weights.shape[1]
    group_sums = np.zeros((parent_groups.max() + 1, 3, replicate_count), np.int64)
    context_values = np.zeros((3, len(index.ngram_offsets) - 1))
    sizes = np.empty((np.diff(index.context_offsets).max(), replicate_count))
    target_counts = np.empty((index.target_ranks.max() + 1, replicate_count))
    _sum_parents(
        index, parent_groups, block_weights, group_sums, context_values, sizes, target_counts
    )
    return group_sums, context_values


@compile_kernel
def _sum_parents(
    index: ContextIndex,
    parent_groups: IntArray,
    block_weights: FloatArray,
    group_sums: IntArray,
    context_values: FloatArray,
    sizes: FloatArray,
    target_counts: FloatArray,
) -> None:
    """Fill the results of `compute_replicate_bits`. The inner loops run over the replicates.

    `sizes` and `target_counts` are scratch space for the margins of one parent.
    """
    replicate_count = block_weights.shape[1]
    bits, populations = np.empty(replicate_count), np.empty(replicate_count)
    buffer, power_sums = (
        np.empty((5, replicate_count)),
        np.empty((2, MAX_DEGREE + 1, replicate_count)),
    )
    for parent in range(len(parent_groups)):
        sums = group_sums[parent_groups[parent]]
        start, end = index.context_offsets[parent], index.context_offsets[parent + 1]
        parent_targets = target_counts[: _count_targets(index, parent)]
        parent_targets[:] = 0
        populations[:] = 0
        max_size = 0.0
        for context in range(start, end):
            size = sizes[context - start]
            _observe_context(index, context, block_weights, size, parent_targets, bits, buffer[0])
            for i in range(replicate_count):
                populations[i] += size[i]
            context_values[0, context], context_values[1, context] = size[0], bits[0]
            max_size = max(max_size, size[0])
            if bits[0]:
                _add_fixed_point(sums[1], bits)
        for i in range(replicate_count):
            sums[0, i] += np.int64(populations[i])
        if len(parent_targets) == 1 or max_size == 1:
            continue
        _sum_falling_powers(parent_targets, int(min(max_size, MAX_DEGREE)), power_sums, bits)
        for context in range(start, end):
            size = sizes[context - start]
            if size[0] > 1:
                _expect_context(size, populations, parent_targets, power_sums, bits, buffer)
                context_values[2, context] = bits[0]
                _add_fixed_point(sums[2], bits)


@compile_inline
def _count_targets(index: ContextIndex, parent: int) -> int:
    start, end = index.context_offsets[parent], index.context_offsets[parent + 1]
    target_count = 0
    for ngram in range(index.ngram_offsets[start], index.ngram_offsets[end]):
        target_count = max(target_count, index.target_ranks[ngram] + 1)
    return target_count


@compile_inline
def _add_fixed_point(sums: IntArray, bits: FloatArray) -> None:
    for i in range(len(bits)):
        sums[i] += np.int64(np.rint(bits[i] * UNITS_PER_BIT))


@compile_inline
def _observe_context(
    index: ContextIndex,
    context: int,
    block_weights: FloatArray,
    size: FloatArray,
    target_counts: FloatArray,
    bits: FloatArray,
    counts: FloatArray,
) -> None:
    """Write the `size` and the `bits` of `context`, and add its tokens to `target_counts`."""
    start, end = index.ngram_offsets[context], index.ngram_offsets[context + 1]
    size[:] = 0
    bits[:] = 0
    for ngram in range(start, end):
        counts[:] = 0
        for row in range(index.row_offsets[ngram], index.row_offsets[ngram + 1]):
            weights, count = block_weights[index.blocks[row]], index.counts[row]
            for i in range(len(counts)):
                counts[i] += count * weights[i]
        totals = target_counts[index.target_ranks[ngram]]
        for i in range(len(counts)):
            size[i] += counts[i]
            totals[i] += counts[i]
        if end - start > 1 and counts[0] > 1:
            for i in range(len(counts)):
                bits[i] -= compute_x_log_x(counts[i])
    if end - start > 1:
        for i in range(len(counts)):
            bits[i] += compute_x_log_x(size[i])


@compile_inline
def _sum_falling_powers(
    target_counts: FloatArray, degree: int, power_sums: FloatArray, powers: FloatArray
) -> None:
    """Sum c⁽ʲ⁾ into `power_sums[0, j]` over all c, and into `[1, j]` over c ≤ `MAX_DEGREE`."""
    for j in range(1, degree + 1):
        power_sums[0, j, :] = power_sums[1, j, :] = 0
    for target in range(len(target_counts)):
        counts = target_counts[target]
        powers[:] = 1
        for j in range(1, int(min(counts[0], degree)) + 1):
            all_sums, small_sums = power_sums[0, j], power_sums[1, j]
            for i in range(len(counts)):
                powers[i] *= counts[i] - (j - 1)
                all_sums[i] += powers[i]
                small_sums[i] += powers[i] if counts[i] <= MAX_DEGREE else 0.0


@compile_inline
def _expect_context(
    size: FloatArray,
    populations: FloatArray,
    target_counts: FloatArray,
    power_sums: FloatArray,
    bits: FloatArray,
    buffer: FloatArray,
) -> None:
    """Write the mean `bits` of a context of `size` over all permutations.

    A context of size n receives x of the c tokens of a target, out of N. In falling powers, the
    mean of x⁽ʲ⁾ is c⁽ʲ⁾ n⁽ʲ⁾ / N⁽ʲ⁾. Where c or n is at most `MAX_DEGREE`, x log x is a short sum
    of such powers, so the targets are summed once per parent. Other pairs use the distribution.
    """
    bits[:] = 0
    for j in range(int(min(size[0], MAX_DEGREE)), 0, -1):
        all_sums, small_sums = power_sums[0, j], power_sums[1, j]
        for i in range(len(size)):
            all_sum, small_sum = all_sums[i], small_sums[i]
            term = NEWTON_COEFFICIENTS[j] * (small_sum if size[i] > MAX_DEGREE else all_sum)
            ratio = max(size[i] - (j - 1), 0.0) / max(populations[i] - (j - 1), 1.0)
            bits[i] = (bits[i] + term) * ratio
    if size[0] > MAX_DEGREE:
        for target in range(len(target_counts)):
            if target_counts[target, 0] > MAX_DEGREE:
                add_mean_x_log_x(bits, populations, target_counts[target], size, buffer)
    for i in range(len(size)):
        bits[i] = compute_x_log_x(size[i]) - bits[i]


@compile_kernel
def sample_permuted_bits(
    index: ContextIndex, sizes: IntArray, seeds: NDArray[np.uint64]
) -> FloatArray:
    """Return each context's bits after random permutations, shape (runs, contexts).

    Args:
        index: The counts.
        sizes: Shape (contexts,), the tokens of each context.
        seeds: Shape (runs, parents); each determines a permutation of one parent's targets.
    """
    bits = np.zeros((len(seeds), len(sizes)))
    # The standard deviation is at most sqrt(population) / 4.
    weights = np.empty(5 * int(np.sqrt(sizes.sum())) + 200)
    buffer = np.empty((2, len(index.target_ranks)), np.int64)
    for parent in range(seeds.shape[1]):
        start, end = index.context_offsets[parent], index.context_offsets[parent + 1]
        target_count = _count_targets(index, parent)
        if target_count == 1:
            continue
        totals, unassigned_counts = buffer[0, :target_count], buffer[1, :target_count]
        totals[:] = 0
        for ngram in range(index.ngram_offsets[start], index.ngram_offsets[end]):
            for row in range(index.row_offsets[ngram], index.row_offsets[ngram + 1]):
                totals[index.target_ranks[ngram]] += index.counts[row]
        for run in range(len(seeds)):
            for target in range(target_count):
                unassigned_counts[target] = totals[target]
            seed = seeds[run, parent]
            _permute_parent(
                sizes[start:end], unassigned_counts, seed, bits[run, start:end], weights
            )
    return bits


@compile_inline
def _permute_parent(
    sizes: IntArray, target_counts: IntArray, seed: np.uint64, bits: FloatArray, weights: FloatArray
) -> None:
    """Distribute `target_counts` over contexts of `sizes`, and write their `bits`."""
    unassigned_total, counter = to_int64(sizes.sum()), np.uint64(0)
    for context in range(len(sizes)):
        draws, population = sizes[context], unassigned_total
        unassigned_total -= draws
        context_bits = compute_x_log_x(draws)
        for target in range(len(target_counts)):
            if not draws:
                break
            counter += np.uint64(1)
            random_bits = mix_hash(mix_hash(seed, counter), seed >> np.uint64(17))
            uniform = np.int64(random_bits >> np.uint64(11)) / 2.0**53
            count = sample_hypergeometric(
                population, target_counts[target], draws, uniform, weights
            )
            population -= target_counts[target]
            target_counts[target] -= count
            draws -= count
            context_bits -= compute_x_log_x(count)
        bits[context] = context_bits
