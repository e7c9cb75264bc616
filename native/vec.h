// The SIMD types: vec<T> is one register of T, and mask<T> is the result of comparing two of them.
// The compiler flags select the instruction set and the width. vec<long double> has a single lane.
#pragma once

#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>

#if defined(__AVX512F__)
#define CW_AVX512 1
#define CW_VECTOR_BYTES 64
#define CW_X86(name) _mm512_##name
#elif defined(__AVX2__)
#define CW_AVX2 1
#define CW_VECTOR_BYTES 32
#define CW_X86(name) _mm256_##name
#elif defined(__SSE2__)
#define CW_SSE2 1
#define CW_VECTOR_BYTES 16
#define CW_X86(name) _mm_##name
#elif defined(__aarch64__)
#define CW_NEON 1
#define CW_VECTOR_BYTES 16
#else
#error "cwise supports x86-64 and aarch64"
#endif

#if CW_NEON
#include <arm_neon.h>
#elif CW_SSE2
#include <emmintrin.h>
#else
#include <immintrin.h>
#endif

#define CW_INLINE inline __attribute__((always_inline))

namespace cw {

template <class T, class U> constexpr bool is_same = std::is_same_v<T, U>;
template <class T> constexpr bool is_scalar = is_same<T, long double>;
template <class T> constexpr int lane_count = is_scalar<T> ? 1 : CW_VECTOR_BYTES / sizeof(T);

// raw<T> is the compiler's own vector type, which vec<T> wraps.
template <class T> struct raw_of { typedef T type __attribute__((vector_size(CW_VECTOR_BYTES))); };
template <> struct raw_of<long double> { using type = long double; };
template <class T> using raw = typename raw_of<T>::type;

#ifdef CW_X86
using raw_bytes = raw<long long>;  // the parameter type of the integer intrinsics
#endif

template <class T> struct mask {
    decltype(raw<T>{} < raw<T>{}) v;

    friend CW_INLINE mask operator&(mask a, mask b) { return {decltype(v)(a.v & b.v)}; }
    friend CW_INLINE mask operator|(mask a, mask b) { return {decltype(v)(a.v | b.v)}; }
    friend CW_INLINE mask operator^(mask a, mask b) { return {decltype(v)(a.v ^ b.v)}; }
    friend CW_INLINE mask operator~(mask a) {
        if constexpr (is_scalar<T>) return {!a.v};
        else return {~a.v};
    }
};

template <class T> struct vec {
    raw<T> v;

    vec() = default;
    CW_INLINE vec(raw<T> lanes) : v(lanes) {}
    // Subtracting zero, unlike adding it, keeps the sign of -0.0.
    template <class Number, class = std::enable_if_t<std::is_arithmetic_v<Number>>>
    CW_INLINE vec(Number value) : v(T(value) - raw<T>{}) {}

#define CW_OPERATOR(Result, op) \
    friend CW_INLINE Result operator op(vec a, vec b) { return {a.v op b.v}; }
    CW_OPERATOR(vec, +) CW_OPERATOR(vec, -) CW_OPERATOR(vec, *) CW_OPERATOR(vec, /)
    CW_OPERATOR(vec, &) CW_OPERATOR(vec, |) CW_OPERATOR(vec, ^)
    CW_OPERATOR(vec, <<) CW_OPERATOR(vec, >>)
    CW_OPERATOR(mask<T>, <) CW_OPERATOR(mask<T>, <=) CW_OPERATOR(mask<T>, ==)
    CW_OPERATOR(mask<T>, >) CW_OPERATOR(mask<T>, >=) CW_OPERATOR(mask<T>, !=)
#undef CW_OPERATOR
    friend CW_INLINE vec operator-(vec a) { return -a.v; }
    friend CW_INLINE vec operator~(vec a) { return ~a.v; }
    friend CW_INLINE vec operator<<(vec a, int count) { return a.v << count; }
    friend CW_INLINE vec operator>>(vec a, int count) { return a.v >> count; }
};

// A parameter that accepts a vector or a scalar. T is deduced from the other parameters.
template <class T> using operand = std::enable_if_t<true, vec<T>>;

// Cython cannot pass a fused type as a template argument, so an unused argument supplies T.
template <class T> CW_INLINE int get_lane_count(const T*) { return lane_count<T>; }
template <class T> CW_INLINE vec<T> splat(T value) { return value; }
template <class T> CW_INLINE vec<T> splat_like(vec<T>, operand<T> value) { return value; }
template <class T> CW_INLINE T max_value(T) { return std::numeric_limits<T>::max(); }
template <class T> CW_INLINE T lowest_value(T) { return std::numeric_limits<T>::lowest(); }

// Reinterprets the bits of a vector or mask as lanes of another type.
template <class To, class From> CW_INLINE vec<To> view(vec<From> x) { return (raw<To>)x.v; }
template <class To, class From> CW_INLINE vec<To> view(mask<From> m) { return (raw<To>)m.v; }
template <class To, class From> CW_INLINE vec<To> view_like(vec<To>, From x) { return view<To>(x); }

// Converts each lane between types of equal size. A float must be in the integer type's range.
template <class To, class From> CW_INLINE vec<To> convert(vec<From> x) {
    return __builtin_convertvector(x.v, raw<To>);
}

// Returns a in the lanes where m is true, and b in the others.
template <class T> CW_INLINE vec<T> select(mask<T> m, operand<T> a, operand<T> b) {
#ifdef CW_X86
    if constexpr (is_scalar<T>) {  // a conditional move; a branch would often be mispredicted
        asm("test %2, %2; fcmovne %%st(1), %%st" : "+t"(b.v) : "u"(a.v), "q"(m.v) : "cc");
        return b;
    }
#endif
    return m.v ? a.v : b.v;
}

// For floats, vector_max and vector_min return b if either operand is NaN or a == b, as x86 does.
template <class T> CW_INLINE vec<T> vector_max(operand<T> a, operand<T> b) {
#ifdef CW_X86
    if constexpr (is_same<T, float>) return (raw<T>)CW_X86(max_ps)(a.v, b.v);
    if constexpr (is_same<T, double>) return (raw<T>)CW_X86(max_pd)(a.v, b.v);
#endif
    if constexpr (is_scalar<T>) return select(a > b, a, b);
    return a.v > b.v ? a.v : b.v;  // as one expression, this becomes one instruction
}

template <class T> CW_INLINE vec<T> vector_min(operand<T> a, operand<T> b) {
#ifdef CW_X86
    if constexpr (is_same<T, float>) return (raw<T>)CW_X86(min_ps)(a.v, b.v);
    if constexpr (is_same<T, double>) return (raw<T>)CW_X86(min_pd)(a.v, b.v);
#endif
    if constexpr (is_scalar<T>) return select(a < b, a, b);
    return a.v < b.v ? a.v : b.v;
}

// Bitwise majority: a bit is set if it is set in at least two of a, b and c.
template <class T> CW_INLINE vec<T> majority(vec<T> a, vec<T> b, vec<T> c) {
#if CW_AVX512
    return (raw<T>)_mm512_ternarylogic_epi32((raw_bytes)a.v, (raw_bytes)b.v, (raw_bytes)c.v, 0xE8);
#else
    return (a & b) | ((a | b) & c);
#endif
}

// Whether m is true in any lane. The result is hinted as unlikely, so that the compiler does not
// hoist a slow path's instructions above the test.
template <class T> CW_INLINE bool any_lane(mask<T> m) {
    bool any;
    if constexpr (is_scalar<T>) any = m.v;
#if CW_AVX512
    else any = _mm512_movepi8_mask((raw_bytes)m.v);
#elif CW_NEON
    else any = vmaxvq_u32((uint32x4_t)m.v);
#else
    else any = CW_X86(movemask_epi8)((raw_bytes)m.v);
#endif
    return __builtin_expect(any, false);
}

// Returns result, with the selected lanes replaced by those of function(operands...). The asm hides
// the function's address, so that it is compiled once instead of inlined in every loop.
template <class T, class Function, class... Operands>
CW_INLINE vec<T> fix_up_lanes(vec<T> result, mask<T> selected, Function function,
                              Operands... operands) {
    asm("" : "+r"(function));
    return select(selected, function(operands...), result);
}

}  // namespace cw
