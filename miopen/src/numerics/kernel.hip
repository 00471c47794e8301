// The numerics scan. It compiles with no headers under hiprtc and NVRTC, once for each element
// type. The host defines one of ELEMENT_F16, _BF16, _F32 and _F64, and BLOCK, UNROLL and MAX_RANK.
//
// Each thread visits a fixed set of elements and totals are merged in a fixed order, with no
// atomics, so a result is the same on every run.

typedef unsigned int u32;
typedef unsigned long long u64;

#define DEVICE static __device__ __forceinline__

// `Stored` is an element in memory, and `Value` a native type that holds it exactly.
#if defined(ELEMENT_F64)
typedef double Stored;
typedef double Value;
DEVICE Value widen(Stored x) { return x; }
#elif defined(ELEMENT_F32)
typedef float Stored;
typedef float Value;
DEVICE Value widen(Stored x) { return x; }
#elif defined(ELEMENT_BF16)
typedef unsigned short Stored;
typedef float Value;
DEVICE Value widen(Stored x) { return __uint_as_float((u32)x << 16); }
#elif defined(ELEMENT_F16)
typedef unsigned short Stored;
typedef float Value;
DEVICE Value widen(Stored x) {
#ifdef __AMDGCN__
    return __builtin_bit_cast(_Float16, x);
#else
    float wide;
    asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(x));
    return wide;
#endif
}
#endif

// What one 128-bit load brings.
struct alignas(16) Vector {
    u32 words[4];
};
constexpr u32 LANES = sizeof(Vector) / sizeof(Stored);

DEVICE Value lane(const Vector& vector, u32 i) {
#if defined(ELEMENT_F64)
    return __hiloint2double(vector.words[2 * i + 1], vector.words[2 * i]);
#elif defined(ELEMENT_F32)
    return __uint_as_float(vector.words[i]);
#else
    return widen(vector.words[i / 2] >> (i % 2 * 16));
#endif
}

// A sum of f64 elements can overflow, so those from HUGE_FROM up are summed apart, scaled down.
constexpr bool MAY_BE_HUGE = sizeof(Value) == 8;
constexpr double HUGE_FROM = 0x1p900;
constexpr double HUGE_SCALE = 0x1p-128;

DEVICE Value infinity() { return __uint_as_float(0x7f800000); }

// Mirrored by `Totals` in totals.rs. Sums and extremes are of the finite elements.
template <typename Extreme> struct TotalsOf {
    u64 nans, infinities, zeros, first_bad;
    double sum, abs_sum, huge_sum, huge_abs_sum;
    Extreme min, max;
};
typedef TotalsOf<Value> Totals;
typedef TotalsOf<double> StoredTotals;

DEVICE Totals nothing() { return {0, 0, 0, ~0ull, 0, 0, 0, 0, infinity(), -infinity()}; }

template <typename Extreme> DEVICE void merge(Totals& totals, const TotalsOf<Extreme>& other) {
    totals.nans += other.nans;
    totals.infinities += other.infinities;
    totals.zeros += other.zeros;
    totals.first_bad = other.first_bad < totals.first_bad ? other.first_bad : totals.first_bad;
    totals.sum += other.sum;
    totals.abs_sum += other.abs_sum;
    if (MAY_BE_HUGE) {
        totals.huge_sum += other.huge_sum;
        totals.huge_abs_sum += other.huge_abs_sum;
    }
    totals.min = fmin(totals.min, (Value)other.min);
    totals.max = fmax(totals.max, (Value)other.max);
}

// Adds any one element. `index()` is evaluated only for a bad one.
template <typename Index> DEVICE void add_element(Totals& totals, Stored stored, Index index) {
    const Value x = widen(stored);
    if (!(fabs(x) < infinity())) {
        totals.nans += x != x;
        totals.infinities += x == x;
        const u64 at = index();
        totals.first_bad = at < totals.first_bad ? at : totals.first_bad;
        return;
    }
    totals.zeros += x == 0;
    totals.min = fmin(totals.min, x);
    totals.max = fmax(totals.max, x);
    const double wide = x;
    const bool huge = MAY_BE_HUGE && fabs(wide) >= HUGE_FROM;
    totals.sum += huge ? 0 : wide;
    totals.abs_sum += huge ? 0 : fabs(wide);
    if (MAY_BE_HUGE) {
        totals.huge_sum += huge ? wide * HUGE_SCALE : 0;
        totals.huge_abs_sum += huge ? fabs(wide) * HUGE_SCALE : 0;
    }
}

DEVICE Vector load(const Vector* from) {
#if !defined(__AMDGCN__) && __CUDA_ARCH__ >= 800
    // Streaming past the first-level cache gains 1% of bandwidth on an H100.
    Vector v;
    asm("ld.global.nc.L1::no_allocate.L2::256B.v4.u32 {%0, %1, %2, %3}, [%4];"
        : "=r"(v.words[0]), "=r"(v.words[1]), "=r"(v.words[2]), "=r"(v.words[3])
        : "l"(from));
    return v;
#else
    return *from;
#endif
}

// Keeps the compiler from widening every addition that led to `count` to 64 bits.
DEVICE u32 keep_narrow(u32 count) {
#ifdef __AMDGCN__
    asm("" : "+v"(count));
#else
    asm("" : "+r"(count));
#endif
    return count;
}

// The fast path: adds N vectors, `step` apart, without classifying their elements. One test of the
// sum of magnitudes finds a NaN, an infinity or an overflow; then nothing is added, and the caller
// takes the elements one by one. No element goes through more than 14 roundings in f32, which
// keeps the sums within 8.4e-7 of the sum of magnitudes.
//
// If `count` is less than N, the last vector is loaded again and not summed, which needs no branch.
template <u32 N> DEVICE bool add_ordinary(Totals& totals, const Vector* first, u32 step, u32 count = N) {
    Vector vectors[N];
#pragma unroll
    for (u32 v = 0; v < N; v++) vectors[v] = load(first + (v < count ? v : count - 1) * step);

    Value sum = 0, abs_sum = 0, min = totals.min, max = totals.max;
    u32 zeros = 0;
#pragma unroll
    for (u32 v = 0; v < N; v++) {
        Value vector_sum, vector_abs_sum;
        u32 more_zeros = zeros;
#pragma unroll
        for (u32 i = 0; i < LANES; i++) {
            const Value x = lane(vectors[v], i);
            vector_sum = i ? vector_sum + x : x;
            vector_abs_sum = i ? vector_abs_sum + fabs(x) : fabs(x);
            min = fmin(min, x);
            max = fmax(max, x);
            more_zeros += x == 0;
        }
        if (v && v >= count) continue;
        zeros = more_zeros;
        sum = v ? sum + vector_sum : vector_sum;
        abs_sum = v ? abs_sum + vector_abs_sum : vector_abs_sum;
    }
    // Selects, not a branch: compilers move the extremes behind one, and keep every element for it.
    const bool ordinary = abs_sum < (MAY_BE_HUGE ? (Value)HUGE_FROM : infinity());
    totals.sum += ordinary ? sum : 0;
    totals.abs_sum += ordinary ? abs_sum : 0;
    totals.zeros += keep_narrow(ordinary ? zeros : 0);
    totals.min = ordinary ? min : totals.min;
    totals.max = ordinary ? max : totals.max;
    return ordinary;
}

// Threads exchange values in groups of 32: a whole wave, or half of a wave of 64.
constexpr u32 GROUP = 32;

template <typename T> DEVICE T exchange(T value, u32 distance) {
#ifdef __AMDGCN__
    return __shfl_xor(value, distance, GROUP);
#else
    return __shfl_xor_sync(~0u, value, distance);
#endif
}

// Leaves the totals of each `width` neighbouring threads in all of them.
DEVICE void merge_neighbours(Totals& totals, u32 width) {
#pragma unroll 1
    for (u32 d = 1; d < width; d *= 2) {
        merge(totals, Totals{exchange(totals.nans, d), exchange(totals.infinities, d),
                             exchange(totals.zeros, d), exchange(totals.first_bad, d),
                             exchange(totals.sum, d), exchange(totals.abs_sum, d),
                             MAY_BE_HUGE ? exchange(totals.huge_sum, d) : 0,
                             MAY_BE_HUGE ? exchange(totals.huge_abs_sum, d) : 0,
                             exchange(totals.min, d), exchange(totals.max, d)});
    }
}

// Writes the totals of the whole block to `out[blockIdx.x]`.
DEVICE void store_block(Totals totals, StoredTotals* out) {
    __shared__ Totals groups[BLOCK / GROUP];
    merge_neighbours(totals, GROUP);
    if (threadIdx.x % GROUP == 0) groups[threadIdx.x / GROUP] = totals;
    __syncthreads();
    if (threadIdx.x >= GROUP) return;
    totals = groups[threadIdx.x % (BLOCK / GROUP)];
    merge_neighbours(totals, BLOCK / GROUP);
    if (threadIdx.x == 0) {
        out[blockIdx.x] = {totals.nans, totals.infinities, totals.zeros,        totals.first_bad,
                           totals.sum,  totals.abs_sum,    totals.huge_sum, totals.huge_abs_sum,
                           totals.min,  totals.max};
    }
}

// Mirrored by `Divisor`, `Axis` and `Walk` in walk.rs, which explains them.
struct Divisor {
    u64 value, reciprocal;
};
struct Axis {
    Divisor length;
    u64 stride, weight;
};
struct Walk {
    u64 shares, run_length;
    Divisor shares_per_run;
    u32 run_rank, rank;
    Axis axes[MAX_RANK];
};

// Divides `n` in place and returns the remainder. The estimate is at most one short.
DEVICE u64 divide(u64& n, Divisor by) {
    const u64 estimate = __umul64hi(n, by.reciprocal);
    const u64 rest = n - estimate * by.value;
    const bool short_by_one = rest >= by.value;
    n = estimate + short_by_one;
    return short_by_one ? rest - by.value : rest;
}

// The row-major index of the element that comes at `position` in the walk.
DEVICE u64 index_at(const Walk& walk, u64 position) {
    if (walk.rank <= 1) return position;
    u64 index = 0;
#pragma unroll 1
    for (u32 a = 0; a < walk.rank; a++) {
        index += divide(position, walk.axes[a].length) * walk.axes[a].weight;
    }
    return index;
}

// Scans a walk that is a single run. After its first `head` elements come `vectors` aligned vectors.
// Without the second bound NVRTC saves registers by issuing fewer loads at once.
extern "C" __global__ void __launch_bounds__(BLOCK, 2)
    scan_packed(const Stored* __restrict__ data, const Walk walk, u64 head, u64 vectors,
                StoredTotals* out) {
    Totals totals = nothing();
    const Vector* body = (const Vector*)(data + head);

    for (u64 tile = (u64)blockIdx.x * (BLOCK * UNROLL) + threadIdx.x; tile < vectors;
         tile += (u64)gridDim.x * (BLOCK * UNROLL)) {
        const bool whole = tile + BLOCK * (UNROLL - 1) < vectors;
        if (whole && add_ordinary<UNROLL>(totals, body + tile, BLOCK)) continue;
#pragma unroll 1
        for (u64 v = tile; v < tile + BLOCK * UNROLL && v < vectors; v += BLOCK) {
            if (add_ordinary<1>(totals, body + v, 0)) continue;
#pragma unroll 1
            for (u64 i = head + v * LANES; i < head + (v + 1) * LANES; i++) {
                add_element(totals, data[i], [&] { return index_at(walk, i); });
            }
        }
    }

    // The host leaves at most a block's worth of elements around the vectors.
    const u64 edge = threadIdx.x < head ? threadIdx.x : threadIdx.x + vectors * LANES;
    if (blockIdx.x == 0 && edge < walk.run_length) {
        add_element(totals, data[edge], [&] { return index_at(walk, edge); });
    }
    store_block(totals, out);
}

// Scans any layout as runs of consecutive elements. A thread takes one share of a run at a time: up
// to UNROLL of its aligned vectors, so that one search for the run serves many loads, and some of the
// elements around those. Nothing outside a run is read.
extern "C" __global__ void __launch_bounds__(BLOCK, 2)
    scan_strided(const Stored* __restrict__ data, const Walk walk, StoredTotals* out) {
    Totals totals = nothing();
    const u32 step = walk.shares_per_run.value < GROUP ? walk.shares_per_run.value : GROUP;
    for (u64 item = (u64)blockIdx.x * BLOCK + threadIdx.x; item < walk.shares;
         item += (u64)gridDim.x * BLOCK) {
        u64 run = item;
        const u64 share = divide(run, walk.shares_per_run);
        const Stored* start = data;
        u64 rest = run;
#pragma unroll 1
        for (u32 a = walk.run_rank; a + 1 < walk.rank; a++) {
            start += divide(rest, walk.axes[a].length) * walk.axes[a].stride;
        }
        start += rest * walk.axes[walk.rank - 1].stride;
        const auto add = [&](u64 i) {
            add_element(totals, start[i], [&] { return index_at(walk, run * walk.run_length + i); });
        };

        const u32 to_aligned = -(u32)(u64)start / sizeof(Stored) % LANES;
        const u32 head = to_aligned < walk.run_length ? to_aligned : walk.run_length;
        const u64 vectors = (walk.run_length - head) / LANES;
        const u64 first = share / GROUP * (GROUP * UNROLL) + share % GROUP;
        const u64 left = first < vectors ? vectors - first : 0;
        const u32 reach = left < GROUP * UNROLL ? left : GROUP * UNROLL;
        u32 count = 0;
#pragma unroll
        for (u32 v = 0; v < UNROLL; v++) count += v * step < reach;

        const Vector* body = (const Vector*)(start + head) + first;
        if (count <= 2 || !add_ordinary<UNROLL>(totals, body, step, count)) {
#pragma unroll 1
            for (u32 v = 0; v < count; v++) {
                if (add_ordinary<1>(totals, body + v * step, 0)) continue;
#pragma unroll 1
                for (u32 i = 0; i < LANES; i++) add(head + (first + v * step) * LANES + i);
            }
        }
        const u32 edges = walk.run_length - vectors * LANES;
#pragma unroll 1
        for (u64 edge = share; edge < edges; edge += walk.shares_per_run.value) {
            add(edge < head ? edge : edge + vectors * LANES);
        }
    }
    store_block(totals, out);
}

// Merges the totals of a scan's blocks. It runs as one block.
extern "C" __global__ void __launch_bounds__(BLOCK)
    merge_blocks(const StoredTotals* __restrict__ blocks, u32 count, StoredTotals* out) {
    Totals totals = nothing();
    for (u32 i = threadIdx.x; i < count; i += BLOCK) merge(totals, blocks[i]);
    store_block(totals, out);
}
