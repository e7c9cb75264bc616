"""Generates the kernels' constants, tables and polynomials.

Usage: python -m tools.codegen.fit_coefficients

Each fit is weighted by its effect on the op's result, so the printed errors are relative errors of
that result, in units of 2**-24 for float32 and 2**-53 for float64. Throughout, `precision` is the
number of significand bits of the float type.
"""

import textwrap
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from mpmath import mp, mpf

from tools.codegen.minimax import (
    Fit,
    Function,
    fit_minimax,
    get_chebyshev_nodes,
    round_to_precision,
)

PACKAGE_DIRECTORY = Path(__file__).parents[2] / "pyx/cwise"
FLOAT, DOUBLE, QUAD = 24, 53, 113  # significand bits
C_TYPES = {FLOAT: "float", DOUBLE: "double", QUAD: "long double"}
RANGE_MARGIN = 1.002  # widens a fit's interval, since range reduction has rounding error


class Constant(NamedTuple):
    """A named number, list or list of lists for one float type. `error` is that of its fit."""

    name: str
    description: str
    value: Any
    error: mpf | None = None


def define_polynomial(name: str, description: str, fit: Fit) -> Constant:
    return Constant(name, description, fit.numerator, fit.error)


def define_rational(name: str, description: str, fit: Fit) -> Iterator[Constant]:
    yield define_polynomial(f"{name}_NUMERATOR", description, fit)
    yield Constant(f"{name}_DENOMINATOR", f"The denominator for {name}_NUMERATOR", fit.denominator)


def select_by_precision(precision: int, for_float: Any, for_double: Any) -> Any:
    return for_float if precision == FLOAT else for_double


def get_rounding_error(value: mpf, precision: int) -> mpf:
    return value - round_to_precision(value, precision)


def fit_odd_function(
    name: str, function: Function, limit: mpf, precision: int, term_count: int
) -> Constant:
    """Fit an odd function with derivative 1 at zero as x + x * z * P(z), where z = x * x."""

    def relative_deviation(z: mpf) -> mpf:
        return function(mp.sqrt(z)) / mp.sqrt(z) - 1

    description = f"({name.lower()}(x) / x - 1) / z, in z = x * x, for |x| <= {float(limit):.3}"
    fit = fit_minimax(
        lambda z: relative_deviation(z) / z,
        lambda z: z / (1 + relative_deviation(z)),
        get_chebyshev_nodes(0, limit**2),
        precision,
        term_count,
    )
    return define_polynomial(f"{name}_SERIES", description, fit)


def get_high_part(value: mpf, precision: int) -> mpf:
    """Round `value` down to few enough bits that the kernels' multiples of it are exact."""
    grid = mpf(2) ** select_by_precision(precision, -13, -39)
    return mp.floor(value / grid) * grid


def scaled_normal_tail(a: mpf) -> mpf:
    """Return P(Z > a) * exp(a * a / 2), for a standard normal Z."""
    return mp.ncdf(-a) * mp.exp(a * a / 2)


def scaled_gelu_grad(a: mpf) -> mpf:
    """Return gelu'(-a) * exp(a * a / 2)."""
    return scaled_normal_tail(a) - a * mp.npdf(0)


def find_gelu_grad_root() -> mpf:
    return mp.findroot(scaled_gelu_grad, 0.75)


def generate_scalar_constants(precision: int) -> Iterator[Constant]:
    """Yield the constants that long double needs as well as float and double."""
    # For float and double, this is the middle of the lowest exponent of `scale_by_exponent`.
    min_input = {FLOAT: -120.3, DOUBLE: -760.2, QUAD: -11500}[precision]
    linear = 2 * mp.sqrt(2 / mp.pi)
    cubic = linear * mpf("0.044715")
    yield Constant("EXP_MIN_INPUT", "Below this, 1000 * exp(x) underflows to 0", min_input)
    yield Constant(
        "GAUSSIAN_CUTOFF", "The x at which -x * x / 2 is EXP_MIN_INPUT", mp.sqrt(-2 * min_input)
    )
    yield Constant(
        "GELU_TANH_CUTOFF",
        "The x at which gelu_tanh's sigmoid argument is -EXP_MIN_INPUT",
        mp.findroot(lambda x: x * (linear + cubic * x * x) + min_input, 20),
    )
    yield Constant(
        "GELU_LINEAR", "gelu_tanh(x) = x * sigmoid(x * (LINEAR + CUBIC * x * x))", linear
    )
    yield Constant("GELU_CUBIC", "See GELU_LINEAR", cubic)
    yield Constant("GELU_GRAD_ROOT_HIGH", "The a with gelu'(-a) = 0", find_gelu_grad_root())
    yield Constant("PI", "pi", mp.pi)
    yield Constant("ONE_THIRD", "1 / 3", mpf(1) / 3)
    yield Constant("INV_SQRT_2PI", "1 / sqrt(2 pi)", mp.npdf(0))
    yield Constant(
        "SQRT_HALF_HIGH", "sqrt(1 / 2), to 24 bits", round_to_precision(mp.sqrt(0.5), FLOAT)
    )
    yield Constant(
        "SQRT_HALF_LOW",
        "sqrt(1 / 2) - SQRT_HALF_HIGH",
        mp.sqrt(0.5) - round_to_precision(mp.sqrt(0.5), FLOAT),
    )


def generate_exp_constants(precision: int) -> Iterator[Constant]:
    yield Constant(
        "EXP_MAX_INPUT",
        "Slightly above where exp overflows",
        select_by_precision(precision, 88.8, 709.9),
    )
    yield Constant("LOG2_E", "1 / ln 2", 1 / mp.ln2)
    yield Constant("LN2_HIGH", "The leading bits of ln 2", get_high_part(mp.ln2, precision))
    yield Constant("LN2_LOW", "ln 2 - LN2_HIGH", mp.ln2 - get_high_part(mp.ln2, precision))
    powers = [mpf(2) ** (mpf(j) / 8) for j in range(8)]
    yield Constant("EXP2_TABLE", "2**(j / 8)", powers)
    yield Constant(
        "EXP2_TABLE_ERRORS",
        "The relative rounding error of each entry of EXP2_TABLE",
        [power / round_to_precision(power, precision) - 1 for power in powers],
    )
    half_ln2 = mp.ln2 / 2 * RANGE_MARGIN
    fit = fit_minimax(
        lambda r: mp.expm1(r) / r,
        lambda r: r,
        get_chebyshev_nodes(-half_ln2 / 8, half_ln2 / 8),
        precision,
        select_by_precision(precision, 3, 7),
    )
    yield define_polynomial("EXP_SERIES", "expm1(r) / r, for |r| <= ln(2) / 16", fit)
    fit = fit_minimax(
        lambda r: (2**r - 1) / r,
        lambda r: r,
        get_chebyshev_nodes(-1 / 16, 1 / 16),
        precision,
        select_by_precision(precision, 3, 7),
    )
    yield define_polynomial("EXP2_SERIES", "(2**r - 1) / r, for |r| <= 1 / 16", fit)
    fit = fit_minimax(
        lambda r: (mp.expm1(r) - r) / r**2,
        lambda r: r * r,
        get_chebyshev_nodes(-half_ln2 / 8, half_ln2 / 8),
        precision,
        select_by_precision(precision, 2, 6),
    )
    yield define_polynomial(
        "EXP_QUADRATIC_SERIES", "(expm1(r) - r) / r**2, for |r| <= ln(2) / 16", fit
    )
    fit = fit_minimax(
        lambda r: (mp.expm1(r) - r) / r**2,
        lambda r: r,
        get_chebyshev_nodes(-half_ln2, half_ln2),
        precision,
        select_by_precision(precision, 5, 10),
    )
    yield define_polynomial("EXPM1_SERIES", "(expm1(r) - r) / r**2, for |r| <= ln(2) / 2", fit)
    if precision == FLOAT:
        fit = fit_minimax(
            lambda r: (2**r - 1) / r, lambda r: r / 2**r, get_chebyshev_nodes(0, 1), precision, 4
        )
        yield define_polynomial("FAST_EXP2_SERIES", "(2**r - 1) / r, for r in [0, 1]", fit)


def generate_tanh_constants(precision: int) -> Iterator[Constant]:
    yield Constant("TANH_CUTOFF", "Where tanh rounds to 1", select_by_precision(precision, 9.2, 20))
    if precision == FLOAT:
        index_scale = mpf(1.625)
        yield Constant("TANH_INDEX_SCALE", "Maps [0, TANH_CUTOFF] into [0, 15]", index_scale)
        edges = [(2 ** (j // 4) * (1 + j % 4 / 4) - 1) / index_scale for j in range(17)]
        intervals = [
            fit_interval(mp.tanh, low, high, precision, 5) for low, high in pairwise(edges)
        ]
        # Rotated, since the lookup key of 1.0 is 12.
        yield from define_interval_tables("TANH", "tanh", intervals[4:] + intervals[:4])
        return
    limit = mpf(0.625)
    yield Constant("TANH_SERIES_LIMIT", "Above this, tanh is computed from exp", limit)
    fit = fit_minimax(
        lambda z: (mp.tanh(mp.sqrt(z)) / mp.sqrt(z) - 1) / z,
        lambda z: z,
        get_chebyshev_nodes(0, limit**2),
        precision,
        11,
    )
    yield define_polynomial("TANH_SERIES", "(tanh(x) / x - 1) / z, in z = x * x", fit)


def generate_log_constants(precision: int) -> Iterator[Constant]:
    def atanh_remainder(z: mpf) -> mpf:
        return 2 * (mp.atanh(mp.sqrt(z)) / mp.sqrt(z) - 1) / z

    def fit_atanh(name: str, limit: mpf, term_count: int) -> Constant:
        description = f"2 * (atanh(s) / s - 1) / z, in z = s * s, for |s| <= {float(limit):.3}"
        points = get_chebyshev_nodes(0, (limit * RANGE_MARGIN) ** 2)
        return define_polynomial(
            name,
            description,
            fit_minimax(atanh_remainder, lambda z: z / 2, points, precision, term_count),
        )

    yield fit_atanh("LOG_SERIES", mpf(1) / 5, select_by_precision(precision, 3, 7))
    yield fit_atanh("SOFTPLUS_SERIES", mpf(1) / 3, select_by_precision(precision, 4, 10))
    yield Constant(
        "LOG2_E_LOW", "The rounding error of LOG2_E", get_rounding_error(1 / mp.ln2, precision)
    )
    yield Constant("LOG10_E", "1 / ln 10", 1 / mp.ln10)
    yield Constant(
        "LOG10_E_LOW", "The rounding error of LOG10_E", get_rounding_error(1 / mp.ln10, precision)
    )
    table_size = select_by_precision(precision, 8, 16)
    # The largest y * log(x), which multiplies this error.
    error_amplification = select_by_precision(precision, 88, 709)
    fit = fit_minimax(
        lambda z: atanh_remainder(z / 4) / 8,
        lambda z: error_amplification * z,
        get_chebyshev_nodes(0, (2 * RANGE_MARGIN / (3 * table_size + 1)) ** 2),
        precision,
        select_by_precision(precision, 2, 4),
    )
    yield define_polynomial(
        "POW_SERIES", "(2 * atanh(s) / t - 1) / z, in z = t * t, for t = 2 * s", fit
    )
    # The key of c = j / table_size is j % table_size, and c runs from 3 / 4 to 3 / 2.
    logs = [
        mp.log(mpf(j if 4 * j >= 3 * table_size else j + table_size) / table_size)
        for j in range(table_size)
    ]
    highs = [get_high_part(log, precision) for log in logs]
    yield Constant(
        "LOG_TABLE_HIGH",
        "The leading bits of log(j / n) at index j % n, for j / n in [0.75, 1.5) and n entries",
        highs,
    )
    yield Constant(
        "LOG_TABLE_LOW",
        "log(j / n) - LOG_TABLE_HIGH",
        [log - get_high_part(log, precision) for log in logs],
    )


def generate_root_constants(precision: int) -> Iterator[Constant]:
    # Halving the bits of x gives an estimate y with x * y * y in [3 / 4, 27 / 32].
    fit = fit_minimax(
        lambda t: 1 / mp.sqrt(t), mp.sqrt, get_chebyshev_nodes(0.75, 0.84375), precision, 3
    )
    yield define_polynomial(
        "RSQRT_ESTIMATE_SERIES", "1 / sqrt(t), for t = x * y * y and the initial estimate y", fit
    )
    taylor = [mp.binomial(2 * k, k) / 4**k for k in range(1, select_by_precision(precision, 2, 4))]
    yield Constant("RSQRT_CORRECTION_SERIES", "(1 / sqrt(1 - e) - 1) / e, for tiny e", taylor)
    fit = fit_minimax(
        mp.cbrt,
        lambda m: 1 / mp.cbrt(m),
        get_chebyshev_nodes(0.75, 1.5),
        precision,
        select_by_precision(precision, 4, 9),
    )
    yield define_polynomial("CBRT_ESTIMATE_SERIES", "The cube root, from 3 / 4 to 3 / 2", fit)
    cubes = [mpf(2) ** round(3 * eighths / 8) for eighths in range(8)]
    yield Constant("CBRT_CUBES", "2**round(3 * i / 8), at index i", cubes)
    yield Constant(
        "CBRT_FACTORS", "The cube roots of CBRT_CUBES", [mp.cbrt(cube) for cube in cubes]
    )


def compute_payne_hanek_digits(exponent: int, precision: int) -> list[mpf]:
    """Return the signed digits of 2**exponent / (2 pi) in base 2**(precision - 1).

    The first is the units digit. Higher digits contribute only whole periods, and are omitted.
    """
    base = 2 ** (precision - 1)
    with mp.workprec(2048):
        remainder, digits = mp.ldexp(1 / (2 * mp.pi), exponent) / base, []
        for _ in range(select_by_precision(precision, 4, 5)):
            remainder = (remainder - mp.nint(remainder)) * base
            digits.append(mp.nint(remainder))
    return digits


def generate_trig_constants(precision: int) -> Iterator[Constant]:
    half_pi = mp.pi / 2
    yield Constant("TWO_OVER_PI", "2 / pi", 1 / half_pi)
    yield Constant("HALF_PI_HIGH", "pi / 2", half_pi)
    yield Constant(
        "HALF_PI_MIDDLE",
        "The rounding error of HALF_PI_HIGH",
        get_rounding_error(half_pi, precision),
    )
    yield Constant(
        "HALF_PI_LOW",
        "The rounding error of HALF_PI_MIDDLE",
        get_rounding_error(get_rounding_error(half_pi, precision), precision),
    )
    limit = select_by_precision(precision, 2**16, 2**42)
    yield Constant("CODY_WAITE_LIMIT", "Up to here, a reduced angle is below 1.02 * pi / 4", limit)
    exponents = [select_by_precision(precision, 8, 64) * key + 1 for key in range(16)]
    by_key = [compute_payne_hanek_digits(exponent, precision) for exponent in exponents]
    yield Constant(
        "PAYNE_HANEK_DIGITS",
        "[digit][key]: the digits of 2**e / (2 pi), for e = 8 * key + 1 (double: 64 * key + 1)",
        [list(row) for row in zip(*by_key, strict=True)],
    )
    yield Constant(
        "PAYNE_HANEK_WEIGHTS",
        "4 / 2**e, for each e of PAYNE_HANEK_DIGITS",
        [mp.ldexp(4, -exponent) for exponent in exponents],
    )
    max_reduced_angle = half_pi / 2 * 1.02
    yield fit_odd_function(
        "SIN", mp.sin, max_reduced_angle, precision, select_by_precision(precision, 3, 6)
    )
    fit = fit_minimax(
        lambda z: (mp.cos(mp.sqrt(z)) - 1) / z,
        lambda z: z / mp.cos(mp.sqrt(z)),
        get_chebyshev_nodes(0, max_reduced_angle**2),
        precision,
        select_by_precision(precision, 4, 7),
    )
    yield define_polynomial(
        "COS_SERIES", "(cos(x) - 1) / z, in z = x * x, on the range of SIN_SERIES", fit
    )
    yield fit_odd_function(
        "TAN", mp.tan, max_reduced_angle, precision, select_by_precision(precision, 6, 14)
    )

    quarter_pi_high = mpf(25) / 32
    yield Constant(
        "QUARTER_PI_HIGH",
        "Below pi / 4, so that partial sums stay in the result's binade",
        quarter_pi_high,
    )
    yield Constant("QUARTER_PI_LOW", "pi / 4 - QUARTER_PI_HIGH", half_pi / 2 - quarter_pi_high)
    yield fit_odd_function(
        "ARCSIN", mp.asin, mpf(0.5), precision, select_by_precision(precision, 5, 12)
    )
    limit = mpf(0.5625)
    yield Constant("ARCTAN_SERIES_LIMIT", "Slightly above tan(1 / 2)", limit)
    yield fit_odd_function(
        "ARCTAN", mp.atan, limit, precision, select_by_precision(precision, 6, 13)
    )
    yield fit_odd_function("SINH", mp.sinh, mpf(1), precision, select_by_precision(precision, 4, 7))


def fit_interval(
    function: Function,
    low: mpf,
    high: mpf,
    precision: int,
    term_count: int,
    full_function: Function | None = None,
) -> tuple[mpf, mpf, Fit]:
    """Fit function(point + d) = value + d * P(d) on [low, high]; return point, value and the fit.

    As in Gal's accurate tables, `point` is chosen near the midpoint (or is 0 if `low` is) so that
    `value` is almost exactly representable. Errors are relative to `full_function`, if `function`
    is only one of its terms.
    """
    middle = (low + high) / 2 if low else 0
    candidates = [round_to_precision(middle * (1 + mpf(k) / 2**16), precision) for k in range(256)]
    point = min(
        candidates, key=lambda x: abs(function(x) - round_to_precision(function(x), precision))
    )
    value = function(point)
    return (
        point,
        value,
        fit_minimax(
            lambda d: (function(point + d) - value) / d,
            lambda d: d / (full_function or function)(point + d),
            get_chebyshev_nodes(low - point, high - point, 48),
            precision,
            term_count,
        ),
    )


def define_interval_tables(
    name: str, function_description: str, intervals: list[tuple[mpf, mpf, Fit]]
) -> Iterator[Constant]:
    points, values, fits = zip(*intervals, strict=True)
    by_term = [list(row) for row in zip(*(fit.numerator for fit in fits), strict=True)]
    error = max(fit.error for fit in fits)
    yield Constant(f"{name}_POINTS", "The expansion point p of each interval", list(points))
    description = f"f(p), for each p of {name}_POINTS, where f is {function_description}"
    yield Constant(f"{name}_VALUES", description, list(values))
    description = "(f(p + d) - f(p)) / d as a polynomial in d, indexed [term][interval]"
    yield Constant(f"{name}_POLYNOMIALS", description, by_term, error)


def generate_gaussian_constants(precision: int) -> Iterator[Constant]:
    width = select_by_precision(precision, mpf(0.5), mpf(0.75))
    yield Constant("ERF_INDEX_SCALE", "Intervals of erf per unit of x", 1 / width)
    yield Constant("ERF_CUTOFF", "In the last interval, where erf rounds to 1", 7.99 * width)
    term_count = select_by_precision(precision, 7, 16)
    # In the first interval the kernel adds x, which shrinks the rounding error of 2 / sqrt(pi).
    intervals = [
        fit_interval(lambda x: mp.erf(x) - x, mpf(0), width, precision, term_count, mp.erf)
    ]
    intervals += [
        fit_interval(mp.erf, j * width, (j + 1) * width, precision, term_count) for j in range(1, 8)
    ]
    yield from define_interval_tables("ERF", "erf (erf(x) - x in the first interval)", intervals)

    def get_tail_points(limit: mpf) -> list[mpf]:
        return [3 * t / (1 - t) for t in get_chebyshev_nodes(0, limit / (limit + 3))]

    def fit_reciprocal_tail(
        name: str, tail_formula: str, tail: Function, line: tuple[float, float], limit: mpf
    ) -> Any:
        intercept, slope = line
        description = f"({intercept} + {slope} * a - 1 / t) / a, for t = {tail_formula}"
        fit = fit_minimax(
            lambda a: (intercept + slope * a - 1 / tail(a)) / a,
            lambda a: a * tail(a),
            get_tail_points(limit),
            precision,
            *select_by_precision(precision, (5, 4), (10, 9)),
        )
        return define_rational(name, description, fit)

    limit = select_by_precision(precision, mpf(14.5), mpf(38.7))
    yield from fit_reciprocal_tail(
        "NORMAL_TAIL", "ndtr(-a) * exp(a * a / 2)", scaled_normal_tail, (2, 2.5), limit
    )
    yield from fit_reciprocal_tail(
        "ERFC",
        "erfc(a) * exp(a * a)",
        lambda a: mp.erfc(a) * mp.exp(a * a),
        (1, 1.75),
        limit / mp.sqrt(2),
    )

    root = find_gelu_grad_root()
    yield Constant(
        "GELU_GRAD_ROOT_LOW",
        "The rounding error of GELU_GRAD_ROOT_HIGH",
        get_rounding_error(root, precision),
    )
    description = "gelu'(-a) * exp(a * a / 2) / (GELU_GRAD_ROOT - a) - 3 / 8"
    fit = fit_minimax(
        lambda a: scaled_gelu_grad(a) / (root - a) - 0.375,
        lambda a: (root - a) / scaled_gelu_grad(a),
        get_tail_points(limit),
        precision,
        *select_by_precision(precision, (5, 4), (10, 9)),
    )
    yield from define_rational("GELU_GRAD", description, fit)


def format_literal(value: Any, precision: int) -> str:
    """Return a number, or nested lists of numbers, as a C++ initializer."""
    if isinstance(value, list):
        return "{" + ", ".join(format_literal(element, precision) for element in value) + "}"
    decimal_digits, suffix = {FLOAT: (9, "f"), DOUBLE: (17, ""), QUAD: (36, "L")}[precision]
    return f"{mp.nstr(round_to_precision(value, precision), decimal_digits)}{suffix}"


def format_dimensions(value: Any) -> str:
    return f"[{len(value)}]{format_dimensions(value[0])}" if isinstance(value, list) else ""


def format_definition(name: str, by_precision: dict[int, Constant]) -> str:
    """Return the C++ definition of a constant, given its value for each precision that uses it."""
    description, value = next(iter(by_precision.values()))[1:3]
    c_type = "cw::typed_constant"
    values = {
        precision: by_precision[precision].value if precision in by_precision else 0
        for precision in C_TYPES
    }
    if isinstance(value, list):
        values = {precision: values[precision] or [0] for precision in (FLOAT, DOUBLE)}
        floats, doubles = format_dimensions(values[FLOAT]), format_dimensions(values[DOUBLE])
        c_type = f"cw::typed_arrays<float{floats}, double{doubles}>"
    lines = [f"// {description}.", f"constexpr {c_type} {name} = {{"]
    for precision, value in values.items():
        text = format_literal(value, precision) + ","
        lines += textwrap.wrap(text, 95, initial_indent="    ", subsequent_indent="     ")
    return "\n".join([*lines, "};"])


def generate_cython_source() -> str:
    """Return the text of coefficients.pxd, and print each fit's error."""
    constants: dict[str, dict[int, Constant]] = {}
    generators = (
        generate_scalar_constants,
        generate_exp_constants,
        generate_tanh_constants,
        generate_log_constants,
        generate_root_constants,
        generate_trig_constants,
        generate_gaussian_constants,
    )
    with mp.workprec(512):
        for generator in generators:
            for precision in C_TYPES if generator is generate_scalar_constants else (FLOAT, DOUBLE):
                for constant in generator(precision):
                    constants.setdefault(constant.name, {})[precision] = constant
                    if constant.error is not None:
                        error = float(constant.error * 2**precision)
                        print(f"{constant.name:26}{C_TYPES[precision]:8}{error:.3g}")
        definitions = "\n".join(
            format_definition(name, by_precision) for name, by_precision in constants.items()
        )
    names = "\n".join(f"const double {name}" for name in constants)
    body = textwrap.indent(f'"""\n#include "vec_math.h"\n\n{definitions}\n"""\n{names}\n', "    ")
    return (
        "# Generated by `fit_coefficients.py`; do not edit. Each constant has a value for each\n"
        "# float type (0 where unused). It is declared to Cython as a double so that it can be\n"
        "# passed to the vector functions, where C++ selects the value.\n"
        f"cdef extern from * nogil:\n{body}"
    )


def generate_cuda_source() -> str:
    """Return the text of the GPU's constants.cuh."""
    with mp.workprec(512):
        shared = {
            constant.name: constant
            for constant in (*generate_scalar_constants(DOUBLE), *generate_exp_constants(DOUBLE))
        }
        names = ("PI", "LOG2_E", "INV_SQRT_2PI", "GELU_LINEAR", "GELU_CUBIC")
        values = {name: shared[name].value for name in names}
        values |= {"SQRT_HALF": mp.sqrt(0.5), "EXP_MINUS_64": mp.exp(-64)}
        scale = round_to_precision(0.3 * mp.sqrt(2), FLOAT)

        def erfcx_over_t(t: mpf) -> mpf:
            return 2 * scaled_normal_tail((1 / t - 1) / scale * mp.sqrt(2)) / t

        points = get_chebyshev_nodes(1 / (1 + scale * mpf(10.3)), 1)
        coefficients = fit_minimax(
            erfcx_over_t, lambda t: 1 / erfcx_over_t(t), points, FLOAT, 6
        ).numerator
        lines = ["// Generated by `tools/codegen/fit_coefficients.py`; do not edit."]
        lines += [f"constexpr double {n} = {format_literal(x, DOUBLE)};" for n, x in values.items()]
        lines += [
            f"constexpr float ERFCX_SCALE = {format_literal(scale, FLOAT)};",
            "\n// erfcx(x) / t to 16 bits, in t = 1 / (1 + ERFCX_SCALE * x).",
            "DEVICE float erfcx_series(float t) {",
            f"    float sum = {format_literal(coefficients[-1], FLOAT)};",
            *(
                f"    sum = fma(sum, t, {format_literal(coefficient, FLOAT)});"
                for coefficient in coefficients[-2::-1]
            ),
            "    return sum;\n}\n",
        ]
    return "\n".join(lines)


if __name__ == "__main__":
    (PACKAGE_DIRECTORY / "_kernels/formulas/coefficients.pxd").write_text(generate_cython_source())
    (PACKAGE_DIRECTORY / "_cuda/include/constants.cuh").write_text(generate_cuda_source())
