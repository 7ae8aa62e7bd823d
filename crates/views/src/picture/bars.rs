//! Bar charts: counts, and the histograms of sessions.

use super::canvas::{Anchor, BODY, Canvas, LEFT, MUTED, RIGHT, SHARP, STRONG, TITLE, TOP};
use crate::answer::counts::Counts;
use crate::answer::sessions::{Panel, Sessions};
use crate::numbers::whole;
use crate::palette::LIGHT;
use crate::{Caption, Error};

const ROW: f32 = 24.0;
const GAP: f32 = 16.0;

/// A row of headings, then a label, some figures and a bar for each value.
struct Bars {
    heading: String,
    labels: Vec<String>,
    /// Each column with its heading.
    figures: Vec<(String, Vec<String>)>,
    /// The column that the bars stand for, and its values.
    leading: usize,
    values: Vec<f64>,
}

impl Bars {
    fn height(&self) -> f32 {
        (self.labels.len() + 1) as f32 * ROW + 6.0
    }

    fn draw(&self, canvas: &mut Canvas, left: f32, right: f32, top: f32) {
        let (room, headings) = (right - left, top + ROW / 2.0 - 2.0);
        let middle = |row: usize| top + 6.0 + (row as f32 + 1.5) * ROW;
        canvas.rect(left, top + ROW, room, 1.0, LIGHT.rule);

        let width = canvas.widest(&self.labels, BODY).max(canvas.width_of(&self.heading, STRONG)).min(room * 0.4);
        canvas.text_within(&self.heading, left, headings, width, STRONG);
        for (row, label) in self.labels.iter().enumerate() {
            canvas.text_within(label, left, middle(row), width, BODY);
        }
        let mut x = left + width;
        for (column, (heading, texts)) in self.figures.iter().enumerate() {
            let style = if column == self.leading { BODY } else { MUTED };
            let heading_width = canvas.width_of(heading, MUTED).min(room * 0.15);
            let end = x + GAP + canvas.widest(texts, BODY).max(heading_width);
            if end > right - room * 0.1 {
                canvas.text("…", x + GAP / 4.0, headings, Anchor::Start, MUTED);
                break;
            }
            x = end;
            canvas.text_within(heading, x - heading_width, headings, heading_width, MUTED);
            for (row, text) in texts.iter().enumerate() {
                canvas.text(text, x, middle(row), Anchor::End, style);
            }
        }

        let longest = self.values.iter().fold(0f64, |longest, value| longest.max(value.abs()));
        let share = |value: f64| (value / longest) as f32;
        let (low, high) = self.values.iter().fold((0f32, 0f32), |(l, h), &v| (l.min(share(v)), h.max(share(v))));
        let unit = (right - x - GAP) / (high - low);
        for (row, &value) in self.values.iter().enumerate().filter(|&(_, &value)| value != 0.0) {
            let start = x + GAP + (share(value).min(0.0) - low) * unit;
            let color = LIGHT.series[usize::from(value < 0.0)];
            canvas.rect(start, middle(row) - 8.0, share(value).abs() * unit, 16.0, color);
        }
    }
}

pub(super) fn counts(counts: &Counts, caption: &Caption) -> Result<Canvas, Error> {
    let rows = 0..counts.keys.len();
    let figures =
        counts.measures.iter().map(|m| (m.name.clone(), rows.clone().map(|row| m.numbers.text(row)).collect()));
    let bars = Bars {
        heading: counts.keys.heading(),
        labels: rows.clone().map(|row| counts.keys.label(row).into()).collect(),
        figures: figures.collect(),
        leading: counts.leading(),
        values: counts.measures[counts.leading()].numbers.values.clone(),
    };
    let mut canvas = Canvas::new(caption, &counts.summary(), bars.height(), SHARP)?;
    bars.draw(&mut canvas, LEFT, RIGHT, TOP);
    Ok(canvas)
}

pub(super) fn sessions(sessions: &Sessions, caption: &Caption) -> Result<Canvas, Error> {
    const FIGURES: f32 = 72.0;
    let bars = |Panel { title, bars }| Bars {
        heading: String::from(title),
        labels: bars.iter().map(|bar| bar.label.clone()).collect(),
        figures: vec![
            ("sessions".into(), bars.iter().map(|bar| whole(bar.count)).collect()),
            ("share".into(), bars.iter().map(|bar| bar.share.clone()).collect()),
        ],
        leading: 0,
        values: bars.iter().map(|bar| bar.count as f64).collect(),
    };
    let panels: Vec<_> = sessions.panels().into_iter().map(bars).collect();
    let row_height = |pair: &[Bars]| pair.iter().map(Bars::height).fold(0.0, f32::max) + GAP;
    let height = FIGURES + panels.chunks(2).map(row_height).sum::<f32>() - GAP;
    let mut canvas = Canvas::new(caption, &sessions.span(), height, SHARP)?;

    let pitch = (RIGHT - LEFT + 2.0 * GAP) / 4.0;
    for (index, (name, value)) in sessions.figures().iter().enumerate() {
        let x = LEFT + index as f32 * pitch;
        canvas.text_within(value, x, TOP + 16.0, pitch - GAP, TITLE);
        canvas.text(name, x, TOP + 40.0, Anchor::Start, MUTED);
    }
    let mut top = TOP + FIGURES;
    for pair in panels.chunks(2) {
        for (panel, left) in pair.iter().zip([LEFT, LEFT + 2.0 * pitch]) {
            panel.draw(&mut canvas, left, left + 2.0 * (pitch - GAP), top);
        }
        top += row_height(pair);
    }
    Ok(canvas)
}
