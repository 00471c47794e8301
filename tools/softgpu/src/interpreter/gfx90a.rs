//! How gfx90a's assembly differs from gfx1030's, in which the operations are named.

/// gfx1030's mnemonic for the same operation.
pub(super) fn translate(name: &str) -> &str {
    match name {
        "v_add_u32" => "v_add_nc_u32",
        "v_add_i32" => "v_add_nc_i32",
        "v_add_u16" => "v_add_nc_u16",
        "v_add_i16" => "v_add_nc_i16",
        "v_sub_u32" => "v_sub_nc_u32",
        "v_sub_i32" => "v_sub_nc_i32",
        "v_sub_u16" => "v_sub_nc_u16",
        "v_sub_i16" => "v_sub_nc_i16",
        "v_subrev_u32" => "v_subrev_nc_u32",
        "v_subrev_u16" => "v_subrev_nc_u16",
        "v_addc_co_u32" => "v_add_co_ci_u32",
        "v_subb_co_u32" => "v_sub_co_ci_u32",
        "v_subbrev_co_u32" => "v_subrev_co_ci_u32",
        "v_mad_legacy_u16" => "v_mad_u16",
        "v_mad_legacy_i16" => "v_mad_i16",
        "v_mad_legacy_f16" => "v_mad_f16",
        "v_fma_legacy_f16" => "v_fma_f16",
        "v_div_fixup_legacy_f16" => "v_div_fixup_f16",
        // Accumulators are vector registers with numbers of their own.
        "v_accvgpr_read_b32" | "v_accvgpr_write_b32" | "v_accvgpr_mov_b32" => "v_mov_b32",
        "buffer_wbl2" | "buffer_invl2" | "buffer_wbinvl1" | "buffer_wbinvl1_vol" => {
            "buffer_gl1_inv"
        }
        _ => name,
    }
}

/// Whether a 16-bit result clears the register's high half. Only instructions with `op_sel` keep it.
pub(super) fn clears_high_half(name: &str) -> bool {
    let stem = name.rsplit_once('_').map_or(name, |(stem, _)| stem);
    let has_op_sel = matches!(name, "v_add_i16" | "v_sub_i16")
        || matches!(
            stem,
            "v_mad" | "v_fma" | "v_div_fixup" | "v_min3" | "v_max3" | "v_med3"
        );
    !has_op_sel
}
