// The kernels that the cases share. hiprtc compiles this once for each architecture.

#define FOR_EACH(i, n) \
    for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += blockDim.x * gridDim.x)

template <typename T>
__global__ void add(const T* a, const T* b, T* sum, size_t n) {
    FOR_EACH(i, n) sum[i] = a[i] + b[i];
}

extern "C" {

__global__ void nothing() {}

__global__ void subtract(const int* a, const int* b, int* difference, size_t n) {
    FOR_EACH(i, n) difference[i] = a[i] - b[i];
}

__global__ void scale(float factor, const float* input, float* output, size_t n) {
    FOR_EACH(i, n) output[i] = factor * input[i];
}

__global__ void square(const float* input, float* output, size_t n) {
    FOR_EACH(i, n) output[i] = input[i] * input[i];
}

__global__ void set(int* target, int value, size_t n) {
    FOR_EACH(i, n) target[i] = value;
}

__global__ void increment(int* counter) { atomicAdd(counter, 1); }

__device__ int not_a_kernel() { return 1; }

}

#define GLOBALS(type)                                               \
    __device__ type type##_var = 0;                                 \
    __device__ type type##_arr[5] = {};                             \
    extern "C" __global__ void type##_addresses(size_t* addresses) { \
        addresses[0] = (size_t)&type##_var;                         \
        addresses[1] = (size_t)type##_arr;                          \
    }

GLOBALS(int)
GLOBALS(float)
GLOBALS(char)
GLOBALS(double)
