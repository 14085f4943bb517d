//! The check that every bound argument is used.
//!
//! Whoever binds `customer_id` counts on the backend to keep the call to that customer. A request
//! that leaves it out would act for anyone.

use crate::topology::fault::Faults;
use crate::topology::keys::backend::Backend;
use crate::topology::keys::file::File;
use crate::topology::keys::tool::Tool;
use crate::topology::sites;

/// Refuses each bound argument that is neither sent nor read by one of the tool's rules.
pub(super) fn check(tool: &Tool, file: &File, faults: &mut Faults<'_>) {
    let backend = tool.backend();
    for name in tool.bound_arguments() {
        if is_sent(name, backend) || is_read_by_rule(name, tool, file) {
            continue;
        }
        let key = backend.key();
        let fix = match backend {
            Backend::Http(_) => {
                format!("put `{{{name}}}` in its `body` or `url`, or do not bind it")
            }
            Backend::Sql(_) => format!("use `:{name}` in its `query`, or do not bind it"),
            Backend::Command(_) => format!("put `{{{name}}}` among its words, or do not bind it"),
            Backend::Email(_) | Backend::Chat(_) => {
                format!("use `args.{name}` in one of its templates, or do not bind it")
            }
            Backend::Export(_) | Backend::Knowledge(_) | Backend::Mcp(_) | Backend::Rust => {
                "do not bind it".into()
            }
        };
        let message = format!("`{name}` is bound, but `{key}` leaves it out");
        faults.add(&["bind", name], message, fix);
    }
}

fn is_sent(name: &str, backend: Backend<'_>) -> bool {
    let mentions = backend.mentions();
    if mentions.iter().any(|mention| mention.argument == name) {
        return true;
    }
    match backend {
        Backend::Http(http) => {
            let Some(layout) = &http.layout else {
                return http.body.is_none();
            };
            let is_parameter = layout.parameters.iter().any(|one| one.argument == name);
            let whole_body = layout.body.as_ref().and_then(|body| body.argument.as_ref());
            is_parameter || (http.body.is_none() && whole_body.is_none_or(|body| body == name))
        }
        // A program that takes no argument as a word is one that reads them all from its input.
        Backend::Command(_) => mentions.is_empty(),
        Backend::Email(_) | Backend::Chat(_) => {
            let parts = backend.message_parts().into_iter();
            let mut templates = parts.filter_map(|(_, template)| template);
            templates.any(|template| template.reads().whole.contains("args"))
        }
        Backend::Sql(_) | Backend::Export(_) | Backend::Knowledge(_) => false,
        Backend::Mcp(_) | Backend::Rust => true,
    }
}

fn is_read_by_rule(name: &str, tool: &Tool, file: &File) -> bool {
    sites::of_tool(tool).iter().any(|site| {
        let reads = site.reads.through(&file.define);
        reads.fields_of("args").any(|field| field == name)
    })
}
