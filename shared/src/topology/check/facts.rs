//! The checks on a tool's `facts`, and on the rules that read them.

use crate::text::suggest;
use crate::topology::check::common::{check_call_arguments, require_tool};
use crate::topology::check::expressions::is_usable_name;
use crate::topology::fault::Faults;
use crate::topology::keys::fact::Fact;
use crate::topology::keys::file::File;
use crate::topology::keys::tool::Tool;
use crate::topology::sites::{self, Site};

pub(super) fn check(tool: &Tool, file: &File, faults: &mut Faults<'_>) {
    for (name, fact) in &tool.facts {
        check_fact(name, fact, file, &mut faults.under(&["facts", name]));
    }
    for site in sites::of_tool(tool) {
        check_names_read(&site, tool, file, &mut faults.under(&site.keys));
    }
}

fn check_fact(name: &str, fact: &Fact, file: &File, faults: &mut Faults<'_>) {
    if !is_usable_name(name) {
        let message = format!("`{name}` is not a name that a rule can use");
        faults.add(&[], message, "choose another, of letters, digits and `_`");
    }
    let call = &fact.call;
    let Some(read) = file.tools.get(call) else {
        return require_tool(call, file, &mut faults.under(&["call"]));
    };
    if !read.is_plain_read() {
        let message = format!("`{call}` writes, or may wait for a person, so it gives no fact");
        let fix =
            "name a tool with `permission = \"read\"` and no `confirm_when` or `approve_when`";
        faults.add(&["call"], message, fix);
    } else if !read.facts.is_empty() {
        let message = format!("`{call}` has `facts` of its own, so it gives none");
        faults.add(&["call"], message, "name a tool that has none");
    } else if read.takes_queries() {
        // A model could otherwise write its query by way of `args`, on a worker that may hold none.
        let message = format!("`{call}` runs any query, so it gives no fact");
        let fix = "name a tool with a `query` of your own in place of `tables`";
        faults.add(&["call"], message, fix);
    }
    check_call_arguments(call, &fact.args, file, faults);
}

/// Checks that each `facts.NAME` of a rule or template has been looked up by the time it is read.
fn check_names_read(site: &Site<'_>, tool: &Tool, file: &File, faults: &mut Faults<'_>) {
    let mut looked_up = tool.facts.len();
    if site.keys[0] == "facts" {
        looked_up = tool.facts.get_index_of(&site.keys[1]).unwrap_or(looked_up);
    }
    for name in site.reads.through(&file.define).fields_of("facts") {
        match tool.facts.get_index_of(name) {
            Some(position) if position < looked_up => {}
            Some(_) => {
                let message = format!("the fact `{name}` has not been looked up yet");
                faults.add(&[], message, "a fact may use only those above it");
            }
            None => {
                let similar = suggest(name, tool.facts.keys().map(String::as_str));
                let fix =
                    format!("{similar}\nto add it, write `facts.{name} = {{ call = \"…\" }}`");
                faults.add(&[], format!("this tool has no fact `{name}`"), fix);
            }
        }
    }
}
