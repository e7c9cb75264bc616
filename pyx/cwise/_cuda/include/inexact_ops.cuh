// Helpers for the CUDA expressions of the inexact ops in `_ops/table.py`. CUDA's math library does
// the range reductions. The error is that of its exp, log1p or erfcx plus a few roundings.
constexpr int EXP_CUTOFF = 800;  // exp(-x) underflows to 0 beyond this
constexpr int GAUSSIAN_CUTOFF = 40;  // exp(-x * x / 2) underflows to 0 beyond this

// x**y. Integers use binary exponentiation, and wrap on overflow.
template <class T> DEVICE T power(T x, T y) {
    if constexpr (is_real<T>) {
        return pow(x, y);
    } else {
        auto result = wrapping(T(1)), base = wrapping(x);
        auto apply_exponent_bit = [&](int bit) {
            if (y >> bit & 1) result *= base;
            base *= base;
        };
        // Exponents below 8 skip the loop, in which the threads of a warp would diverge.
        apply_exponent_bit(0), apply_exponent_bit(1), apply_exponent_bit(2);
        for (y >>= 3; y > 0; y >>= 1) apply_exponent_bit(0);
        return T(result);
    }
}

// x**y for a scalar y. The common exponents are compile-time constants of a kernel, so the compiler
// removes these branches.
template <class T> DEVICE T power_by_scalar(T x, T y) {
    auto square = wrapping(x) * wrapping(x);
    if (y == 1) return x;
    if (y == 2) return T(square);
    if (y == 3) return T(square * wrapping(x));
    if (y == 4) return T(square * square);
    if constexpr (is_real<T>) {
        T base = isinf(x) ? fabs(x) : x + T(0);  // pow ignores the sign of zero and of infinity
        if (y == T(0.5)) return sqrt(base);
        if (y == T(-0.5)) return rsqrt(base);
        if (y == -1) return 1 / x;
        if (y == -2) return (1 / x) * (1 / x);
    }
    return power(x, y);
}

// min(|x|, cutoff). NaN propagates.
template <class T> DEVICE T clamp_abs(T x, int cutoff) {
    return fabs(x) > cutoff ? T(cutoff) : fabs(x);
}

// exp(-t) as large * small, so that `multiply` stays accurate where exp(-t) is subnormal.
template <class T> struct NegativeExp {
    T large, small;
    DEVICE explicit NegativeExp(T t)
        : large(exp(t > 64 ? 64 - t : -t)), small(t > 64 ? T(EXP_MINUS_64) : T(1)) {}
    DEVICE T value() const { return large * small; }
    DEVICE T multiply(T multiplier) const { return multiplier * large * small; }
};

// a / b, for a divisor near 1. An exact float32 quotient takes a dozen instructions and a branch.
DEVICE float divide_near_one(float a, float b) { return a * reciprocal_approx_ftz(b); }
DEVICE double divide_near_one(double a, double b) { return a / b; }

template <class T> DEVICE T logistic(T x) {
    T e = exp(-fabs(x));
    return divide_near_one(x < 0 ? e : T(1), 1 + e);
}

DEVICE float logistic_approx(float x) {
    float e = exp2_approx(fabs(x) * float(-LOG2_E));
    return divide_near_one(x < 0 ? e : 1, 1 + e);
}

template <class T> DEVICE T log_one_plus_exp(T x) {
    return (x > 0 ? x : T(0)) + log1p(exp(-fabs(x)));
}

// log(exp(a) + exp(b)).
template <class T> DEVICE T log_add_exp(T a, T b) {
    return (a > b ? a : b) + log1p(exp(a == b ? T(0) : -fabs(a - b)));
}

// log(p / (1 - p)). Near p = 1/2 the ratio's rounding error would dominate, so log1p is used.
template <class T> DEVICE T log_odds(T p) {
    return p > T(0.25) && p < 1 ? log1p((p + p - 1) / (1 - p)) : log(p / (1 - p));
}

// (1 + e)**2, without squaring the rounding error of 1 + e.
template <class T> DEVICE T square_one_plus(T e) { return fma(e, e + 2, T(1)); }

template <class T> DEVICE T logistic_derivative(T x, T factor) {
    T e = exp(-fabs(x));
    return divide_near_one(factor * e, square_one_plus(e));
}

// x * sigmoid(z), where z has the sign of x and |z| = exponent. abs_x is |x|, clamped.
template <class T> DEVICE T multiply_by_sigmoid(T x, T abs_x, T exponent) {
    NegativeExp<T> e(exponent);
    return divide_near_one(x < 0 ? e.multiply(-abs_x) : x, 1 + e.value());
}

// g(x) from g(-|x|), for a g with g(x) + g(-x) = 1, such as the derivative of silu.
template <class T> DEVICE T reflect_by_sign(T value_at_negative_abs, T x) {
    return x > 0 ? 1 - value_at_negative_abs : value_at_negative_abs;
}

// The derivative of multiply_by_sigmoid, where linear_term is 1 - |x| * dz/dx.
template <class T> DEVICE T multiply_by_sigmoid_derivative(T x, T linear_term, T exponent) {
    NegativeExp<T> e(exponent);
    return reflect_by_sign(
        divide_near_one(e.multiply(linear_term + e.value()), square_one_plus(e.value())), x);
}

template <class T> DEVICE T silu(T x) {
    T abs_x = clamp_abs(x, EXP_CUTOFF);
    return multiply_by_sigmoid(x, abs_x, abs_x);
}

template <class T> DEVICE T silu_derivative(T x) {
    T abs_x = clamp_abs(x, EXP_CUTOFF);
    return multiply_by_sigmoid_derivative(x, 1 - abs_x, abs_x);
}

// (1 + tanh(u)) / 2 is sigmoid(2u), which does not cancel. This is 2u.
template <class T> DEVICE T gelu_exponent(T abs_x) {
    return abs_x * fma(abs_x * abs_x, T(GELU_CUBIC), T(GELU_LINEAR));
}

template <class T> DEVICE T gelu_tanh(T x) {
    T abs_x = clamp_abs(x, GAUSSIAN_CUTOFF);
    return multiply_by_sigmoid(x, abs_x, gelu_exponent(abs_x));
}

template <class T> DEVICE T gelu_tanh_derivative(T x) {
    T abs_x = clamp_abs(x, GAUSSIAN_CUTOFF);
    T linear_term = fma(-abs_x, fma(abs_x * abs_x, T(3 * GELU_CUBIC), T(GELU_LINEAR)), T(1));
    return multiply_by_sigmoid_derivative(x, linear_term, gelu_exponent(abs_x));
}

// multiplier * exp(-a * a / 2). exp would amplify the rounding error of a * a, so that error is
// applied as a first-order correction.
template <class T> DEVICE T multiply_by_gaussian(T multiplier, T a) {
    T half_a = a * T(0.5), exponent = half_a * a;
    return NegativeExp<T>(exponent).multiply(
        fma(multiplier, fma(-half_a, a, exponent), multiplier));
}

// P(Z > a) * exp(a * a / 2), for a standard normal Z.
template <class T> DEVICE T scaled_normal_tail(T a) { return erfcx(a * T(SQRT_HALF)) * T(0.5); }

template <class T> DEVICE T normal_distribution(T x) {
    T a = clamp_abs(x, GAUSSIAN_CUTOFF);
    return reflect_by_sign(multiply_by_gaussian(scaled_normal_tail(a), a), x);
}

template <class T> DEVICE T gelu(T x) {
    T a = clamp_abs(x, GAUSSIAN_CUTOFF);
    return (x < 0 ? T(-0.0) : x) - multiply_by_gaussian(a * scaled_normal_tail(a), a);
}

template <class T> DEVICE T gelu_derivative(T x) {
    T a = clamp_abs(x, GAUSSIAN_CUTOFF);
    T scaled_derivative = fma(-a, T(INV_SQRT_2PI), scaled_normal_tail(a));
    return reflect_by_sign(multiply_by_gaussian(scaled_derivative, a), x);
}

// With u = exp(x), tanh(softplus(x)) is u (u + 2) / (u (u + 2) + 2). This returns the divisor,
// divided by u**2 if x >= 0, from e = exp(-|x|).
template <class T> DEVICE T mish_divisor(T x, T e) {
    return x < 0 ? fma(e, e + 2, T(2)) : fma(e + e, e + 1, T(1));
}

template <class T> DEVICE T mish(T x) {
    T abs_x = clamp_abs(x, EXP_CUTOFF);
    NegativeExp<T> negative_exp(abs_x);
    T e = negative_exp.value();
    T ratio = divide_near_one(x < 0 ? e + 2 : e + e + 1, mish_divisor(x, e));
    return x < 0 ? negative_exp.multiply(-abs_x * ratio) : x * ratio;
}

template <class T> DEVICE T mish_derivative(T x) {
    T abs_x = clamp_abs(x, EXP_CUTOFF), four_abs_x = 4 * abs_x;
    NegativeExp<T> negative_exp(abs_x);
    T e = negative_exp.value(), divisor = mish_divisor(x, e);
    T numerator = x < 0 ? fma(e, fma(e, e + 4, 6 - four_abs_x), 4 - four_abs_x)
                        : fma(e, fma(e, T(-4), four_abs_x - 4), four_abs_x - 2) * e;
    T quotient = negative_exp.multiply(divide_near_one(numerator, divisor * divisor));
    return x < 0 ? quotient : 1 + quotient;
}

template <class T> DEVICE T hard_logistic(T x) {
    return x <= -3 ? T(0) : x >= 3 ? T(1) : (x + 3) * T(1.0 / 6);
}

// alpha * exp(x) for x <= 0. |alpha| > 1 would expose the precision that a subnormal exp(x) has
// lost, so that case multiplies by exp(x / 2) twice.
template <class T> DEVICE T elu_derivative(T x, T alpha) {
    if (x < -64 && fabs(alpha) > 1) {
        T root = exp(x * T(0.5));
        return isinf(alpha) ? alpha : alpha * root * root;
    }
    return alpha * exp(x);
}
