"""A control that socc solved.

States have the shape (..., DIM), and times broadcast against (...). In one dimension the last axis may be left out.
NumPy arrays and lists give NumPy arrays. PyTorch tensors give tensors on their device, and autograd goes through.
Everything is computed in float64.
"""

import base64
import functools
import math
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

INFINITY, NAN = math.inf, math.nan

# Inside, an array has a row for each entry, and a column for each point or one column that all points share.
_Array = Any
_Routine = Callable[[Any, _Array, _Array], list[_Array]]
_CONSTANTS: list[_Array] = []


def _decode(kind: str, shape: Sequence[int], text: str) -> _Array:
    return np.frombuffer(base64.b64decode(text), kind).reshape(shape)


class _NumPy:
    """The constants, and what the two array libraries spell differently."""

    xp: Any = np
    chunk_scale = 1

    def __getitem__(self, index: int) -> _Array:
        return _CONSTANTS[index]

    def floats(self, x: Any) -> _Array:
        return np.asarray(x, dtype=np.float64)

    def whole(self, x: _Array) -> _Array:
        return x.astype(np.int64)

    def rows(self, points: _Array) -> _Array:
        return np.ascontiguousarray(points.T)

    def sigmoid(self, x: _Array) -> _Array:
        return 1 / (1 + np.exp(-x))

    def softplus(self, x: _Array) -> _Array:
        return np.maximum(x, 0) + np.log1p(np.exp(-abs(x)))

    def erf(self, x: _Array) -> _Array:
        return np.fromiter(map(math.erf, x.ravel().tolist()), np.float64, x.size).reshape(x.shape)

    def windows(self, values: _Array, sizes: list[int]) -> _Array:
        counts = [length - size + 1 for length, size in zip(values.shape[1:], sizes, strict=True)]
        strides = values.strides + values.strides[1:]
        return np.ndarray((len(values), *counts, *sizes), values.dtype, values, 0, strides)


class _Torch(_NumPy):
    def __init__(self, device: Any) -> None:
        self.xp, self.device = sys.modules["torch"], device
        self.chunk_scale = 4 if device.type == "cpu" else 64
        with self.xp.inference_mode(False):
            self.constants = [self.xp.tensor(constant, device=device) for constant in _CONSTANTS]

    def __getitem__(self, index: int) -> _Array:
        return self.constants[index]

    def floats(self, x: Any) -> _Array:
        return self.xp.as_tensor(x, dtype=self.xp.float64, device=self.device)

    def whole(self, x: _Array) -> _Array:
        return x.long()

    def rows(self, points: _Array) -> _Array:
        return points.T.contiguous()

    def sigmoid(self, x: _Array) -> _Array:
        return x.sigmoid()

    def softplus(self, x: _Array) -> _Array:
        return self.xp.logaddexp(x, self.xp.zeros_like(x))

    def erf(self, x: _Array) -> _Array:
        return x.erf()

    def windows(self, values: _Array, sizes: list[int]) -> _Array:
        for axis, size in enumerate(sizes):
            values = values.unfold(axis + 1, size, 1)
        return values


_torch_on = functools.cache(_Torch)


def _spread(k: _NumPy, rows: _Array, points: int) -> _Array:
    return rows if rows.shape[1] == points else k.xp.broadcast_to(rows, (len(rows), points))


def _stack(k: _NumPy, pieces: list[_Array]) -> _Array:
    points = max(piece.shape[1] for piece in pieces)
    return k.xp.concatenate([_spread(k, piece, points) for piece in pieces])


def _mat_vec(k: _NumPy, matrix: _Array, vector: _Array) -> _Array:
    if matrix.shape[1] == 1:
        return matrix.reshape(-1, len(vector)) @ vector
    return k.xp.einsum("rcn,cn->rn", matrix.reshape(-1, len(vector), matrix.shape[1]), vector)


def _stencil(k: _NumPy, nodes: _Array, powers: _Array, density: float, x: _Array) -> tuple[_Array, _Array, _Array]:
    """The first of the nodes near each x, and their weights for the value and the slope.

    `density` is the cells in a unit of length, or 0 if the nodes are not even.
    """
    xp, order = k.xp, powers.shape[1]
    if density:
        place = (x - nodes[0]) * density
        cell = k.whole(xp.nan_to_num(place + 1e-9).clip(0, len(nodes) - 2))
        across, width = place - cell, 1 / density
    else:
        cell = xp.searchsorted(nodes[1:-1], x + 0, side="right")
        width = (nodes[cell + 1] - nodes[cell])[:, None]
        across = (x - nodes[cell]) / width[:, 0]
    first = (cell + 1 - order // 2).clip(0, len(nodes) - order)
    kind = cell - first if density else cell
    inside = across.clip(0, 1)
    monomials = [xp.ones_like(inside), inside]
    for _ in range(order - 2):
        monomials.append(monomials[-1] * inside)
    slopes = [power * monomials[power - 1] for power in range(order)]
    both = xp.stack([xp.stack(monomials[::-1], 1), xp.stack(slopes[::-1], 1)], 1)
    if (kind == kind[0]).all():
        both = (both.reshape(-1, order) @ powers[kind[0]]).reshape(both.shape)
    else:
        both = both @ powers[kind]
    value, slope = both[:, 0], both[:, 1]
    return first, value + slope * (across - inside)[:, None], slope / width


def _table(k: _NumPy, values: _Array, axes: list[tuple[Any, ...]], wanted: list[int]) -> list[_Array]:
    """The table's channels (part 0) or their slopes along axis a (part a + 1), for each wanted part."""
    stencils = [_stencil(k, *axis) for axis in axes]
    sizes = [stencil[1].shape[1] for stencil in stencils]
    points = max(len(stencil[0]) for stencil in stencils)
    first, weights, _ = stencils[0]
    is_shared = len(first) == 1 < points and 1 not in wanted
    if is_shared and 4 * points * math.prod(sizes[1:]) > math.prod(values.shape[2:]):
        # One slice at the shared time serves every point.
        layers = values[:, int(first[0]) : int(first[0]) + sizes[0]].reshape(len(values), sizes[0], -1)
        values = (weights @ layers).reshape(len(values), *values.shape[2:])
        stencils, sizes, wanted = stencils[1:], sizes[1:], [max(part - 1, 0) for part in wanted]
    corners = (slice(None), *(stencil[0] for stencil in stencils))
    parts = {0: k.windows(values, sizes)[corners]}
    for axis, (_, weights, slopes) in enumerate(stencils):
        steps = [(part, part, weights) for part in parts] + [(axis + 1, 0, slopes)] * (axis + 1 in wanted)
        parts = {to: k.xp.einsum("cno...,no->cn...", parts[source], by) for to, source, by in steps}
    return [parts[part] for part in wanted]


def _call(k: _NumPy, phases: list[tuple[float, _Routine]], dim: int, rows: _Array, t: _Array) -> list[_Array]:
    """Runs the phase that holds at each time, on every copy."""
    points, x = rows.shape[1], rows.reshape(dim, -1)
    if 1 < t.shape[1] < x.shape[1]:
        t = k.xp.tile(t, (1, x.shape[1] // points))
    which = sum((t[0] >= start for start, _ in phases[1:]), k.xp.zeros_like(t[0]))
    if len(phases) == 1 or which.min() == which.max():
        results = [_spread(k, result, x.shape[1]) for result in phases[int(which[0])][1](k, x, t)]
    else:
        chosen = [(which == index, routine) for index, (_, routine) in enumerate(phases)]
        found = [(among, routine(k, x[:, among], t[:, among])) for among, routine in chosen if among.any()]
        results = [k.xp.tile(k.xp.zeros_like(t), (len(result), 1)) for result in found[0][1]]
        for among, pieces in found:
            for result, piece in zip(results, pieces, strict=True):
                result[:, among] = piece
    return [result.reshape(-1, points) for result in results]


def _run(routine: _Routine, x: Any, t: Any, dim: int, horizon: float, chunk: int, is_vector: bool) -> _Array:
    torch = sys.modules.get("torch")
    tensor = next((given for given in (x, t) if torch and isinstance(given, torch.Tensor)), None)
    k = _NumPy() if tensor is None else _torch_on(tensor.device)
    x, t = k.floats(x), k.floats(t)
    is_bare = tuple(x.shape[-1:]) != (dim,)
    if is_bare and dim > 1:
        raise ValueError(f"x has the shape {tuple(x.shape)}, and its last axis must have length {dim}")
    x = x[..., None] if is_bare else x
    if horizon < INFINITY:
        if not (abs(t - horizon / 2) <= (0.5 + 1e-9) * horizon).all():
            raise ValueError(f"t must lie within the horizon, from 0 to {horizon}")
        t = t.clip(0, horizon)
    shape = np.broadcast_shapes(tuple(x.shape[:-1]), tuple(t.shape))
    x = k.xp.broadcast_to(x, (*shape, dim)).reshape(-1, dim)
    t = (t if math.prod(t.shape) == 1 else k.xp.broadcast_to(t, shape)).reshape(1, -1)
    pieces, chunk = [x[:0, : dim if is_vector else 1]], chunk * k.chunk_scale
    with np.errstate(all="ignore"):
        for start in range(0, len(x), chunk):
            rows = k.rows(x[start : start + chunk])
            (result,) = routine(k, rows, t if t.shape[1] == 1 else t[:, start : start + chunk])
            pieces.append(_spread(k, result, rows.shape[1]).T)
    result = k.xp.concatenate(pieces).reshape((*shape, dim) if is_vector and not is_bare else shape)
    return result.to(tensor.dtype) if tensor is not None and tensor.is_floating_point() else result[()]
