//! The sources that an analysis adds to those of `grounding`: its calculations, and the dates in the
//! rows of its own queries.

use std::collections::BTreeSet;

use bigdecimal::{BigDecimal, RoundingMode, Zero};
use chrono::NaiveDate;
use reach_shared::journal::state::{Call, RunState};
use reach_shared::topology::Untrusted;
use reach_shared::{json, text};
use serde_json::Value;

use super::grounding::Sources;
use crate::tool::calculate::{Calculation, to_json};
use crate::tool::{Builtin, Toolbox};
use crate::values::Claims;

/// A whole number up to this one needs no source in a calculation, as the days of a month do not.
const MOST_SMALL: u32 = 31;

/// An answer may round the result of a calculation to this many decimals, or to fewer.
const MOST_PLACES: i64 = 4;

/// The values of an answer that no source gives, as they were written.
pub(super) fn lacking(sources: &Sources<'_>, toolbox: &Toolbox, answer: &Value) -> Vec<String> {
    let mut lacking = sources.lacking(answer);
    if lacking.is_empty() {
        return lacking;
    }
    let mut given = dates_of_queries(sources, toolbox);
    let calls = sources.ledger.runs().flat_map(RunState::calls);
    for calculation in calls.filter_map(|(_, call)| calculation_of(call)) {
        let mut figures = calculation.figures.iter();
        if figures.all(|figure| is_grounded(figure, sources, &given)) {
            given.extend(roundings(&calculation.result));
        }
    }
    let borne_out = borne_out(answer, &given);
    lacking.retain(|value| !borne_out.contains(value));
    lacking
}

fn calculation_of(call: &Call) -> Option<Calculation> {
    if call.tool != Builtin::Calculate.name() || !call.succeeded() {
        return None;
    }
    Calculation::of(call.args()["expression"].as_str()?).ok()
}

/// `given` holds the results of the grounded calculations so far.
fn is_grounded(figure: &BigDecimal, sources: &Sources<'_>, given: &[Value]) -> bool {
    let is_small = figure.is_integer() && *figure <= MOST_SMALL;
    let (digits, _scale) = figure.normalized().into_bigint_and_exponent();
    if is_small || digits == 1.into() {
        return true;
    }
    let number = to_json(figure);
    if !borne_out(&number, given).is_empty() || sources.lacking(&number).is_empty() {
        return true;
    }
    // A source may give 0.15 as 15%.
    let percent = to_json(&(figure * BigDecimal::from(100)));
    *figure < 1 && sources.lacking(&format!("{percent}%").into()).is_empty()
}

/// A result, and what it comes to with fewer decimals. Rounding does not make it nothing.
fn roundings(result: &BigDecimal) -> Vec<Value> {
    let mut all = vec![to_json(result)];
    for places in 0..=MOST_PLACES {
        let rounded = result.with_scale_round(places, RoundingMode::HalfUp);
        if !rounded.is_zero() {
            all.push(to_json(&rounded));
        }
    }
    all
}

/// The values of an answer that any of `given` is, as they were written.
fn borne_out(answer: &Value, given: &[Value]) -> BTreeSet<String> {
    let claims = Claims::of(answer);
    let places = given.iter().flat_map(|value| claims.in_part(value));
    places
        .map(|place| claims.written(place).to_owned())
        .collect()
}

/// A value that a call was sent is otherwise no source when it comes back. But a query for the days
/// from some date on returns that very date, as a fact of its rows.
fn dates_of_queries(sources: &Sources<'_>, toolbox: &Toolbox) -> Vec<Value> {
    let mut dates = BTreeSet::new();
    for call in sources.ledger.results().filter(|call| call.succeeded()) {
        if let Some(tool) = toolbox.declared(&call.tool)
            && tool.policy.takes_queries()
            && let Some(result) = call.result()
            && result.untrusted == Untrusted::default()
            && !result.echo
        {
            for cell in json::leaves(&result.value.to_value()).filter_map(Value::as_str) {
                let start = text::head(cell, "2026-01-31".len()).replace('/', "-");
                dates.extend(start.parse::<NaiveDate>());
            }
        }
    }
    dates.iter().map(|date| date.to_string().into()).collect()
}
