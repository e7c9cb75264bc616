// PTX instructions that CUDA C++ does not expose. The tests replace this file to run kernels on a
// CPU. An `_approx` function is a hardware approximation, and an `_ftz` function flushes subnormal
// operands and results to zero.
#define DEVICE __device__ __forceinline__
#define DEVICE_NOINLINE __device__ __noinline__  // for slow paths
#define KERNEL(max_thread_count) extern "C" __global__ void __launch_bounds__(max_thread_count)

// Accesses to global memory. The tests' versions check bounds and alignment.
template <class T> DEVICE T load_value(const char* address) { return *(const T*)address; }
template <class T> DEVICE void store_value(char* address, T value) { *(T*)address = value; }

DEVICE float convert_from_float16(unsigned short bits) {
    float x;
    asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
    return x;
}

DEVICE unsigned short convert_to_float16(float x) {
    unsigned short bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
    return bits;
}

DEVICE unsigned short convert_to_bfloat16(float x) {
#if __CUDA_ARCH__ >= 800
    unsigned short bits;
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(x));
    return bits;
#else
    unsigned bits = __float_as_uint(x);
    return x != x ? 0x7FFF : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
#endif
}

#if __CUDA_ARCH__ >= 800
DEVICE float minimum(float a, float b) {
    asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
}

DEVICE float maximum(float a, float b) {
    asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
}
#endif

DEVICE float multiply_ftz(float a, float b) {
    asm("mul.rn.ftz.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
}

// Within 2 ULP. Unlike div.approx, div.full keeps this bound for divisors above 2**126.
DEVICE float divide_approx(float a, float b) {
    asm("div.full.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
}

DEVICE float divide_approx_ftz(float a, float b) {
    asm("div.full.ftz.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
}

// Within 1 ULP, for normal operands and results.
DEVICE float reciprocal_approx_ftz(float x) {
    asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

// The error is within 2**-22: absolute for x in [1/2, 2], and relative for any other x.
DEVICE float log2_approx(float x) {
    asm("lg2.approx.f32 %0, %0;" : "+f"(x));
    return x;
}

// Within 2 ULP.
DEVICE float exp2_approx(float x) {
    asm("ex2.approx.f32 %0, %0;" : "+f"(x));
    return x;
}
