"""The decorators that compile loops over columns, for the simulator and the apps alike."""

import gc
import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.core.dispatcher import Dispatcher
from numba.extending import register_jitable

F = TypeVar("F", bound=Callable[..., Any])


_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}  # No kernel is called from C.
_INLINED: set[Callable[..., Any]] = set()


def kernel(function: F, **options: Any) -> F:
    """Compile a function at its first call, and keep the machine code on disk for later processes."""
    compiled = numba.njit(**_OPTIONS, **options)(function)
    compiled.compile = _without_garbage_collection()(compiled.compile)
    # Where no folder is writable, each process compiles for itself.
    with suppress(RuntimeError):
        compiled._cache = _KernelCache(function)  # type: ignore[no-untyped-call]
    return cast(F, compiled)


def in_place(function: F) -> F:
    """A kernel that makes no array, but writes to those that it is given.

    It need not count references to them, and so is quicker both to compile and to call.
    """
    return kernel(function, _nrt=False)


def inlined(function: F) -> F:
    """A part of other kernels, which makes no array. Called from Python, it runs as plain Python."""
    _INLINED.add(function)
    register_jitable(**_OPTIONS, _nrt=False, forceinline=True)(function)
    return function


def awaits_compilation(function: Any) -> bool:
    """Whether a kernel's machine code is neither loaded nor on disk, but will be kept there."""
    if function.signatures or not isinstance(function._cache, _KernelCache):
        return False
    return not function._cache._cache_file._load_index()  # type: ignore[no-untyped-call]


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """The compiler makes so many objects that searching them for garbage would take a tenth of its time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class _KernelCache(FunctionCache):
    """Numba's own cache notices a change to a kernel's file, but not to a callee or a constant in another."""

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        return super()._index_key(sig, codegen), _digest(self._py_func)  # type: ignore[no-untyped-call]


@cache
def _digest(function: Callable[..., Any]) -> str:
    """Of all that is compiled into a kernel: its file, its constants, and the same of the kernels that it calls."""
    digest = hashlib.sha256(Path(function.__code__.co_filename).read_bytes())
    for value in _globals_used(function):
        if isinstance(value, Dispatcher):
            digest.update(b"" if value.py_func is function else _digest(value.py_func).encode())
        elif isinstance(value, FunctionType) and value in _INLINED:
            digest.update(_digest(value).encode())
        elif isinstance(value, int | float | np.generic | np.ndarray):
            digest.update(np.asarray(value).tobytes())
    return digest.hexdigest()


def _globals_used(function: Callable[..., Any]) -> Iterator[object]:
    """The globals that a function names, and the attributes that it names of those which are modules."""
    names = function.__code__.co_names
    for name in names:
        value = function.__globals__.get(name)
        yield value
        if isinstance(value, ModuleType):
            yield from map(vars(value).get, names)
