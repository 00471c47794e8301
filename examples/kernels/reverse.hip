#include <hip/hip_runtime.h>

extern "C" __global__ void reverse(const int* input, int* output, unsigned n) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) output[n - 1 - i] = input[i];
}
