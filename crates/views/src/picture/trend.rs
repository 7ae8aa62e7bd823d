//! The leading series of a trend as a line chart.

use super::canvas::{Anchor, BODY, Canvas, LEFT, MUTED, RIGHT, SHARP, SMALL, TOP};
use crate::answer::trend::Trend;
use crate::numbers::number;
use crate::palette::LIGHT;
use crate::ticks::ticks;
use crate::{Caption, Error};

const PLOT: f32 = 360.0;
const AXIS: f32 = 40.0;
const LEGEND_ROW: f32 = 22.0;
/// The room that a label of the time axis needs.
const TICK: f32 = 64.0;

pub(super) fn draw(trend: &Trend, caption: &Caption) -> Result<Canvas, Error> {
    if trend.len() == 0 {
        return Canvas::new(caption, "no rows", 0.0, SHARP);
    }
    let timeline = &trend.timeline;
    let entries = trend.len() + usize::from(timeline.has_gaps());
    let height = PLOT + AXIS + entries.div_ceil(2) as f32 * LEGEND_ROW;
    let mut canvas = Canvas::new(caption, &trend.summary(), height, SHARP)?;

    let levels = levels(&trend.series.points.values);
    let (low, high) = (levels[0], levels[levels.len() - 1]);
    let left = LEFT + canvas.widest(levels.iter().map(|&level| number(level)), SMALL) + 10.0;
    let pitch = (RIGHT - left) / timeline.len() as f32;
    let x = |period: usize| left + (period as f32 + 0.5) * pitch;
    // Halved, the span of any two floats is finite.
    let y = |value: f64| TOP + PLOT * ((high / 2.0 - value / 2.0) / (high / 2.0 - low / 2.0)) as f32;

    for period in (0..timeline.len()).filter(|&period| !timeline.periods[period].has_input) {
        canvas.rect(x(period) - pitch / 2.0, TOP, pitch, PLOT, LIGHT.wash);
    }
    for &level in &levels {
        canvas.rect(left, y(level) - 0.5, RIGHT - left, 1.0, if level == 0.0 { LIGHT.muted } else { LIGHT.rule });
        canvas.text(&number(level), left - 10.0, y(level), Anchor::End, SMALL);
    }
    let ticks = ticks(timeline).into_iter().find(|ticks| ticks.spacing as f32 * pitch >= TICK);
    for (period, label) in ticks.map_or(Vec::new(), |ticks| ticks.labels) {
        canvas.rect(x(period) - 0.5, TOP + PLOT, 1.0, 5.0, LIGHT.muted);
        canvas.text(&label, x(period), TOP + PLOT + 16.0, Anchor::Middle, SMALL);
    }

    for (series, color) in (0..trend.len()).zip(LIGHT.series).rev() {
        let values = trend.values(series);
        let points: Vec<_> =
            values.iter().enumerate().map(|(at, value)| value.map(|value| (x(at), y(value)))).collect();
        for run in points.split(Option::is_none) {
            let run: Vec<_> = run.iter().flatten().copied().collect();
            canvas.line(&run, if pitch < 2.0 { 1.0 } else { 2.0 }, color);
            if run.len() == 1 || pitch > 40.0 {
                run.iter().for_each(|&(x, y)| canvas.dot(x, y, 3.0, color));
            }
        }
    }
    legend(trend, entries.div_ceil(2), &mut canvas);
    Ok(canvas)
}

/// Two columns of `rows` entries.
fn legend(trend: &Trend, rows: usize, canvas: &mut Canvas) {
    let pitch = (RIGHT - LEFT + 40.0) / 2.0;
    let place = |entry: usize| {
        (LEFT + (entry / rows) as f32 * pitch, TOP + PLOT + AXIS + ((entry % rows) as f32 + 0.5) * LEGEND_ROW)
    };
    for (series, color) in (0..trend.len()).zip(LIGHT.series) {
        let ((x, y), total) = (place(series), format!("{} in all", trend.series.totals.text(series)));
        let end = x + pitch - 40.0;
        let room = end - canvas.width_of(&total, MUTED) - x - 36.0;
        canvas.line(&[(x + 1.5, y), (x + 14.5, y)], 3.0, color);
        canvas.text_within(&trend.series.keys.label(series), x + 24.0, y, room, BODY);
        canvas.text(&total, end, y, Anchor::End, MUTED);
    }
    if trend.timeline.has_gaps() {
        let (x, y) = place(trend.len());
        canvas.rect(x, y - 7.0, 16.0, 14.0, LIGHT.wash);
        canvas.text("no input", x + 24.0, y, Anchor::Start, MUTED);
    }
}

/// At least two round, evenly spaced values that take in zero and all of `values`.
fn levels(values: &[f64]) -> Vec<f64> {
    let (low, high) = values.iter().fold((0f64, 0f64), |(low, high), &value| (low.min(value), high.max(value)));
    let finest = if values.iter().all(|value| value.fract() == 0.0) { 1.0 } else { 1e-300 };
    let rough = (high / 6.0 - low / 6.0).max(finest);
    let power = 10f64.powf(rough.log10().floor());
    let step =
        [1.0, 2.0, 5.0].map(|times| times * power).into_iter().find(|&step| step >= rough).unwrap_or(10.0 * power);
    let first = (low / step).floor() as i32;
    let last = ((high / step).ceil() as i32).max(first + 1);
    (first..=last).map(|index| (f64::from(index) * step).clamp(f64::MIN, f64::MAX)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn levels_are_round_and_take_in_every_value() {
        assert_eq!(levels(&[-30.0, 170.0]), [-50.0, 0.0, 50.0, 100.0, 150.0, 200.0]);
        assert_eq!(levels(&[2.0]), [0.0, 1.0, 2.0]);
        assert_eq!(levels(&[0.0]), [0.0, 1.0]);
        let extreme = levels(&[f64::MIN, f64::MAX]);
        assert_eq!((extreme[0], extreme[extreme.len() - 1]), (f64::MIN, f64::MAX));
    }
}
