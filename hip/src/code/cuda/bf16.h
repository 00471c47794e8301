// <cuda_bf16.h>, over HIP's header.
#pragma once

#if !__has_include(<hip/hip_bf16.h>)
#error "bf16 and fp8 need HIP's headers: install AMD's package hip-dev, or Debian's libamdhip64-dev"
#endif
#include "cuda_source/warp_names.h"
#include <hip/hip_bf16.h>
#include "cuda_source/warp_names.h"

typedef __hip_bfloat16 __nv_bfloat16, nv_bfloat16;
typedef __hip_bfloat162 __nv_bfloat162, nv_bfloat162;
typedef __hip_bfloat16_raw __nv_bfloat16_raw;
typedef __hip_bfloat162_raw __nv_bfloat162_raw;

CUDA_ATOMIC_ADD(__nv_bfloat16, unsigned short)
CUDA_ATOMIC_ADD(__nv_bfloat162, unsigned)

#define CUDA_BF16(result, name, parameters, ...) \
    template <class = void> __device__ inline result name parameters { return __VA_ARGS__; }
CUDA_BF16(nv_bfloat16, __float2bfloat16_rn, (float a), __float2bfloat16(a))
CUDA_BF16(nv_bfloat162, __floats2bfloat162_rn, (float a, float b), __float22bfloat162_rn(make_float2(a, b)))
CUDA_BF16(nv_bfloat16, __hmax_nan, (nv_bfloat16 a, nv_bfloat16 b), __hisnan(a) ? a : __hisnan(b) ? b : __hmax(a, b))
CUDA_BF16(nv_bfloat16, __hmin_nan, (nv_bfloat16 a, nv_bfloat16 b), __hisnan(a) ? a : __hisnan(b) ? b : __hmin(a, b))
#undef CUDA_BF16
