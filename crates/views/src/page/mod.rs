//! Answers as web pages: one file that holds its data, its styles and its scripts.

mod data;
mod packed;

use std::io::{self, Write};

use serde::Serialize;

use crate::answer::Answer;
use crate::palette::{DARK, LIGHT};
use crate::{Caption, Error, Period, printable};

macro_rules! web {
    ($($name:literal),*) => { &[$(include_str!(concat!("../../web/", $name))),*] };
}

/// The sources of one kind of page.
struct View {
    body: &'static [&'static str],
    styles: &'static [&'static str],
    /// Modules, each after those that it imports.
    scripts: &'static [&'static str],
    /// Third-party code and data, by name, with the licences that must travel with them.
    licences: &'static [(&'static str, &'static str)],
}

const COUNTS: View = View {
    body: web!("counts.html"),
    styles: web!("page.css", "list.css", "counts.css"),
    scripts: web!("page.js", "list.js", "counts.js"),
    licences: &[],
};
const TREND: View = View {
    body: web!("trend.html"),
    styles: web!("../vendor/uplot/uPlot.min.css", "page.css", "list.css", "trend.css"),
    scripts: web!("../vendor/uplot/uPlot.iife.min.js", "page.js", "list.js", "series.js", "chart.js", "trend.js"),
    licences: &[("uPlot", include_str!("../../vendor/uplot/LICENSE"))],
};
const SESSIONS: View = View {
    body: web!("sessions.html"),
    styles: web!("page.css", "sessions.css"),
    scripts: web!("page.js", "sessions.js"),
    licences: &[],
};
const MAP: View = View {
    body: web!("map.html"),
    styles: web!("page.css", "map.css"),
    scripts: web!("page.js", "camera.js", "world.js", "map.js"),
    licences: &[("world-atlas", include_str!("../../vendor/world-atlas/LICENSE"))],
};

/// The browser itself holds the page to fetching nothing.
const HEAD: &str = r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:">
<meta name="generator" content="headrig">
<link rel="icon" href="data:,">
"#;

pub(crate) fn write(answer: Answer, periods: &[Period], caption: &Caption, out: &mut dyn Write) -> Result<(), Error> {
    match answer {
        Answer::Rows(_) => return Err(Error::NoPicture),
        Answer::Counts(counts) => COUNTS.write(caption, &counts.summary(), &data::counts(&counts), out)?,
        Answer::Trend(rows) => {
            let trend = rows.finish(periods).for_chart()?;
            TREND.write(caption, &trend.summary(), &data::trend(&trend), out)?;
        }
        Answer::Sessions(sessions) => SESSIONS.write(caption, &sessions.span(), &data::sessions(&sessions), out)?,
        Answer::Heatmap(rows) => {
            let map = rows.finish(periods)?;
            let bounds = map.bounds();
            MAP.write(caption, &map.summary(bounds), &data::map(&map, bounds), out)?;
        }
    }
    Ok(())
}

impl View {
    fn write(&self, caption: &Caption, summary: &str, data: &impl Serialize, out: &mut dyn Write) -> io::Result<()> {
        let title = escape(&printable(&caption.title));
        writeln!(out, "{HEAD}<title>{title}</title>\n<style>\n:root{{{}}}", LIGHT.css())?;
        writeln!(
            out,
            "@media (prefers-color-scheme:dark){{:root{{{}}}}}\n{}</style>",
            DARK.css(),
            self.styles.concat()
        )?;
        writeln!(out, "<header><h1>{title}</h1><p id=\"summary\">{}</p></header>", escape(summary))?;
        writeln!(out, "<noscript>This page needs JavaScript to draw.</noscript>\n{}<footer><dl>", self.body.concat())?;
        for (heading, text) in caption.lines() {
            writeln!(out, "<dt>{heading}</dt><dd>{}</dd>", escape(&text))?;
        }
        write!(out, "</dl></footer>\n<script type=\"application/json\" id=\"data\">")?;
        data.serialize(&mut serde_json::Serializer::with_formatter(&mut *out, InScript))?;
        writeln!(out, "</script>\n<script type=\"module\">")?;
        // Joined into one module, the files need no imports. Each import is one line.
        for line in self.scripts.iter().flat_map(|script| script.lines()).filter(|line| !line.starts_with("import ")) {
            writeln!(out, "{line}")?;
        }
        writeln!(out, "</script>")?;
        self.licences.iter().try_for_each(|(name, licence)| writeln!(out, "<!-- {name}\n{licence}-->"))
    }
}

/// For text between tags.
fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;")
}

/// JSON without a `<`, which therefore cannot end its script element or open a comment in it.
struct InScript;

impl serde_json::ser::Formatter for InScript {
    fn write_string_fragment<W: Write + ?Sized>(&mut self, out: &mut W, fragment: &str) -> io::Result<()> {
        let mut pieces = fragment.split('<');
        out.write_all(pieces.next().unwrap_or_default().as_bytes())?;
        pieces.try_for_each(|piece| write!(out, "\\u003c{piece}"))
    }
}
