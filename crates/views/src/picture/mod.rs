//! Answers as PNG pictures.

mod bars;
mod canvas;
mod encode;
mod fonts;
mod map;
mod trend;

use std::io::Write;

use crate::answer::Answer;
use crate::{Caption, Error, Period};

pub(crate) fn write(answer: Answer, periods: &[Period], caption: &Caption, out: &mut dyn Write) -> Result<(), Error> {
    let canvas = match answer {
        Answer::Rows(_) => return Err(Error::NoPicture),
        Answer::Counts(counts) => bars::counts(&counts, caption)?,
        Answer::Trend(rows) => trend::draw(&rows.finish(periods).for_chart()?, caption)?,
        Answer::Sessions(sessions) => bars::sessions(&sessions, caption)?,
        Answer::Heatmap(rows) => return map::write(&rows.finish(periods)?, caption, out),
    };
    let mut film = encode::Film::new(&canvas.pixmap, 1, 0, caption, out)?;
    film.add(&canvas.pixmap)?;
    film.finish()
}
