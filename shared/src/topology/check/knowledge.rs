//! The checks on a tool that searches help articles.

use std::path::Path;

use crate::topology::fault::Faults;
use crate::topology::keys::knowledge::Knowledge;
use crate::topology::keys::tool::Tool;
use crate::topology::policy::Permission;

const MAX_TOP: usize = 50;

/// Checks a tool's `knowledge` table, which `faults` stands for.
pub(super) fn check(knowledge: &Knowledge, tool: &Tool, folder: &Path, faults: &mut Faults<'_>) {
    if tool.permission != Permission::Read {
        let fix = "set the tool's `permission` to \"read\"";
        faults.add(&[], "a search changes nothing", fix);
    }
    let fix = "name a folder of articles, relative to this file";
    if knowledge.paths.is_empty() {
        faults.add(&["paths"], "there is nothing to search", fix);
    }
    for (index, path) in knowledge.paths.iter().enumerate() {
        // An empty variable must not put all that is beside the topology before customers.
        if path.as_os_str().is_empty() || !folder.join(path).exists() {
            let message = format!("there is no folder or file `{}`", path.display());
            faults.element("paths", index).add(&[], message, fix);
        }
    }
    if !(1..=MAX_TOP).contains(&knowledge.top) {
        let fix = format!("write a number from 1 to {MAX_TOP}");
        faults.add(&["top"], "`top` is out of range", fix);
    }
    let thresholds = [
        ("min_match", knowledge.min_match),
        ("min_similarity", knowledge.min_similarity),
    ];
    for (key, value) in thresholds {
        if !(0.0..=1.0).contains(&value) {
            let message = format!("`{key}` is out of range");
            faults.add(&[key], message, "write a number from 0 to 1");
        }
    }
}
