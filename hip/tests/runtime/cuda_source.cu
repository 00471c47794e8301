// Written as for nvcc, with nothing for HIP.
#include <assert.h>
#include <stdint.h>
#include <cfloat>
#include <cmath>
#include <limits>
#include <cuda_runtime.h>
#include "cuda_fp16.h"
#include <cuda_bf16.h>
#include <cuda_fp8.h>
#include <cuda/std/limits>

static_assert(std::numeric_limits<int8_t>::lowest() == INT8_MIN && std::numeric_limits<uint64_t>::max() == UINT64_MAX);
static_assert(cuda::std::numeric_limits<int64_t>::max() == INT64_MAX && std::numeric_limits<float>::infinity() > FLT_MAX);

// Each thread gives 12 results.
extern "C" __global__ void warps(uint32_t* out) {
    const uint32_t all = 0xffffffff, id = threadIdx.x;
    assert(blockDim.x % warpSize == 0);
    uint32_t sum = id;
    for (int offset = warpSize / 2; offset > 0; offset /= 2) sum += __shfl_xor_sync(all, sum, offset);
    __syncwarp();
    out += 12 * id;
    out[0] = sum;
    out[1] = __shfl_sync(all, id, 35);
    out[2] = __shfl_sync(all, double(id), 1, 8);
    out[3] = __shfl_up_sync(all, uint64_t(id) << 32, 3) >> 32;
    out[4] = __half2float(__shfl_down_sync(all, __float2half(id), 3, 16));
    out[5] = __bfloat162float(__shfl_xor_sync(all, __float2bfloat16(id), 8, 8));
    out[6] = __ballot_sync(all, id % 3 == 0);
    out[7] = __any_sync(all, id == 40);
    out[8] = __all_sync(all, id != 40);
    out[9] = __activemask();
    out[10] = __dp4a(int(0xff020380), int(0x01010100 + id), 1000);
    out[11] = __vsubss4(0x807f0005, 0x01ff0100 + id);
}

extern "C" __global__ void numbers(float x, __half* halves, __nv_bfloat16* bfloats, float* out) {
    atomicAdd(halves + 1, __float2half(0.5f));
    atomicAdd(bfloats + 1, __float2bfloat16(2.0f));
    if (threadIdx.x > 0) return;
    out[0] = std::isinf(-INFINITY * x) + 2 * std::isnan(NAN * x);
    out[1] = std::floor(std::sqrt(x) * M_PI);
    out[2] = float(__nv_fp8_e4m3(x + 1.1f));
    out[3] = __bfloat162float(__hmax_nan(__float2bfloat16(x), __float2bfloat16_rn(257.0f)));
}
