// Switches CUDA's names for warps on, or off again for a HIP header that declares the same ones.
#ifndef warpSize
#define warpSize cuda_warp::size
#define __shfl_sync cuda_warp::shuffle
#define __shfl_up_sync cuda_warp::up
#define __shfl_down_sync cuda_warp::down
#define __shfl_xor_sync cuda_warp::butterfly
#define __ballot_sync cuda_warp::ballot
#define __any_sync(mask, ...) (cuda_warp::ballot(mask, __VA_ARGS__) != 0)
#define __all_sync(mask, ...) (cuda_warp::ballot(mask, !(__VA_ARGS__)) == 0)
#define __activemask() cuda_warp::ballot(~0u, 1)
#define __syncwarp cuda_warp::sync
#else
#undef warpSize
#undef __shfl_sync
#undef __shfl_up_sync
#undef __shfl_down_sync
#undef __shfl_xor_sync
#undef __ballot_sync
#undef __any_sync
#undef __all_sync
#undef __activemask
#undef __syncwarp
#endif
