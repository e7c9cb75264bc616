// Lookup in a 256-byte table that is held in registers: lane i of the result is table[index[i]].
#pragma once

#include "vec_memory.h"

namespace cw {

#if CW_SSE2
constexpr bool has_byte_lookup = false;
vec<uint8_t> lookup_bytes(const uint8_t* table, vec<uint8_t> index);
#else
constexpr bool has_byte_lookup = true;

CW_INLINE vec<uint8_t> lookup_bytes(const uint8_t* table, vec<uint8_t> index) {
#if CW_AVX512
    // Permuting bytes needs VBMI, so fetch the pair that holds each byte and shift it down.
    auto load_quarter = [&](int i) { return _mm512_loadu_si512(table + 64 * i); };
    auto fetch = [&](vec<uint16_t> byte_index) -> vec<uint16_t> {
        raw_bytes word_index = (raw_bytes)(byte_index >> 1).v;
        auto low =
            (raw<uint16_t>)_mm512_permutex2var_epi16(load_quarter(0), word_index, load_quarter(1));
        auto high =
            (raw<uint16_t>)_mm512_permutex2var_epi16(load_quarter(2), word_index, load_quarter(3));
        vec<uint16_t> word = select((byte_index & 0x80) != 0, high, low);
        return select((byte_index & 1) != 0, word >> 8, word);
    };
    vec<uint16_t> pairs = view<uint16_t>(index);
    return view<uint8_t>((fetch(pairs) & 0xFF) | fetch(pairs >> 8) << 8);
#elif CW_AVX2
    // A shuffle gives 0 for an index with its top bit set. The saturating addition sets that bit
    // for every index outside the current 16 entries.
    vec<uint8_t> result = 0;
    for (int first = 0; first < 256; first += 16) {
        __m256i entries = _mm256_broadcastsi128_si256(load_low_bytes<16>(table + first));
        __m256i local_index =
            _mm256_adds_epu8((raw_bytes)(index - first).v, _mm256_set1_epi8(0x70));
        result = result | (raw<uint8_t>)_mm256_shuffle_epi8(entries, local_index);
    }
    return result;
#else
    uint8x16_t result = vqtbl4q_u8(vld1q_u8_x4(table), index.v);
    for (int first = 64; first < 256; first += 64)
        result = vqtbx4q_u8(result, vld1q_u8_x4(table + first), (index - first).v);
    return (raw<uint8_t>)result;
#endif
}
#endif

}  // namespace cw
