// Building blocks of the transcendental formulas: per-type constants, table lookups in registers,
// polynomial evaluation and exponent manipulation. Each gives the same bits on every CPU with FMA.
#pragma once

#include "vec_float.h"

namespace cw {

template <class T> constexpr int fraction_bits = std::numeric_limits<T>::digits - 1;
template <class T> constexpr int exponent_bias = std::numeric_limits<T>::max_exponent - 1;

// Unsigned integer lanes as wide as T, for logical right shifts.
template <class T> using unsigned_lane = std::make_unsigned_t<same_size_integer<T>>;
template <class T> CW_INLINE auto unsigned_bits(vec<T> x) { return view<unsigned_lane<T>>(x); }

// A constant with a separate value for each float type.
struct typed_constant {
    float for_float;
    double for_double;
    long double for_long_double;

    template <class T> CW_INLINE operator vec<T>() const {
        if constexpr (is_same<T, float>) return for_float;
        else if constexpr (is_same<T, double>) return for_double;
        else return for_long_double;
    }
    constexpr typed_constant operator-() const {
        return {-for_float, -for_double, -for_long_double};
    }
};

// A table or coefficient array, with separate contents for float and double.
template <class Floats, class Doubles> struct typed_arrays {
    alignas(32) Floats floats;
    alignas(32) Doubles doubles;

    template <class T> constexpr const auto& of() const {
        if constexpr (is_same<T, float>) return floats;
        else return doubles;
    }
};

// table[bits % Size] for the bit pattern of each lane of key, so no key is out of bounds.
template <class T, int Size> CW_INLINE vec<T> lookup_entry(vec<T> key, const T (&table)[Size]) {
    static_assert(Size == 8 || Size == 16);
    [[maybe_unused]] auto index = unsigned_bits(key);
#if CW_AVX512
    if constexpr (is_same<T, float>) {
        raw<T> filled;
        for (int i = 0; i < 16; i++) filled[i] = table[i % Size];
        return (raw<T>)_mm512_permutexvar_ps((raw_bytes)index.v, filled);
    } else if constexpr (Size == 8) {
        return (raw<T>)_mm512_permutexvar_pd((raw_bytes)index.v, load(table).v);
    } else {
        return (raw<T>)_mm512_permutex2var_pd(load(table).v, (raw_bytes)index.v, load(table + 8).v);
    }
#elif CW_AVX2
    auto lookup_in_eight = [&](const T* eight) __attribute__((always_inline)) {
        if constexpr (is_same<T, float>) {
            return _mm256_permutevar8x32_ps(load(eight).v, (raw_bytes)index.v);
        } else {
            // Only 32-bit elements can be permuted, so the halves of a double are fetched
            // separately.
            auto first = (__m256)load(eight).v, last = (__m256)load(eight + 4).v;
            auto low = __builtin_shufflevector(first, last, 0, 2, 4, 6, 8, 10, 12, 14);
            auto high = __builtin_shufflevector(first, last, 1, 3, 5, 7, 9, 11, 13, 15);
            auto paired_index = _mm256_shuffle_epi32((raw_bytes)index.v, 0xA0);
            return (__m256d)_mm256_blend_ps(_mm256_permutevar8x32_ps(low, paired_index),
                                            _mm256_permutevar8x32_ps(high, paired_index), 0xAA);
        }
    };
    if constexpr (Size == 8) {
        return (raw<T>)lookup_in_eight(table);
    } else {
        auto in_second = view<T>(index << (8 * sizeof(T) - 4));
        CW_BY_WIDTH(blendv, , lookup_in_eight(table), lookup_in_eight(table + 8), in_second.v);
    }
#else
    index = index & (Size - 1);
    if constexpr (is_same<T, double>) {
        return raw<T>{table[index.v[0]], table[index.v[1]]};
    } else {
#if CW_NEON
        auto bytes = (uint8x16_t)(index * 0x04040404 + 0x03020100).v;
        auto load_four = [&](int first) { return (uint8x16_t)load(table + first).v; };
        if constexpr (Size == 8)
            return (raw<T>)vqtbl2q_u8(uint8x16x2_t{{load_four(0), load_four(4)}}, bytes);
        else
            return (raw<T>)vqtbl4q_u8(
                uint8x16x4_t{{load_four(0), load_four(4), load_four(8), load_four(12)}}, bytes);
#else
        return raw<T>{table[index.v[0]], table[index.v[1]], table[index.v[2]], table[index.v[3]]};
#endif
    }
#endif
}

template <class T, class Table> CW_INLINE vec<T> lookup(vec<T> key, const Table& table) {
    return lookup_entry(key, table.template of<T>());
}

template <class T, class Tables>
CW_INLINE vec<T> lookup(vec<T> key, const Tables& tables, int row) {
    return lookup_entry(key, tables.template of<T>()[row]);
}

// A lookup key: the sign, the exponent and the leading fraction_bit_count fraction bits of x,
// shifted into the low bits. A negative count drops that many low exponent bits as well.
template <class T> CW_INLINE vec<T> leading_bits(vec<T> x, int fraction_bit_count) {
    return view<T>(unsigned_bits(x) >> (fraction_bits<T> - fraction_bit_count));
}

// Horner's rule, from term First up. In a piecewise polynomial each term is a table, indexed by
// key.
template <int First, class T, class Term, int Size>
CW_INLINE vec<T> horner(vec<T> x, vec<T> key, const Term (&terms)[Size]) {
    vec<T> term;
    if constexpr (std::is_array_v<Term>) term = lookup_entry(key, terms[First]);
    else term = terms[First];
    if constexpr (First == Size - 1) return term;
    else return mul_add<T>(horner<First + 1>(x, key, terms), x, term);
}

template <class T, class Terms>
CW_INLINE vec<T> polynomial(vec<T> x, const Terms& terms, operand<T> key = 0) {
    return horner<0>(x, key, terms.template of<T>());
}

// x * x plus a tiny bias, as the argument of a polynomial. The bias prevents a subnormal square,
// which is slow, and is too small to change the polynomial's value.
template <class T> CW_INLINE vec<T> biased_square(vec<T> x) {
    return mul_add<T>(x, x, is_same<T, float> ? 0x1p-100 : 0x1p-200);
}

// a * b + c with about one rounding even without FMA, by error-free transformations. No
// intermediate value may overflow.
template <class T> CW_INLINE vec<T> precise_mul_add(operand<T> a, operand<T> b, operand<T> c) {
#if !CW_SSE2
    if constexpr (!is_scalar<T>) return mul_add<T>(a, b, c);
#endif
    vec<T> product = a * b, sum = product + c, c_part = sum - product;
    vec<T> sum_error = (product - (sum - c_part)) + (c - c_part);
    return sum + (sum_error + product_error<T>(a, b, product));
}

// The constant that, added to a number n, rounds n to rounding_bits fraction bits and leaves it as
// a fixed-point integer in the low bits of the sum. Below, a parameter named `shifted` is such a
// sum, n + rounding_shift, and an exponent is floor(n).
template <class T> CW_INLINE vec<T> rounding_shift(vec<T>, int rounding_bits) {
    return T(3ll << (fraction_bits<T> - 1 - rounding_bits));
}

// Whether the integer n in `shifted` is odd.
template <class T> CW_INLINE mask<T> is_odd(vec<T> shifted) {
#if CW_SSE2
    return view<T>(unsigned_bits(shifted) << (8 * sizeof(T) - 1) | unsigned_bits<T>(1)) < 0;
#else
    return {(decltype(mask<T>::v))((to_bits(shifted) & 1) != 0).v};
#endif
}

// A value whose sign bit is the given bit of the integer n in `shifted`.
template <class T> CW_INLINE vec<T> bit_as_sign(vec<T> shifted, int bit) {
    return view<T>(unsigned_bits(shifted) << (8 * sizeof(T) - 1 - bit));
}

// 2**(n + offset), which must be normal.
template <class T> CW_INLINE vec<T> power_of_two(vec<T> shifted, int rounding_bits, int offset) {
    return view<T>(((unsigned_bits(shifted) >> rounding_bits) + (exponent_bias<T> + offset))
                   << fraction_bits<T>);
}

// The magnitude of the exponent of the second factor in scale_by_exponent.
template <class T> constexpr int split_exponent = is_same<T, float> ? 47 : 74;

// x * 2**n with one rounding, for |n| up to 174 in float and 1097 in double. Without AVX-512, 2**n
// is split into two factors, and the product with the first is exact. At the lowest n that product
// is 0, which avoids a slow underflow.
template <class T> CW_INLINE vec<T> scale_by_exponent(vec<T> x, vec<T> shifted, int rounding_bits) {
#if CW_AVX512
    CW_BY_WIDTH(scalef, , x.v, (shifted - rounding_shift(x, rounding_bits)).v);
#else
    vec<T> zero = rounding_shift(x, rounding_bits);
    vec<T> second_factor =
        select(shifted < zero, power_of_two(zero, rounding_bits, -split_exponent<T>),
               power_of_two(zero, rounding_bits, split_exponent<T>));
    auto exponent_bits = unsigned_bits(power_of_two(shifted, rounding_bits, exponent_bias<T>));
    return x * view<T>(exponent_bits - unsigned_bits(second_factor)) * second_factor;
#endif
}

// scale_by_exponent in fewer instructions, for n up to 64.
template <class T>
CW_INLINE vec<T> scale_by_small_exponent(vec<T> x, vec<T> shifted, int rounding_bits) {
#if CW_AVX512
    return scale_by_exponent(x, shifted, rounding_bits);
#else
    return x * power_of_two(shifted, rounding_bits, split_exponent<T>) *
           power_of_two(rounding_shift(x, 0), 0, -split_exponent<T>);
#endif
}

// fraction(x) is x - floor(x), or 0 for an infinity. scale_by_floor(x, n) is x * 2**floor(n) for
// any n. Each is one instruction, and is defined only if has_exponent_instructions.
#if CW_AVX512
constexpr bool has_exponent_instructions = true;
CW_INLINE vec<float> fraction(vec<float> x) {
    return (raw<float>)_mm512_reduce_ps(x.v, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC);
}
CW_INLINE vec<float> scale_by_floor(vec<float> x, vec<float> n) {
    return (raw<float>)_mm512_scalef_ps(x.v, n.v);
}
#else
constexpr bool has_exponent_instructions = false;
vec<float> fraction(vec<float> x);
vec<float> scale_by_floor(vec<float> x, vec<float> n);
#endif

template <class T> CW_INLINE vec<T> smallest_normal(vec<T>) {
    return std::numeric_limits<T>::min();
}

// The largest power of two that is at most |x|, for a normal x.
template <class T> CW_INLINE vec<T> binade(vec<T> x) {
    return view<T>(to_bits(x) & to_bits<T>(std::numeric_limits<T>::infinity()));
}

// x, negated in the lanes where `sign` has its sign bit set.
template <class T> CW_INLINE vec<T> xor_sign(vec<T> x, vec<T> sign) {
#if CW_AVX512
    return (raw<T>)_mm512_ternarylogic_epi32((raw_bytes)x.v, (raw_bytes)sign.v,
                                             (raw_bytes)vec<T>(-0.0).v, 0x78);
#else
    return view<T>(to_bits(x) ^ (to_bits(sign) & to_bits<T>(-0.0)));
#endif
}

// -|x|, in one instruction. A long double goes through the integer registers, because the C
// library reads its argument from there and would wait for every earlier x87 instruction.
template <class T> CW_INLINE vec<T> negative_abs(vec<T> x) {
    if constexpr (!is_scalar<T>) {
        return view<T>(to_bits(x) | to_bits<T>(-0.0));
    } else if constexpr (std::numeric_limits<T>::digits == 64) {
        unsigned __int128 bits;
        std::memcpy(&bits, &x.v, sizeof bits);
        bits |= (unsigned __int128)1 << 79;
        std::memcpy(&x.v, &bits, sizeof bits);
        return x;
    } else {
        return -magnitude(x);
    }
}

// Whether every lane is positive, normal and finite.
template <class T> CW_INLINE bool all_positive_normal(vec<T> x) {
#if CW_AVX512
    if constexpr (is_same<T, float>) return !__builtin_expect(_mm512_fpclass_ps_mask(x.v, 0xFF), 0);
    else return !__builtin_expect(_mm512_fpclass_pd_mask(x.v, 0xFF), 0);
#else
    using limits = std::numeric_limits<T>;
    return !any_lane(~((x >= limits::min()) & (x <= limits::max())));
#endif
}

// any_lane(a > b), in fewer instructions.
template <class T> CW_INLINE bool any_greater(vec<T> a, operand<T> b) {
#if CW_AVX512
    if constexpr (is_same<T, float>) return __builtin_expect(_mm512_cmplt_ps_mask(b.v, a.v), 0);
    else return __builtin_expect(_mm512_cmplt_pd_mask(b.v, a.v), 0);
#else
    return any_lane(a > b);
#endif
}

// x = significand * 2**exponent, with the significand in [0.75, 1.5). Zero and infinity have the
// significand 1 and an infinite exponent; NaN and a negative x give two NaNs.
template <class T> struct float_parts { vec<T> significand, exponent; };

template <class T> CW_INLINE float_parts<T> decompose(vec<T> x) {
#if CW_AVX512
    auto exponent = [](vec<T> y) -> vec<T> { CW_BY_WIDTH(getexp, , y.v); };
    vec<T> significand = [&]() -> vec<T> {
        CW_BY_WIDTH(getmant, , x.v, _MM_MANT_NORM_p75_1p5, _MM_MANTISSA_SIGN_ENUM(3));
    }();
    return {significand, exponent(x) - exponent(significand)};
#else
    auto decompose_normal = [](vec<T> y) -> float_parts<T> {
        auto one = unsigned_bits<T>(1), shift_bits = unsigned_bits(rounding_shift(y, 0));
        auto biased = (unsigned_bits(y) + (one - unsigned_bits<T>(0.75))) >> fraction_bits<T>;
        return {view<T>(unsigned_bits(y) + one - (biased << fraction_bits<T>)),
                view<T>(biased | shift_bits) - (view<T>(shift_bits) + exponent_bias<T>)};
    };
    if (all_positive_normal(x)) return decompose_normal(x);
    using limits = std::numeric_limits<T>;
    mask<T> is_tiny = x < limits::min(), is_positive_finite = (x > 0) & (x <= limits::max());
    // A subnormal times 2**64, without the slow multiplication.
    vec<T> implicit_bit = limits::min() * T(0x1p64);
    float_parts<T> normalized = decompose_normal(
        select(is_tiny, view<T>(to_bits(x) | to_bits(implicit_bit)) - implicit_bit, x));
    vec<T> one_or_nan = select(x >= 0, 1, limits::quiet_NaN());
    return {select(is_positive_finite, normalized.significand, one_or_nan),
            select(is_positive_finite, normalized.exponent - select(is_tiny, 64, 0),
                   one_or_nan * select(is_tiny, -limits::infinity(), limits::infinity()))};
#endif
}

}  // namespace cw
