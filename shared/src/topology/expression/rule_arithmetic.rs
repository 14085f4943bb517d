//! Gives rules [decimal](super::decimal) arithmetic, with `round` and `sum`.
//!
//! CEL's own operators do not mix whole and decimal numbers, compute in binary, and drop the half
//! of `7 / 2`. So [`rewrite`] replaces them by calls of the functions that [`declare`] adds. On
//! anything but two numbers, such as texts, lists and times, those do what the operator does.

use std::cmp::Ordering;

use bigdecimal::RoundingMode;
use cel::ExecutionError;
use cel::common::ast::{Expr, LiteralValue, operators};
use cel::common::functions::Function;
use cel::common::types::{
    CelBool, CelDouble, CelInt, CelList, CelString, CelUInt, DYN_TYPE, INT_TYPE,
};
use cel::common::value::{CowVal, Val};

use crate::topology::expression::decimal::{Number, Operation};
use crate::topology::expression::syntax;

type Evaluated<'b, 'v> = Result<CowVal<'b, 'v>, ExecutionError>;

/// CEL's operators, each with the function that takes its place.
const REPLACEMENTS: [(&str, Function); 9] = [
    (operators::ADD, |args| apply(Operation::Add, &args)),
    (operators::SUBSTRACT, |args| {
        apply(Operation::Subtract, &args)
    }),
    (operators::MULTIPLY, |args| {
        apply(Operation::Multiply, &args)
    }),
    (operators::DIVIDE, |args| apply(Operation::Divide, &args)),
    (operators::MODULO, |args| apply(Operation::Remainder, &args)),
    (operators::LESS, |args| compare(Ordering::is_lt, &args)),
    (operators::LESS_EQUALS, |args| {
        compare(Ordering::is_le, &args)
    }),
    (operators::GREATER, |args| compare(Ordering::is_gt, &args)),
    (operators::GREATER_EQUALS, |args| {
        compare(Ordering::is_ge, &args)
    }),
];

/// CEL has these for floats only, but a result without a fraction is now a whole number.
const FLOAT_ROUNDINGS: [&str; 4] = ["math.ceil", "math.floor", "math.round", "math.trunc"];

/// Adds `round`, `sum`, and the functions that a rewritten rule calls.
pub(super) fn declare(functions: &mut cel::Env) {
    const IS_NEW: &str = "cel has no such function";
    let mut add = |name: &str, types: Vec<_>, function: Function| {
        let id = format!("{name}_decimal_{}", types.len());
        functions
            .add_overload(name, &id, types, function)
            .expect(IS_NEW);
    };
    for (operator, function) in REPLACEMENTS {
        add(&function_name(operator), vec![DYN_TYPE, DYN_TYPE], function);
    }
    for name in FLOAT_ROUNDINGS {
        add(name, vec![INT_TYPE], |mut args| Ok(args.remove(0)));
    }
    add("round", vec![DYN_TYPE], round);
    add("round", vec![DYN_TYPE, INT_TYPE], round);
    add("sum", vec![DYN_TYPE], sum);
    functions
        .add_member_overload("sum", "list_sum", DYN_TYPE, Vec::new(), sum)
        .expect(IS_NEW);
}

/// The name starts with `@`, so that no rule can spell it.
fn function_name(operator: &str) -> String {
    format!("@decimal{operator}")
}

/// Replaces the operators in an expression, those inside macros included.
pub(super) fn rewrite(expr: &mut Expr) {
    // `map` and `filter` add lists, which cel does quickly only if it finds its own operator there.
    let is_no_number =
        |side: &Expr| matches!(side, Expr::List(_) | Expr::Literal(LiteralValue::String(_)));
    if let Expr::Call(call) = expr
        && REPLACEMENTS.iter().any(|(name, _)| *name == call.func_name)
        && !call.args.iter().any(|side| is_no_number(&side.expr))
    {
        call.func_name = function_name(&call.func_name);
    }
    for part in syntax::parts_mut(expr) {
        rewrite(part);
    }
}

fn apply<'b, 'v>(operation: Operation, sides: &[CowVal<'b, 'v>]) -> Evaluated<'b, 'v> {
    let a = &*sides[0];
    let b = &*sides[1];
    if let (Some(a), Some(b)) = (number(a), number(b)) {
        return to_cel(a.apply(operation, &b));
    }
    let result = match operation {
        Operation::Add => a.as_adder().map(|a| a.add(b)),
        Operation::Subtract => a.as_subtractor().map(|a| a.sub(b)),
        _ => None,
    };
    match result {
        Some(result) => Ok(CowVal::Owned(result?.into_owned())),
        None => Err(wrong_types("arithmetic", sides)),
    }
}

fn compare<'b, 'v>(holds: fn(Ordering) -> bool, sides: &[CowVal<'b, 'v>]) -> Evaluated<'b, 'v> {
    let a = &*sides[0];
    let b = &*sides[1];
    // CEL orders its own numbers rightly. Only a long number, which is a text to it, needs help.
    let has_text = [a, b]
        .iter()
        .any(|side| side.downcast_ref::<CelString>().is_some());
    let ordering = if has_text && let (Some(a), Some(b)) = (number(a), number(b)) {
        a.compare(&b).ok()
    } else {
        a.as_comparer().and_then(|a| a.compare(b).ok())
    };
    match ordering {
        Some(ordering) if holds(ordering) => Ok(CowVal::Borrowed(&CelBool::TRUE)),
        Some(_) => Ok(CowVal::Borrowed(&CelBool::FALSE)),
        None => Err(wrong_types("comparison", sides)),
    }
}

/// `round(x)` and `round(x, places)`. A half goes away from zero, as it does on an invoice.
fn round<'b, 'v>(args: Vec<CowVal<'b, 'v>>) -> Evaluated<'b, 'v> {
    let value = number(&*args[0]).ok_or_else(|| wrong_types("round", &args))?;
    let places = args.get(1).and_then(|arg| arg.downcast_ref::<CelInt>());
    let places = places.map_or(0, |places| *places.inner());
    to_cel(value.round(places, RoundingMode::HalfUp))
}

/// `sum(list)` and `list.sum()`.
fn sum<'b, 'v>(args: Vec<CowVal<'b, 'v>>) -> Evaluated<'b, 'v> {
    let not_numbers = || ExecutionError::function_error("sum", "it takes a list of numbers");
    let list = args[0].downcast_ref::<CelList>().ok_or_else(not_numbers)?;
    let mut total = Ok(Number::Whole(0));
    for item in list.inner() {
        let item = number(&**item).ok_or_else(not_numbers)?;
        total = total.and_then(|total| total.apply(Operation::Add, &item));
    }
    to_cel(total)
}

fn number(value: &dyn Val) -> Option<Number> {
    if let Some(signed) = value.downcast_ref::<CelInt>() {
        return Some(Number::Whole((*signed.inner()).into()));
    }
    if let Some(unsigned) = value.downcast_ref::<CelUInt>() {
        return Some(Number::Whole((*unsigned.inner()).into()));
    }
    if let Some(float) = value.downcast_ref::<CelDouble>() {
        return Some(Number::Float(*float.inner()));
    }
    Number::of_text(value.downcast_ref::<CelString>()?.inner())
}

fn to_cel<'b, 'v>(result: Result<Number, String>) -> Evaluated<'b, 'v> {
    let number = result.map_err(|cause| ExecutionError::function_error("arithmetic", cause))?;
    Ok(match number {
        Number::Whole(whole) => match i64::try_from(whole) {
            Ok(signed) => CowVal::owned(CelInt::from(signed)),
            // A whole result that fits neither kind of 64 bits is a long number.
            Err(_) => CowVal::owned(CelUInt::from(whole as u64)),
        },
        Number::Float(float) => CowVal::owned(CelDouble::from(float)),
        Number::Long(digits) => CowVal::owned(CelString::from(digits)),
    })
}

fn wrong_types(function: &str, args: &[CowVal<'_, '_>]) -> ExecutionError {
    let types = args.iter().map(|arg| arg.get_type().name().to_owned());
    ExecutionError::no_such_overload(function, types.collect())
}
