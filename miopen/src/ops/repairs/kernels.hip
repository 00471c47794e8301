// The host defines BLOCK and one of ELEMENT_F32, _F16 and _BF16. All arithmetic is in f32, in a fixed
// order. A tensor has fewer than 2^31 elements, so indices fit 32 bits.

typedef unsigned int u32;

#define DEVICE static __device__ __forceinline__
#define KERNEL extern "C" __global__ void __launch_bounds__(BLOCK)

#if defined(ELEMENT_F32)
typedef float Element;
#elif defined(ELEMENT_F16)
typedef _Float16 Element;
#elif defined(ELEMENT_BF16)
struct Element {
    unsigned short bits;
    // Rounds to the nearest, and a tie to even.
    __device__ Element(float x) {
        const u32 wide = __float_as_uint(x);
        bits = x != x ? 0x7fc0 : (wide + 0x7fff + (wide >> 16 & 1)) >> 16;
    }
    __device__ operator float() const { return __uint_as_float((u32)bits << 16); }
};
#endif

// MIOpen's miopenReduceTensorOp_t.
enum Op : u32 { SUM = 0, PRODUCT = 1, MEAN = 5, NORM1 = 6, NORM2 = 7 };

DEVICE float combine(Op op, float a, float b) { return op == PRODUCT ? a * b : a + b; }

// Combines a value from each thread, and gives the result to all.
DEVICE float across_block(Op op, float value) {
    __shared__ float values[BLOCK];
    __syncthreads();
    values[threadIdx.x] = value;
    for (u32 half = BLOCK / 2; half; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half) values[threadIdx.x] = value = combine(op, value, values[threadIdx.x + half]);
    }
    __syncthreads();
    return values[0];
}

struct Axes {
    struct { u32 length, stride; } axes[6];
    __device__ u32 offset(u32 index) const {
        u32 sum = 0;
        for (u32 a = 0; index; index /= axes[a++].length) sum += index % axes[a].length * axes[a].stride;
        return sum;
    }
};

struct ReductionTensors {
    const Element* x;
    Element* y;
    float* parts;
};

// Each output combines `count` values, which are shared among `parts` blocks.
struct Reduction {
    Op op;
    u32 outputs, count, parts;
};

KERNEL reduce_parts(ReductionTensors t, Reduction r, Axes kept, Axes reduced) {
    for (u32 item = blockIdx.x; item < r.outputs * r.parts; item += gridDim.x) {
        const Element* x = t.x + kept.offset(item / r.parts);
        float total = r.op == PRODUCT;
        for (u32 i = item % r.parts * BLOCK + threadIdx.x; i < r.count; i += r.parts * BLOCK) {
            const float value = x[reduced.offset(i)];
            total = combine(r.op, total, r.op == NORM1 ? fabsf(value) : r.op == NORM2 ? value * value : value);
        }
        total = across_block(r.op, total);
        if (threadIdx.x == 0) t.parts[item] = total;
    }
}

KERNEL merge_parts(ReductionTensors t, Reduction r) {
    for (u32 output = blockIdx.x * BLOCK + threadIdx.x; output < r.outputs; output += gridDim.x * BLOCK) {
        float total = r.op == PRODUCT;
        for (u32 part = 0; part < r.parts; part++) total = combine(r.op, total, t.parts[output * r.parts + part]);
        t.y[output] = r.op == MEAN ? total / r.count : r.op == NORM2 ? sqrtf(total) : total;
    }
}

// A contiguous tensor. A block takes a channel.
struct Images {
    u32 batch, channels, positions;
    __device__ u32 count() const { return batch * positions; }
    template <typename Visit> __device__ void visit(u32 channel, Visit visit) const {
        for (u32 k = threadIdx.x; k < count(); k += BLOCK) {
            visit((k / positions * channels + channel) * positions + k % positions);
        }
    }
    template <typename Term> __device__ float sum(u32 channel, Term term) const {
        float total = 0;
        visit(channel, [&](u32 i) { total += term(i); });
        return across_block(SUM, total);
    }
};

struct ForwardTensors {
    const Element* x;
    const float *scale, *bias;
    float *running_mean, *running_variance;
    Element* y;
    float *mean, *inverse_deviation;
};

KERNEL normalise(ForwardTensors t, Images images, float momentum, float epsilon) {
    const float count = images.count();
    for (u32 c = blockIdx.x; c < images.channels; c += gridDim.x) {
        const float mean = images.sum(c, [&](u32 i) -> float { return t.x[i]; }) / count;
        const float squares = images.sum(c, [&](u32 i) { return (t.x[i] - mean) * (t.x[i] - mean); });
        const float inverse = rsqrtf(squares / count + epsilon), scale = t.scale[c], bias = t.bias[c];
        images.visit(c, [&](u32 i) { t.y[i] = (t.x[i] - mean) * inverse * scale + bias; });
        if (threadIdx.x) continue;
        t.mean[c] = mean;
        t.inverse_deviation[c] = inverse;
        t.running_mean[c] = (1 - momentum) * t.running_mean[c] + momentum * mean;
        t.running_variance[c] = (1 - momentum) * t.running_variance[c] + momentum * squares / (count - 1);
    }
}

struct BackwardTensors {
    const Element* x;
    const float* scale;
    const Element* dy;
    Element* dx;
    float *dscale, *dbias;
    const float *mean, *inverse_deviation;
};

KERNEL normalise_backward(BackwardTensors t, Images images) {
    const float count = images.count();
    for (u32 c = blockIdx.x; c < images.channels; c += gridDim.x) {
        const float mean = t.mean[c], inverse = t.inverse_deviation[c], factor = t.scale[c] * inverse;
        const auto normal = [&](u32 i) { return (t.x[i] - mean) * inverse; };
        const float dbias = images.sum(c, [&](u32 i) -> float { return t.dy[i]; });
        const float dscale = images.sum(c, [&](u32 i) { return t.dy[i] * normal(i); });
        images.visit(c, [&](u32 i) { t.dx[i] = factor * (t.dy[i] - (dbias + normal(i) * dscale) / count); });
        if (threadIdx.x) continue;
        t.dscale[c] = dscale;
        t.dbias[c] = dbias;
    }
}
