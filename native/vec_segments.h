// Shuffles within segments. A segment is 16 bytes of a vector: on x86, shuffles that stay within
// one are the fastest, and loads and stores can move whole segments at no extra cost.
#pragma once

#include <cstddef>

#include "vec_memory.h"

namespace cw {

// Loads segment i of the result from the address `from` plus i * `stride` bytes.
template <class T> CW_INLINE vec<T> load_segments(const T* from, std::ptrdiff_t stride) {
#if CW_AVX512 || CW_AVX2
    auto segment = [&](int i) { return load_low_bytes<16>((const char*)from + i * stride); };
    __m256i low = _mm256_set_m128i(segment(1), segment(0));
#if CW_AVX512
    __m256i high = _mm256_set_m128i(segment(3), segment(2));
    return (raw<T>)_mm512_inserti64x4(_mm512_castsi256_si512(low), high, 1);
#else
    return (raw<T>)low;
#endif
#else
    return load(from);
#endif
}

// Stores segment i of x at the address `to` plus i * `stride` bytes.
template <class T> CW_INLINE void store_segments(T* to, std::ptrdiff_t stride, vec<T> x) {
    [[maybe_unused]] auto address = [&](int i) { return (char*)to + i * stride; };
#if CW_AVX512
    _mm_storeu_si128((__m128i*)address(0), _mm512_castsi512_si128((raw_bytes)x.v));
    _mm_storeu_si128((__m128i*)address(1), _mm512_extracti32x4_epi32((raw_bytes)x.v, 1));
    _mm_storeu_si128((__m128i*)address(2), _mm512_extracti32x4_epi32((raw_bytes)x.v, 2));
    _mm_storeu_si128((__m128i*)address(3), _mm512_extracti32x4_epi32((raw_bytes)x.v, 3));
#elif CW_AVX2
    _mm256_storeu2_m128i((__m128i*)address(1), (__m128i*)address(0), (raw_bytes)x.v);
#else
    store(to, x);
#endif
}

// In each segment, alternates the lanes of the lower (Half = 0) or upper halves of a and b.
template <int Half, class T, std::size_t... Lane>
CW_INLINE vec<T> zip_segments(vec<T> a, vec<T> b, std::index_sequence<Lane...>) {
    constexpr int length = 16 / sizeof(T);
    return __builtin_shufflevector(a.v, b.v,
                                   (Lane / length * length + (Half * length + Lane % length) / 2 +
                                    Lane % 2 * lane_count<T>)...);
}

// In each segment, the even (Parity = 0) or odd lanes of a, followed by those of b.
template <int Parity, class T> CW_INLINE vec<T> unzip_segments(vec<T> a, vec<T> b) {
#if CW_NEON
    return deinterleave<Parity, Parity>(a, b);
#else
    if constexpr (sizeof(T) == 1) {
        auto widen = [](vec<uint16_t> x) { return (raw_bytes)(Parity ? x >> 8 : x & 0xFF).v; };
        return (raw<T>)CW_X86(packus_epi16)(widen(view<uint16_t>(a)), widen(view<uint16_t>(b)));
    } else if constexpr (sizeof(T) == 2) {
        auto widen = [](vec<int32_t> x) { return (raw_bytes)((Parity ? x : x << 16) >> 16).v; };
        return (raw<T>)CW_X86(packs_epi32)(widen(view<int32_t>(a)), widen(view<int32_t>(b)));
    } else if constexpr (sizeof(T) == 4) {
        return (raw<T>)CW_X86(shuffle_ps)(view<float>(a).v, view<float>(b).v, Parity ? 0xDD : 0x88);
    } else {
        return zip_segments<Parity>(a, b, std::make_index_sequence<lane_count<T>>());
    }
#endif
}

// The corresponding segments of x[0], x[1], ... hold a matrix in row-major order. Transposes each
// such matrix. The counts must be compile-time constants, of which one is a power of two, and the
// number of vectors must be even and at most 16.
//
// In a matrix of n elements, transposition moves index i to i * row_count mod (n - 1). A perfect
// shuffle moves it to 2 * i mod (n - 1), so log2(row_count) of those transpose the matrix, and so
// do log2(column_count) inverse shuffles.
template <class T> CW_INLINE void transpose_segments(vec<T>* x, int row_count, int column_count) {
    constexpr auto lanes = std::make_index_sequence<lane_count<T>>();
    const int half = row_count * column_count * sizeof(T) / 32;
    const bool is_inverse = row_count & (row_count - 1);
    const int round_count = __builtin_ctz(is_inverse ? column_count : row_count);
    vec<T> y[16];
#pragma GCC unroll 5
    for (int round = 0; round < round_count; round++) {
#pragma GCC unroll 8
        for (int i = 0; i < half; i++) {
            if (is_inverse) {
                y[i] = unzip_segments<0>(x[2 * i], x[2 * i + 1]);
                y[half + i] = unzip_segments<1>(x[2 * i], x[2 * i + 1]);
            } else {
                y[2 * i] = zip_segments<0>(x[i], x[half + i], lanes);
                y[2 * i + 1] = zip_segments<1>(x[i], x[half + i], lanes);
            }
        }
#pragma GCC unroll 16
        for (int i = 0; i < 2 * half; i++) x[i] = y[i];
    }
}

#if CW_SSE2
constexpr bool has_byte_shuffle = false;
#else
constexpr bool has_byte_shuffle = true;
#endif

// Sets to[i] = from[indices[i]] for one segment. Valid only if has_byte_shuffle.
CW_INLINE void shuffle_segment(char* to, const char* from, const uint8_t* indices) {
#if CW_NEON
    vst1q_u8((uint8_t*)to, vqtbl1q_u8(vld1q_u8((const uint8_t*)from), vld1q_u8(indices)));
#elif !CW_SSE2
    _mm_storeu_si128((__m128i*)to,
                     _mm_shuffle_epi8(load_low_bytes<16>(from), load_low_bytes<16>(indices)));
#endif
}

}  // namespace cw
