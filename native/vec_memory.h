// Loads and stores of vectors, of masks as bool bytes, and of narrower types.
#pragma once

#include <utility>

#include "vec.h"

namespace cw {

template <class T> CW_INLINE vec<T> load(const T* from) {
    raw<T> x;
    std::memcpy(&x, from, sizeof x);
#if CW_AVX512
    // Stops a select from becoming a masked load, which AMD's hardware prefetcher ignores.
    if constexpr (!is_scalar<T>) asm("" : "+v"(x));
#endif
    return x;
}

template <class T> CW_INLINE void store(T* to, vec<T> x) {
    if constexpr (is_scalar<T> && std::numeric_limits<T>::digits == 64) {
        // An x87 value fills 10 of the 16 bytes. Zero the padding, so equal values are equal bytes.
        ((volatile uint64_t*)to)[1] = 0;
        *(volatile T*)to = x.v;
    } else {
        std::memcpy(to, &x.v, sizeof x.v);
    }
}

template <int FromA, int FromB, class T, std::size_t... Lane>
CW_INLINE vec<T> deinterleave_lanes(vec<T> a, vec<T> b, std::index_sequence<Lane...>) {
    return __builtin_shufflevector(a.v, b.v,
                                   2 * Lane + (2 * Lane < sizeof...(Lane) ? FromA : FromB)...);
}

// Every second lane of a, starting at FromA, followed by every second lane of b, starting at FromB.
template <int FromA, int FromB, class T> CW_INLINE vec<T> deinterleave(vec<T> a, vec<T> b) {
    return deinterleave_lanes<FromA, FromB>(a, b, std::make_index_sequence<lane_count<T>>());
}
template <class T> CW_INLINE vec<T> even_lanes(vec<T> a, vec<T> b) {
    return deinterleave<0, 0>(a, b);
}
template <class T> CW_INLINE vec<T> odd_lanes(vec<T> a, vec<T> b) {
    return deinterleave<1, 1>(a, b);
}
template <class T> CW_INLINE vec<T> even_then_odd_lanes(vec<T> a, vec<T> b) {
    return deinterleave<0, 1>(a, b);
}

// A store that bypasses the cache. `to` must be vector-aligned, and a store fence must follow.
CW_INLINE void store_nontemporal(uint8_t* to, vec<uint8_t> x) {
#if CW_AVX512
    _mm512_stream_si512((__m512i*)to, (raw_bytes)x.v);
#elif CW_AVX2
    _mm256_stream_si256((__m256i*)to, (raw_bytes)x.v);
#elif CW_SSE2
    _mm_stream_si128((__m128i*)to, (raw_bytes)x.v);
#else
    store(to, x);
#endif
}

template <class T> CW_INLINE bool has_masked_store(const T*) {
#if CW_AVX512
    return true;
#elif CW_AVX2
    return sizeof(T) >= 4;
#else
    return false;
#endif
}

// Stores only the lanes where m is true. Valid only if has_masked_store().
template <class T> CW_INLINE void store_masked(T* to, mask<T> m, vec<T> x) {
    [[maybe_unused]] constexpr int size = sizeof(T);
#if CW_AVX512
    raw_bytes selected = (raw_bytes)m.v, lanes = (raw_bytes)x.v;
    if constexpr (size == 1) _mm512_mask_storeu_epi8(to, _mm512_movepi8_mask(selected), lanes);
    if constexpr (size == 2) _mm512_mask_storeu_epi16(to, _mm512_movepi16_mask(selected), lanes);
    if constexpr (size >= 4) _mm512_mask_storeu_epi32(to, _mm512_movepi32_mask(selected), lanes);
#elif CW_AVX2
    if constexpr (size >= 4) _mm256_maskstore_epi32((int*)to, (raw_bytes)m.v, (raw_bytes)x.v);
#endif
}

#ifdef CW_X86
template <int Bytes> CW_INLINE __m128i load_low_bytes(const void* from) {
    if constexpr (Bytes == 16) return _mm_loadu_si128((const __m128i*)from);
    long long word = 0;
    std::memcpy(&word, from, Bytes < 8 ? Bytes : 8);
    return _mm_cvtsi64_si128(word);
}
#endif

// Loads one From for each lane of To, with sign or zero extension according to From.
template <class To, class From> CW_INLINE vec<To> load_widened(const From* from) {
    constexpr int from_size = sizeof(From), to_size = sizeof(To);
    constexpr int bytes = lane_count<To> * from_size;
    constexpr bool is_signed = std::is_signed_v<From>;
    if constexpr (from_size == to_size) {
        return view<To>(load(from));
    } else {
#if CW_AVX512 || CW_AVX2
        auto x = [&] {
            if constexpr (bytes == 32) return _mm256_loadu_si256((const __m256i*)from);
            else return load_low_bytes<bytes>(from);
        }();
#define CW_WIDEN(from_bits, to_bits)                                             \
    if constexpr (from_size * 8 == from_bits && to_size * 8 == to_bits)          \
        return (raw<To>)(is_signed ? CW_X86(cvtepi##from_bits##_epi##to_bits)(x) \
                                   : CW_X86(cvtepu##from_bits##_epi##to_bits)(x));
        CW_WIDEN(8, 16) CW_WIDEN(8, 32) CW_WIDEN(8, 64) CW_WIDEN(16, 32)
#undef CW_WIDEN
#else
        // Repeat each element across its lane, then shift the top copy down.
#if CW_SSE2
        auto x = load_low_bytes<bytes>(from);
        if constexpr (from_size == 1) x = _mm_unpacklo_epi8(x, x);
        if constexpr (to_size >= 4) x = _mm_unpacklo_epi16(x, x);
        if constexpr (to_size == 8) x = _mm_unpacklo_epi32(x, x);
#else
        uint8x16_t x{};
        std::memcpy(&x, from, bytes);
        if constexpr (from_size == 1) x = vzip1q_u8(x, x);
        if constexpr (to_size >= 4) x = (uint8x16_t)vzip1q_u16((uint16x8_t)x, (uint16x8_t)x);
        if constexpr (to_size == 8) x = (uint8x16_t)vzip1q_u32((uint32x4_t)x, (uint32x4_t)x);
#endif
        using Lane =
            std::conditional_t<is_signed, std::make_signed_t<To>, std::make_unsigned_t<To>>;
        return (raw<To>)((raw<Lane>)x >> (8 * (to_size - from_size)));
#endif
    }
}

// Stores each signed lane as a narrower integer, which must be able to hold it.
template <class To, class From> CW_INLINE void store_narrowed(To* to, vec<From> x) {
    constexpr int from_size = sizeof(From), to_size = sizeof(To);
    constexpr int bytes = lane_count<From> * to_size;
    if constexpr (from_size == to_size) {
        store(to, view<To>(x));
    } else {
#if CW_AVX512
        // GCC may turn a generic conversion to a quarter of the size into one move for each lane.
        auto packed = [lanes = (raw_bytes)x.v] {
            if constexpr (from_size == 8) return _mm512_cvtepi64_epi8(lanes);
            else if constexpr (from_size == 2) return _mm512_cvtepi16_epi8(lanes);
            else if constexpr (to_size == 1) return _mm512_cvtepi32_epi8(lanes);
            else return _mm512_cvtepi32_epi16(lanes);
        }();
#elif CW_NEON
        uint8x16_t packed = (uint8x16_t)x.v;
        if constexpr (from_size == 8)
            packed = (uint8x16_t)vuzp1q_u32((uint32x4_t)packed, (uint32x4_t)packed);
        if constexpr (from_size >= 4)
            packed = (uint8x16_t)vuzp1q_u16((uint16x8_t)packed, (uint16x8_t)packed);
        if constexpr (to_size == 1) packed = vuzp1q_u8(packed, packed);
#else
        // The packing instructions saturate, so a uint16 goes through them as an int16.
        if constexpr (is_same<To, uint16_t>) x = x << 16 >> 16;
#if CW_AVX2
        __m128i packed = _mm256_castsi256_si128((raw_bytes)x.v);
        __m128i upper = _mm256_extracti128_si256((raw_bytes)x.v, 1);
#else
        __m128i packed = (raw_bytes)x.v, upper = packed;
#endif
        if constexpr (from_size == 8) upper = packed = _mm_packs_epi32(packed, upper);
        if constexpr (from_size >= 4) upper = packed = _mm_packs_epi32(packed, upper);
        if constexpr (is_same<To, int8_t>) packed = _mm_packs_epi16(packed, upper);
        if constexpr (is_same<To, uint8_t>) packed = _mm_packus_epi16(packed, upper);
#endif
        std::memcpy(to, &packed, bytes);
    }
}

template <class T>
using same_size_integer =
    std::conditional_t<sizeof(T) == 1, int8_t,
                       std::conditional_t<sizeof(T) == 2, int16_t,
                                          std::conditional_t<sizeof(T) == 4, int32_t, int64_t>>>;

// Loads a mask from one bool byte for each lane. Any nonzero byte is true, as in NumPy.
template <class T> CW_INLINE mask<T> load_bools(const T*, const uint8_t* from) {
    if constexpr (is_scalar<T>) return {*from != 0};
    else return {(decltype(mask<T>::v))(load_widened<same_size_integer<T>>(from) != 0).v};
}

template <class T> CW_INLINE void store_bools(uint8_t* to, mask<T> m) {
    if constexpr (is_scalar<T>) *to = m.v;
    else store_narrowed(to, view<same_size_integer<T>>(m) & 1);
}

}  // namespace cw
