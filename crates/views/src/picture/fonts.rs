//! Text as outlines. The bundled font has Latin, Greek and Cyrillic; other scripts come from the system's fonts, and
//! a character that no font has is spelled out as `\u{6771}`.

use std::collections::HashSet;
use std::sync::Arc;

use fontdb::{Database, ID, Source};
use rustybuzz::ttf_parser::{self, GlyphId, OutlineBuilder};
use rustybuzz::{Direction, UnicodeBuffer};
use tiny_skia::{Path, PathBuilder};
use unicode_bidi::ParagraphBidiInfo;
use unicode_segmentation::UnicodeSegmentation;

const REGULAR: &[u8] = include_bytes!("../../vendor/inter/Inter-Regular.ttf");
const BOLD: &[u8] = include_bytes!("../../vendor/inter/Inter-SemiBold.ttf");

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Weight {
    Regular,
    Bold,
}

/// A line of text of size 1 that starts at the origin, on its baseline.
pub(super) struct Line {
    pub outline: Option<Path>,
    pub width: f32,
}

pub(super) struct Fonts {
    database: Database,
    /// Bold, regular, and then each system font that has been of use.
    faces: Vec<ID>,
    /// The system's fonts, best first. They are listed only when a character needs them.
    system: Option<Vec<ID>>,
    /// Blocks of 128 characters for which the system's fonts were searched in vain.
    hopeless: HashSet<u32>,
}

impl Fonts {
    pub fn new() -> Fonts {
        let mut database = Database::new();
        let faces =
            [BOLD, REGULAR].into_iter().flat_map(|font| database.load_font_source(Source::Binary(Arc::new(font))));
        Fonts { faces: faces.collect(), database, system: None, hopeless: HashSet::new() }
    }

    pub fn line(&mut self, text: &str, weight: Weight) -> Line {
        let mut drawable = String::new();
        for grapheme in text.graphemes(true) {
            match self.face_for(grapheme, weight) {
                Some(_) => drawable.push_str(grapheme),
                None => drawable.extend(grapheme.escape_unicode()),
            }
        }
        let mut pen = Pen { path: PathBuilder::new(), x: 0.0, y: 0.0, unit: 1.0 };
        if !drawable.is_empty() {
            let bidi = ParagraphBidiInfo::new(&drawable, None);
            let (levels, runs) = bidi.visual_runs(0..drawable.len());
            for run in runs {
                let direction =
                    if levels[run.start].is_rtl() { Direction::RightToLeft } else { Direction::LeftToRight };
                self.run(&drawable[run], direction, weight, &mut pen);
            }
        }
        Line { width: pen.x, outline: pen.path.finish() }
    }

    /// Draws text of one direction, a font at a time.
    fn run(&mut self, text: &str, direction: Direction, weight: Weight, pen: &mut Pen) {
        let graphemes = text.graphemes(true).filter_map(|grapheme| Some((self.face_for(grapheme, weight)?, grapheme)));
        let graphemes: Vec<_> = graphemes.collect();
        let mut pieces: Vec<_> = graphemes.chunk_by(|a, b| a.0 == b.0).collect();
        if direction == Direction::RightToLeft {
            pieces.reverse();
        }
        for piece in pieces {
            let mut buffer = UnicodeBuffer::new();
            buffer.push_str(&piece.iter().map(|&(_, grapheme)| grapheme).collect::<String>());
            buffer.set_direction(direction);
            self.database.with_face_data(piece[0].0, |data, index| {
                rustybuzz::Face::from_slice(data, index).map(|face| pen.write(&face, buffer))
            });
        }
    }

    fn face_for(&mut self, grapheme: &str, weight: Weight) -> Option<ID> {
        let c = grapheme.chars().next()?;
        let known = self.faces.iter().skip(usize::from(weight == Weight::Regular));
        if let Some(&face) = known.into_iter().find(|&&face| draws(&self.database, face, c)) {
            return Some(face);
        }
        let block = c as u32 / 128;
        if self.hopeless.contains(&block) {
            return None;
        }
        let system = self.system.get_or_insert_with(|| system_faces(&mut self.database));
        let found = system.iter().copied().find(|&face| draws(&self.database, face, c));
        match found {
            Some(face) => self.faces.push(face),
            None => _ = self.hopeless.insert(block),
        }
        found
    }
}

/// Upright sans-serif faces of normal weight come first, since they match the bundled one.
fn system_faces(database: &mut Database) -> Vec<ID> {
    database.load_system_fonts();
    let mut faces: Vec<_> = database.faces().collect();
    faces.sort_by_key(|face| {
        let name = &face.post_script_name;
        (
            face.style != fontdb::Style::Normal,
            face.weight.0.abs_diff(400),
            face.monospaced,
            !name.contains("Sans"),
            name,
        )
    });
    faces.iter().map(|face| face.id).collect()
}

/// A bitmap, as emoji fonts have, does not count.
fn draws(database: &Database, face: ID, c: char) -> bool {
    let outline = |data: &[u8], index| {
        let face = ttf_parser::Face::parse(data, index).ok()?;
        let glyph = face.glyph_index(c)?;
        Some(c.is_whitespace() || face.glyph_bounding_box(glyph).is_some())
    };
    database.with_face_data(face, outline).flatten().unwrap_or(false)
}

/// Gathers glyphs into one path, turning font units, which run upwards, into ems that run downwards.
struct Pen {
    path: PathBuilder,
    x: f32,
    y: f32,
    unit: f32,
}

impl Pen {
    fn write(&mut self, face: &rustybuzz::Face, text: UnicodeBuffer) {
        self.unit = 1.0 / face.units_per_em() as f32;
        let glyphs = rustybuzz::shape(face, &[], text);
        for (glyph, place) in glyphs.glyph_infos().iter().zip(glyphs.glyph_positions()) {
            let start = self.x;
            (self.x, self.y) = (start + place.x_offset as f32 * self.unit, -place.y_offset as f32 * self.unit);
            face.outline_glyph(GlyphId(glyph.glyph_id as u16), self);
            self.x = start + place.x_advance as f32 * self.unit;
        }
    }

    fn at(&self, x: f32, y: f32) -> (f32, f32) {
        (self.x + x * self.unit, self.y - y * self.unit)
    }
}

impl OutlineBuilder for Pen {
    fn move_to(&mut self, x: f32, y: f32) {
        let (x, y) = self.at(x, y);
        self.path.move_to(x, y);
    }

    fn line_to(&mut self, x: f32, y: f32) {
        let (x, y) = self.at(x, y);
        self.path.line_to(x, y);
    }

    fn quad_to(&mut self, x1: f32, y1: f32, x: f32, y: f32) {
        let ((x1, y1), (x, y)) = (self.at(x1, y1), self.at(x, y));
        self.path.quad_to(x1, y1, x, y);
    }

    fn curve_to(&mut self, x1: f32, y1: f32, x2: f32, y2: f32, x: f32, y: f32) {
        let ((x1, y1), (x2, y2), (x, y)) = (self.at(x1, y1), self.at(x2, y2), self.at(x, y));
        self.path.cubic_to(x1, y1, x2, y2, x, y);
    }

    fn close(&mut self) {
        self.path.close();
    }
}
