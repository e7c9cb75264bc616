# The parts of complex functions that have special cases. Each operand is a real or imaginary part.
from libc.math cimport INFINITY

from cwise._kernels.formulas.exponentials cimport exp
from cwise._kernels.simd.vec_math cimport *


cdef inline vec[vector_real] complex_abs(vec[vector_real] x, vec[vector_real] y) noexcept nogil:
    """larger * sqrt(1 + (smaller / larger)**2), with NumPy's roundings. inf overrides NaN."""
    cdef vec[vector_real] a = magnitude(x), b = magnitude(y)
    cdef vec[vector_real] larger = select(a > b, a, b)
    cdef vec[vector_real] ratio = select(a > b, b, a) / select(a + b == 0, 1, larger)
    cdef vec[vector_real] result = square_root(mul_add(ratio, ratio, 1)) * larger
    return select((a == INFINITY) | (b == INFINITY), INFINITY, result)


cdef inline vec[vector_real] complex_exp_imag(
    vec[vector_real] sine, vec[vector_real] x, vec[vector_real] exp_x
) noexcept nogil:
    """The imaginary part of exp(x + iy), from sin(y), x and exp(x)."""
    cdef vec[vector_real] result = sine * exp_x, fourth_root
    if any_lane(~(magnitude(result) < INFINITY)):
        # The product may be finite although exp(x) overflows.
        fourth_root = exp(x * 0.25)
        result = select(
            exp_x == INFINITY, sine * fourth_root * fourth_root * fourth_root * fourth_root, result
        )
        result = select(sine == 0, sine, select((x == -INFINITY) & (sine != sine), 0, result))
    return result


cdef inline vec[vector_real] complex_exp_real(
    vec[vector_real] cosine, vec[vector_real] x, vec[vector_real] exp_x
) noexcept nogil:
    """The real part of exp(x + iy), from cos(y), x and exp(x)."""
    return select((x == INFINITY) & (cosine != cosine), x, complex_exp_imag(cosine, x, exp_x))
