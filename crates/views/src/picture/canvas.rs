//! A sheet with a title above and a caption below, and the few marks that charts are made of.

use tiny_skia::{Color, FillRule, LineCap, LineJoin, Paint, Path, PathBuilder, Pixmap, Rect, Stroke, Transform};
use unicode_segmentation::UnicodeSegmentation;

use super::fonts::{Fonts, Weight};
use crate::palette::{LIGHT, Rgb};
use crate::text::{cut, wrap};
use crate::{Caption, Error, printable};

/// Lengths are in points, which a canvas turns into `scale` pixels each.
const WIDTH: f32 = 960.0;
pub(super) const LEFT: f32 = 32.0;
pub(super) const RIGHT: f32 = WIDTH - LEFT;
/// Where a chart may start, below the title.
pub(super) const TOP: f32 = 92.0;
/// The scale of a still, which is sharp on a dense screen and in print.
pub(super) const SHARP: f32 = 2.0;

const CAPTION_INDENT: f32 = 56.0;
const CAPTION_LEADING: f32 = 17.0;
/// No line has room for more characters than this.
const LONGEST_LINE: usize = 300;

#[derive(Clone, Copy)]
pub(super) struct Style {
    size: f32,
    weight: Weight,
    color: Rgb,
}

pub(super) const TITLE: Style = Style { size: 22.0, weight: Weight::Bold, color: LIGHT.ink };
pub(super) const BODY: Style = Style { size: 13.0, weight: Weight::Regular, color: LIGHT.ink };
pub(super) const STRONG: Style = Style { weight: Weight::Bold, ..BODY };
pub(super) const MUTED: Style = Style { color: LIGHT.muted, ..BODY };
pub(super) const SMALL: Style = Style { size: 11.5, ..MUTED };

/// Which part of a text is put at the given x.
#[derive(Clone, Copy)]
pub(super) enum Anchor {
    Start,
    Middle,
    End,
}

pub(super) struct Canvas {
    pub pixmap: Pixmap,
    pub scale: f32,
    fonts: Fonts,
}

impl Canvas {
    /// A sheet with `height` points free for the chart, from [`TOP`] down.
    pub fn new(caption: &Caption, summary: &str, height: f32, scale: f32) -> Result<Canvas, Error> {
        let mut fonts = Fonts::new();
        let mut lines = Vec::new();
        for (heading, text) in caption.lines() {
            let fits = |line: &str| fonts.line(line, SMALL.weight).width * SMALL.size <= RIGHT - LEFT - CAPTION_INDENT;
            let headings = std::iter::once(heading).chain(std::iter::repeat(""));
            lines.extend(headings.zip(wrap(&cut(&text, 2 * LONGEST_LINE), fits)));
        }
        let rule = TOP + height + 16.0;
        let pixmap = blank(WIDTH * scale, (rule + 26.0 + lines.len() as f32 * CAPTION_LEADING) * scale, LIGHT.paper)?;

        let mut canvas = Canvas { pixmap, scale, fonts };
        canvas.text_within(&printable(&caption.title), LEFT, 38.0, RIGHT - LEFT, TITLE);
        canvas.text_within(summary, LEFT, 65.0, RIGHT - LEFT, MUTED);
        if !lines.is_empty() {
            canvas.rect(LEFT, rule, RIGHT - LEFT, 1.0, LIGHT.rule);
        }
        for (index, (heading, line)) in lines.iter().enumerate() {
            let y = rule + 18.0 + index as f32 * CAPTION_LEADING;
            canvas.text(heading, LEFT, y, Anchor::Start, Style { weight: Weight::Bold, ..SMALL });
            canvas.text_within(line, LEFT + CAPTION_INDENT, y, RIGHT - LEFT - CAPTION_INDENT, SMALL);
        }
        Ok(canvas)
    }

    pub fn width_of(&mut self, text: &str, style: Style) -> f32 {
        self.fonts.line(&cut(text, LONGEST_LINE), style.weight).width * style.size
    }

    pub fn widest(&mut self, texts: impl IntoIterator<Item: AsRef<str>>, style: Style) -> f32 {
        texts.into_iter().map(|text| self.width_of(text.as_ref(), style)).fold(0.0, f32::max)
    }

    /// `y` is the middle of a capital letter.
    pub fn text(&mut self, text: &str, x: f32, y: f32, anchor: Anchor, style: Style) {
        let line = self.fonts.line(text, style.weight);
        let left = match anchor {
            Anchor::Start => x,
            Anchor::Middle => x - line.width * style.size / 2.0,
            Anchor::End => x - line.width * style.size,
        };
        let (size, baseline) = (style.size * self.scale, ((y + 0.36 * style.size) * self.scale).round());
        let place = Transform::from_row(size, 0.0, 0.0, size, left * self.scale, baseline);
        if let Some(outline) = line.outline {
            self.pixmap.fill_path(&outline, &paint(style.color, 1.0), FillRule::Winding, place, None);
        }
    }

    /// Text that ends in an ellipsis if it needs more than `width`.
    pub fn text_within(&mut self, text: &str, x: f32, y: f32, width: f32, style: Style) {
        let text = cut(text, LONGEST_LINE);
        if self.width_of(&text, style) <= width {
            return self.text(&text, x, y, Anchor::Start, style);
        }
        let ends: Vec<_> = text.grapheme_indices(true).map(|(at, _)| at).collect();
        let fitting = ends.partition_point(|&end| self.width_of(&format!("{}…", &text[..end]), style) <= width);
        let end = ends[..fitting].last().copied().unwrap_or(0);
        self.text(&format!("{}…", &text[..end]), x, y, Anchor::Start, style);
    }

    /// Its edges fall on whole pixels, and it is at least one pixel each way.
    pub fn rect(&mut self, x: f32, y: f32, width: f32, height: f32, color: Rgb) {
        let [left, top, right, bottom] = [x, y, x + width, y + height].map(|edge| (edge * self.scale).round());
        if let Some(rect) = Rect::from_ltrb(left, top, right.max(left + 1.0), bottom.max(top + 1.0)) {
            self.pixmap.fill_rect(rect, &paint(color, 1.0), Transform::identity(), None);
        }
    }

    pub fn dot(&mut self, x: f32, y: f32, radius: f32, color: Rgb) {
        if let Some(circle) = PathBuilder::from_circle(x * self.scale, y * self.scale, radius * self.scale) {
            self.pixmap.fill_path(&circle, &paint(color, 1.0), FillRule::Winding, Transform::identity(), None);
        }
    }

    pub fn line(&mut self, points: &[(f32, f32)], width: f32, color: Rgb) {
        let mut path = PathBuilder::new();
        trace(&mut path, points.iter().map(|(x, y)| (x * self.scale, y * self.scale)));
        if let Some(path) = path.finish() {
            stroke(&mut self.pixmap, &path, width * self.scale, &paint(color, 1.0));
        }
    }
}

pub(super) fn blank(width: f32, height: f32, color: Rgb) -> Result<Pixmap, Error> {
    let mut pixmap = Pixmap::new(width.round() as u32, height.round() as u32)
        .ok_or_else(|| Error::Mismatch(format!("a picture cannot be {width} by {height} pixels")))?;
    pixmap.fill(opaque(color));
    Ok(pixmap)
}

pub(super) fn opaque(color: Rgb) -> Color {
    let [_, red, green, blue] = color.to_be_bytes();
    Color::from_rgba8(red, green, blue, u8::MAX)
}

pub(super) fn paint(color: Rgb, opacity: f32) -> Paint<'static> {
    let (mut paint, mut color) = (Paint::default(), opaque(color));
    color.set_alpha(opacity);
    paint.set_color(color);
    paint
}

/// Adds a line through `points` to a path, without those that are less than half a pixel from the one before.
pub(super) fn trace(path: &mut PathBuilder, points: impl Iterator<Item = (f32, f32)>) {
    let mut last: Option<(f32, f32)> = None;
    for (x, y) in points {
        match last {
            None => path.move_to(x, y),
            Some(last) if (x - last.0).abs() + (y - last.1).abs() < 0.5 => continue,
            Some(_) => path.line_to(x, y),
        }
        last = Some((x, y));
    }
}

pub(super) fn stroke(pixmap: &mut Pixmap, path: &Path, width: f32, paint: &Paint) {
    let stroke = Stroke { width, line_cap: LineCap::Round, line_join: LineJoin::Round, ..Stroke::default() };
    pixmap.stroke_path(path, paint, &stroke, Transform::identity(), None);
}
