"""The decorator for the loops that run for every link at every report."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Numba's cache does not notice a change to what a kernel calls in another file: run `make clean` after one."""
    return cast(F, numba.njit(cache=True, error_model="numpy")(function))


def also_in_kernels(function: F) -> F:
    """It stays a NumPy function, which kernels can call with single numbers."""
    return register_jitable(function)
