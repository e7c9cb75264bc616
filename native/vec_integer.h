// Integer instructions that the compiler's vector extensions do not expose.
#pragma once

#include "vec_float.h"

namespace cw {

// The high 16 bits of the 32-bit product of each pair of lanes.
CW_INLINE vec<uint16_t> multiply_high16(vec<uint16_t> a, vec<uint16_t> b) {
#if CW_NEON
    return (raw<uint16_t>)vuzp2q_u16((uint16x8_t)vmull_u16(vget_low_u16(a.v), vget_low_u16(b.v)),
                                     (uint16x8_t)vmull_high_u16(a.v, b.v));
#else
    return (raw<uint16_t>)CW_X86(mulhi_epu16)((raw_bytes)a.v, (raw_bytes)b.v);
#endif
}

// The 64-bit product of the low 32 bits of each lane.
CW_INLINE vec<uint64_t> multiply_low_halves(vec<uint64_t> a, vec<uint64_t> b) {
#if CW_NEON
    return (raw<uint64_t>)vmull_u32(vmovn_u64(a.v), vmovn_u64(b.v));
#else
    return (raw<uint64_t>)CW_X86(mul_epu32)((raw_bytes)a.v, (raw_bytes)b.v);
#endif
}

// Whether convert() between uint64 and double is one instruction.
constexpr bool has_uint64_conversion =
#if CW_AVX512 || CW_NEON
    true;
#else
    false;
#endif

// Whether one instruction can shift each lane of T by a different count.
template <class T> CW_INLINE bool has_variable_shift(vec<T>) {
#if CW_AVX512
    return sizeof(T) >= 2;
#elif CW_AVX2
    return sizeof(T) >= 4;
#elif CW_NEON
    return true;
#else
    return false;
#endif
}

// (high * 2**bits) / divisor, for high < divisor.
CW_INLINE uint64_t divide_wide(uint64_t high, int bits, uint64_t divisor) {
    return bits < 64 ? (high << bits) / divisor : ((unsigned __int128)high << 64) / divisor;
}

template <class T> CW_INLINE T byte_swap(T x) {
    if constexpr (sizeof(T) == 2) return __builtin_bswap16(x);
    if constexpr (sizeof(T) == 4) return __builtin_bswap32(x);
    if constexpr (sizeof(T) == 8) return __builtin_bswap64(x);
    return x;
}

CW_INLINE int bit_length(uint64_t x) { return (64 - __builtin_clzll(x | 1)) - (x == 0); }

}  // namespace cw
