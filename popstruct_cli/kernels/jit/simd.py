"""Portable vectors for kernels. `simd_lowering` gives these declarations their meaning.

A vector has a NumPy element type and a constant number of lanes. LLVM maps it onto the registers of whatever processor
runs it, so 16 floats are one AVX-512 register, two of AVX2 or four of NEON. The operators + - * & | ^ ~ << >> work
lane by lane on two vectors of one type, or with a scalar on the right. Integers wrap, and are never widened.
"""

from typing import Any

from popstruct_cli.core.arrays import Array

Vector = Any


def load(array: Array, index: int, lanes: int | Vector) -> Vector:
    """So many elements, or as many as that vector has, from the flat `index` on. No alignment is needed."""


def store(array: Array, index: int, vector: Vector) -> None:
    """Write the vector's bytes over the elements from the flat `index` on."""


def prefetch(array: Array, index: int) -> None:
    """Start to fetch the element at the flat `index` into the cache. Any index is harmless."""


def splat(value: Any, dtype: Any, lanes: int) -> Vector:
    """`value`, converted to `dtype`, in every lane."""


def convert(vector: Vector, dtype: Any) -> Vector:
    """Each lane's value as `dtype`, like `astype`."""


def lanes(vector: Vector) -> Any:
    """How many it has: a constant."""


def interleave(first: Vector, second: Vector) -> Any:
    """Lanes of the two in turn: a vector from the first halves of each 16 bytes, and one from the second halves."""


def halves(vector: Vector) -> Any:
    """Two vectors of half the lanes."""


def reinterpret(vector: Vector, dtype: Any) -> Vector:
    """The same bytes as lanes of `dtype`."""


def total(vector: Vector) -> Any:
    """The sum of the lanes, in the lanes' own type."""


def popcount(value: Any) -> Any:
    """The number of set bits in an integer, or in each lane."""


def trailing_zeros(value: Any) -> Any:
    """The index of the lowest set bit in an integer, or in each lane."""


def pair_dot(left: Vector, right: Vector) -> Vector:
    """For int16 vectors, left[2i] * right[2i] + left[2i + 1] * right[2i + 1] in int32 lane i."""
