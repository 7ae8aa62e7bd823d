//! What a job's options and settings mean. All that only Java could do is refused here, before any work.

use std::time::Duration;

use crate::codec::Codec;
use crate::fields::Ranges;
use crate::input::Format;
use crate::lines::Framing;
use crate::partition::Partitioner;
use crate::process::{Program, Workspace};
use crate::settings::{Settings, class_name};
use crate::{Error, Job, Result};

/// A mapper, combiner or reducer.
pub(crate) enum Step {
    Identity,
    Aggregate,
    Run(Program),
}

/// The settings that mappers and reducers each have. A combiner uses the reducers'.
pub(crate) struct Side {
    pub input: Framing,
    pub output: Framing,
    pub attempts: u32,
}

pub(crate) struct Plan {
    pub format: Format,
    pub mapper: Step,
    pub combiner: Step,
    pub reducer: Step,
    pub map: Side,
    pub reduce: Side,
    pub reducers: usize,
    pub partitioner: Partitioner,
    /// `None` is the order of bytes.
    pub order: Option<Ranges>,
    /// How records stand in a part file.
    pub stored: Framing,
    pub codec: Option<Codec>,
    pub is_lazy: bool,
    pub is_verbose: bool,
    pub timeout: Option<Duration>,
    pub tolerates_exit: bool,
    pub reporter_prefix: String,
}

impl Plan {
    pub fn new(job: &Job, settings: &Settings, workspace: &mut Workspace) -> Result<Plan> {
        if let Some(reader) = job.first("inputreader") {
            return Err(Error::java("-inputreader", reader, "-D textinputformat.record.delimiter=END"));
        }
        if let Some(class) = job.first("outputformat").filter(|class| class_name(class) != "TextOutputFormat") {
            return Err(Error::java("-outputformat", class, "TextOutputFormat"));
        }
        let format = Format::new(job.first("inputformat"), settings)?;
        let (map, mut reduce) = (Side::new("map", settings)?, Side::new("reduce", settings)?);
        let reducers = match job.first("reducer") {
            Some("NONE") => 0,
            _ => settings.number("mapreduce.job.reduces", 1)?,
        };
        if reducers > MOST_REDUCERS {
            return Err(Error::usage(format!("{reducers} reducers are too many for one machine"))
                .hint(format!("ask for at most {MOST_REDUCERS} with -numReduceTasks")));
        }

        let mut step = |role, identity| match job.first(role) {
            Some(text) if role == "reducer" && text.eq_ignore_ascii_case("aggregate") => Ok(Step::Aggregate),
            Some(text) if class_name(text) != identity => Program::new(role, text, workspace).map(Step::Run),
            _ => Ok(Step::Identity),
        };
        let mapper = step("mapper", "IdentityMapper")?;
        let reducer = if reducers == 0 { Step::Identity } else { step("reducer", "IdentityReducer")? };
        let combiner = match reducer {
            _ if reducers == 0 => Step::Identity,
            Step::Aggregate => Step::Aggregate,
            _ => step("combiner", "IdentityReducer")?,
        };

        let (mut partitioner, mut order) = (Partitioner::new(settings)?, Ranges::of_comparator(settings)?);
        if matches!(mapper, Step::Identity) && format.has_offsets() {
            if !matches!((&combiner, &reducer), (Step::Identity, Step::Identity)) {
                return Err(Error::usage("with no mapper the keys are byte offsets, which a reducer cannot take")
                    .hint("pass -mapper cat to make the lines themselves the records"));
            }
            order = Some(Ranges::numeric());
            if matches!(partitioner, Partitioner::Bytes) {
                partitioner = Partitioner::Offset;
            }
        }
        let has_values = match (&mapper, &reducer) {
            (_, Step::Run(_)) => reduce.output.has_values,
            (Step::Run(_), Step::Identity) => map.output.has_values,
            _ => true,
        };
        // Records are shuffled as the reducer will read them, and one that is no command reads them whole.
        reduce.input.has_values |= !matches!(reducer, Step::Run(_));

        let separator = settings.separator("mapreduce.output.textoutputformat.separator");
        let timeout = Duration::from_millis(settings.number("mapreduce.task.timeout", 600_000)?);
        Ok(Plan {
            stored: Framing { separator, key_fields: 1, has_values },
            codec: Codec::of_output(settings)?,
            is_lazy: job.first("lazyOutput").is_some(),
            is_verbose: job.first("verbose").is_some(),
            timeout: Some(timeout).filter(|timeout| !timeout.is_zero()),
            tolerates_exit: !settings.flag("stream.non.zero.exit.is.failure", true),
            reporter_prefix: settings.get("stream.stderr.reporter.prefix").unwrap_or("reporter:").to_owned(),
            format,
            mapper,
            combiner,
            reducer,
            map,
            reduce,
            reducers,
            partitioner,
            order,
        })
    }
}

/// As many as the five digits of a part's name can count.
const MOST_REDUCERS: usize = 100_000;

impl Side {
    fn new(side: &str, settings: &Settings) -> Result<Side> {
        let framing = |way: &str| {
            let name = format!("stream.{side}.{way}");
            let has_values = match settings.get(&name).unwrap_or("text") {
                protocol if protocol.eq_ignore_ascii_case("text") => true,
                protocol if protocol.eq_ignore_ascii_case("keyonlytext") => false,
                protocol => return Err(Error::java(&format!("-io or {name}"), protocol, "text or keyonlytext")),
            };
            let key_fields = settings.number(&format!("stream.num.{side}.output.key.fields"), 1)?.max(1);
            Ok(Framing { separator: settings.separator(&format!("{name}.field.separator")), key_fields, has_values })
        };
        let attempts = settings.number(&format!("mapreduce.{side}.maxattempts"), 4)?.max(1);
        Ok(Side { input: framing("input")?, output: framing("output")?, attempts })
    }
}
