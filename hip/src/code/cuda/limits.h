// <limits>, for integers, float and double.
#pragma once

namespace std {
template <class T> struct numeric_limits {
    static constexpr bool is_integer = true, is_signed = T(-1) < T(0), has_infinity = false;
    __device__ static constexpr T max() { return T(~0ULL >> (64 - 8 * sizeof(T) + is_signed)); }
    __device__ static constexpr T min() { return is_signed ? T(-1 - max()) : T(0); }
    __device__ static constexpr T lowest() { return min(); }
    static_assert(T(1) / T(2) == T(0), "numeric_limits is here for integers, float and double");
};

#define FLOAT_LIMITS(T, PREFIX)                                                         \
    template <> struct numeric_limits<T> {                                              \
        static constexpr bool is_integer = false, is_signed = true, has_infinity = true; \
        __device__ static constexpr T max() { return PREFIX##_MAX; }                    \
        __device__ static constexpr T min() { return PREFIX##_MIN; }                    \
        __device__ static constexpr T lowest() { return -PREFIX##_MAX; }                \
        __device__ static constexpr T epsilon() { return PREFIX##_EPSILON; }            \
        __device__ static constexpr T infinity() { return INFINITY; }                   \
        __device__ static constexpr T quiet_NaN() { return NAN; }                       \
    };
FLOAT_LIMITS(float, FLT)
FLOAT_LIMITS(double, DBL)
#undef FLOAT_LIMITS
}
