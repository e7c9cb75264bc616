// Host implementations of intrinsics.cuh and of CUDA's built-in functions, for the simulator.
// Each approximate function is perturbed by the maximum error that NVIDIA documents for it.
#include <math.h>
#include <stdint.h>
#include <string.h>

#define DEVICE inline
#define DEVICE_NOINLINE inline
#define KERNEL(max_thread_count) extern "C" void

static struct { unsigned x; } blockIdx, threadIdx;

// The [start, end) address pairs that a launch may access, and its number of invalid accesses.
static const uintptr_t* valid_ranges;
static int valid_range_count, fault_count;

inline bool check_access(const char* address, size_t size, size_t alignment) {
    uintptr_t start = (uintptr_t)address;
    for (int i = 0; i < valid_range_count && start % alignment == 0; i++)
        if (valid_ranges[2 * i] <= start && start + size <= valid_ranges[2 * i + 1]) return true;
    fault_count++;
    return false;
}

template <class T> T load_value(const char* address) {
    T value{};
    if (check_access(address, sizeof(T), sizeof(T))) memcpy(&value, address, sizeof(T));
    return value;
}

template <class T> void store_value(char* address, T value) {
    if (check_access(address, sizeof(T), sizeof(T))) memcpy(address, &value, sizeof(T));
}

inline void atomicMin(unsigned long long* lowest, unsigned long long x) {
    if (x < *lowest) *lowest = x;
}

// Runs odd blocks before even ones and threads in reverse, to expose any dependence on order.
// `launch` holds the argument size, the first block, the block count, the thread count, the number
// of address ranges, and the ranges. Returns the fault count, or -1 for a wrong argument size.
template <class Words>
int run_grid(void (*kernel)(Words), const void* argument, const uintptr_t* launch) {
    Words words;
    if (launch[0] != sizeof(words)) return -1;
    memcpy(&words, argument, sizeof(words));
    valid_range_count = launch[4], valid_ranges = launch + 5, fault_count = 0;
    for (unsigned odd = 2; odd--;)
        for (blockIdx.x = launch[1] + odd; blockIdx.x < launch[2]; blockIdx.x += 2)
            for (threadIdx.x = launch[3]; threadIdx.x--;) kernel(words);
    return fault_count;
}

// Rounds `exact` to T, then moves it by +ulps, -ulps or 0 ULP, as selected by a hash of its bits.
// Exact, zero and non-finite results are unchanged, and no result crosses 0 or +-limit.
template <class T> T perturb(int ulps, long double exact, T limit = INFINITY) {
    T x = exact;
    if (x == exact || x == 0 || fabs(x) == limit || !isfinite(x)) return x;
    uint64_t bits = 0;
    memcpy(&bits, &x, sizeof(x));
    int direction = (bits * 0x9E3779B97F4A7C15ull >> 40) % 3;
    while (direction && ulps-- && x != 0 && fabs(x) != limit)
        x = nextafter(x, copysign(direction == 1 ? limit : T(0), x));
    return x;
}

inline long double erfcxl(long double x) {
    long double square = x * x;
    return erfcl(x) * expl(square) * (1 + fmal(x, x, -square));
}

inline long double rsqrtl(long double x) { return 1 / sqrtl(x); }

// The ULP bounds are those of the table "Mathematical Functions" in the CUDA C++ Programming Guide.
#define DEFINE_MATH_FUNCTION(name, float_ulps, double_ulps, limit)                              \
    inline float cuda_##name(float x) { return perturb<float>(float_ulps, name##l(x), limit); } \
    inline double cuda_##name(double x) { return perturb<double>(double_ulps, name##l(x), limit); }
DEFINE_MATH_FUNCTION(exp, 2, 1, INFINITY)
DEFINE_MATH_FUNCTION(expm1, 1, 1, x < 0 ? 1 : INFINITY)
DEFINE_MATH_FUNCTION(log, 1, 1, INFINITY)
DEFINE_MATH_FUNCTION(log1p, 1, 1, INFINITY)
DEFINE_MATH_FUNCTION(tanh, 2, 1, 1)
DEFINE_MATH_FUNCTION(erf, 2, 2, 1)
DEFINE_MATH_FUNCTION(erfc, 4, 5, 2)
DEFINE_MATH_FUNCTION(erfcx, 4, 4, INFINITY)
DEFINE_MATH_FUNCTION(rsqrt, 2, 1, INFINITY)
inline float cuda_pow(float x, float y) { return perturb<float>(4, powl(x, y)); }
inline double cuda_pow(double x, double y) { return perturb<double>(2, powl(x, y)); }
#define exp cuda_exp
#define expm1 cuda_expm1
#define log cuda_log
#define log1p cuda_log1p
#define tanh cuda_tanh
#define erf cuda_erf
#define erfc cuda_erfc
#define erfcx cuda_erfcx
#define rsqrt cuda_rsqrt
#define pow cuda_pow

inline float round_toward(long double x, float limit) {
    float nearest = x;
    return (limit < 0 ? nearest > x : nearest < x) ? nextafterf(nearest, limit) : nearest;
}
#define __double2float_rd(x) round_toward(x, -INFINITY)
#define __double2float_ru(x) round_toward(x, INFINITY)
#define __ll2float_rd __double2float_rd
#define __ll2float_ru __double2float_ru
#define __ull2float_rd __double2float_rd
#define __ull2float_ru __double2float_ru

inline float convert_from_float16(unsigned short bits) {
    int exponent = bits >> 10 & 31, significand = bits & 1023;
    if (exponent == 31 && significand) return NAN;
    float magnitude =
        exponent ? ldexpf(1024 + significand, exponent - 25) : ldexpf(significand, -24);
    return (bits >> 15 ? -1 : 1) * (exponent == 31 ? INFINITY : magnitude);
}

inline unsigned short convert_to_float16(float x) {
    if (x != x) return 0x7FFF;
    float magnitude = fminf(fabsf(x), 65536);
    int exponent = magnitude < 0x1p-14f ? -14 : ilogbf(magnitude);
    return (signbit(x) ? 0x8000 : 0) + (exponent + 14) * 1024 +
           rintf(ldexpf(magnitude, 10 - exponent));
}

inline unsigned short convert_to_bfloat16(float x) {
    uint32_t bits = __builtin_bit_cast(uint32_t, x);
    uint32_t high_bits = bits >> 16, low_bits = bits & 0xFFFF;
    bool rounds_up = low_bits > 0x8000 || (low_bits == 0x8000 && high_bits & 1);
    return x != x ? 0x7FFF : high_bits + rounds_up;
}

inline float flush_subnormal(float x) { return fabsf(x) < 0x1p-126f ? copysignf(0, x) : x; }
inline float multiply_ftz(float a, float b) {
    return flush_subnormal(flush_subnormal(a) * flush_subnormal(b));
}
inline float divide_approx(float a, float b) { return perturb<float>(2, (long double)a / b); }
inline float reciprocal_approx_ftz(float x) {
    return flush_subnormal(perturb<float>(1, 1.0L / flush_subnormal(x)));
}
inline float exp2_approx(float x) { return perturb<float>(2, exp2l(x)); }

inline float log2_approx(float x) {
    float perturbed = perturb<float>(2, log2l(x));
    return x < 0.5f || x > 2 ? perturbed : log2l(x) + copysignl(0x1p-22L, perturbed - log2l(x));
}

inline float divide_approx_ftz(float a, float b) {
    return flush_subnormal(divide_approx(flush_subnormal(a), flush_subnormal(b)));
}
