// Control over the compiler's instruction scheduling.
#pragma once

#include "vec.h"

namespace cw {

// Returns x. The compiler computes it here, and moves no instruction across this point. It would
// otherwise hoist the loads of an unrolled loop until it has to spill registers.
template <class T> CW_INLINE vec<T> schedule_barrier(vec<T> x) {
#if CW_NEON
    asm volatile("" : "+w"(x.v));
#elif CW_AVX512
    asm volatile("" : "+v"(x.v));
#else
    asm volatile("" : "+x"(x.v));
#endif
    return x;
}

// Zeroes the upper halves of the AVX registers. While they hold data, each switch between SSE and
// AVX code is slow, in the interpreter and in NumPy too. GCC omits this instruction after a call
// that takes vector arguments.
CW_INLINE void clear_upper_lanes() {
#ifdef __AVX__
    __builtin_ia32_vzeroupper();
#endif
}

}  // namespace cw
