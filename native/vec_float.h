// Floating-point SIMD instructions that the compiler's vector extensions do not expose.
#pragma once

#include <cmath>

#include "vec_memory.h"

// Returns the result of the float or the double variant of an intrinsic, according to T.
#if CW_NEON
#define CW_BY_WIDTH(x86, neon, ...)                                        \
    if constexpr (is_same<T, float>) return (raw<T>)neon##_f32(__VA_ARGS__);  \
    else return (raw<T>)neon##_f64(__VA_ARGS__)
#else
#define CW_BY_WIDTH(x86, neon, ...)                                              \
    if constexpr (is_same<T, float>) return (raw<T>)CW_X86(x86##_ps)(__VA_ARGS__);  \
    else return (raw<T>)CW_X86(x86##_pd)(__VA_ARGS__)
#endif

namespace cw {

// Integer lanes as wide as T.
template <class T> using bits = vec<same_size_integer<T>>;
template <class T> CW_INLINE bits<T> to_bits(vec<T> x) { return view<same_size_integer<T>>(x); }

// Bits in the significand, the leading one included.
template <class T> CW_INLINE int precision(vec<T>) { return std::numeric_limits<T>::digits; }

template <class T> CW_INLINE vec<T> magnitude(vec<T> x) {
    if constexpr (is_scalar<T>) return std::fabs(x.v);
    else return view<T>(to_bits(x) & ~to_bits<T>(-0.0));
}

template <class T> CW_INLINE vec<T> copy_sign(operand<T> x, operand<T> sign) {
    // Reading a sign bit is slow on the x87, and only zeros and NaN require it.
    if constexpr (is_scalar<T>) {
        if (__builtin_expect(!std::islessgreater(sign.v, T(0)), false))
            return std::copysign(x.v, sign.v);
        return select(sign < 0, -magnitude(x), magnitude(x));
    }
#if CW_AVX512
    // GCC would compile this bitwise select to two instructions.
    else return (raw<T>)_mm512_ternarylogic_epi32((raw_bytes)x.v, (raw_bytes)sign.v,
                                                  (raw_bytes)vec<T>(-0.0).v, 0xD8);
#else
    else return view<T>(to_bits(magnitude(x)) | (to_bits(sign) & to_bits<T>(-0.0)));
#endif
}

template <class T> CW_INLINE mask<T> sign_bit(vec<T> x) {
    if constexpr (is_scalar<T>) return {std::signbit(x.v)};
#if CW_SSE2  // SSE2 has no 64-bit integer comparison
    else return copy_sign<T>(1, x) < 0;
#else
    else return {(decltype(mask<T>::v))(to_bits(x) < 0).v};
#endif
}

// Replaces every NaN in x by one bit pattern. An instruction propagates its first NaN operand, and
// the compiler may order the operands differently in each unrolled copy of a formula.
template <class T> CW_INLINE vec<T> canonicalize_nan(vec<T> x) {
#if CW_AVX512
    CW_BY_WIDTH(fixupimm, , x.v, x.v, (raw_bytes)bits<T>(0x33).v, 0);
#else
    return view<T>(to_bits(x) | view<same_size_integer<T>>(x != x));
#endif
}

template <class T> CW_INLINE vec<T> square_root(vec<T> x) {
    if constexpr (is_scalar<T>) return std::sqrt(x.v);
    else { CW_BY_WIDTH(sqrt, vsqrtq, x.v); }
}

#if CW_SSE2
constexpr bool has_fma = false;
#else
constexpr bool has_fma = true;
#endif

// a * b + c, with one rounding if the CPU has FMA. Formulas must also be accurate without it.
template <class T> CW_INLINE vec<T> mul_add(operand<T> a, operand<T> b, operand<T> c) {
#if CW_SSE2
    return a * b + c;
#else
    if constexpr (is_scalar<T>) return a * b + c;
#if CW_NEON
    else { CW_BY_WIDTH(fmadd, vfmaq, c.v, a.v, b.v); }
#else
    else { CW_BY_WIDTH(fmadd, vfmaq, a.v, b.v, c.v); }
#endif
#endif
}

// x rounded to half of its significand bits. Unlike Veltkamp's split, it accepts large inputs.
template <class T> CW_INLINE vec<T> split_high(vec<T> x) {
    constexpr int dropped_bits = (std::numeric_limits<T>::digits + 1) / 2;
    return view<T>((to_bits(x) + (1 << (dropped_bits - 1))) & -(1 << dropped_bits));
}

// a * b - product by Dekker's algorithm: products of half-width significands are exact.
template <class T>
CW_INLINE vec<T> dekker_product_error(vec<T> a, vec<T> a_high, vec<T> b, vec<T> b_high,
                                      vec<T> product) {
    vec<T> a_low = a - a_high, b_low = b - b_high;
    return a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low;
}

// Exactly a * b - product, where product is the rounded a * b and nothing overflows or underflows.
template <class T> CW_INLINE vec<T> product_error(operand<T> a, operand<T> b, operand<T> product) {
    if constexpr (is_scalar<T>) {
        // fmal is emulated in software, so it is used only where Veltkamp's split is inexact.
        T abs_product = std::fabs(product.v);
        if (!(abs_product > 0x1p-8000L && std::fabs(a.v) < 0x1p8000L && std::fabs(b.v) < 0x1p8000L))
            return std::fma(a.v, b.v, -product.v);
        constexpr T splitter = (1ull << (std::numeric_limits<T>::digits + 1) / 2) + 1;
        auto veltkamp_high = [](T x) { return x * splitter - (x * splitter - x); };
        return dekker_product_error<T>(a, veltkamp_high(a.v), b, veltkamp_high(b.v), product);
    } else {
#if CW_SSE2
        return dekker_product_error(a, split_high(a), b, split_high(b), product);
#else
        return mul_add<T>(a, b, -product);
#endif
    }
}

// a - q * b in one rounding, for a q near a / b.
template <class T> CW_INLINE vec<T> subtract_product(vec<T> a, vec<T> q, vec<T> b) {
#if CW_SSE2
    vec<T> product = q * b, residual = a - product - product_error<T>(q, b, product);
    if (any_lane(residual - residual != 0))  // a partial product may have overflowed
        for (int i = 0; i < lane_count<T>; i++) residual.v[i] = std::fma(-q.v[i], b.v[i], a.v[i]);
    return residual;
#else
    return mul_add<T>(-q, b, a);
#endif
}

#if CW_NEON
#define CW_ROUND(mode, neon) CW_BY_WIDTH(, neon, x.v)
#elif CW_AVX512
#define CW_ROUND(mode, neon) CW_BY_WIDTH(roundscale, , x.v, mode | _MM_FROUND_NO_EXC)
#elif CW_AVX2
#define CW_ROUND(mode, neon) CW_BY_WIDTH(round, , x.v, mode | _MM_FROUND_NO_EXC)
#else
#define CW_ROUND(mode, neon)
#endif

// SSE2 has no rounding instruction, and changing the x87's rounding mode is slow.
#if CW_SSE2
template <class T> constexpr bool only_rounds_to_nearest = true;
#else
template <class T> constexpr bool only_rounds_to_nearest = is_scalar<T>;
#endif

template <class T> CW_INLINE vec<T> round_nearest(vec<T> x) {
    if constexpr (is_scalar<T>) {
        return std::rint(x.v);
    } else if constexpr (only_rounds_to_nearest<T>) {
        // Floats from this value up are integers, so adding it rounds off the fraction.
        constexpr T integer_threshold = 1 / std::numeric_limits<T>::epsilon();
        vec<T> abs_x = magnitude(x);
        return copy_sign<T>(
            select(abs_x < integer_threshold, abs_x + integer_threshold - integer_threshold, abs_x),
            x);
    } else { CW_ROUND(_MM_FROUND_TO_NEAREST_INT, vrndnq); }
}

template <class T> CW_INLINE vec<T> round_down(vec<T> x) {
    if constexpr (only_rounds_to_nearest<T>) {
        vec<T> nearest = round_nearest(x);
        return nearest - select(nearest > x, 1, 0);
    } else { CW_ROUND(_MM_FROUND_TO_NEG_INF, vrndmq); }
}

template <class T> CW_INLINE vec<T> round_up(vec<T> x) {
    if constexpr (only_rounds_to_nearest<T>) return -round_down(-x);
    else { CW_ROUND(_MM_FROUND_TO_POS_INF, vrndpq); }
}

template <class T> CW_INLINE vec<T> round_toward_zero(vec<T> x) {
    if constexpr (only_rounds_to_nearest<T>) return copy_sign<T>(round_down(magnitude(x)), x);
    else { CW_ROUND(_MM_FROUND_TO_ZERO, vrndq); }
}
#undef CW_ROUND

// C's fmodl. It is inlined on x86, where the call would cost as much as the fprem instruction.
CW_INLINE vec<long double> truncated_remainder(vec<long double> a, vec<long double> b) {
#ifdef CW_X86
    asm("1: fprem; fnstsw %%ax; testb $4, %%ah; jnz 1b" : "+t"(a.v) : "u"(b.v) : "ax", "cc");
    return a;
#else
    return std::fmod(a.v, b.v);
#endif
}

#if !CW_SSE2
// Hardware float16 conversion. casts.pxd has a software fallback for CPUs without it.
#define CW_HAS_FLOAT16 1

CW_INLINE vec<float> load_float16(const uint16_t* from) {
#if CW_AVX512
    return (raw<float>)_mm512_cvtph_ps(_mm256_loadu_si256((const __m256i*)from));
#elif CW_AVX2
    return (raw<float>)_mm256_cvtph_ps(load_low_bytes<16>(from));
#else
    return (raw<float>)vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(from)));
#endif
}

CW_INLINE void store_float16(uint16_t* to, vec<float> x) {
#if CW_NEON
    auto packed = vcvt_f16_f32(x.v);
#else
    auto packed = CW_X86(cvtps_ph)(x.v, _MM_FROUND_TO_NEAREST_INT);
#endif
    std::memcpy(to, &packed, sizeof packed);
}
#else
#define CW_HAS_FLOAT16 0
vec<float> load_float16(const uint16_t* from);
void store_float16(uint16_t* to, vec<float> x);
#endif

}  // namespace cw
