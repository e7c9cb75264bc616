// Lane indices, lane search and permutation.
#pragma once

#include "vec.h"

namespace cw {

template <class T> CW_INLINE vec<T> lane_indices(const T*) {
    raw<T> indices{};
    if constexpr (!is_scalar<T>)
        for (int i = 0; i < lane_count<T>; i++) indices[i] = T(i);
    return indices;
}

// The index of the first true lane of m, which must have one.
template <class T> CW_INLINE int find_first_lane(mask<T> m) {
    if constexpr (is_scalar<T>) return 0;
#if CW_AVX512
    else return __builtin_ctzll(_mm512_movepi8_mask((raw_bytes)m.v)) / sizeof(T);
#elif CW_NEON
    else return __builtin_ctzll((uint64_t)vshrn_n_u16((uint16x8_t)m.v, 4)) / (4 * sizeof(T));
#else
    else return __builtin_ctz(CW_X86(movemask_epi8)((raw_bytes)m.v)) / sizeof(T);
#endif
}

#if CW_AVX512 || CW_AVX2
constexpr bool has_permute = true;
#else
constexpr bool has_permute = false;
#endif

// Lane i of the result is x[indices[i]]. Valid only if has_permute.
CW_INLINE vec<uint32_t> permute(vec<uint32_t> x, [[maybe_unused]] vec<uint32_t> indices) {
#if CW_AVX512
    return (raw<uint32_t>)_mm512_permutexvar_epi32((raw_bytes)indices.v, (raw_bytes)x.v);
#elif CW_AVX2
    return (raw<uint32_t>)_mm256_permutevar8x32_epi32((raw_bytes)x.v, (raw_bytes)indices.v);
#else
    return x;
#endif
}

}  // namespace cw
