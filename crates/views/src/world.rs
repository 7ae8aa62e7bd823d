//! Land, coasts and borders, in Web Mercator. `vendor/README.md` gives the format.

use crate::varint;

pub(crate) const PACKED: &[u8] = include_bytes!("../vendor/world-atlas/world.bin");

/// The outlines are good to a kilometre or two, and would mislead on a map of streets. They fade out as the width of
/// the whole world grows from the first of these to the second, in pixels.
pub(crate) const FADE: [f64; 2] = [220_000.0, 300_000.0];

#[derive(Clone, Copy)]
pub(crate) enum Layer {
    Land = 1,
    Coast = 2,
    Border = 4,
}

/// The outlines of a layer on a square of side 1. Those that cross the date line run past its edge.
pub(crate) fn outlines(layer: Layer) -> Vec<Vec<(f64, f64)>> {
    let mut numbers = varint::read(PACKED);
    let side = numbers.next().unwrap_or(1) as f64;
    let mut outlines = Vec::new();
    while let (Some(layers), Some(length)) = (numbers.next(), numbers.next()) {
        let points = (0..length).scan((0, 0), |(x, y), _| {
            (*x, *y) = (*x + numbers.next()?, *y + numbers.next()?);
            Some((*x as f64 / side, *y as f64 / side))
        });
        let points = points.collect();
        if layers & layer as i64 != 0 {
            outlines.push(points);
        }
    }
    outlines
}
