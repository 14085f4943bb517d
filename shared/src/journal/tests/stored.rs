//! The stored form of events. Stores hold these very bytes, so no line here may ever change.

use std::collections::BTreeSet;

use crate::journal::event::Payload;

/// Every type of event, each with all its fields and with only those that cannot be left out.
const STORED: &str = include_str!("stored.jsonl");

/// The type of a stored event, which is its only key.
fn type_of(json: &str) -> &str {
    json.split('"').nth(1).unwrap()
}

pub(super) fn payloads() -> Vec<Payload> {
    let parse = |line| serde_json::from_str(line).unwrap();
    STORED.lines().map(parse).collect()
}

#[test]
fn a_stored_event_is_written_back_byte_for_byte() {
    for (line, payload) in STORED.lines().zip(payloads()) {
        assert_eq!(serde_json::to_string(&payload).unwrap(), line);
    }
}

#[test]
fn the_fixture_has_every_type_of_event() {
    // serde lists all variants, each in backticks, when it meets one that it does not know.
    let error = serde_json::from_str::<Payload>(r#"{"?":{}}"#).unwrap_err();
    let error = error.to_string();
    let (_, list) = error.split_once("expected one of").unwrap();
    let variants: BTreeSet<&str> = list.split('`').skip(1).step_by(2).collect();
    assert_eq!(variants, STORED.lines().map(type_of).collect());
}
