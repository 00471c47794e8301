//! The ratios as a bar chart.

use std::fmt::Write;

use crate::row::Row;

const LABEL_WIDTH: f64 = 300.0;
const BARS_WIDTH: f64 = 400.0;
const TOP: usize = 56;
const ROW_HEIGHT: usize = 34;
const OURS: &str = "#c2352b";
const CUDARC: &str = "#8a939b";

pub(crate) fn svg(device: &str, rows: &[Row]) -> String {
    let longest = rows
        .iter()
        .flat_map(|row| row.cudarc.into_iter().chain([row.ours]))
        .map(|ratio| ratio.median);
    let scale = BARS_WIDTH / longest.fold(1.0, f64::max);
    let (width, bottom) = (
        LABEL_WIDTH + BARS_WIDTH + 50.0,
        TOP + ROW_HEIGHT * rows.len(),
    );
    let device = device.replace('&', "&amp;").replace('<', "&lt;");
    let mut svg = format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{}" font-family="sans-serif" font-size="12">
<rect width="100%" height="100%" fill="white"/>
<text x="10" y="22" font-size="14">Time as a multiple of the raw calls' time, on {device}</text>
<text x="{LABEL_WIDTH}" y="44" fill="{OURS}">■ rocm</text><text x="{}" y="44" fill="{CUDARC}">■ cudarc</text>
"#,
        bottom + 20,
        LABEL_WIDTH + 60.0,
    );
    for (index, row) in rows.iter().enumerate() {
        let top = TOP + index * ROW_HEIGHT;
        let _ = writeln!(
            svg,
            r#"<text x="{}" y="{}" text-anchor="end">{}</text>"#,
            LABEL_WIDTH - 8.0,
            top + 17,
            row.job
        );
        for (ratio, colour, y) in [(Some(row.ours), OURS, top), (row.cudarc, CUDARC, top + 14)] {
            let Some(ratio) = ratio.map(|ratio| ratio.median) else {
                continue;
            };
            let (length, text_x) = (ratio * scale, LABEL_WIDTH + ratio.max(1.0) * scale + 4.0);
            let _ = writeln!(
                svg,
                r#"<rect x="{LABEL_WIDTH}" y="{y}" width="{length:.1}" height="13" fill="{colour}"/><text x="{text_x:.1}" y="{}">{ratio:.2}</text>"#,
                y + 11
            );
        }
    }
    let x = LABEL_WIDTH + scale;
    let _ = writeln!(
        svg,
        r#"<path d="M{x:.1} {TOP}V{bottom}" stroke="black" stroke-dasharray="3"/>"#
    );
    let _ = writeln!(
        svg,
        r#"<text x="{x:.1}" y="{}" text-anchor="middle">raw</text></svg>"#,
        bottom + 13
    );
    svg
}
