//! `GroupQueryAttention`, which writes each new key and value into a cache of fixed length.
//!
//! MIGraphX takes every length from one operand and trusts the others to agree.

use crate::fault::{Result, ensure};
use crate::limits::MAX_COUNT;
use crate::onnx::graph::call::{Call, refuse_empty};
use crate::onnx::graph::value::Value;
use crate::operators::layers::SEQUENCE_LENGTH;
use crate::operators::site::Site;
use crate::rules::Demand;

const CACHES: [usize; 2] = [3, 4];
/// `seqlens_k`: the position of each sequence's last token.
pub(crate) const POSITIONS: usize = 5;
pub(crate) const ROTARY_TABLES: [usize; 2] = [7, 8];

pub(super) fn group_query<'m>(call: &mut Call<'_, 'm>) -> Result<Vec<Value<'m>>> {
    let heads = call.int_within("num_heads", 0, 1..=MAX_COUNT)?;
    let shared = call.int_within("kv_num_heads", 0, 1..=MAX_COUNT)?;
    ensure!(
        heads % shared == 0,
        "its {heads} heads cannot share {shared} key and value heads"
    );
    let rotates = call.int("do_rotary", 0)? != 0;
    let tables = &[(7, "cos_cache"), (8, "sin_cache")][..if rotates { 2 } else { 0 }];
    for (operand, name) in [(3, "past_key"), (4, "past_value"), (5, "seqlens_k")]
        .iter()
        .chain(tables)
    {
        let is_there = |value: &Value| value.elements() != Some(0);
        let is_there = call.optional(*operand).is_some_and(is_there);
        ensure!(
            is_there,
            "MIGraphX needs its {name}, which is absent or empty"
        );
    }
    let query = &call.args[0];
    let mut results = vec![query.same_rank()];
    results.extend(CACHES.map(|cache| call.args[cache].same_shape()));
    refuse_empty(query)?;

    if let Some(&[batch, tokens, width]) = query.lens() {
        // As MIGraphX does, take a key of one dimension or none for one that is left out.
        let is_packed = call
            .optional(1)
            .is_none_or(|key| key.hollow || key.rank().is_some_and(|rank| rank < 2));
        let parts = if is_packed { heads + 2 * shared } else { heads };
        ensure!(
            width % parts == 0,
            "its query of {width} cannot form {parts} heads"
        );
        let size = width / parts;
        for key_or_value in (1..3).filter(|_| !is_packed) {
            call.expect(key_or_value, &[batch, tokens, shared * size])?;
        }
        if let Some(room) = room(call) {
            for cache in CACHES {
                call.expect(cache, &[batch, shared, room, size])?;
            }
        }
        let given = call.args[POSITIONS].elements().unwrap_or(batch);
        ensure!(
            given >= batch,
            "its seqlens_k has {given} lengths for a batch of {batch}"
        );
        if let (true, Some(table)) = (rotates, call.lens(ROTARY_TABLES[0])) {
            ensure!(
                matches!(table[..], [_, half] if 2 * half <= size),
                "its cos_cache of {table:?} does not fit heads of {size}"
            );
            call.expect(ROTARY_TABLES[1], &table)?;
        }
        results[0] = query.with_lens(&[batch, tokens, heads * size]);
    }
    if let Some(last) = last_position(call)? {
        call.demand(POSITIONS, SEQUENCE_LENGTH, Demand::within(0..=last))?;
    }
    Ok(results)
}

/// The length of the cache. One of the wrong rank has none that fits.
fn room(call: &Call) -> Option<i64> {
    let lens = CACHES.iter().find_map(|&cache| call.lens(cache))?;
    Some(if lens.len() == 4 { lens[2] } else { 0 })
}

/// The greatest position that has a place in the cache and in the rotary tables.
pub(crate) fn last_position(call: &Call) -> Result<Option<i64>> {
    let Some(room) = room(call) else {
        return Ok(None);
    };
    let table = call
        .lens(ROTARY_TABLES[0])
        .filter(|_| call.is_set("do_rotary"));
    let rows = table.map_or(room, |table| table[0]);
    let tokens = call.args[0].lens().map_or(1, |lens| lens[1]);
    ensure!(
        tokens <= room,
        "its {tokens} tokens do not fit its cache of {room}; MIGraphX does not grow the cache, so \
         give past_key and past_value the greatest length that a sequence will reach"
    );
    ensure!(
        tokens <= rows,
        "its {tokens} tokens do not fit its cos_cache of {rows}"
    );
    // MIGraphX takes several tokens for the start of a sequence, whatever the cache holds.
    Ok(Some(if tokens > 1 { tokens } else { room.min(rows) } - 1))
}
