//! Kernels with control flow, memory and communication between threads, compared with the CPU.

use std::ffi::CStr;
use std::ptr::null_mut;

use hip_sys::hipModuleLaunchCooperativeKernel;
use testkit::{Rng, Trial};

use crate::gpu::{Buffer, Kernel, at_both_levels, ok, pointers_to, require_softgpu, wave_size};

pub(crate) fn cases() -> Vec<Trial> {
    at_both_levels(
        "programs",
        &[
            ("indices", indices),
            ("divergent_loops", divergent_loops),
            ("lds", lds),
            ("shuffles", shuffles),
            ("whole_wave", whole_wave),
            ("rows_of_a_wide_wave", rows_of_a_wide_wave),
            ("row_operations", row_operations),
            ("atomics", atomics),
            ("spin_lock", spin_lock),
            ("private_arrays", private_arrays),
            ("calls", calls),
            ("narrow_accesses", narrow_accesses),
            ("grid_barrier", grid_barrier),
        ],
    )
}

const BLOCK: usize = 128;

fn random_words(blocks: usize) -> Vec<u32> {
    let mut rng = Rng::new(2);
    (0..blocks * BLOCK).map(|_| rng.next_u64() as u32).collect()
}

/// Runs `body` with a thread for each input, and gives `out`, which starts as zeros. The body has
/// `x`, its own input, `i`, its index in the grid, and `t`, its index in the block.
fn run(option: &CStr, declarations: &str, body: &str, inputs: &[u32], outputs: usize) -> Vec<u32> {
    let source = format!(
        "{declarations}
        KERNEL kernel(const unsigned* in, unsigned* out) {{
            const unsigned t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
            unsigned x = in[i];
            {body}
        }}"
    );
    let (input, output) = (Buffer::new(inputs), Buffer::zeros(outputs));
    // SAFETY: each body below stays inside the lengths that it is run with.
    unsafe {
        Kernel::compile(&source, option).run(
            (inputs.len() / BLOCK) as u32,
            BLOCK as u32,
            &[input.address(), output.address()],
        )
    };
    output.read()
}

/// Checks a body that writes `out[i]` against `expected(inputs, i)`.
fn check_each(
    option: &CStr,
    declarations: &str,
    body: &str,
    expected: impl Fn(&[u32], usize) -> u32,
) {
    let inputs = random_words(3);
    let expected: Vec<_> = (0..inputs.len())
        .map(|index| expected(&inputs, index))
        .collect();
    assert_eq!(
        run(option, declarations, body, &inputs, inputs.len()),
        expected
    );
}

fn indices(option: &CStr) {
    let source = "KERNEL kernel(unsigned* out) {
        unsigned x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y, z = blockIdx.z * blockDim.z + threadIdx.z;
        out[(z * gridDim.y * blockDim.y + y) * gridDim.x * blockDim.x + x] += x | y << 8 | z << 16;
    }";
    let output = Buffer::<u32>::zeros(10 * 9 * 12);
    // SAFETY: there is an element for each thread.
    unsafe {
        Kernel::compile(source, option).launch(
            null_mut(),
            [2, 3, 4],
            [5, 3, 3],
            &[output.address()],
        )
    };
    let expected: Vec<_> = (0..10 * 9 * 12)
        .map(|index| (index % 10) | (index / 10 % 9) << 8 | (index / 90) << 16)
        .collect();
    assert_eq!(output.read(), expected);
}

fn divergent_loops(option: &CStr) {
    let body = "unsigned steps = 0;
        for (x %= 1000; x > 1; steps++) {
            if (steps == 90) { out[i] = x; return; }
            if (x % 2 == 0) { x /= 2; continue; }
            x = 3 * x + 1;
            if (x == 40) break;
        }
        out[i] = steps;";
    check_each(option, "", body, |inputs, index| {
        let (mut x, mut steps) = (inputs[index] % 1000, 0);
        while x > 1 {
            if steps == 90 {
                return x;
            }
            if x == 13 {
                break;
            }
            x = if x % 2 == 0 { x / 2 } else { 3 * x + 1 };
            steps += 1;
        }
        steps
    });
}

/// A prefix sum over the block, which takes a barrier at each step.
fn lds(option: &CStr) {
    let body = "__shared__ unsigned long long sums[128];
        sums[t] = x;
        for (unsigned step = 1; step < 128; step *= 2) {
            __syncthreads();
            unsigned long long below = t >= step ? sums[t - step] : 0;
            __syncthreads();
            sums[t] += below;
        }
        __syncthreads();
        out[i] = (sums[t] ^ sums[t ^ 64]) >> 8;";
    check_each(option, "", body, |inputs, index| {
        let sum = |last: usize| {
            inputs[last - last % BLOCK..=last]
                .iter()
                .map(|&x| u64::from(x))
                .sum::<u64>()
        };
        ((sum(index) ^ sum(index ^ 64)) >> 8) as u32
    });
}

fn shuffles(option: &CStr) {
    let body = "unsigned odd = __ballot(x & 1) >> (t % warpSize / 32 * 32);
        out[i] = __shfl(x, x % 32, 32) ^ 3 * __shfl_up(x, 3, 32) ^ 5 * __shfl_down(x, 2, 16) ^ 7 * __shfl_xor(x, 21, 32) ^ odd;";
    check_each(option, "", body, |inputs, index| {
        let (lane, wave) = (index % 32, &inputs[index - index % 32..][..32]);
        let odd = (0..32).fold(0, |bits, lane| bits | (wave[lane] & 1) << lane);
        let (up, down) = (
            lane.checked_sub(3).unwrap_or(lane),
            if lane % 16 < 14 { lane + 2 } else { lane },
        );
        wave[wave[lane] as usize % 32]
            ^ wave[up].wrapping_mul(3)
            ^ wave[down].wrapping_mul(5)
            ^ wave[lane ^ 21].wrapping_mul(7)
            ^ odd
    });
}

/// What crosses the middle of a wave of 64.
fn whole_wave(option: &CStr) {
    let body = "unsigned long long odd = __ballot(x & 1);
        unsigned last = __builtin_amdgcn_readlane(x, warpSize - 1), pulled = __shfl(x, x % warpSize);
        unsigned pushed = __builtin_amdgcn_ds_permute(4 * (t + 7), x);
        out[i] = odd ^ 3 * (odd >> 32) ^ 5 * last ^ 7 * pulled ^ 9 * pushed ^ 11 * __lane_id();
        if (t % warpSize >= warpSize - 5) out[i] += __builtin_amdgcn_readfirstlane(x);";
    let width = wave_size();
    check_each(option, "", body, |inputs, index| {
        let (lane, wave) = (index % width, &inputs[index - index % width..][..width]);
        let odd = (0..width).fold(0, |bits, lane| bits | u64::from(wave[lane] & 1) << lane);
        let (pulled, pushed) = (
            wave[wave[lane] as usize % width],
            wave[(lane + width - 7) % width],
        );
        let mixed = mix([
            odd as u32,
            (odd >> 32) as u32,
            wave[width - 1],
            pulled,
            pushed,
            lane as u32,
        ]);
        mixed.wrapping_add(if lane >= width - 5 {
            wave[width - 5]
        } else {
            0
        })
    });
}

/// gfx90a's DPP patterns that cross rows, here in a sum that overwrites its own source.
fn rows_of_a_wide_wave(option: &CStr) {
    require_softgpu();
    let body = "unsigned sum = x;
        sum += __builtin_amdgcn_update_dpp(0u, sum, 0x142, 0xa, 0xf, false);
        sum += __builtin_amdgcn_update_dpp(0u, sum, 0x143, 0xc, 0xf, false);
        x += __builtin_amdgcn_update_dpp(0u, x, 0x138, 0xf, 0xf, true);
        out[i] = sum ^ 3 * x ^ 5 * __builtin_amdgcn_update_dpp(0u, in[i], 0x134, 0xf, 0xf, false);";
    testkit::isolated(&[(testkit::softgpu::ARCHS, "gfx90a")], || {
        check_each(option, "", body, |inputs, index| {
            let (lane, wave) = (index % 64, &inputs[index - index % 64..][..64]);
            let addends: &[usize] = [&[][..], &[15], &[15, 31], &[15, 31, 47]][lane / 16];
            let sum = addends
                .iter()
                .fold(wave[lane], |sum, &from| sum.wrapping_add(wave[from]));
            let before = lane.checked_sub(1).map_or(0, |from| wave[from]);
            mix([sum, wave[lane].wrapping_add(before), wave[(lane + 1) % 64]])
        })
    });
}

/// `a ^ 3 * b ^ 5 * c ...`
fn mix<const N: usize>(values: [u32; N]) -> u32 {
    let factors = (1..).step_by(2);
    values
        .into_iter()
        .zip(factors)
        .fold(0, |mixed, (value, factor)| {
            mixed ^ value.wrapping_mul(factor)
        })
}

/// DPP and swizzles, with which libraries reduce.
fn row_operations(option: &CStr) {
    let body = "unsigned shifted = x + __builtin_amdgcn_update_dpp(0u, x, 0x113, 0xf, 0xf, true);
        unsigned masked = __builtin_amdgcn_update_dpp(9u, x, 0x101, 0xf, 0xa, false);
        unsigned reversed = __builtin_amdgcn_update_dpp(0u, x, 0x1b, 0xf, 0xf, false);
        unsigned rotated = __builtin_amdgcn_update_dpp(0u, x, 0x125, 0xf, 0xf, false);
        unsigned swapped = __builtin_amdgcn_ds_swizzle(x, 0x401f);
        out[i] = shifted ^ 3 * masked ^ 5 * reversed ^ 7 * rotated ^ 9 * swapped;";
    check_each(option, "", body, |inputs, index| {
        let (lane, row) = (index % 16, &inputs[index - index % 16..][..16]);
        let shifted = row[lane].wrapping_add(lane.checked_sub(3).map_or(0, |from| row[from]));
        let masked = if lane / 4 % 2 == 1 && lane < 15 {
            row[lane + 1]
        } else {
            9
        };
        mix([
            shifted,
            masked,
            row[lane ^ 3],
            row[(lane + 11) % 16],
            inputs[index ^ 16],
        ])
    });
}

/// Enough blocks that several host threads contend.
fn atomics(option: &CStr) {
    let body = "__shared__ unsigned count; __shared__ int least;
        if (t == 0) count = 0, least = 0x7fffffff;
        __syncthreads();
        atomicAdd(&count, x & 7);
        atomicMin(&least, (int)x);
        atomicAdd((unsigned long long*)out, x);
        atomicMax(out + 2, x);
        atomicXor(out + 3, x);
        atomicAdd((float*)out + 4, 0.5f);
        atomicInc(out + 5, 999);
        out[9 + atomicAdd(out + 8, 1)]++;
        __syncthreads();
        if (t == 0) atomicAdd(out + 6, count), atomicMin((int*)out + 7, least);";
    let inputs = random_words(256);
    let (count, values) = (inputs.len(), || inputs.iter().copied());
    let sum: u64 = values().map(u64::from).sum();
    let mut expected = vec![
        sum as u32,
        (sum >> 32) as u32,
        values().max().unwrap(),
        values().fold(0, |mixed, x| mixed ^ x),
        (count as f32 / 2.0).to_bits(),
        count as u32 % 1000,
        values().map(|x| x & 7).sum(),
        values().map(|x| x as i32).min().unwrap() as u32,
        count as u32,
    ];
    expected.resize(9 + count, 1);
    assert!(run(option, "", body, &inputs, expected.len()) == expected);
}

/// The first wave waits for the last, so it must not keep the processor to itself.
fn spin_lock(option: &CStr) {
    let body = "if (t == 127) atomicExch(out + i, x | 1);
        else if (t == 0) { while (!(x = atomicOr(out + i + 127, 0))) {} out[i] = x; }";
    check_each(option, "", body, |inputs, index| {
        if matches!(index % BLOCK, 0 | 127) {
            inputs[index | 127] | 1
        } else {
            0
        }
    });
}

/// The small array fits in registers; the large one needs scratch.
fn private_arrays(option: &CStr) {
    let body = "unsigned small[8], large[150]; unsigned char bytes[70];
        for (unsigned k = 0; k < 8; k++) small[k] = x >> k;
        for (unsigned k = 0; k < 150; k++) large[k] = x * k;
        for (unsigned k = 0; k < 70; k++) bytes[k] = x + k;
        small[t % 8] = 1, large[t] = 2;
        out[i] = small[x % 8] ^ large[x % 150] ^ bytes[x % 70];";
    check_each(option, "", body, |inputs, index| {
        let (x, t) = (inputs[index], (index % BLOCK) as u32);
        let small = if x % 8 == t % 8 { 1 } else { x >> (x % 8) };
        let large = if x % 150 == t {
            2
        } else {
            x.wrapping_mul(x % 150)
        };
        small ^ large ^ x.wrapping_add(x % 70) & 0xff
    });
}

/// Recursion, a table of functions, and one function that gets pointers into all three memories.
fn calls(option: &CStr) {
    let declarations = "#define CALLED __device__ __attribute__((noinline))
        CALLED unsigned fibonacci(unsigned n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
        CALLED unsigned square(unsigned n) { return n * n; }
        CALLED void add(unsigned* to, unsigned n) { *to += n; }
        __device__ unsigned (*table[])(unsigned) = {fibonacci, square};";
    let body = "__shared__ unsigned shared[128];
        unsigned own = 1;
        shared[t] = 20;
        add(&own, table[x >> 31](x % 9));
        add(shared + t, own);
        add(out + i, shared[t]);";
    check_each(option, declarations, body, |inputs, index| {
        let n = inputs[index] % 9;
        21 + if inputs[index] >> 31 == 0 {
            [0, 1, 1, 2, 3, 5, 8, 13, 21][n as usize]
        } else {
            n * n
        }
    });
}

fn narrow_accesses(option: &CStr) {
    let body = "__shared__ short halves[128];
        halves[t] = ((const signed char*)in)[4 * i + 1];
        __syncthreads();
        ((short*)out)[2 * i] = halves[t ^ 1] >> 2;
        ((unsigned char*)out)[4 * i + 3] = x >> 16;";
    check_each(option, "", body, |inputs, index| {
        u32::from((i16::from((inputs[index ^ 1] >> 8) as i8) >> 2) as u16)
            | inputs[index] >> 16 << 24
    });
}

fn grid_barrier(option: &CStr) {
    let source = "extern \"C\" __device__ void __ockl_grid_sync();
        KERNEL kernel(unsigned* count, unsigned* seen) {
            for (int round = 0; round < 3; round++) {
                atomicAdd(count, 1);
                __ockl_grid_sync();
                seen[blockIdx.x * 64 + threadIdx.x] += atomicAdd(count, 0);
                __ockl_grid_sync();
            }
        }";
    let (count, seen) = (Buffer::<u32>::zeros(1), Buffer::<u32>::zeros(256));
    let arguments = [count.address(), seen.address()];
    let function = Kernel::compile(source, option).function;
    // SAFETY: `seen` has an element for each thread.
    ok(unsafe {
        hipModuleLaunchCooperativeKernel(
            function,
            4,
            1,
            1,
            64,
            1,
            1,
            0,
            null_mut(),
            pointers_to(&arguments).as_mut_ptr(),
        )
    });
    assert_eq!(seen.read(), [256 * (1 + 2 + 3); 256]);
}
