//! Runs the user's commands: finds them, gives them a folder, feeds them, listens to them and stops them.

mod attempt;
mod child;
mod pipes;
mod program;
mod sys;
mod workspace;

pub(crate) use attempt::Attempt;
pub(crate) use child::Children;
pub(crate) use program::Program;
pub(crate) use workspace::Workspace;
