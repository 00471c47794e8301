#include <hip/hip_runtime.h>

// Maps 8-bit grey levels to -1..1, and adds them to what `image` holds.
extern "C" __global__ void preprocess(const unsigned char* pixels, float* image, size_t n) {
    size_t i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) image[i] += pixels[i] / 127.5f - 1.0f;
}
