"""The decorators that compile loops over columns, for the simulator and the apps alike."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F, **options: Any) -> F:
    """Compiled at its first call, and cached. The cache does not notice a change to a callee in another file."""
    compiled = numba.njit(error_model="numpy", **options)(function)
    # Where no folder is writable, each process compiles for itself.
    with suppress(RuntimeError):
        compiled.enable_caching()
    return cast(F, compiled)


def inlined(function: F) -> F:
    """For a kernel's callee that takes arrays, since a real call would count their references each time."""
    return kernel(function, inline="always")
