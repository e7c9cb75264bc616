// Approximations of CUDA's math functions to about 16 bits, for results that are rounded to 16-bit
// floats. Those need half the memory traffic of float32, so the library functions would make a
// kernel compute-bound. This file and a second copy of inexact_ops.cuh form the namespace
// `fast_math`.
//
// The error is that of the hardware's exp2 and log2. Near 0, where that would dominate the result,
// expm1 and log1p use a Taylor polynomial.
constexpr float LN_2 = 1 / LOG2_E;
// Above this, the hardware's absolute error is small enough.
constexpr float SERIES_LIMIT = 1.0 / 16;

DEVICE float exp(float x) { return exp2_approx(x * float(LOG2_E)); }

DEVICE float expm1(float x) {
    float series = x * fma(x, fma(x, 1.0f / 6, 0.5f), 1.0f);
    return fabs(x) < SERIES_LIMIT ? series : fast_math::exp(x) - 1;
}

// log2(sum), where sum = 1 + u. It is computed from u near 1, and from sum elsewhere.
DEVICE float log2_of_sum(float u, float sum) {
    float series = fma(u, fma(u, fma(u, -0.25f / LN_2, 1 / (3 * LN_2)), -0.5f / LN_2), 1 / LN_2);
    return fabs(u) < SERIES_LIMIT ? u * series : log2_approx(sum);
}

DEVICE float log1p(float x) { return log2_of_sum(x, 1 + x) * LN_2; }

DEVICE float pow(float x, float y) {
    float abs_result = exp2_approx(y * log2_of_sum(fabs(x) - 1, fabs(x)));
    if (x > 0 && abs_result == abs_result) return abs_result;
    if (abs_result != abs_result) return y == 0 || x == 1 || (x == -1 && isinf(y)) ? 1 : abs_result;
    if (trunc(y) != y) return x < 0 && isfinite(x) ? log2_approx(x) : abs_result;
    return trunc(y * 0.5f) != y * 0.5f ? copysign(abs_result, x) : abs_result;
}

// exp(x * x) * erfc(x) for x >= 0, by a minimax polynomial in t = 1 / (1 + ERFCX_SCALE * x).
DEVICE float erfcx(float x) {
    float t = reciprocal_approx_ftz(fma(x, ERFCX_SCALE, 1.0f));
    return t * erfcx_series(t);
}

DEVICE float erfc(float x) {
    float tail = fast_math::erfcx(fabs(x)) * fast_math::exp(-x * x);
    return x < 0 ? 2 - tail : tail;
}
