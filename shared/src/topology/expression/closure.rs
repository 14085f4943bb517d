//! The body of a rule that a program has written in Rust.
//!
//! Such a rule is an entry of `[define]`, so every place that takes a rule takes it by its name. An
//! error or a panic is a rule that cannot be evaluated, and each place has its safe reading of that.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use serde_json::Value;

use crate::time::Millis;
use crate::topology::secret::Redactor;
use crate::{json, panic_message};

/// What a closure is given of the place where it is evaluated.
pub struct Scope<'a> {
    /// Gives the variable of this name, if it exists here.
    pub variable: &'a dyn Fn(&str) -> Option<Value>,
    /// The moment that the variable `now` stands for.
    pub now: Millis,
}

/// A rule's function, with JSON in place of its own types.
pub type Function = dyn Fn(Scope<'_>) -> Result<Value, String> + Send + Sync;

/// A function that stands for a rule.
#[derive(Clone)]
pub(super) struct Closure {
    pub function: Arc<Function>,
    /// Its errors go into the journal, and a program may know the topology's secrets.
    pub redactor: Redactor,
}

impl Closure {
    pub(super) fn call(&self, name: &str, scope: Scope<'_>) -> Result<Value, String> {
        let mut cause = match catch_unwind(AssertUnwindSafe(|| (self.function)(scope))) {
            Ok(Ok(value)) if json::too_deep(&value) => "its value nests too deeply".to_owned(),
            Ok(Ok(value)) => return Ok(value),
            Ok(Err(cause)) => cause,
            Err(panic) => {
                // Nobody has worded a panic for a model to read, so only the log gets its text.
                let mut message = panic_message(&*panic).to_owned();
                self.redactor.text(&mut message);
                tracing::error!(rule = name, panic = message, "a rule has panicked");
                "it panicked".to_owned()
            }
        };
        self.redactor.text(&mut cause);
        Err(cause)
    }
}

impl fmt::Debug for Closure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Closure").finish_non_exhaustive()
    }
}
