//! What a page or a picture says of its own making.

use crate::numbers::whole;
use crate::printable;

/// Inputs beyond these are counted, not named.
const NAMED_INPUTS: usize = 6;

/// The words around a page or a picture. All of it may be strangers' text.
#[derive(Clone, Debug, Default)]
pub struct Caption {
    pub title: String,
    pub inputs: Vec<String>,
    /// Each option with its value: `--by title`.
    pub options: Vec<String>,
    /// What a reader should know: `1,204 rows had no point`.
    pub notes: Vec<String>,
}

impl Caption {
    /// Printable lines for below the drawing, each with its heading.
    pub(crate) fn lines(&self) -> Vec<(&'static str, String)> {
        let (named, rest) = self.inputs.split_at(self.inputs.len().min(NAMED_INPUTS));
        let more = if rest.is_empty() { String::new() } else { format!(" and {} more", whole(rest.len() as u64)) };
        let lines = [
            ("Inputs", named.join(", ") + &more),
            ("Options", self.options.join(" ")),
            ("Notes", self.notes.join("; ")),
        ];
        let lines = lines.into_iter().filter(|(_, text)| !text.is_empty());
        lines.map(|(heading, text)| (heading, printable(&text).into())).collect()
    }
}
