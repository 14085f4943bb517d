//! The values that the rules of one place have worked out, in the form in which CEL reads them.
//!
//! A name whose value could not be worked out is kept with its failure, and CEL is told that there
//! is no such name. So the failure counts only where a rule really needs the value, and not behind
//! an `&&` or a `? :` that guards it.

use std::collections::HashMap;
use std::sync::Arc;

use cel::common::types::{
    CelBool, CelDouble, CelInt, CelList, CelMap, CelMapKey, CelNull, CelString, CelUInt,
};
use cel::common::value::{CowVal, Val};
use cel::context::VariableResolver;
use serde_json::{Number, Value};

/// Why a rule has no value.
#[derive(Debug, Clone)]
pub(super) struct Failure {
    /// It quotes the rule, and may quote a value.
    pub message: String,
    /// It quotes neither.
    pub cause: String,
}

/// Variables and definitions by name. Several rules read the same ones, and some are large.
#[derive(Debug, Clone, Default)]
pub struct Known(HashMap<String, Result<Arc<dyn Val>, Failure>>);

impl Known {
    pub(super) fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    pub(super) fn add(&mut self, name: &str, value: Result<Box<dyn Val>, Failure>) {
        self.0.insert(name.into(), value.map(Arc::from));
    }

    /// Why a name has no value, if working it out has failed.
    pub(super) fn failure_of(&self, name: &str) -> Option<&Failure> {
        self.0.get(name)?.as_ref().err()
    }
}

impl VariableResolver for Known {
    fn resolve<'b>(&'b self, name: &str) -> Option<CowVal<'b, 'b>> {
        let value: &dyn Val = &**self.0.get(name)?.as_ref().ok()?;
        Some(CowVal::Borrowed(value))
    }
}

/// Converts JSON for CEL. The crate's own conversion would copy each level once more.
pub(super) fn from_json(value: Value) -> Box<dyn Val> {
    match value {
        Value::Null => Box::new(CelNull),
        Value::Bool(flag) => Box::new(CelBool::from(flag)),
        Value::Number(number) => from_number(&number),
        Value::String(text) => Box::new(CelString::from(text)),
        Value::Array(items) => {
            let items: Vec<Box<dyn Val>> = items.into_iter().map(from_json).collect();
            Box::new(CelList::from(items))
        }
        Value::Object(fields) => {
            let mut map = HashMap::with_capacity(fields.len());
            for (key, field) in fields {
                map.insert(CelMapKey::from(key), from_json(field));
            }
            Box::new(CelMap::from(map))
        }
    }
}

/// A whole number is signed wherever it fits. CEL's own are, and its functions expect that.
fn from_number(number: &Number) -> Box<dyn Val> {
    if let Some(signed) = number.as_i64() {
        Box::new(CelInt::from(signed))
    } else if let Some(unsigned) = number.as_u64() {
        Box::new(CelUInt::from(unsigned))
    } else {
        Box::new(CelDouble::from(number.as_f64().unwrap_or(f64::NAN)))
    }
}
