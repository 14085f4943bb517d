//! Recognises a reply that came as a success, but whose body says that the call failed.
//!
//! It stands in for an `ok_when` that the tool does not have. A read returns records, which may
//! well have an `error` or a `status` of their own, so far less counts against it than against a
//! write.

use reach_shared::{json, text};
use serde_json::Value;

/// The fields in which services wrap the reply itself.
const WRAPPERS: [&str; 4] = ["data", "result", "response", "body"];

/// The fields that only describe an error, and so are no sign of a record.
const DETAILS: [&str; 6] = ["code", "status", "message", "msg", "detail", "requestid"];

/// How the words begin with which a status says that something went wrong.
const FAILURES: [&str; 4] = ["err", "fail", "unsuccess", "invalid"];

/// The same for a refusal. For a tool whose name has such a word, that is the aim of the call.
const REFUSALS: [&str; 5] = ["declin", "reject", "refus", "denied", "deny"];

/// Whether the result of a read says that the read itself failed.
pub(super) fn of_read(result: &Value) -> bool {
    let Value::Object(fields) = result else {
        return false;
    };
    let mut has_error = false;
    let mut has_record = false;
    for (key, value) in fields {
        let key = plain(key);
        if denies_success(&key, value) {
            return true;
        }
        if reports_error(&key, value) {
            has_error = true;
        } else if !value.is_null() && !DETAILS.contains(&key.as_str()) {
            has_record = true;
        }
    }
    has_error && !has_record
}

/// Whether the result of a write to `tool` with these `args` says that it failed.
pub(super) fn of_write(result: &Value, tool: &str, args: &Value) -> bool {
    let fields = match result {
        Value::Object(fields) => fields,
        Value::Array(items) => return matches!(&items[..], [only] if of_write(only, tool, args)),
        Value::String(text) => return opens_with_failure(text),
        Value::Bool(succeeded) => return !succeeded,
        Value::Null | Value::Number(_) => return false,
    };
    let message = fields.get("msg").or(fields.get("message"));
    fields.iter().any(|(name, value)| {
        let key = plain(name);
        if denies_success(&key, value) || reports_error(&key, value) {
            return true;
        }
        if value.is_object() {
            let is_wrapper = fields.len() == 1 || WRAPPERS.contains(&key.as_str());
            return is_wrapper && of_write(value, tool, args);
        }
        if is_echo(name, value, args) {
            return false;
        }
        match key.as_str() {
            "status" | "statuscode" | "state" | "result" | "resultcode" | "returncode"
            | "outcome" => is_bad_status(value, tool),
            "code" => {
                is_bad_status(value, tool) || message.is_some_and(|said| is_bad_code(value, said))
            }
            _ => false,
        }
    })
}

/// Whether a field only repeats an argument, as after a call that sets a status to "failed".
///
/// A number or a flag must have the argument's name too. A refund of 500 may well get the code 500.
fn is_echo(name: &str, value: &Value, args: &Value) -> bool {
    match value.as_str() {
        Some(word) if word.parse::<f64>().is_err() => json::leaves(args).any(|arg| arg == value),
        _ => args.get(name) == Some(value),
    }
}

/// A name in lower case and without separators, so that `err_code` and `errCode` are one.
fn plain(name: &str) -> String {
    let letters = name.chars().filter(char::is_ascii_alphanumeric);
    letters.map(|letter| letter.to_ascii_lowercase()).collect()
}

fn denies_success(key: &str, value: &Value) -> bool {
    match key {
        "success" | "ok" | "succeeded" | "successful" | "issuccess" => {
            value == false || value == 0 || value == "false"
        }
        "errcode" | "errno" => says_something(value),
        _ => false,
    }
}

fn reports_error(key: &str, value: &Value) -> bool {
    let is_for_errors = matches!(
        key,
        "error" | "errors" | "err" | "iserror" | "errorcode" | "errormessage" | "usererrors"
    );
    is_for_errors && says_something(value)
}

/// Whether a field for errors holds anything but one of the ways to say that there is none.
fn says_something(value: &Value) -> bool {
    const NO_ERROR: [&str; 6] = ["", "0", "false", "none", "ok", "success"];
    json::leaves(value).any(|leaf| !NO_ERROR.contains(&json::text(leaf).to_lowercase().as_str()))
}

fn is_bad_status(status: &Value, tool: &str) -> bool {
    let text = json::text(status).to_lowercase();
    if let Ok(http_status) = text.parse::<u16>() {
        return (400..600).contains(&http_status);
    }
    let Some(word) = status.as_str().filter(|word| !word.contains(' ')) else {
        return status == false || opens_with_failure(&text);
    };
    has_any(word, &FAILURES) || (has_any(word, &REFUSALS) && !has_any(tool, &REFUSALS))
}

/// Whether any word of a name has one of these beginnings.
fn has_any(name: &str, beginnings: &[&str]) -> bool {
    let begins_so = |word: &String| beginnings.iter().any(|start| word.starts_with(start));
    text::words_of_name(name).iter().any(begins_so)
}

/// Services that answer with a `code` and a message use 0, 1 or an HTTP status for success.
///
/// Digits in a text may also be a voucher's, so then the message must speak of a failure too.
fn is_bad_code(code: &Value, message: &Value) -> bool {
    let Ok(number) = json::text(code).parse::<i64>() else {
        return false;
    };
    let message = json::text(message);
    let speaks_of_failure = has_any(&message, &FAILURES) || message.contains("失败");
    !matches!(number, 0 | 1 | 200..300) && (code.is_number() || speaks_of_failure)
}

fn opens_with_failure(text: &str) -> bool {
    let first_word = text.trim_start().split([' ', ':', '.', '!', '\n']).next();
    ["error", "failed", "failure", "fail"]
        .iter()
        .any(|word| first_word.is_some_and(|first| first.eq_ignore_ascii_case(word)))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_body_can_say_that_its_call_failed() {
        // The columns say whether it counts against a write, and against a read.
        let cases = [
            (json!({"success": false, "id": 1}), true, true),
            (json!({"OK": false}), true, true),
            (json!({"errcode": 40001, "errmsg": "No."}), true, true),
            (json!({"error": "Card declined.", "code": 7}), true, true),
            (
                json!({"data": null, "errors": [{"message": "No."}]}),
                true,
                true,
            ),
            (json!({"id": "A-1", "error": "Card declined."}), true, false),
            (json!({"id": "A-1", "status": "failed"}), true, false),
            (json!({"status": "CARD_DECLINED"}), true, false),
            (json!({"status": "PaymentFailed"}), true, false),
            (
                json!({"code": "40004", "msg": "Business Failed"}),
                true,
                false,
            ),
            (
                json!({"code": "123456", "message": "Voucher made."}),
                false,
                false,
            ),
            (json!({"status": 500}), true, false),
            (json!({"code": 99991, "msg": "No."}), true, false),
            (
                json!({"data": {"refund": {"userErrors": ["No."]}}}),
                true,
                false,
            ),
            (json!([{"success": false}]), true, false),
            (json!("Error: no such order"), true, false),
            (
                json!({"success": true, "error": null, "errors": []}),
                false,
                false,
            ),
            (json!({"errcode": 0, "errmsg": "ok"}), false, false),
            (json!({"code": 200, "message": "Done."}), false, false),
            (json!({"code": 4711, "status": "cancelled"}), false, false),
            (
                json!({"id": 1, "payment": {"status": "failed"}}),
                false,
                false,
            ),
            (json!({"result": "Refunded without errors."}), false, false),
            (json!("Errors were corrected."), false, false),
            (json!(null), false, false),
        ];
        for (body, write, read) in cases {
            assert_eq!(of_write(&body, "refund", &json!({})), write, "write {body}");
            assert_eq!(of_read(&body), read, "read {body}");
        }
    }

    #[test]
    fn a_status_that_the_call_asked_for_is_no_failure() {
        let failed = json!({"status": "failed"});
        assert!(!of_write(&failed, "set_status", &json!({"to": "failed"})));
        let rejected = json!({"status": "rejected"});
        assert!(!of_write(&rejected, "reject_claim", &json!({})));
        let gone = json!({"status": 410});
        assert!(!of_write(&gone, "set_page", &gone));
    }

    #[test]
    fn an_error_counts_although_some_other_argument_has_its_value() {
        let args = json!({"amount": 500, "fee": "503", "notify": false});
        for body in [
            json!({"status": 500}),
            json!({"code": 500, "msg": "internal error"}),
            json!({"code": "503"}),
            json!({"result": false}),
        ] {
            assert!(of_write(&body, "refund", &args), "{body}");
        }
    }
}
