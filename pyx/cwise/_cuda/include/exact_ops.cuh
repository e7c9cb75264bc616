// Helpers for the CUDA expressions of the exact ops in `_ops/table.py`. Each gives the same bits as
// the CPU kernel.

// x in a type whose arithmetic wraps. Signed overflow would be undefined behavior.
template <class T> DEVICE auto wrapping(T x) {
    if constexpr (is_real<T>) return x;
    else if constexpr (sizeof(T) == 8) return uint64(x);
    else return uint32(x);
}

template <class T> DEVICE T magnitude(T x) {
    if constexpr (is_real<T>) return fabs(x);
    else return x < 0 ? T(-wrapping(x)) : x;
}

template <class T> DEVICE bool is_finite(T x) {
    if constexpr (is_real<T>) return isfinite(x);
    else return true;
}

// The sign bit of x, for floats and integers.
template <class T> DEVICE bool has_sign_bit(T x) {
    if constexpr (is_real<T>) return signbit(x);
    else return x < 0;
}

// The largest finite value of the float type T.
template <class T> constexpr double LARGEST = sizeof(T) == 4 ? 0xFFFFFFp104 : 0x1FFFFFFFFFFFFFp971;

// Replaces NaN by 0, and an infinity by `limit` with its sign.
template <class T> DEVICE T replace_nonfinite(T x, double limit) {
    if constexpr (is_real<T>) return x != x ? T(0) : isinf(x) ? copysign(T(limit), x) : x;
    else return x;
}

template <class T> DEVICE T reciprocal(T x) {
    if constexpr (is_real<T>) return 1 / x;
    else if (x == 0 && T(-1) < 0 && sizeof(T) >= 4) return T(1ull << (8 * sizeof(T) - 1));
    else return magnitude(x) == 1 ? x : T(0);
}

// The minimum and the maximum. NaN propagates, and -0.0 is below +0.0. intrinsics.cuh overloads
// both for float32 on GPUs that have the instruction.
template <class T> DEVICE T minimum(T a, T b) {
    if constexpr (is_real<T>) return (a != a) | (signbit(a) ? a <= b : a < b) ? a : b;
    else return a < b ? a : b;
}

template <class T> DEVICE T maximum(T a, T b) {
    if constexpr (is_real<T>) return (a != a) | (signbit(a) ? a > b : a >= b) ? a : b;
    else return a > b ? a : b;
}

// Defines a function that rounds floats with `function`, and returns integers unchanged.
#define ROUNDING(name, function)                      \
    template <class T> DEVICE T name(T x) {           \
        if constexpr (is_real<T>) return function(x); \
        else return x;                                \
    }
ROUNDING(round_down, floor)
ROUNDING(round_up, ceil)
ROUNDING(round_toward_zero, trunc)
ROUNDING(round_ties_even, rint)
ROUNDING(round_ties_away, round)

template <class T> DEVICE bool have_opposite_signs(T a, T b) {
    return ((a < 0) & (b > 0)) | ((a > 0) & (b < 0));
}

// One ULP of this float is 1, so adding it converts to and from integers, 8 times as fast as the
// conversion instructions.
constexpr float ROUNDING_SHIFT = 0x1.8p23f;

DEVICE float small_to_float(int32 n) {
    return bits_as<float>(bits_as<int32>(float(ROUNDING_SHIFT)) + n) - ROUNDING_SHIFT;
}

// The limit up to which the float type T represents every integer.
template <class T> constexpr T MAX_EXACT_INTEGER = T(1ull << (sizeof(T) == 4 ? 24 : 53));

// floor(a / b). For integers, b is 0 only where the caller discards the result.
template <class T> DEVICE T floor_quotient(T a, T b) {
    if constexpr (is_real<T>) {
        // The division may have rounded a / b up to an integer; the residual's sign shows that.
        T quotient = floor(a / b), residual = quotient == 0 ? a : fma(-quotient, b, a);
        if (have_opposite_signs(residual, b) && quotient <= MAX_EXACT_INTEGER<T> &&
            quotient > -MAX_EXACT_INTEGER<T>)
            quotient -= 1;
        return isinf(a) && b != 0 ? a - a : quotient;
    } else if constexpr (sizeof(T) <= 2) {
        // floor(a / b) is the integer nearest to (a - b / 2) / b. Moving the dividend by 0.5 keeps
        // that further from a tie than the error of the approximate reciprocal.
        float divisor = small_to_float(b);
        float dividend = small_to_float(a) + fma(divisor, -0.5f, copysign(0.5f, divisor));
        return bits_as<T>(fma(dividend, reciprocal_approx_ftz(divisor), ROUNDING_SHIFT));
    } else {
        using Unsigned = decltype(wrapping(a));
        // For a negative quotient the floor is ~((|a| - 1) / |b|).
        Unsigned sign_mask = have_opposite_signs(a, b) ? ~Unsigned(0) : 0;
        Unsigned divisor = b == 0 ? 1 : Unsigned(magnitude(b));
        return T(((Unsigned(magnitude(a)) + sign_mask) / divisor) ^ sign_mask);
    }
}

// At least a / b, and larger by at most a relative 2**-20, unless 1 / b is out of range.
DEVICE float overestimate_quotient(float a, float b) {
    return a * (reciprocal_approx_ftz(b) * (1 + 0x1p-21f));
}
DEVICE double overestimate_quotient(double a, double b) { return a / b; }

template <class T> DEVICE_NOINLINE T abs_fmod(T a, T b) { return fabs(fmod(a, b)); }

template <class T> DEVICE T floor_remainder(T a, T b) {
    if constexpr (is_real<T>) {
        // fmod is a slow loop. A small quotient is correct or too high by 1, and its residual is
        // exact.
        T abs_b = fabs(b), quotient = trunc(overestimate_quotient(fabs(a), abs_b));
        T residual = fma(-quotient, abs_b, fabs(a));
        if (residual < 0) residual += abs_b;
        if (!(quotient < MAX_EXACT_INTEGER<T> / 16 && residual < abs_b)) residual = abs_fmod(a, b);
        return copysign(signbit(a) != signbit(b) && residual != 0 ? abs_b - residual : residual, b);
    } else {
        return T(wrapping(a) - wrapping(floor_quotient(a, b)) * wrapping(b));
    }
}

template <class T> DEVICE T truncated_remainder(T a, T b) {
    if constexpr (is_real<T>) return copysign(floor_remainder(fabs(a), fabs(b)), a);
    else return b == 0 || magnitude(b) == 1 ? T(0) : T(a % b);
}

// As in NumPy, a count that is negative or too large shifts every bit out.
template <class T> DEVICE T shift_left(T x, T count) {
    return uint64(count) < 8 * sizeof(T) ? T(wrapping(x) << count) : T(0);
}

template <class T> DEVICE T shift_right(T x, T count) {
    return uint64(count) < 8 * sizeof(T) ? T(x >> count) : T(x < 0 ? -1 : 0);
}
