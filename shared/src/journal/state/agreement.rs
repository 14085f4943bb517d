//! A yes to a draft, and how far it reaches.
//!
//! A draft may need several, one after the other, and can be edited in between. So each is kept
//! with the call as it stood when it was given.

use std::sync::Arc;

use serde_json::Value;

use crate::id::Seq;
use crate::journal::event::verdict::{Checked, Hold};
use crate::json;
use crate::topology::Approver;

/// Someone's yes to a draft.
#[derive(Debug, Clone)]
pub struct Agreement {
    /// Their name.
    pub by: String,
    /// Whether they are the customer or an operator.
    pub role: Approver,
    /// What they agreed to.
    pub draft: Checked,
    /// What they were asked.
    pub asked: Asked,
}

/// A draft as it was put to someone, before any edit of theirs.
#[derive(Debug, Clone)]
pub struct Asked {
    /// The event that opened its inbox item.
    pub item: Seq,
    /// Its arguments.
    pub args: Arc<Value>,
    /// Its terms.
    pub hold: Hold,
}

/// Whether two names under decisions are one person's, however each was typed.
pub fn is_same_person(name: &str, other: &str) -> bool {
    crate::text::fold(name.trim()) == crate::text::fold(other.trim())
}

/// Whether a yes to the arguments `agreed` is also one to `args`. It is if nothing differs, except
/// that a sum or a count may be lower.
pub fn covers(agreed: &Value, args: &Value) -> bool {
    let (Some(agreed), Some(args)) = (agreed.as_object(), args.as_object()) else {
        return false;
    };
    if agreed.len() != args.len() {
        return false;
    }
    args.iter().all(|(name, value)| match agreed.get(name) {
        Some(before) => json::same_ids(before, value) || is_lowered(name, before, value),
        None => false,
    })
}

/// Whether an argument's name says that it is an id.
pub fn names_an_id(name: &str) -> bool {
    name == "id" || name.ends_with("_id") || name.ends_with("Id")
}

/// A lower whole number may be another order, so it counts only under a name that says otherwise.
fn is_lowered(name: &str, before: &Value, after: &Value) -> bool {
    let (Some(old), Some(new)) = (quantity(before), quantity(after)) else {
        return false;
    };
    let has_decimals = before.is_string() || old.fract() != 0.0 || new.fract() != 0.0;
    let is_quantity = !names_an_id(name) && (has_decimals || names_a_quantity(name));
    is_quantity && 0.0 <= new && new <= old && old < EXACT_BELOW
}

fn names_a_quantity(name: &str) -> bool {
    const WORDS: [&str; 9] = [
        "amount", "sum", "total", "price", "fee", "cents", "quantity", "qty", "count",
    ];
    let words = crate::text::words_of_name(name);
    let has_a_word = words.iter().any(|word| WORDS.contains(&word.as_str()));
    has_a_word || name.ends_with("金额") || name.ends_with("数量")
}

/// From here on two whole numbers can be one float, and a number is no sum anyway.
const EXACT_BELOW: f64 = 1e15;

/// Text counts only with a decimal point, since digits alone may be an account or a postcode.
fn quantity(value: &Value) -> Option<f64> {
    match value {
        Value::Number(number) => number.as_f64(),
        Value::String(text) if text.contains('.') => text.parse().ok(),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_yes_covers_the_same_call_and_a_lower_sum_and_nothing_else() {
        let agreed = json!({"order_id": 42, "amount": 50, "fee": "2.50", "account": "123"});
        for (name, value, is_covered) in [
            ("amount", json!(50.0), true),
            ("amount", json!(49.99), true),
            ("fee", json!("1.00"), true),
            ("order_id", json!("42"), true),
            ("amount", json!(50.01), false),
            ("amount", json!(-5), false),
            ("amount", json!(null), false),
            ("fee", json!("10.00"), false),
            ("order_id", json!(41), false),
            ("account", json!("122"), false),
            ("note", json!("new"), false),
        ] {
            let mut args = agreed.clone();
            args[name] = value;
            assert_eq!(covers(&agreed, &args), is_covered, "{args}");
        }
        // A tool may take a missing sum to mean all of it.
        assert!(!covers(&json!({"id": 1, "amount": 5}), &json!({"id": 1})));
    }

    #[test]
    fn a_lower_whole_number_is_covered_only_under_the_name_of_a_quantity() {
        let is_covered = |name: &str| covers(&json!({name: 1042}), &json!({name: 1041}));
        for name in [
            "order",
            "order_number",
            "account",
            "orderID",
            "fee_id",
            "订单号",
        ] {
            assert!(!is_covered(name), "{name}");
        }
        for name in ["AMOUNT", "refundAmount", "total_usd", "qty", "退款金额"] {
            assert!(is_covered(name), "{name}");
        }
        assert!(covers(&json!({"value": 50}), &json!({"value": 39.5})));
    }
}
