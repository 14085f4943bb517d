//! Gives templates [decimal](super::decimal) arithmetic.
//!
//! These are the filters that [`template_operators`](super::template_operators) puts in the place
//! of Jinja's operators, and those that replace its `sum`, `round` and `format`.

use bigdecimal::RoundingMode;
use minijinja::value::{Kwargs, Rest, ValueOrKwargs};
use minijinja::{Environment, Error, ErrorKind, State, Value, context, filters};

use crate::topology::expression::decimal::{Number, Operation};

/// The filter that stands for an operator: `a * b` is `a|reach_apply('*', b)`.
pub(super) const APPLY: &str = "reach_apply";

/// The filter on each side of `<` and its like, without which a long number would order as a text.
pub(super) const AS_FLOAT: &str = "reach_as_float";

pub(super) fn declare(environment: &mut Environment<'_>) {
    environment.add_filter(APPLY, apply);
    environment.add_filter(AS_FLOAT, as_float);
    environment.add_filter("sum", sum);
    environment.add_filter("round", round);
    environment.add_filter("format", format);
}

fn apply(a: Value, operator: &str, b: Value) -> Result<Value, Error> {
    let operation = match operator {
        "+" => Some(Operation::Add),
        "-" => Some(Operation::Subtract),
        "*" => Some(Operation::Multiply),
        "/" => Some(Operation::Divide),
        "//" => Some(Operation::FloorDivide),
        "%" => Some(Operation::Modulo),
        _ => None,
    };
    if let (Some(operation), Some(a), Some(b)) = (operation, number(&a), number(&b)) {
        return to_jinja(a.apply(operation, &b));
    }
    // Anything else, such as joining two lists, is left to Jinja's own operator.
    let source = format!("a {operator} b");
    let environment = Environment::empty();
    let expression = environment.compile_expression(&source)?;
    expression.eval(context! { a, b })
}

fn as_float(value: Value) -> Value {
    if let Some(Number::Long(digits)) = number(&value)
        && let Ok(float) = digits.parse::<f64>()
    {
        return float.into();
    }
    value
}

fn sum(
    items: Value,
    attribute: Option<&str>,
    start: Option<Value>,
    named: Kwargs,
) -> Result<Value, Error> {
    let attribute = attribute.or(named.get("attribute")?);
    let mut total = start.or(named.get("start")?).unwrap_or(Value::from(0));
    named.assert_all_used()?;
    // Jinja takes what is missing for nothing, and would tell a customer too small a sum.
    if items.is_undefined() {
        return Err(ErrorKind::UndefinedError.into());
    }
    for mut item in items.try_iter()? {
        for name in attribute.into_iter().flat_map(|path| path.split('.')) {
            item = match name.parse() {
                Ok(index) => item.get_item_by_index(index)?,
                Err(_) => item.get_attr(name)?,
            };
        }
        total = apply(total, "+", item)?;
    }
    Ok(total)
}

/// Rounds as a rule does. Jinja would round the binary float, and make 2.67 of 2.675.
fn round(
    value: Value,
    places: Option<i64>,
    method: Option<&str>,
    named: Kwargs,
) -> Result<Value, Error> {
    let places = places.or(named.get("precision")?).unwrap_or(0);
    let mode = match method.or(named.get("method")?) {
        None | Some("common") => RoundingMode::HalfUp,
        Some("ceil") => RoundingMode::Ceiling,
        Some("floor") => RoundingMode::Floor,
        Some(_) => return Err(invalid("the method must be common, ceil or floor".into())),
    };
    named.assert_all_used()?;
    match number(&value) {
        Some(number) => to_jinja(number.round(places, mode)),
        None => Err(invalid(format!("cannot round a {}", value.kind()))),
    }
}

/// Lets `%.2f` take a long number, such as an average from a database.
fn format(state: &mut State, pattern: &Value, args: Rest<ValueOrKwargs>) -> Result<Value, Error> {
    let values = args.into_values();
    let as_given = values.iter().cloned().map(ValueOrKwargs::from);
    filters::format(state, pattern, Rest(as_given.collect())).or_else(|_| {
        let has_point = |value: &Value| value.as_str().is_some_and(|text| text.contains('.'));
        let as_floats = values
            .into_iter()
            .map(|value| {
                if has_point(&value) {
                    as_float(value)
                } else {
                    value
                }
            })
            .map(ValueOrKwargs::from);
        filters::format(state, pattern, Rest(as_floats.collect()))
    })
}

fn number(value: &Value) -> Option<Number> {
    if value.is_integer() {
        i128::try_from(value.clone()).ok().map(Number::Whole)
    } else if value.is_number() {
        f64::try_from(value.clone()).ok().map(Number::Float)
    } else {
        Number::of_text(value.as_str()?)
    }
}

fn to_jinja(result: Result<Number, String>) -> Result<Value, Error> {
    Ok(match result.map_err(invalid)? {
        Number::Whole(whole) => i64::try_from(whole).map_or(whole.into(), Value::from),
        Number::Float(float) => float.into(),
        Number::Long(digits) => digits.into(),
    })
}

fn invalid(cause: String) -> Error {
    Error::new(ErrorKind::InvalidOperation, cause)
}
