//! A case's `expect`: whether it holds, and if not, which part of it fails and why.

use reach_shared::text;
use reach_shared::topology::File;
use reach_shared::topology::rule::{EVERYWHERE, Rule, Variables};
use serde::{Deserialize, Serialize};

use super::clauses::{clauses, sides};

/// What `expect` reads besides the variables of every rule.
const OUTCOME_VARIABLES: [&str; 7] = [
    "status", "reason", "answer", "answers", "turns", "actions", "pending",
];
const VALUE_CHARS: usize = 300;

/// A part of `expect` that did not hold.
///
/// ```
/// # use agent_reach::example::customer;
/// use agent_reach::eval::{Case, Options};
/// use agent_reach::Topology;
///
/// # agent_reach::example::build("", async |builder| {
/// let topology = Topology::load("agents.toml")?;
/// let case = Case::new(&topology, customer("Refund A-1, 120"), "size(actions) == 1")?;
/// let report = builder.evaluate(&[case], Options::default(), |_| ()).await?;
/// let miss = &report.cases[0].misses[0];
/// assert_eq!(miss.unmet[0].part, "size(actions) == 1");
/// # Ok(()) });
/// ```
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Unmet {
    /// The part as it was written: all of `expect`, or what stands between two of its `&&`.
    pub part: String,
    /// What it found, such as `size(actions) is 0`, or why it could not be evaluated.
    pub found: Vec<String>,
}

/// The rule that a case must meet.
#[derive(Debug, Clone)]
pub(super) struct Expectation(Rule);

impl Expectation {
    pub(super) fn new(source: &str, file: &File) -> Result<Self, String> {
        let rule =
            Rule::try_from(source.to_owned()).map_err(|cause| format!("`expect` is {cause}"))?;
        let mut known = OUTCOME_VARIABLES.to_vec();
        known.extend(EVERYWHERE);
        known.extend(file.define.keys().map(String::as_str));
        for name in &rule.reads().variables {
            if !known.contains(&name.as_str()) {
                let fix = text::suggest(name, known);
                return Err(format!("`expect` has no variable `{name}`; {fix}"));
            }
        }
        Ok(Self(rule))
    }

    pub(super) fn holds(&self, variables: &dyn Variables) -> Result<bool, String> {
        self.0.holds(variables)
    }

    /// The parts that are false, or that cannot be evaluated.
    pub(super) fn unmet(&self, variables: &dyn Variables) -> Vec<Unmet> {
        let mut unmet = Vec::new();
        for part in clauses(self.0.source()) {
            let found = match Rule::try_from(part.to_owned()) {
                Ok(clause) => match clause.holds(variables) {
                    Ok(true) => continue,
                    Ok(false) => values_in(&clause, variables),
                    Err(cause) => vec![cause],
                },
                Err(cause) => vec![cause],
            };
            let part = part.to_owned();
            unmet.push(Unmet { part, found });
        }
        unmet
    }
}

/// The values of a comparison's two sides, or else of the variables that the clause reads.
fn values_in(clause: &Rule, variables: &dyn Variables) -> Vec<String> {
    let expressions = match sides(clause.source()) {
        Some(sides) => sides.to_vec(),
        None => clause
            .reads()
            .variables
            .iter()
            .map(String::as_str)
            .collect(),
    };
    let mut values = Vec::new();
    for expression in expressions {
        // A side that reads no variable shows its value itself.
        if let Ok(rule) = Rule::try_from(expression.to_owned())
            && !rule.reads().variables.is_empty()
            && let Ok(value) = rule.value(variables)
        {
            let value = value.to_string();
            let shown = text::head(&value, VALUE_CHARS);
            let rest = if shown.len() < value.len() { "…" } else { "" };
            values.push(format!("{expression} is {shown}{rest}"));
        }
    }
    values
}
