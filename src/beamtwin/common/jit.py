"""How hot loops (kernels) are compiled. Only this module and `compiler` import Numba and use its private features.

Every kernel releases the GIL, so that plain threads run it in parallel. There are three families:

- `precise`: floating-point operations keep their written order, though a multiply and an add may fuse. For geometry
  whose rounding decides which paths exist.
- `fast`: the compiler may reorder floating-point operations, and assumes that none gives NaN or infinity. For pixels.
- `allocating(...)`: kernels that may create arrays.

`precise` and `fast` kernels work in arrays that Python hands them, and cannot create any. That lets Numba leave out
reference counting, which would cost more than the arithmetic. In them only a constant index may count from the end.
Each family has three decorators:

    @precise.entry    # called from Python, and cached on disk
    @precise.inner    # called only from kernels: a call from Python crashes
    @precise.inlined  # the same, and always compiled into its caller

A cached kernel is compiled again when any source file of its folder changes, or this file, `compiler`, `constants` or
`vectors`. So a kernel takes the kernels and constants that it uses from there. With NUMBA_BOUNDSCHECK=1, an index out
of range raises IndexError; those kernels have a cache of their own.
"""

import hashlib
import inspect
import logging
import multiprocessing
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba import types
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.runtime import rtsys
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic

from beamtwin.common.compiler import EntryCompiler, InnerCompiler

__all__ = [
    "FUSED",
    "allocating",
    "array_pointer",
    "fast",
    "intrinsic",
    "is_compiled",
    "precise",
    "trailing_zeros",
    "types",
]

Function = TypeVar("Function", bound=Callable[..., Any])

njit: Any = numba.njit  # Numba's type stubs leave out the private options and the settings.
config: Any = numba.config

FUSED = {"contract"}
"""The value of `fastmath` that lets a multiply and an add fuse, and nothing else."""


class Family:
    """Decorators for kernels that create no arrays. A division by zero gives infinity or NaN, as in NumPy."""

    def __init__(self, fastmath: bool | set[str], widen_integers: bool = False) -> None:
        """widen_integers: inner kernels take every signed integer as int64. See `_with_wide_integers`."""
        self._widen_integers = widen_integers
        self._options: dict[str, Any] = {
            "nogil": True,
            "fastmath": fastmath,
            "error_model": "numpy",
            "_nrt": False,
            "no_cfunc_wrapper": True,
        }

    def entry(self, function: Function) -> Function:
        """Compile a kernel that Python calls."""
        return _cached(function, self._options)

    def inner(self, function: Function) -> Function:
        """Compile a kernel that only other kernels call. It is cached as a part of theirs."""
        return self._for_kernels(function)

    def inlined(self, function: Function) -> Function:
        """Compile an inner kernel into each caller: where the call would be the cost, or keep a loop from SIMD."""
        return self._for_kernels(function, forceinline=True)

    def _for_kernels(self, function: Function, **options: Any) -> Function:
        kernel = njit(no_cpython_wrapper=True, pipeline_class=InnerCompiler, **options, **self._options)(function)
        return _with_wide_integers(kernel) if self._widen_integers else kernel


precise = Family(fastmath=FUSED, widen_integers=True)
fast = Family(fastmath=True)


def allocating(**options: Any) -> Callable[[Function], Function]:
    """A decorator for a kernel that may create arrays, and that Python and other kernels may both call.

    options: those of `numba.njit`, such as `fastmath=FUSED`, `error_model="numpy"` or `forceinline=True`.
    """
    return lambda function: _cached(function, {"nogil": True, "no_cfunc_wrapper": True, **options})


def is_compiled(kernel: Any) -> bool:
    """Whether a kernel that Python calls is ready, in this process or on disk, for some types of argument."""
    cache = kernel._cache
    return bool(kernel.overloads) or (isinstance(cache, _FolderCache) and cache.has_entries())


def array_pointer(context: Any, builder: Any, array_type: Any, array: Any) -> Any:
    """The LLVM pointer to an array's first element, for the code generator of an `intrinsic`."""
    return context.make_array(array_type)(context, builder, array).data


def _with_wide_integers(kernel: Any) -> Any:
    """Numba compiles a kernel anew for each constant or narrower integer that it is passed. This keeps it to once."""

    def widened(argument: Any) -> Any:
        argument = types.unliteral(argument)
        return types.int64 if argument in types.signed_domain else argument

    def get_call_template(arguments: Any, keywords: Any) -> Any:
        return type(kernel).get_call_template(kernel, tuple(map(widened, arguments)), keywords)

    kernel.get_call_template = get_call_template
    return kernel


def _cached(function: Function, options: dict[str, Any]) -> Function:
    kernel: Any = njit(pipeline_class=EntryCompiler, **options)(function)
    try:
        kernel._cache = _FolderCache(function)
    except RuntimeError:  # Numba found no folder that it can write to.
        _report_missing_cache()
    return kernel


class _FolderCache(FunctionCache):
    """Numba's disk cache, in files named for all the sources that a kernel may draw on.

    Numba's own looks only at the kernel's file, and so runs old code after a callee in another file has changed.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        source = Path(inspect.getfile(function))
        mode = "checked" if config.BOUNDSCHECK else "unchecked"
        self._any_version = f"{source.stem}.{function.__name__}-{mode}-"
        self._this_version = self._any_version + _digest_of_sources(source.parent)
        name = f"{self._this_version}-{self._impl.filename_base.rpartition('-')[2]}"  # ends in line and Python version
        self._cache_file = IndexDataCacheFile(self.cache_path, name, source_stamp=self._this_version)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Numba would first set up all that it needs to compile, which takes a tenth of a second."""
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)

    def has_entries(self) -> bool:
        return bool(self._cache_file._load_index())

    def save_overload(self, sig: Any, data: Any) -> None:
        super().save_overload(sig, data)
        for file in Path(self.cache_path).glob(f"{self._any_version}*.nb[ic]"):
            if not file.name.startswith(self._this_version):
                file.unlink(missing_ok=True)


@cache
def _digest_of_sources(folder: Path) -> str:
    shared = [Path(__file__).with_name(name) for name in ("jit.py", "compiler.py", "constants.py", "vectors.py")]
    sources = [*shared, *sorted(folder.glob("[!.]*.py"))]
    return hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()[:16]


@cache
def _report_missing_cache() -> None:
    """Says it once, and leaves it to the main process."""
    if multiprocessing.parent_process() is None:
        logging.getLogger(__name__).warning(
            "Compiled code cannot be saved beside beamtwin or in the home folder, so every run compiles it again. "
            "Set NUMBA_CACHE_DIR to a folder that you can write to."
        )
