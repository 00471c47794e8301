//! Atomic updates of memory, done with the host's atomics so that they hold across threads.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::SeqCst};

use super::address::{Roles, Space};
use super::float::{max, min};
use super::operation::{Operation, access};
use crate::interpreter::instruction::{Instruction, Operand, Place};
use crate::interpreter::value::{Float, LANES, Value, has, lanes};
use crate::memory::Access;

/// Takes the old bits and the two data operands, and gives the new bits.
type Update = fn(u64, u64, u64) -> u64;

pub(crate) fn find(name: &str, instruction: &Instruction) -> Option<Operation> {
    let (space, rest) = Space::of(name)?;
    let (verb, is_wide, returns) = if space == Space::Lds {
        let (verb, data_type) = rest.rsplit_once('_')?;
        let (verb, returns) = verb
            .strip_suffix("_rtn")
            .map_or((verb, false), |verb| (verb, true));
        (
            lds_verb(verb, data_type),
            data_type.ends_with("64"),
            returns,
        )
    } else {
        let verb = rest.strip_prefix("atomic_")?;
        let is_wide = verb.ends_with("_x2") || verb.ends_with("_f64");
        let verb = match verb {
            "add_f32" | "add_f64" => "fadd",
            "min_f64" => "fmin",
            "max_f64" => "fmax",
            _ => verb.trim_end_matches("_x2"),
        };
        (verb, is_wide, instruction.glc)
    };
    let mut roles = Roles::new(space, instruction, returns, true);
    if space != Space::Lds {
        roles.data[1] = roles.data[0] + if is_wide { 2 } else { 1 };
    }
    let has_two = matches!(verb, "cmpswap" | "cmpst" | "mskor");
    Some(match is_wide {
        true => atomic::<u64>(roles, update::<i64, f64>(verb)?, has_two, returns),
        false => atomic::<u32>(roles, update::<i32, f32>(verb)?, has_two, returns),
    })
}

/// LDS mnemonics put in the type what the others put in the verb.
fn lds_verb<'a>(verb: &'a str, data_type: &str) -> &'a str {
    match (verb, &data_type[..1]) {
        ("wrxchg", _) => "swap",
        ("min", "i") => "smin",
        ("max", "i") => "smax",
        ("min", "u") => "umin",
        ("max", "u") => "umax",
        ("min", "f") => "fmin",
        ("max", "f") => "fmax",
        ("add", "f") => "fadd",
        ("cmpst", "f") => "fcmpst",
        _ => verb,
    }
}

fn update<Signed: Value + Ord, Real: Float>(verb: &str) -> Option<Update> {
    Some(match verb {
        "swap" => |_, data, _| data,
        "cmpswap" => |old, new, expected| if old == expected { new } else { old },
        "cmpst" => |old, expected, new| if old == expected { new } else { old },
        "add" => |old, data, _| old.wrapping_add(data),
        "sub" => |old, data, _| old.wrapping_sub(data),
        "rsub" => |old, data, _| data.wrapping_sub(old),
        "csub" => |old, data, _| old.saturating_sub(data),
        "inc" => |old, limit, _| if old >= limit { 0 } else { old + 1 },
        "dec" => |old, limit, _| {
            if old == 0 || old > limit {
                limit
            } else {
                old - 1
            }
        },
        "and" => |old, data, _| old & data,
        "or" => |old, data, _| old | data,
        "xor" => |old, data, _| old ^ data,
        "mskor" => |old, cleared, set| old & !cleared | set,
        "umin" => |old, data, _| old.min(data),
        "umax" => |old, data, _| old.max(data),
        "smin" => |old, data, _| Signed::from_raw(old).min(Signed::from_raw(data)).to_raw(),
        "smax" => |old, data, _| Signed::from_raw(old).max(Signed::from_raw(data)).to_raw(),
        "fmin" => |old, data, _| min(Real::from_raw(old), Real::from_raw(data)).to_raw(),
        "fmax" => |old, data, _| max(Real::from_raw(old), Real::from_raw(data)).to_raw(),
        "fadd" => |old, data, _| {
            Real::narrow(Real::from_raw(old).widen() + Real::from_raw(data).widen()).to_raw()
        },
        _ => return None,
    })
}

fn atomic<T: Value>(roles: Roles, update: Update, has_two: bool, returns: bool) -> Operation {
    let size = T::BITS / 8;
    access(move |wave, instruction, memories| {
        memories.global.refresh();
        let pointers = roles.locate(
            wave,
            instruction,
            memories,
            (instruction.offset, size),
            Access::Write,
        )?;
        let read = |register| wave.read::<T>(&Operand::new(Place::Vector(register)));
        let (first, second) = (read(roles.data[0]), read(roles.data[usize::from(has_two)]));
        let (nowhere, mut old) = (memories.nowhere(Access::Write), [0; LANES]);
        for lane in (0..LANES).filter(|&lane| has(wave.exec(), lane) && pointers[lane] != nowhere) {
            let pointer = pointers[lane];
            if !pointer.addr().is_multiple_of(size as usize) {
                return Err(format!(
                    "an atomic's address is not a multiple of its {size} bytes"
                ));
            }
            let new = |old| update(old, first[lane].to_raw(), second[lane].to_raw());
            // SAFETY: the pointer is aligned, and `locate` checked `size` bytes.
            let (Ok(bits) | Err(bits)) = unsafe {
                match size {
                    8 => AtomicU64::from_ptr(pointer.cast())
                        .fetch_update(SeqCst, SeqCst, |old| Some(new(old))),
                    _ => AtomicU32::from_ptr(pointer.cast())
                        .fetch_update(SeqCst, SeqCst, |old| Some(new(old.into()) as u32))
                        .map(u64::from)
                        .map_err(u64::from),
                }
            };
            old[lane] = bits;
        }
        for word in (0..size as usize / 4).filter(|_| returns) {
            wave.set_vector(
                roles.result + word,
                wave.exec(),
                &lanes(|lane| (old[lane] >> (32 * word)) as u32),
            );
        }
        Ok(())
    })
}
