// The dtypes, and conversions between them with at most one rounding. Nothing is included, so NVRTC
// compiles this without the CUDA toolkit's headers.
using int8 = signed char;
using int16 = short;
using int32 = int;
using int64 = long long;
using uint8 = unsigned char;
using uint16 = unsigned short;
using uint32 = unsigned;
using uint64 = unsigned long long;
using float32 = float;
using float64 = double;
enum class float16 : uint16 {};
enum class bfloat16 : uint16 {};

template <class A, class B> constexpr bool is_same = false;
template <class T> constexpr bool is_same<T, T> = true;
template <class T> constexpr bool is_real = is_same<T, float> || is_same<T, double>;
template <class T> constexpr bool is_signed = T(-1) < T(0);

// Reinterprets the first bytes of x as a To.
template <class To, class From> DEVICE To bits_as(From x) {
    static_assert(sizeof(To) <= sizeof(From));
    To result;
    memcpy(&result, &x, sizeof(To));
    return result;
}

// Converts a float to an integer type: it truncates and saturates, and NaN gives 0.
template <class To, class From> DEVICE To saturate(From x) {
    // Half of largest + 1, which itself may not fit a uint64.
    constexpr uint64 half_limit = 1ull << (8 * sizeof(To) - 1 - is_signed<To>);
    constexpr To largest = To(2 * half_limit - 1), lowest = To(~largest);
    if (x >= From(half_limit) * 2) return largest;
    return x > From(lowest) ? To(x) : x == x ? lowest : To(0);
}

// a if its last significand bit is set, or else b.
DEVICE float select_odd(float a, float b) { return bits_as<uint32>(a) & 1 ? a : b; }

// A float32 that rounds to the same 16-bit float as x, with no double rounding error.
template <class T> DEVICE float round_to_odd(T x) {
    if constexpr (is_same<T, float> || sizeof(T) < 4) return x;
    else if constexpr (is_real<T>) return select_odd(__double2float_rd(x), __double2float_ru(x));
    else if constexpr (is_signed<T>) return select_odd(__ll2float_rd(x), __ll2float_ru(x));
    else return select_odd(__ull2float_rd(x), __ull2float_ru(x));
}

template <class To, class From> DEVICE To convert(From x) {
    if constexpr (is_same<From, float16>) return convert<To>(convert_from_float16(uint16(x)));
    else if constexpr (is_same<From, bfloat16>) return convert<To>(bits_as<float>(uint32(x) << 16));
    else if constexpr (is_same<To, float16>) return float16(convert_to_float16(round_to_odd(x)));
    else if constexpr (is_same<To, bfloat16>) return bfloat16(convert_to_bfloat16(round_to_odd(x)));
    else if constexpr (is_real<From> && !is_real<To>) return saturate<To>(x);
    else return To(x);
}
