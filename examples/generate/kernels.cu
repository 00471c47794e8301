// All of a Llama model but its matrix products. It is CUDA source, so a warp has 32 threads on every
// GPU. The sizes in capitals are macros, from kernels.rs.
#include <cmath>
#include <cstdint>

// A bf16 is the upper half of a float.
typedef uint16_t bf16;

__device__ float widen(bf16 x) { return __uint_as_float(uint32_t(x) << 16); }

__device__ bf16 narrow(float x) {
    uint32_t bits = __float_as_uint(x);
    return std::isnan(x) ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

// Combines a value of each thread, and gives the result to all. The block has whole warps.
template <class T, class Combine> __device__ T across_block(T value, T neutral, Combine combine) {
    __shared__ T of_warps[32];
    auto across_warp = [&](T value) {
        for (int step = 16; step > 0; step /= 2) value = combine(value, __shfl_xor_sync(~0u, value, step));
        return value;
    };
    value = across_warp(value);
    int lane = threadIdx.x % 32;
    if (lane == 0) of_warps[threadIdx.x / 32] = value;
    __syncthreads();
    return across_warp(lane < blockDim.x / 32 ? of_warps[lane] : neutral);
}

// Looks the tokens up. A block for each row.
extern "C" __global__ void embed(const uint32_t* tokens, const bf16* table, float* hidden) {
    const bf16* row = table + size_t(min(tokens[blockIdx.x], VOCABULARY - 1u)) * HIDDEN;
    for (int i = threadIdx.x; i < HIDDEN; i += blockDim.x) hidden[size_t(blockIdx.x) * HIDDEN + i] = widen(row[i]);
}

// Divides by the root of the mean square, and scales. A block of THREADS for each row.
extern "C" __global__ void __launch_bounds__(THREADS) rms_norm(const float* hidden, const bf16* weights, bf16* normed) {
    // All loads come first, so that their latencies overlap.
    constexpr int SHARE = (HIDDEN + THREADS - 1) / THREADS;
    float x[SHARE], weight[SHARE], squares = 0;
    size_t row = size_t(blockIdx.x) * HIDDEN;
#pragma unroll
    for (int n = 0; n < SHARE; n++) {
        int i = n * THREADS + threadIdx.x;
        x[n] = i < HIDDEN ? hidden[row + i] : 0;
        weight[n] = i < HIDDEN ? widen(weights[i]) : 0;
        squares += x[n] * x[n];
    }
    squares = across_block(squares, 0.0f, [](float a, float b) { return a + b; });
    float scale = rsqrtf(squares / HIDDEN + float(EPSILON));
#pragma unroll
    for (int n = 0; n < SHARE; n++) {
        int i = n * THREADS + threadIdx.x;
        if (i < HIDDEN) normed[row + i] = narrow(x[n] * scale * weight[n]);
    }
}

// In attention a team of threads shares a head. Each member has 8 of its numbers: four pairs, whose
// halves lie HEAD / 2 apart. The cache keeps them together, for one load of 16 bytes.
constexpr int MEMBERS = HEAD / 8, TEAM = MEMBERS <= 8 ? 8 : MEMBERS <= 16 ? 16 : 32, TEAMS = THREADS / TEAM;
struct alignas(16) Part { bf16 x[8]; };

__device__ int place(int member, int i) { return 4 * member + i / 2 + i % 2 * (HEAD / 2); }

// The rotary embedding: turns each pair by its angle, if there are `turns`.
__device__ Part part_of(const float* head, int member, const float2* turns) {
    Part part;
    for (int i = 0; i < 8; i += 2) {
        float a = head[place(member, i)], b = head[place(member, i + 1)];
        float2 turn = turns ? turns[place(member, i)] : make_float2(1, 0);
        part.x[i] = narrow(a * turn.x - b * turn.y), part.x[i + 1] = narrow(b * turn.x + a * turn.y);
    }
    return part;
}

// Values summed with the weights exp(score - top), and the total of those weights. As `top` rises the
// sums fade, so a softmax needs one pass, and two of these can be merged.
template <int N> struct Weighted {
    float top = -1e30f, total = 0, sum[N] = {};

    __device__ void add(float other_top, float other_total, const float* other_sum) {
        float higher = fmaxf(top, other_top), own = __expf(top - higher), other = __expf(other_top - higher);
        for (int i = 0; i < N; i++) sum[i] = sum[i] * own + other_sum[i] * other;
        top = higher, total = total * own + other_total * other;
    }
};

// The mean of the values up to a row's position, weighted by the softmax of query · key. The row's
// key and value join the cache, which is [2 * KV_HEADS][context][MEMBERS].
//
// A block of THREADS for each query head (x) and row (y). That is too few to fill a GPU if there is
// one row, so then SPLITS blocks (z) may share the positions.
extern "C" __global__ void __launch_bounds__(THREADS) attend(
    const uint32_t* position, uint32_t context, const float2* turns, const float* qkv,
    Part* cache, float* splits, uint32_t* finished, bf16* attended
) {
    uint32_t head = blockIdx.x, row = blockIdx.y, start = *position;
    if (start + row >= context) return;
    uint32_t team = blockIdx.z * TEAMS + threadIdx.x / TEAM, teams = gridDim.z * TEAMS;
    uint32_t member = threadIdx.x % TEAM % MEMBERS, kv_head = head / (HEADS / KV_HEADS);
    bool is_spare = threadIdx.x % TEAM >= MEMBERS;
    Part* keys = cache + size_t(kv_head) * context * MEMBERS + member;
    Part* values = keys + size_t(KV_HEADS) * context * MEMBERS;

    // A row of `qkv` has the query heads, then the key heads, then the value heads.
    auto fresh = [&](uint32_t row, uint32_t head, bool is_turned) {
        const float* numbers = qkv + (size_t(row) * (HEADS + 2 * KV_HEADS) + head) * HEAD;
        return part_of(numbers, member, is_turned ? turns + size_t(start + row) * (HEAD / 2) : nullptr);
    };
    Part query = fresh(row, head, true);
    Weighted<8> seen;
    // The whole warp has to take part in a shuffle, even teams that are past the end.
    auto see = [&](Part key, Part value, bool counts) {
        float score = 0, numbers[8];
        for (int i = 0; i < 8; i++) score += widen(query.x[i]) * widen(key.x[i]), numbers[i] = widen(value.x[i]);
        if (is_spare) score = 0;
        for (int step = TEAM / 2; step > 0; step /= 2) score += __shfl_xor_sync(~0u, score, step);
        seen.add(counts ? score * rsqrtf(HEAD) : -INFINITY, 1, numbers);
    };

    // Earlier passes' positions come from the cache, with several loads under way at a time.
    for (uint32_t first = team; __any_sync(~0u, first < start); first += BATCH * teams) {
        Part key[BATCH], value[BATCH];
#pragma unroll
        for (int n = 0; n < BATCH; n++) {
            size_t at = size_t(min(first + n * teams, start - 1)) * MEMBERS;
            key[n] = keys[at], value[n] = values[at];
        }
#pragma unroll
        for (int n = 0; n < BATCH; n++) see(key[n], value[n], first + n * teams < start);
    }
    // This pass's come from `qkv`, because other blocks may not have cached them yet.
    for (uint32_t other = teams - 1 - team; __any_sync(~0u, other <= row); other += teams) {
        Part key = fresh(min(other, row), HEADS + kv_head, true);
        Part value = fresh(min(other, row), HEADS + KV_HEADS + kv_head, false);
        see(key, value, other <= row);
        size_t at = size_t(start + row) * MEMBERS;
        if (other == row && head % (HEADS / KV_HEADS) == 0 && !is_spare) keys[at] = key, values[at] = value;
    }

    // The teams' sums are merged. From here on, a thread has one number of the head.
    __shared__ float sums[TEAMS][HEAD + 4];
    Weighted<1> all;
    all.top = across_block(seen.top, -INFINITY, [](float a, float b) { return fmaxf(a, b); });
    float fade = __expf(seen.top - all.top);
    for (int i = 0; i < 8 && !is_spare; i++) sums[threadIdx.x / TEAM][place(member, i)] = seen.sum[i] * fade;
    all.total = across_block(threadIdx.x % TEAM ? 0 : seen.total * fade, 0.0f, [](float a, float b) { return a + b; });
    bool has_number = threadIdx.x < HEAD;
    for (int other = 0; other < TEAMS && has_number; other++) all.sum[0] += sums[other][threadIdx.x];

    // The blocks' sums are merged by whichever finishes last, which saves a launch.
    if (gridDim.z > 1) {
        auto split = [&](int z) { return splits + ((size_t(head) * SPLITS + z) * HEAD + threadIdx.x) * 3; };
        float* own = split(blockIdx.z);
        if (has_number) own[0] = all.top, own[1] = all.total, own[2] = all.sum[0];
        __shared__ bool is_last;
        __threadfence();
        __syncthreads();
        if (threadIdx.x == 0) is_last = atomicAdd(finished + head, 1) % SPLITS == SPLITS - 1;
        __syncthreads();
        if (!is_last || !has_number) return;
        __threadfence();
        all = {};
        for (int z = 0; z < SPLITS; z++) all.add(split(z)[0], split(z)[1], split(z) + 2);
    }
    if (has_number) attended[(size_t(row) * HEADS + head) * HEAD + threadIdx.x] = narrow(all.sum[0] / all.total);
}

// silu(gate) * up, from rows that have the one and then the other. Blocks along x cover a row.
extern "C" __global__ void gate(const float* gate_up, bf16* gated) {
    size_t i = blockIdx.x * blockDim.x + threadIdx.x, row = size_t(blockIdx.y) * INNER;
    if (i >= INNER) return;
    float gate = gate_up[2 * row + i], up = gate_up[2 * row + INNER + i];
    gated[row + i] = narrow(gate / (1 + __expf(-gate)) * up);
}

// Moves the position on by `rows`, and picks the next token: the best at a temperature of 0, or else
// the one on which the position's draw, from 0 to 1, falls. One block of 1,024.
extern "C" __global__ void __launch_bounds__(1024) sample(
    const float* logits, float temperature, const float* draws, uint32_t rows, uint32_t context, uint32_t* position, uint32_t* token
) {
    float top = -INFINITY;
    uint32_t best = 0;
#pragma unroll 16
    for (uint32_t i = threadIdx.x; i < VOCABULARY; i += 1024) {
        float logit = logits[i];
        if (logit > top) top = logit, best = i;
    }
    float highest = across_block(top, -INFINITY, [](float a, float b) { return fmaxf(a, b); });
    best = across_block(top == highest ? best : ~0u, ~0u, [](uint32_t a, uint32_t b) { return min(a, b); });

    if (temperature > 0) {
        // First which thread's tokens the draw falls on, then which of those.
        __shared__ float shares[1024];
        auto weight = [&](uint32_t i) { return __expf((logits[i] - highest) / temperature); };
        float share = 0;
        for (uint32_t i = threadIdx.x; i < VOCABULARY; i += 1024) share += weight(i);
        shares[threadIdx.x] = share;
        float left = across_block(share, 0.0f, [](float a, float b) { return a + b; });
        if (threadIdx.x > 0) return;
        left *= draws[min(*position + rows, context) - 1];
        uint32_t i = 0;
        while (i < 1023 && left > shares[i]) left -= shares[i++];
        while (i < VOCABULARY && left > weight(i)) left -= weight(i), i += 1024;
        // Rounding can leave a little over.
        if (i < VOCABULARY) best = i;
    }
    if (threadIdx.x == 0) *token = best, *position = min(*position + rows, context);
}
