//! Strangers' text, made safe to show and cut to fit.

use std::borrow::Cow;

use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

/// Spells out control characters and bidirectional overrides, which would otherwise act on what is around them.
///
/// ```
/// assert_eq!(headrig_views::printable("a\tb\x1b[2J\u{202e}é"), r"a\tb\x1b[2J\u{202e}é");
/// ```
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(acts) {
        return Cow::Borrowed(text);
    }
    let mut shown = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        match c {
            _ if !acts(c) => shown.push(c),
            _ if c.is_ascii() => shown.extend((c as u8).escape_ascii().map(char::from)),
            _ => shown.extend(c.escape_unicode()),
        }
    }
    Cow::Owned(shown)
}

fn acts(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The longest start of `text` that takes at most `width` terminal columns.
fn start_within(text: &str, width: usize) -> &str {
    let mut used = 0;
    let over = text.grapheme_indices(true).find(|(_, grapheme)| {
        used += grapheme.width();
        used > width
    });
    over.map_or(text, |(at, _)| &text[..at])
}

/// Cuts `text` to `width` terminal columns, with an ellipsis where something is missing.
pub(crate) fn cut(text: &str, width: usize) -> Cow<'_, str> {
    match width {
        _ if text.width() <= width => Cow::Borrowed(text),
        0 => Cow::Borrowed(""),
        _ => Cow::Owned(format!("{}…", start_within(text, width - 1))),
    }
}

/// Breaks `text` at spaces into lines that `fit`. A word that does not fit gets a line of its own.
pub(crate) fn wrap(text: &str, mut fits: impl FnMut(&str) -> bool) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split(' ') {
        match lines.last_mut() {
            Some(line) if fits(&format!("{line} {word}")) => line.extend([" ", word]),
            _ => lines.push(word.to_owned()),
        }
    }
    lines
}

/// Many short strings in one allocation.
#[derive(Clone, Default)]
pub(crate) struct Texts {
    joined: String,
    ends: Vec<usize>,
}

impl Texts {
    pub fn push(&mut self, text: &str) {
        self.joined.push_str(text);
        self.ends.push(self.joined.len());
    }

    pub fn get(&self, index: usize) -> &str {
        let start = index.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.joined[start..self.ends[index]]
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> {
        (0..self.len()).map(|index| self.get(index))
    }
}

impl<T: AsRef<str>> FromIterator<T> for Texts {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Texts {
        let mut texts = Texts::default();
        items.into_iter().for_each(|item| texts.push(item.as_ref()));
        texts
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cut_splits_neither_a_wide_character_nor_an_accent() {
        assert_eq!(cut("東京都庁", 6), "東京…");
        assert_eq!(cut("東京都庁", 8), "東京都庁");
        assert_eq!(cut("e\u{301}e\u{301}e\u{301}", 2), "e\u{301}…");
        assert_eq!(cut("ab", 0), "");
    }
}
