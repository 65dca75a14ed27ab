"""A matrix of weights as the engine's kernels read it, in float32 or in int8."""

import numpy as np

PADDING = 16

_ALIGNMENT_BYTES = 64
_INPUTS_A_STEP = 4
# Of each PADDING inputs, AVX2 sums the products of the first two of each step in 16 bits, and
# likewise those of the last two. An input is at most 127.
_SUMMED, _SUMMED_AXES = PADDING // 2, (1, 3)
_LARGEST_WEIGHT, _LARGEST_SUM = 127, (2**15 - 1) // 127


def as_float32(*parts: np.ndarray) -> np.ndarray:
    """Side by side, each padded with zeros to whole vectors. None straddles two cache lines."""
    starts = np.cumsum([0, *(part.shape[1] + -part.shape[1] % PADDING for part in parts)])
    joined = _aligned_zeros(len(parts[0]), starts[-1])
    with np.errstate(over="ignore"):  # an overflow is reported with the scores that it spoils
        for start, part in zip(starts, parts, strict=False):
            joined[:, start : start + part.shape[1]] = part
    return joined


def as_int8(*parts: np.ndarray) -> np.ndarray:
    """The same in whole numbers, with a scale for each column. `native/kernels.h` has the rows."""
    weights = as_float32(*parts)
    columns = weights.shape[1]
    groups = np.pad(weights, [(0, -len(weights) % PADDING), (0, 0)])
    groups = groups.reshape(-1, PADDING // _INPUTS_A_STEP, 2, 2, columns)
    with np.errstate(all="ignore"):
        sizes = np.abs(groups)
        one_sign = (sizes.sum(_SUMMED_AXES) + np.abs(groups.sum(_SUMMED_AXES))) / 2
        scales = np.maximum(
            sizes.max(axis=(0, 1, 2, 3), initial=1e-30) / _LARGEST_WEIGHT,
            # Rounding can add a half to each weight.
            one_sign.max(axis=(0, 1), initial=0) / (_LARGEST_SUM - _SUMMED / 2),
        )
        steps = np.rint(groups / scales).astype(np.int8).reshape(-1, _INPUTS_A_STEP, columns)
    packed = _aligned_zeros(2 + len(steps), columns)
    packed[0], packed[1] = scales, steps.sum(axis=(0, 1))
    packed[2:].view(np.int8).reshape(-1, columns, _INPUTS_A_STEP)[:] = steps.transpose(0, 2, 1)
    return packed


def _aligned_zeros(rows: int, columns: int) -> np.ndarray:
    memory = np.zeros(rows * columns + PADDING, np.float32)
    skipped = -memory.ctypes.data % _ALIGNMENT_BYTES // memory.itemsize
    return memory[skipped : skipped + rows * columns].reshape(rows, columns)
