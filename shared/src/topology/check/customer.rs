//! The checks that it is clear who the customer is.

use std::collections::BTreeSet;

use crate::customer::USUAL_KEY;
use crate::text::misspelt;
use crate::topology::context::ContextKeys;
use crate::topology::customer::{from_host, set_by_tools};
use crate::topology::fault::Faults;
use crate::topology::keys::file::File;

/// Reports a wrong `[customer]` table, or the lack of one where the keys cannot be inferred.
pub(super) fn check(file: &File, context_keys: &ContextKeys, faults: &mut Faults<'_>) {
    let Some(customer) = &file.customer else {
        return check_inferable(file, faults);
    };
    let mut used: BTreeSet<&str> = context_keys.keys().map(String::as_str).collect();
    used.extend(set_by_tools(file));
    check_declared(&customer.keys, &used, &mut faults.under(&["customer"]));
}

fn check_declared(keys: &[String], used: &BTreeSet<&str>, faults: &mut Faults<'_>) {
    if keys.is_empty() {
        let fix = format!("name at least one key of the context, such as \"{USUAL_KEY}\"");
        faults.add(&["keys"], "no key says who the customer is", fix);
    }
    // A declared key need not be used anywhere else, so only a near miss is suspect.
    let undeclared = used
        .iter()
        .copied()
        .filter(|name| !keys.iter().any(|key| key == name));
    for (index, key) in keys.iter().enumerate() {
        let faults = &mut faults.element("keys", index);
        if key.trim().is_empty() {
            faults.add(&[], "this key is blank", "name a key of the context");
        } else if let Some(bare) = key.strip_prefix("context.") {
            faults.add(
                &[],
                "this is a key, not a rule",
                format!("write \"{bare}\""),
            );
        } else if !used.contains(key.as_str())
            && let Some(meant) = misspelt(key, undeclared.clone())
        {
            let message = format!("nothing else uses the context's `{key}`");
            faults.add(&[], message, format!("did you mean `{meant}`?"));
        }
    }
}

/// Of two keys from the host, one may be the customer and the other a request's id. A guess would
/// either wipe the conversation at every turn or take two customers for one.
fn check_inferable(file: &File, faults: &mut Faults<'_>) {
    if file.define.values().any(|rule| rule.reads().is_opaque) {
        let message =
            "a rule in Rust does not show which keys of the context say who the customer is";
        let fix = format!("name them, as in `.customer([\"{USUAL_KEY}\"])` or under `[customer]`");
        return faults.add(&["customer"], message, fix);
    }
    let from_host = from_host(file);
    let Some((_, second_use)) = from_host.get_index(1) else {
        return;
    };
    let names: Vec<&str> = from_host.keys().map(String::as_str).collect();
    let message = format!(
        "it is not clear which of the context's `{}` say who the customer is",
        names.join("`, `")
    );
    // Too many keys only split a customer's history, while too few would join two customers'.
    let suggested = if names.contains(&USUAL_KEY) {
        vec![USUAL_KEY]
    } else {
        names
    };
    let fix = format!(
        "list the keys that together do, and none that changes from one request to the next:\n\
         [customer]\n\
         keys = {suggested:?}"
    );
    faults.add(second_use, message, fix);
}
