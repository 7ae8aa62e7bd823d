//! Answers as tables with small charts.

mod charts;
mod table;

use std::io::{self, Write};

use self::table::{Chart, Column, Printer};
use crate::answer::Answer;
use crate::answer::counts::Counts;
use crate::answer::rows::Rows;
use crate::answer::sessions::Sessions;
use crate::answer::trend::Trend;
use crate::numbers::{counted, whole};
use crate::{Error, Period, Terminal};

/// A trend without keys lists its periods, up to so many.
const LISTED_PERIODS: usize = 100;

pub(crate) fn write(answer: Answer, periods: &[Period], terminal: Terminal, out: &mut dyn Write) -> Result<(), Error> {
    let printer = &mut Printer::new(terminal, out);
    match answer {
        Answer::Rows(answer) => rows(&answer, printer)?,
        Answer::Counts(answer) => counts(&answer, printer)?,
        Answer::Trend(answer) => trend(&answer.finish(periods), printer)?,
        Answer::Sessions(answer) => sessions(&answer, printer)?,
        Answer::Heatmap(_) => return Err(Error::Mismatch("a terminal shows a map as counts".into())),
    }
    Ok(())
}

fn rows(rows: &Rows, printer: &mut Printer) -> io::Result<()> {
    printer.table(&Column::all(&rows.cells), None)?;
    rest(rows.cells.len(), rows.seen, "row", printer)
}

fn counts(counts: &Counts, printer: &mut Printer) -> io::Result<()> {
    let kept = counts.keys.len();
    let mut columns = Column::all(&counts.keys);
    for measure in &counts.measures {
        columns.push(Column::numbers(&measure.name, (0..kept).map(|row| measure.numbers.text(row))));
    }
    let leading = &counts.measures[counts.leading()];
    let name = if counts.measures.len() > 1 { &leading.name } else { "" };
    let bars = Chart { name, ..Chart::bars(&leading.numbers.values) };
    printer.table(&columns, (!counts.keys.fields.is_empty()).then_some(bars))?;
    rest(kept, counts.seen, "row", printer)
}

fn trend(trend: &Trend, printer: &mut Printer) -> io::Result<()> {
    let (series, timeline) = (&trend.series, &trend.timeline);
    if series.keys.fields.is_empty() && trend.len() == 1 {
        periods(trend, printer)?;
        printer.end_line()?;
    }
    let mut columns = Column::all(&series.keys);
    columns.push(Column::numbers("total", (0..trend.len()).map(|row| series.totals.text(row))));
    let draw = Box::new(|row, width| charts::sparkline(&trend.values(row), width));
    printer.table(&columns, Some(Chart { name: &series.measure, widest: timeline.len(), draw }))?;
    if trend.len() > 0 {
        let scales = if trend.len() > 1 { "; each key on its own scale" } else { "" };
        let gaps = if timeline.has_gaps() { "; blank: no input" } else { "" };
        printer.note(&format!("{}{scales}{gaps}", timeline.span()))?;
    }
    rest(trend.len(), series.seen, "key", printer)
}

/// A row for each period of a lone series.
fn periods(trend: &Trend, printer: &mut Printer) -> io::Result<()> {
    let kept = trend.timeline.len().min(LISTED_PERIODS);
    let text = |period: usize| match trend.periods.binary_search(&(period as u32)) {
        Ok(point) => trend.series.points.text(point),
        Err(_) if trend.timeline.periods[period].has_input => "0".into(),
        Err(_) => "no input".into(),
    };
    let columns = [
        Column::texts("period", (0..kept).map(|period| trend.timeline.label(period))),
        Column::numbers(&trend.series.measure, (0..kept).map(text)),
    ];
    let values: Vec<_> = trend.values(0).into_iter().take(kept).map(Option::unwrap_or_default).collect();
    printer.table(&columns, Some(Chart::bars(&values)))?;
    rest(kept, trend.timeline.len(), "period", printer)
}

fn sessions(sessions: &Sessions, printer: &mut Printer) -> io::Result<()> {
    let mut columns = Column::all(&sessions.first_rows);
    for input in &sessions.inputs {
        columns.push(Column::numbers(&input.name, input.first_lengths.iter().map(|&length| whole(length))));
    }
    printer.table(&columns, None)?;
    rest(sessions.first_rows.len(), sessions.count as usize, "row", printer)?;
    if sessions.count == 0 {
        return Ok(());
    }
    printer.end_line()?;
    let figures = sessions.figures();
    let figures: Vec<_> = figures.iter().map(|(name, value)| Column::numbers(name, [value])).collect();
    printer.table(&figures, None)?;
    for panel in sessions.panels() {
        let columns = [
            Column::texts(&panel.title.to_lowercase(), panel.bars.iter().map(|bar| &bar.label)),
            Column::numbers("sessions", panel.bars.iter().map(|bar| whole(bar.count))),
            Column::numbers("share", panel.bars.iter().map(|bar| &bar.share)),
        ];
        let counts: Vec<_> = panel.bars.iter().map(|bar| bar.count as f64).collect();
        printer.end_line()?;
        printer.table(&columns, Some(Chart::bars(&counts)))?;
    }
    Ok(())
}

/// Says what the table above leaves out.
fn rest(kept: usize, seen: usize, noun: &str, printer: &mut Printer) -> io::Result<()> {
    match seen - kept {
        _ if seen == 0 => printer.note("no rows"),
        0 => Ok(()),
        more => {
            printer.note(&format!("{}; --to csv or -o FILE gives all", counted(more as u64, &format!("more {noun}"))))
        }
    }
}
