// CUDA's built-ins that hiprtc lacks, or has with another meaning.
#pragma once

// Sources test for this before they use bf16, atomics on halves and __dp4a.
#ifndef __CUDA_ARCH__
#define __CUDA_ARCH__ 800
#endif

#define __trap() __builtin_trap()
#ifdef NDEBUG
#define assert(condition) ((void)0)
#else
#define assert(condition) ((condition) ? (void)0 : __builtin_trap())
#endif

// A warp has 32 threads, so a wave of 64 acts as two.
namespace cuda_warp {
template <class T> __device__ inline T from_lane(T value, unsigned lane) {
    int words[(sizeof(T) + 3) / 4] = {};
    __builtin_memcpy(words, (void*)&value, sizeof(T));
    for (int& word : words) word = __builtin_amdgcn_ds_bpermute(lane * 4, word);
    __builtin_memcpy((void*)&value, words, sizeof(T));
    return value;
}
template <class T> __device__ inline T shuffle(unsigned, T value, int source, int width = 32) {
    return from_lane(value, (__lane_id() & -width) | (source & (width - 1)));
}
template <class T> __device__ inline T up(unsigned, T value, unsigned delta, int width = 32) {
    unsigned lane = __lane_id();
    return from_lane(value, (lane & (width - 1)) >= delta ? lane - delta : lane);
}
template <class T> __device__ inline T down(unsigned, T value, unsigned delta, int width = 32) {
    unsigned lane = __lane_id();
    return from_lane(value, (lane & (width - 1)) + delta < width ? lane + delta : lane);
}
template <class T> __device__ inline T butterfly(unsigned, T value, int bits, int width = 32) {
    unsigned lane = __lane_id(), other = lane ^ (bits & 31);
    return from_lane(value, other < (lane & -width) + width ? other : lane);
}
__device__ inline unsigned ballot(unsigned mask, int vote) {
    return mask & (__ballot(vote) >> (__lane_id() & 32));
}
__device__ inline void sync(unsigned = ~0u) {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
    __builtin_amdgcn_wave_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}
constexpr int size = 32;
}

// These are templates, so that a definition in HIP or in the source wins.
template <class T> __device__ inline T __dp4a(T a, T b, T sum) {
    for (int shift = 24; shift >= 0; shift -= 8) sum += (T(unsigned(a) << shift) >> 24) * (T(unsigned(b) << shift) >> 24);
    return sum;
}

template <class = void> __device__ inline unsigned __vsubss4(unsigned a, unsigned b) {
    unsigned bytes = 0;
    for (int shift = 0; shift < 32; shift += 8) {
        int difference = int8_t(a >> shift) - int8_t(b >> shift);
        bytes |= unsigned(uint8_t(max(-128, min(127, difference)))) << shift;
    }
    return bytes;
}

template <class = void> __device__ inline unsigned short atomicCAS(unsigned short* place, unsigned short expected, unsigned short value) {
    __hip_atomic_compare_exchange_strong(place, &expected, value, __ATOMIC_RELAXED, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
    return expected;
}

// For half, bf16 and their pairs, through the integer `Bits` of the same size.
template <class Bits, class T> __device__ inline T cuda_atomic_add(T* place, T value) {
    union Both { __device__ Both() {} Bits bits; T number; } seen, sum;
    Bits found = *(volatile Bits*)place;
    do {
        seen.bits = found;
        sum.number = seen.number + value;
        found = atomicCAS((Bits*)place, seen.bits, sum.bits);
    } while (found != seen.bits);
    return seen.number;
}
#define CUDA_ATOMIC_ADD(T, Bits) \
    template <class = void> __device__ inline T atomicAdd(T* place, T value) { return cuda_atomic_add<Bits>(place, value); }
CUDA_ATOMIC_ADD(__half, unsigned short)
CUDA_ATOMIC_ADD(__half2, unsigned)

#include "cuda_source/warp_names.h"
