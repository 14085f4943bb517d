//! The JSON answers of a run's workers, as the program's own types.

use serde::de::DeserializeOwned;

use super::run::Outcome;
use super::status::Status;

/// Each says what stood in the way.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum OutputError {
    /// The run has this status, and is not done.
    #[error("the run is `{0}`, and so has no output")]
    NotDone(Status),
    /// No such task has answered in JSON: its worker has no `output`, it was skipped, it declined,
    /// or a person answered in its place.
    #[error("no such task has given an output")]
    Missing,
    /// These stages or workers have all answered in JSON.
    #[error("{0:?} have each given an output; name one with `output_of`")]
    Several(Vec<String>),
    /// The JSON is not of that type, for this reason.
    #[error("the output is not of that type: {0}")]
    Mismatch(String),
}

impl Outcome {
    /// The answer of the run's one worker that has an `output`, once the run is done.
    ///
    /// It is the model's word. What was really changed is in [`Outcome::actions`].
    pub fn output<T: DeserializeOwned>(&self) -> Result<T, OutputError> {
        if self.status != Status::Done {
            return Err(OutputError::NotDone(self.status));
        }
        let names: Vec<String> = self.outputs.keys().cloned().collect();
        match &names[..] {
            [] => Err(OutputError::Missing),
            [only] => self.output_of(only),
            _ => Err(OutputError::Several(names)),
        }
    }

    /// The latest such answer of the stage or worker with this name, however the run went on. A
    /// stage with `for_each` gives a list of those of its tasks that have answered.
    pub fn output_of<T: DeserializeOwned>(&self, name: &str) -> Result<T, OutputError> {
        let output = self.outputs.get(name).ok_or(OutputError::Missing)?;
        T::deserialize(output).map_err(|error| OutputError::Mismatch(error.to_string()))
    }
}
