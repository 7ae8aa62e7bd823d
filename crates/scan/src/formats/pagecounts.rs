//! Wikimedia's hourly `pagecounts` and `pageviews` files: `project title views bytes`, with no quoting.

use std::ops::Range;

use super::lines::{self, LineFormat};
use super::{FlatColumn, Nature};
use crate::rows::Cell;

pub(crate) fn columns() -> Vec<FlatColumn> {
    [("project", Nature::Text), ("title", Nature::Text), ("views", Nature::Guessed), ("bytes", Nature::Guessed)]
        .map(|(name, nature)| FlatColumn::new(name, nature))
        .into()
}

/// Four words a line is a common shape, so the first must also look like a project: `en`, `zh-min-nan.b`.
pub(crate) fn is_in(head: &[u8]) -> bool {
    struct Strict;

    impl LineFormat for Strict {
        const MARK: u8 = b' ';

        fn split(
            &mut self,
            text: &[u8],
            line: Range<usize>,
            marks: &[u32],
            fields: &mut [Cell],
        ) -> Result<(), &'static str> {
            Pagecounts.split(text, line, marks, fields)?;
            let project = &text[fields[0].range()];
            let is_project = project.iter().all(|byte| byte.is_ascii_alphabetic() || b".-_\"".contains(byte));
            if marks.len() == 3 && is_project { Ok(()) } else { Err("") }
        }
    }

    lines::reads_most(Strict, 4, head)
}

pub(crate) struct Pagecounts;

impl LineFormat for Pagecounts {
    const MARK: u8 = b' ';

    #[inline(always)]
    fn split(
        &mut self,
        text: &[u8],
        line: Range<usize>,
        marks: &[u32],
        fields: &mut [Cell],
    ) -> Result<(), &'static str> {
        const EXPECTED: &str = "expected a project, a title and two numbers";
        // A few titles hold a space, so the numbers are found from the right.
        let &[first, .., second, third] = marks else { return Err(EXPECTED) };
        let (first, second, third) = (first as usize, second as usize, third as usize);
        let is_digit = |at: usize| text.get(at).is_some_and(u8::is_ascii_digit);
        if !(is_digit(second + 1) && is_digit(third + 1)) {
            return Err(EXPECTED);
        }
        fields[0] = Cell::bare(line.start..first);
        fields[1] = Cell::bare(first + 1..second);
        fields[2] = Cell::bare(second + 1..third);
        fields[3] = Cell::bare(third + 1..line.end);
        Ok(())
    }
}
