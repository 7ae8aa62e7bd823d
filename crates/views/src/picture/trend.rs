//! The leading series of a trend as a line chart, or as a strip each where they would tangle.

use std::ops::Range;

use super::canvas::{Anchor, BODY, Canvas, LEFT, MUTED, RIGHT, SHARP, SMALL, TOP};
use crate::answer::trend::Trend;
use crate::numbers::number;
use crate::palette::LIGHT;
use crate::ticks::ticks;
use crate::timeline::Timeline;
use crate::{Caption, Error};

const CHART: f32 = 360.0;
const STRIP: f32 = 56.0;
const AXIS: f32 = 40.0;
const LEGEND_ROW: f32 = 22.0;
/// The room that a label of the time axis needs.
const TICK: f32 = 64.0;
/// With more points than this, several lines in one chart cannot be followed.
const TANGLE: usize = 600;

/// Some series on one scale.
struct Plot {
    series: Range<usize>,
    top: f32,
    height: f32,
    levels: Vec<f64>,
}

pub(super) fn draw(trend: &Trend, caption: &Caption) -> Result<Canvas, Error> {
    if trend.len() == 0 {
        return Canvas::new(caption, "no rows", 0.0, SHARP);
    }
    let (timeline, values) = (&trend.timeline, &trend.series.points.values);
    let has_strips = trend.len() > 1 && trend.len() * timeline.len() > TANGLE;
    let strip = |series: usize| Plot {
        series: series..series + 1,
        top: TOP + LEGEND_ROW + series as f32 * (STRIP + LEGEND_ROW + 14.0),
        height: STRIP,
        levels: levels(&values[trend.points(series)], 2.0),
    };
    let plots = match has_strips {
        true => (0..trend.len()).map(strip).collect(),
        false => vec![Plot { series: 0..trend.len(), top: TOP + 10.0, height: CHART, levels: levels(values, 6.0) }],
    };
    let bottom = plots.iter().map(|plot| plot.top + plot.height).fold(0.0, f32::max);
    let listed = if has_strips { 0 } else { trend.len() };
    let rows = (listed + usize::from(timeline.has_gaps())).div_ceil(2);
    let mut canvas = Canvas::new(caption, &trend.summary(), bottom - TOP + AXIS + rows as f32 * LEGEND_ROW, SHARP)?;

    let left = LEFT + canvas.widest(plots.iter().flat_map(|plot| &plot.levels).map(|&at| number(at)), SMALL) + 10.0;
    let axis = TimeAxis { left, pitch: (RIGHT - left) / timeline.len() as f32 };
    for plot in &plots {
        plot.draw(trend, axis, &mut canvas);
        if has_strips {
            entry(trend, plot.series.start, left..RIGHT, plot.top - 13.0, &mut canvas);
        }
    }
    axis.draw(timeline, bottom, &mut canvas);

    let place = |entry: usize| {
        let x = LEFT + (entry / rows) as f32 * (RIGHT - LEFT + 40.0) / 2.0;
        (x, bottom + AXIS + ((entry % rows) as f32 + 0.5) * LEGEND_ROW)
    };
    for (series, (x, y)) in (0..listed).map(place).enumerate() {
        entry(trend, series, x..x + (RIGHT - LEFT - 40.0) / 2.0, y, &mut canvas);
    }
    if timeline.has_gaps() {
        let (x, y) = place(listed);
        canvas.rect(x, y - 7.0, 16.0, 14.0, LIGHT.wash);
        canvas.text("no input", x + 24.0, y, Anchor::Start, MUTED);
    }
    Ok(canvas)
}

#[derive(Clone, Copy)]
struct TimeAxis {
    left: f32,
    /// The width of a period.
    pitch: f32,
}

impl TimeAxis {
    fn x(self, period: usize) -> f32 {
        self.left + (period as f32 + 0.5) * self.pitch
    }

    fn draw(self, timeline: &Timeline, y: f32, canvas: &mut Canvas) {
        let ticks = ticks(timeline).into_iter().find(|ticks| ticks.spacing as f32 * self.pitch >= TICK);
        for (period, label) in ticks.map_or(Vec::new(), |ticks| ticks.labels) {
            canvas.rect(self.x(period) - 0.5, y, 1.0, 5.0, LIGHT.muted);
            canvas.text(&label, self.x(period), y + 16.0, Anchor::Middle, SMALL);
        }
    }
}

impl Plot {
    fn y(&self, value: f64) -> f32 {
        // Halved, the span of any two floats is finite.
        let (low, high) = (self.levels[0] / 2.0, self.levels[self.levels.len() - 1] / 2.0);
        self.top + self.height * ((high - value / 2.0) / (high - low)) as f32
    }

    fn draw(&self, trend: &Trend, axis: TimeAxis, canvas: &mut Canvas) {
        let TimeAxis { left, pitch } = axis;
        for (period, _) in trend.timeline.periods.iter().enumerate().filter(|(_, period)| !period.has_input) {
            canvas.rect(axis.x(period) - pitch / 2.0, self.top, pitch, self.height, LIGHT.wash);
        }
        for &level in &self.levels {
            let color = if level == 0.0 { LIGHT.muted } else { LIGHT.rule };
            canvas.rect(left, self.y(level) - 0.5, RIGHT - left, 1.0, color);
            canvas.text(&number(level), left - 10.0, self.y(level), Anchor::End, SMALL);
        }
        for series in self.series.clone().rev() {
            let (values, color) = (trend.values(series).into_iter().enumerate(), LIGHT.series[series]);
            let points: Vec<_> = values.map(|(period, value)| Some((axis.x(period), self.y(value?)))).collect();
            for run in points.split(Option::is_none) {
                let run: Vec<_> = run.iter().flatten().copied().collect();
                canvas.line(&run, if pitch < 4.0 { 1.0 } else { 2.0 }, color);
                if run.len() == 1 || pitch > 40.0 {
                    run.iter().for_each(|&(x, y)| canvas.dot(x, y, (pitch / 2.0).clamp(1.0, 3.0), color));
                }
            }
        }
    }
}

/// The colour, the key and the total of a series.
fn entry(trend: &Trend, series: usize, across: Range<f32>, y: f32, canvas: &mut Canvas) {
    let (x, total) = (across.start, format!("{} in all", trend.series.totals.text(series)));
    let room = across.end - canvas.width_of(&total, MUTED) - x - 36.0;
    canvas.line(&[(x + 1.5, y), (x + 14.5, y)], 3.0, LIGHT.series[series]);
    canvas.text_within(&trend.series.keys.label(series), x + 24.0, y, room, BODY);
    canvas.text(&total, across.end, y, Anchor::End, MUTED);
}

/// At least two round, evenly spaced values that take in zero and all of `values` in about so many `steps`.
fn levels(values: &[f64], steps: f64) -> Vec<f64> {
    let (low, high) = values.iter().fold((0f64, 0f64), |(low, high), &value| (low.min(value), high.max(value)));
    let finest = if values.iter().all(|value| value.fract() == 0.0) { 1.0 } else { 1e-300 };
    let rough = (high / steps - low / steps).max(finest);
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
        assert_eq!(levels(&[-30.0, 170.0], 6.0), [-50.0, 0.0, 50.0, 100.0, 150.0, 200.0]);
        assert_eq!(levels(&[2.0], 6.0), [0.0, 1.0, 2.0]);
        assert_eq!(levels(&[0.0], 6.0), [0.0, 1.0]);
        let extreme = levels(&[f64::MIN, f64::MAX], 6.0);
        assert_eq!((extreme[0], extreme[extreme.len() - 1]), (f64::MIN, f64::MAX));
    }
}
