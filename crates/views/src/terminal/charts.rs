//! Bars and sparklines made of block characters.

/// A bar of `share` (at most 1) times `width` columns. Only zero is blank, and a negative one is shaded.
pub(super) fn bar(share: f64, width: usize) -> String {
    let eighths = ((share.abs() * width as f64 * 8.0).round() as usize).max(usize::from(share != 0.0));
    if share < 0.0 {
        return "░".repeat(eighths.div_ceil(8));
    }
    "█".repeat(eighths / 8) + ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths % 8]
}

/// At most `width` columns. Where periods must share one, it shows the highest, so that no peak is lost.
pub(super) fn sparkline(values: &[Option<f64>], width: usize) -> String {
    // No full block, which would run into the line above.
    const LEVELS: [char; 7] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇'];
    let (low, high) = values.iter().flatten().fold((0f64, 0f64), |(low, high), &v| (low.min(v), high.max(v)));
    let width = width.min(values.len());
    let column = |at: usize| {
        let shared = &values[at * values.len() / width..(at + 1) * values.len() / width];
        match shared.iter().flatten().copied().reduce(f64::max) {
            None => ' ',
            Some(value) if value == low => LEVELS[0],
            Some(value) => LEVELS[(((value - low) / (high - low) * 6.0).round() as usize).clamp(1, 6)],
        }
    };
    (0..width).map(column).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sparkline_tells_a_gap_from_zero_and_zero_from_little() {
        assert_eq!(sparkline(&[Some(0.0), None, Some(1.0), Some(1000.0)], 80), "▁ ▂▇");
    }

    #[test]
    fn a_squeezed_sparkline_keeps_its_peak() {
        let mut values = vec![Some(0.0); 1000];
        values[501] = Some(5.0);
        assert_eq!(sparkline(&values, 4), "▁▁▇▁");
    }
}
