"""Arithmetic for the per-link kernels that the compiler can turn into SIMD code.

Library calls such as `exp` stop a loop from being vectorised, so these are polynomials. They use only IEEE basic
operations, without fast-math.
"""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from ric_schemas.kernels import in_place, inlined

f32 = np.float32


@in_place
def start_numba() -> None:
    """The first kernel that a process calls takes 0.3 s to load. Call this while another thread has work to do."""


@inlined
def db_to_linear(db: Any) -> Any:
    """10^(db/10) in float32, within 0.0001 dB between -370 and 370 dB. NaN stays NaN."""
    octaves = db * f32(0.33219281)
    whole = np.floor(octaves + f32(0.5))
    x = octaves - whole
    fraction = f32(1) + x * (f32(0.6931242) + x * (f32(0.2402410) + x * (f32(0.0559064) + x * f32(0.0095828))))
    # Adding 2^23 leaves the biased exponent in the low bits of the float.
    exponent = f32(whole + f32(2**23 + 127)).view(np.int32)
    return fraction * np.int32(exponent << np.int32(23)).view(np.float32)


@inlined
def atan2_deg(y: Any, x: Any) -> Any:
    """The angle of (x, y) in float32 degrees, within 0.001 (Abramowitz and Stegun 4.4.47)."""
    ax, ay = abs(x), abs(y)
    steep = ay > ax
    t = (ax if steep else ay) / ((ay if steep else ax) + f32(1e-20))
    s = t * t
    series = f32(0.9998660) + s * (f32(-0.3302995) + s * (f32(0.1801410) + s * (f32(-0.0851330) + s * f32(0.0208351))))
    angle = t * series * f32(57.29578)
    angle = f32(90) - angle if steep else angle
    angle = f32(180) - angle if x < 0 else angle
    return -angle if y < 0 else angle


def _prefetch(_context: Any, _address: Any) -> Any:
    """Numba's definition of `prefetch`: its signature, and the instruction that it stands for."""

    def emit(_target: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        pointer = ir.IntType(8).as_pointer()
        flag = ir.IntType(32)
        function_type = ir.FunctionType(ir.VoidType(), [pointer, flag, flag, flag])
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer], function_type)
        # The flags mean: to be read, to be kept in every level of the cache, and data rather than code.
        builder.call(function, [builder.inttoptr(arguments[0], pointer), flag(0), flag(3), flag(1)])

    return numba.void(numba.int64), emit


prefetch: Any = intrinsic(_prefetch)
"""In a kernel, `prefetch(address)` has the processor start to load that memory into its cache. It never faults."""
