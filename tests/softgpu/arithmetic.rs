//! Expressions on every number type, computed on the device and on the CPU.

use std::ffi::CStr;
use std::fmt::{Debug, Write};

use bytemuck::Pod;
use half::f16;
use testkit::{Rng, Trial};

use crate::gpu::{Buffer, Kernel, at_both_levels, compile};

pub(crate) fn cases() -> Vec<Trial> {
    let mut cases = at_both_levels(
        "arithmetic",
        &[
            ("u16", unsigned_16),
            ("u32", unsigned_32),
            ("i32", signed_32),
            ("u64", unsigned_64),
            ("i64", signed_64),
            ("f16", float_16),
            ("f32", float_32),
            ("f64", float_64),
        ],
    );
    cases.extend(testkit::cases!["arithmetic" => packed_f16, packed_f32, f32_library, f64_library, a_wrong_row_is_noticed]);
    cases
}

/// A C expression of `a`, `b` and `c`, and the same in Rust.
type Row<T> = (&'static str, fn(T, T, T) -> T);

/// The first result that differs, if any. Each row runs twice: with inputs that vary by lane, and
/// with inputs that the whole wave shares, for which compilers use the scalar unit.
fn first_difference<T: Pod + Debug>(
    c_type: &str,
    option: &CStr,
    rows: &[Row<T>],
    inputs: &[[T; 3]],
    agree: impl Fn(T, T) -> bool,
) -> Option<String> {
    let mut source =
        format!("typedef {c_type} T; typedef unsigned long long U64; typedef long long I64;\n");
    for (name, index) in [
        ("vector", "blockIdx.x * 48 + threadIdx.x"),
        ("scalar", "blockIdx.x"),
    ] {
        writeln!(
            source,
            "KERNEL {name}(const T* __restrict__ in, T* __restrict__ out, unsigned count) {{"
        )
        .unwrap();
        writeln!(source, "unsigned i = {index}; if (i >= count) return; T a = in[3 * i], b = in[3 * i + 1], c = in[3 * i + 2];").unwrap();
        for (row, (expression, _)) in rows.iter().enumerate() {
            writeln!(source, "out[{row} * count + i] = {expression};").unwrap();
        }
        source += "}\n";
    }
    let (code, count) = (compile(&source, option), inputs.len() as u32);
    let input = Buffer::new(inputs.as_flattened());
    [(c"vector", count.div_ceil(48), 48), (c"scalar", count, 1)].into_iter().find_map(|(name, blocks, threads)| {
        let output = Buffer::<T>::fresh(rows.len() * inputs.len());
        // SAFETY: the buffers have the lengths that the kernel indexes.
        unsafe { Kernel::load(&code, name).run(blocks, threads, &[input.address(), output.address(), count.into()]) };
        let cases = rows.iter().flat_map(|row| inputs.iter().map(move |input| (row, input)));
        cases.zip(output.read()).find_map(|(((expression, reference), &[a, b, c]), actual)| {
            let expected = reference(a, b, c);
            (!agree(actual, expected)).then(|| format!("{name:?}: {expression} of {a:?}, {b:?}, {c:?} is {actual:?}, not {expected:?}"))
        })
    })
}

/// Every pair of the special values, and random bit patterns.
fn inputs<T: Pod>(special: &[T]) -> Vec<[T; 3]> {
    let mut rng = Rng::new(1);
    let pairs = special
        .iter()
        .flat_map(|&a| special.iter().map(move |&b| (a, b)));
    let mut inputs: Vec<_> = pairs.map(|(a, b)| [a, b, *rng.pick(special)]).collect();
    let mut random =
        || bytemuck::pod_read_unaligned(&rng.next_u64().to_le_bytes()[..size_of::<T>()]);
    inputs.extend((0..600).map(|_| -> [T; 3] { [random(), random(), random()] }));
    inputs
}

macro_rules! integers {
    ($name:ident, $type:ty, $c_type:literal, [$($row:expr),* $(,)?]) => {
        fn $name(option: &CStr) {
            const BITS: u32 = <$type>::BITS;
            let rows: &[Row<$type>] = &[
                ("(U64)a + b", |a, b, _| a.wrapping_add(b)),
                ("(U64)a - b", |a, b, _| a.wrapping_sub(b)),
                ("(U64)a * b + c", |a, b, c| a.wrapping_mul(b).wrapping_add(c)),
                ("b == 0 || b == (T)-1 ? 0 : a / b", |a, b, _| if b == 0 || b == !0 { 0 } else { a / b }),
                ("b == 0 || b == (T)-1 ? 0 : a % b", |a, b, _| if b == 0 || b == !0 { 0 } else { a % b }),
                ("a / 7", |a, _, _| a / 7),
                ("(a & b) | (~a & c)", |a, b, c| a & b | !a & c),
                ("~(a ^ b) ^ c", |a, b, c| !(a ^ b) ^ c),
                ("(U64)a << (b & (8 * sizeof(T) - 1))", |a, b, _| a.wrapping_shl(b as u32)),
                ("a >> (b & (8 * sizeof(T) - 1))", |a, b, _| a.wrapping_shr(b as u32)),
                ("(a >> 5) & 0x7f", |a, _, _| a >> 5 & 0x7f),
                ("(signed char)(a >> 8)", |a, _, _| (a >> 8) as i8 as $type),
                ("a < b ? c : a", |a, b, c| if a < b { c } else { a }),
                ("(a >= b) + 2 * (a == b) + 4 * (a > 100)", |a, b, _| <$type>::from(a >= b) + 2 * <$type>::from(a == b) + 4 * <$type>::from(a > 100)),
                ("__builtin_elementwise_max(__builtin_elementwise_min(a, b), c)", |a, b, c| a.min(b).max(c)),
                ("__builtin_elementwise_add_sat(a, b)", |a, b, _| a.saturating_add(b)),
                ("__builtin_elementwise_sub_sat(a, b)", |a, b, _| a.saturating_sub(b)),
                ("__builtin_add_overflow(a, b, &c)", |a, b, _| a.checked_add(b).is_none().into()),
                $($row),*
            ];
            let special = [0, 1, 2, 7, 100, 255, 1 << (BITS / 2), (1 << (BITS - 8)) - 1, !0, !1, <$type>::MAX, <$type>::MAX / 2 + 1, <$type>::MIN];
            assert_eq!(first_difference($c_type, option, rows, &inputs(&special), |a, b| a == b), None);
        }
    };
}

integers!(
    unsigned_16,
    u16,
    "unsigned short",
    [("__builtin_bswap16(a)", |a, _, _| a.swap_bytes())]
);
integers!(
    unsigned_32,
    u32,
    "unsigned",
    [
        (
            "(U64)a * b >> 32",
            |a, b, _| ((u64::from(a) * u64::from(b)) >> 32) as u32
        ),
        ("(a & 0xffffff) * (b & 0xffffff)", |a, b, _| (a & 0xff_ffff)
            .wrapping_mul(b & 0xff_ffff)),
        ("__popc(a) + 64 * __clz(b) + 4096 * __ffs(a)", |a, b, _| a
            .count_ones()
            + 64 * b.leading_zeros()
            + 4096 * ((a.trailing_zeros() + 1) % 33)),
        ("__brev(a)", |a, _, _| a.reverse_bits()),
        ("__builtin_bswap32(a)", |a, _, _| a.swap_bytes()),
        ("__builtin_rotateright32(a, b)", |a, b, _| a.rotate_right(b)),
        ("__float_as_uint(a)", |a, _, _| (a as f32).to_bits()),
    ]
);
integers!(
    signed_32,
    i32,
    "int",
    [
        (
            "(I64)a * b >> 32",
            |a, b, _| ((i64::from(a) * i64::from(b)) >> 32) as i32
        ),
        ("(I64)(a >> 8) * (b >> 8)", |a, b, _| (a >> 8)
            .wrapping_mul(b >> 8)),
        ("a < 0 ? 0u - a : a", |a, _, _| a.wrapping_abs()),
        ("__float_as_int(a)", |a, _, _| (a as f32).to_bits() as i32),
    ]
);
integers!(
    unsigned_64,
    u64,
    "unsigned long long",
    [
        (
            "__umul64hi(a, b)",
            |a, b, _| ((u128::from(a) * u128::from(b)) >> 64) as u64
        ),
        ("__popcll(a) + 128 * __clzll(b)", |a, b, _| (a.count_ones()
            + 128 * b.leading_zeros())
        .into()),
        ("a ^ 0xffffffffull ^ (b & 0x80000000ull)", |a, b, _| a
            ^ 0xffff_ffff
            ^ b & 0x8000_0000),
        ("__float_as_uint(a)", |a, _, _| (a as f32).to_bits().into()),
        ("__double_as_longlong(a)", |a, _, _| (a as f64).to_bits()),
    ]
);
integers!(
    signed_64,
    i64,
    "long long",
    [
        ("(U64)((I64)(int)a * (int)b) + b", |a, b, _| (i64::from(
            a as i32
        ) * i64::from(
            b as i32
        ))
        .wrapping_add(b)),
        ("a < -100000", |a, _, _| (a < -100_000).into()),
        ("__float_as_uint(a)", |a, _, _| (a as f32).to_bits().into()),
        ("__double_as_longlong(a)", |a, _, _| (a as f64).to_bits()
            as i64),
    ]
);

/// The same bits, except that any NaN will do for another.
fn identical<T: Into<f64>>(a: T, b: T) -> bool {
    let (a, b) = (a.into(), b.into());
    a.to_bits() == b.to_bits() || a.is_nan() && b.is_nan()
}

macro_rules! special_floats {
    ($type:ty) => {{
        let (least, normal) = (<$type>::from_bits(1), <$type>::MIN_POSITIVE);
        let sizes = [
            0.0,
            least,
            3.0 * least,
            normal - least,
            normal,
            1e-20,
            0.1,
            0.5,
            1.0,
            1.5,
            2.5,
            3.0,
            6.0,
            1e9,
            <$type>::MAX / 3.0,
            <$type>::MAX,
            <$type>::INFINITY,
            <$type>::NAN,
        ];
        sizes
            .into_iter()
            .flat_map(|size| [size, -size])
            .collect::<Vec<_>>()
    }};
}

macro_rules! floats {
    ($name:ident, $type:ty, $c_type:literal) => {
        fn $name(option: &CStr) {
            let rows: &[Row<$type>] = &[
                ("a + b", |a, b, _| a + b),
                ("a - b", |a, b, _| a - b),
                ("-fabs(a) * b", |a, b, _| -a.abs() * b),
                ("a * (T)3 + (T)0.5", |a, _, _| a * 3.0 + 0.5),
                ("a / b", |a, b, _| a / b),
                ("fma(a, b, c)", |a, b, c| a.mul_add(b, c)),
                ("__builtin_elementwise_sqrt(a)", |a, _, _| a.sqrt()),
                ("floor(a)", |a, _, _| a.floor()),
                ("ceil(a)", |a, _, _| a.ceil()),
                ("rint(a)", |a, _, _| a.round_ties_even()),
                ("round(a)", |a, _, _| a.round()),
                ("copysign(a, b)", |a, b, _| a.copysign(b)),
                ("ldexp(a, -3)", |a, _, _| a / 8.0),
                // Adding zero hides which of two zeros was chosen, and multiplying quiets a NaN.
                ("fmax(fmin(a * 2, b * 2), c * 2) + 0", |a, b, c| (a * 2.0).min(b * 2.0).max(c * 2.0) + 0.0),
                ("(a < b) + 2 * (a == b) + 4 * !(a <= b) + 8 * (a != c)", |a, b, c| {
                    let is_above_or_unordered = a.partial_cmp(&b).is_none_or(|order| order.is_gt());
                    (u8::from(a < b) + 2 * u8::from(a == b) + 4 * u8::from(is_above_or_unordered) + 8 * u8::from(a != c)).into()
                }),
                ("isnan(a) + 2 * isinf(a) + 4 * __builtin_isnormal(a) + 8 * __builtin_issubnormal(a)", |a, _, _| {
                    (u8::from(a.is_nan()) + 2 * u8::from(a.is_infinite()) + 4 * u8::from(a.is_normal()) + 8 * u8::from(a.is_subnormal())).into()
                }),
                ("fabs(a) < 2e9f ? (int)a : 0", |a, _, _| if a.abs() < 2e9 { a as i32 as $type } else { 0.0 }),
                ("fabs(a) < 1e18f ? (I64)a : 0", |a, _, _| if a.abs() < 1e18f32.into() { a as i64 as $type } else { 0.0 }),
                ("(float)((double)a * 0.1)", |a, _, _| ((f64::from(a) * 0.1) as f32).into()),
                ("(_Float16)(float)a", |a, _, _| f16::from_f32(a as f32).into()),
            ];
            assert_eq!(first_difference($c_type, option, rows, &inputs(&special_floats!($type)), identical), None);
        }
    };
}

floats!(float_32, f32, "float");
floats!(float_64, f64, "double");

fn special_halves() -> Vec<f16> {
    let sizes = [
        0.0,
        6e-8,
        6e-5,
        0.1,
        0.5,
        1.0,
        3.0,
        65504.0,
        f32::INFINITY,
        f32::NAN,
    ];
    sizes
        .into_iter()
        .flat_map(|size| [size, -size])
        .map(f16::from_f32)
        .collect()
}

fn float_16(option: &CStr) {
    let rows: &[Row<f16>] = &[
        ("a + b", |a, b, _| a + b),
        ("a * (T)2 - b", |a, b, _| a * f16::from_f32(2.0) - b),
        ("a * b", |a, b, _| a * b),
        ("a / b", |a, b, _| a / b),
        ("a < b ? a : -c", |a, b, c| if a < b { a } else { -c }),
        ("__builtin_floorf16(a)", |a, _, _| {
            f16::from_f32(a.to_f32().floor())
        }),
        ("fmaf(a, b, c)", |a, b, c| {
            f16::from_f32(a.to_f32().mul_add(b.into(), c.into()))
        }),
    ];
    assert_eq!(
        first_difference(
            "_Float16",
            option,
            rows,
            &inputs(&special_halves()),
            identical
        ),
        None
    );
}

fn packed_f16() {
    let rows: &[Row<[f16; 2]>] = &[
        ("a + b", |a, b, _| [a[0] + b[0], a[1] + b[1]]),
        ("a.yx * -b", |a, b, _| [a[1] * -b[0], a[0] * -b[1]]),
        ("a.xx - b.yy", |a, b, _| [a[0] - b[1]; 2]),
        ("a + (_Float16)1", |a, _, _| a.map(|half| half + f16::ONE)),
        ("a * T{3, 5}", |a, _, _| {
            [a[0] * f16::from_f32(3.0), a[1] * f16::from_f32(5.0)]
        }),
    ];
    let special = special_halves();
    let pairs: Vec<_> = special
        .iter()
        .zip(special.iter().rev())
        .map(|(&low, &high)| [low, high])
        .collect();
    let agree = |a: [f16; 2], b: [f16; 2]| identical(a[0], b[0]) && identical(a[1], b[1]);
    assert_eq!(
        first_difference(
            "_Float16 __attribute__((ext_vector_type(2)))",
            c"-O3",
            rows,
            &inputs(&pairs),
            agree
        ),
        None
    );
}

fn packed_f32() {
    let rows: &[Row<[f32; 2]>] = &[
        ("a + b", |a, b, _| [a[0] + b[0], a[1] + b[1]]),
        ("a.yx * -b", |a, b, _| [a[1] * -b[0], a[0] * -b[1]]),
        ("a.xx - b.yy", |a, b, _| [a[0] - b[1]; 2]),
        ("a + 1.0f", |a, _, _| a.map(|part| part + 1.0)),
        ("a * T{3, 5}", |a, _, _| [a[0] * 3.0, a[1] * 5.0]),
        ("T{a.y, b.x}", |a, b, _| [a[1], b[0]]),
        ("__builtin_elementwise_fma(a, b, c)", |a, b, c| {
            [0, 1].map(|i| a[i].mul_add(b[i], c[i]))
        }),
    ];
    let agree = |a: [f32; 2], b: [f32; 2]| identical(a[0], b[0]) && identical(a[1], b[1]);
    let inputs = inputs(&[[0.0, -0.0], [1.5, f32::INFINITY], [f32::NAN, -3.0]]);
    let c_type = "float __attribute__((ext_vector_type(2)))";
    assert_eq!(first_difference(c_type, c"-O3", rows, &inputs, agree), None);
}

macro_rules! library {
    ($name:ident, $type:ty, $c_type:literal) => {
        /// AMD's math library, which is promised to be within a few units in the last place.
        fn $name() {
            let rows: &[Row<$type>] = &[
                ("exp(a)", |a, _, _| a.exp()),
                ("log(a)", |a, _, _| a.ln()),
                ("sin(a)", |a, _, _| a.sin()),
                ("cos(a)", |a, _, _| a.cos()),
                ("tanh(a)", |a, _, _| a.tanh()),
                ("atan2(a, b)", |a, b, _| a.atan2(b)),
                ("cbrt(a)", |a, _, _| a.cbrt()),
                ("pow(a, (T)1.25)", |a, _, _| a.powf(1.25)),
                ("fmod(a, b)", |a, b, _| a % b),
            ];
            let close =
                |a: $type, b: $type| identical(a, b) || a.to_bits().abs_diff(b.to_bits()) <= 4;
            assert_eq!(
                first_difference(
                    $c_type,
                    c"-O3",
                    rows,
                    &inputs(&special_floats!($type)),
                    close
                ),
                None
            );
        }
    };
}

library!(f32_library, f32, "float");
library!(f64_library, f64, "double");

fn a_wrong_row_is_noticed() {
    let difference = first_difference(
        "float",
        c"-O3",
        &[("a - a", |_, _, _| 0.0)],
        &[[1.0; 3], [f32::INFINITY; 3]],
        identical,
    );
    assert_eq!(
        difference.unwrap(),
        "\"vector\": a - a of inf, inf, inf is NaN, not 0.0"
    );
}
