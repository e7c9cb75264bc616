// CPU features and the floating-point mode.
#pragma once

#include <cstdint>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace cw {

#ifdef __x86_64__
inline bool has_neon() { return false; }
// F16C is not tested, because every x86 CPU with AVX2 has it.
inline bool has_avx2() { return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"); }
inline bool has_avx512() {
    return has_avx2() && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
           __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
}

// A mode holds MXCSR in its low 32 bits and, above them, the control word of the x87 unit, which
// computes long double. mode_bits selects the control bits and leaves out the status flags.
constexpr uint64_t ieee_mode = 0x037F'0000'1F80, mode_bits = 0x0F3F'0000'FFC0;
inline uint64_t read_mode() {
    uint16_t x87_control;
    asm volatile("fnstcw %0" : "=m"(x87_control));
    return uint64_t{x87_control} << 32 | _mm_getcsr();
}
inline void write_mode(uint64_t mode) {
    uint16_t x87_control = mode >> 32;
    // An x87 flag that was raised while masked would trap once it is unmasked.
    if (~x87_control & 0x3F) asm volatile("fnclex");
    asm volatile("fldcw %0" : : "m"(x87_control) : "memory");
    _mm_setcsr(uint32_t(mode));
}
inline void store_fence() { _mm_sfence(); }
#else
inline bool has_neon() { return true; }
inline bool has_avx2() { return false; }
inline bool has_avx512() { return false; }

constexpr uint64_t ieee_mode = 0, mode_bits = ~uint64_t{0};
inline uint64_t read_mode() {
    uint64_t mode;
    asm volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
}
inline void write_mode(uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode) : "memory"); }
inline void store_fence() {}
#endif

// Selects round-to-nearest, gradual underflow and no traps. Returns the previous mode, to be passed
// to leave_ieee_mode.
inline uint64_t enter_ieee_mode() {
    uint64_t saved_mode = read_mode();
    if ((saved_mode & mode_bits) != ieee_mode) write_mode(ieee_mode);
    return saved_mode;
}

inline void leave_ieee_mode(uint64_t saved_mode) {
    if ((saved_mode & mode_bits) != ieee_mode) write_mode(saved_mode);
}

}  // namespace cw
