// The kernels of AMD's occupancy tests, which name a kernel by its host function's address.
#include <hip/hip_runtime.h>

__global__ void store_one(float* target) { *target = 1.0f; }

template <typename T>
__global__ void store_one_of(T* target) { *target = 1; }

extern "C" const void* plain_host_function() {
    return reinterpret_cast<const void*>(store_one);
}

extern "C" const void* template_host_function() {
    return reinterpret_cast<const void*>(store_one_of<int>);
}
