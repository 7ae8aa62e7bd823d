//! Every colour of pages and pictures, and the scale that gives a map's cells theirs.

use crate::numbers::whole;

/// `0xRRGGBB`.
pub(crate) type Rgb = u32;

/// The number of colours in a map's scale.
pub(crate) const SHADES: usize = 64;

pub(crate) struct Theme {
    pub paper: Rgb,
    pub ink: Rgb,
    pub muted: Rgb,
    pub rule: Rgb,
    /// A background that is just off the paper.
    pub wash: Rgb,
    pub sea: Rgb,
    pub land: Rgb,
    pub series: [Rgb; 8],
    /// The OKLCH lightness and hue of the quietest cell and of the busiest, which is the furthest from the paper.
    heat: [(f64, f64); 2],
}

pub(crate) const LIGHT: Theme = Theme {
    paper: 0xffffff,
    ink: 0x1c2128,
    muted: 0x626b76,
    rule: 0xdfe3e8,
    wash: 0xf2f4f7,
    sea: 0xe4ebf1,
    land: 0xfcfcfb,
    series: [0x2168c9, 0xe06c12, 0x13926f, 0xc93a72, 0x7a52c7, 0xb09300, 0x2aa5c9, 0x59636e],
    heat: [(0.80, 75.0), (0.28, -65.0)],
};

pub(crate) const DARK: Theme = Theme {
    paper: 0x14171c,
    ink: 0xe6e9ee,
    muted: 0x9aa4b1,
    rule: 0x2f3640,
    wash: 0x1f242c,
    sea: 0x0c0f14,
    land: 0x1f242c,
    series: [0x62a3f7, 0xf7994a, 0x3fc79c, 0xf277a6, 0xb092f2, 0xdcc445, 0x6fd6f0, 0xaab3be],
    heat: [(0.50, -55.0), (0.95, 100.0)],
};

impl Theme {
    /// From the quietest cell to the busiest, in even steps of perceived lightness.
    pub fn shades(&self) -> [Rgb; SHADES] {
        let [(low, low_hue), (high, high_hue)] = self.heat;
        std::array::from_fn(|shade| {
            let t = shade as f64 / (SHADES - 1) as f64;
            let chroma = 0.13 + 0.06 * (t * std::f64::consts::PI).sin();
            oklch(low + (high - low) * t, chroma, low_hue + (high_hue - low_hue) * t)
        })
    }

    /// The theme as CSS custom properties.
    pub fn css(&self) -> String {
        let Theme { paper, ink, muted, rule, wash, sea, land, .. } = *self;
        let names = ["paper", "ink", "muted", "rule", "wash", "sea", "land"].map(String::from).into_iter();
        let names = names.chain((0..).map(|index| format!("series-{index}")));
        let colors = [paper, ink, muted, rule, wash, sea, land].into_iter().chain(self.series);
        let named: String = names.zip(colors).map(|(name, color)| format!("--{name}:#{color:06x};")).collect();
        format!("{named}--shades:{};", self.shades().map(|color| format!("#{color:06x}")).join(","))
    }
}

/// The matrices are those that define Oklab.
fn oklch(lightness: f64, chroma: f64, hue: f64) -> Rgb {
    let (a, b) = (chroma * hue.to_radians().cos(), chroma * hue.to_radians().sin());
    let [l, m, s] = [(0.396338, 0.215804), (-0.105561, -0.063854), (-0.089484, -1.291486)]
        .map(|(of_a, of_b): (f64, f64)| (lightness + of_a * a + of_b * b).powi(3));
    let rows = [[4.076742, -3.307712, 0.230970], [-1.268438, 2.609757, -0.341319], [-0.004196, -0.703419, 1.707615]];
    rows.iter().fold(0, |color, row| {
        let linear = (row[0] * l + row[1] * m + row[2] * s).clamp(0.0, 1.0);
        let encoded = if linear < 0.0031308 { 12.92 * linear } else { 1.055 * linear.powf(1.0 / 2.4) - 0.055 };
        color << 8 | (encoded * 255.0).round() as u32
    })
}

/// A logarithmic scale from the lowest count of a map to the highest.
pub(crate) struct HeatScale {
    low: u64,
    high: u64,
}

impl HeatScale {
    /// Counts are at least 1.
    pub fn new(counts: impl Iterator<Item = u64> + Clone) -> HeatScale {
        HeatScale { low: counts.clone().min().unwrap_or(1), high: counts.max().unwrap_or(1) }
    }

    /// From 0 to 1.
    fn position(&self, count: u64) -> f64 {
        let octaves = |count| (count as f64 / self.low as f64).log2();
        if self.low == self.high { 0.5 } else { octaves(count) / octaves(self.high) }
    }

    pub fn shade(&self, count: u64) -> usize {
        (self.position(count) * (SHADES - 1) as f64).round() as usize
    }

    /// A legend's labels and their positions: both ends, and round numbers that keep clear of each other.
    pub fn ticks(&self) -> Vec<(f64, String)> {
        let steps: &[u64] = if self.high / self.low > 50 { &[1] } else { &[1, 2, 5] };
        let round = (0..19).flat_map(|power| steps.iter().map(move |step| step * 10u64.pow(power)));
        let clearance = 0.06 + 0.025 * whole(self.high).len() as f64;
        let mut counts = vec![self.low];
        for count in round.filter(|count| (self.low..self.high).contains(count)) {
            let (before, at) = (self.position(counts[counts.len() - 1]), self.position(count));
            if at - before > clearance && 1.0 - at > clearance {
                counts.push(count);
            }
        }
        counts.push(self.high);
        counts.dedup();
        counts.into_iter().map(|count| (self.position(count), whole(count))).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn busier_cells_stand_further_from_the_paper() {
        let luminance = |color: Rgb| {
            let [_, r, g, b] = color.to_be_bytes().map(|channel| f64::from(channel).powf(2.2));
            0.2126 * r + 0.7152 * g + 0.0722 * b
        };
        for theme in [LIGHT, DARK] {
            let distances = theme.shades().map(|shade| (luminance(shade) - luminance(theme.paper)).abs());
            assert!(distances.is_sorted_by(|a, b| a < b));
        }
    }

    #[test]
    fn the_scale_is_logarithmic() {
        let scale = HeatScale::new([1, 1000].into_iter());
        assert_eq!([1, 10, 100, 1000].map(|count| scale.shade(count)), [0, 21, 42, 63]);
        assert_eq!(scale.ticks().into_iter().map(|(_, label)| label).collect::<Vec<_>>(), ["1", "10", "100", "1,000"]);
    }
}
