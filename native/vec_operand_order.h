// Addition and multiplication with a fixed operand order. If both operands are NaN, the instruction
// propagates the first. The compiler may swap them differently in each copy of a formula, so inline
// assembly fixes the order and with it the result's bits.
#pragma once

#include "vec.h"

#if CW_NEON
#define CW_IN_ORDER(name) \
    if constexpr (is_same<T, float>) \
        asm("f" name " %0.4s, %1.4s, %2.4s" : "=w"(result) : "w"(a.v), "w"(b.v)); \
    else \
        asm("f" name " %0.2d, %1.2d, %2.2d" : "=w"(result) : "w"(a.v), "w"(b.v))
#elif CW_SSE2
#define CW_IN_ORDER(name) \
    if constexpr (is_same<T, float>) \
        asm(name "ps %2, %0" : "=x"(result) : "0"(a.v), "x"(b.v)); \
    else \
        asm(name "pd %2, %0" : "=x"(result) : "0"(a.v), "x"(b.v))
#else
#define CW_IN_ORDER(name) \
    if constexpr (is_same<T, float>) \
        asm("v" name "ps %2, %1, %0" : "=v"(result) : "v"(a.v), "v"(b.v)); \
    else \
        asm("v" name "pd %2, %1, %0" : "=v"(result) : "v"(a.v), "v"(b.v))
#endif

namespace cw {

template <class T> constexpr bool has_nan_lanes = is_same<T, float> || is_same<T, double>;

template <class T> CW_INLINE vec<T> add_in_order(vec<T> a, vec<T> b) {
    raw<T> result;
    if constexpr (has_nan_lanes<T>) { CW_IN_ORDER("add"); }
    else result = a.v + b.v;
    return result;
}

template <class T> CW_INLINE vec<T> multiply_in_order(vec<T> a, vec<T> b) {
    raw<T> result;
    if constexpr (has_nan_lanes<T>) { CW_IN_ORDER("mul"); }
    else result = a.v * b.v;
    return result;
}

}  // namespace cw

#undef CW_IN_ORDER
