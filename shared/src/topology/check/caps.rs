//! The checks on a tool's `caps` and `approvals`.

use crate::topology::fault::Faults;
use crate::topology::keys::cap::OverCap;
use crate::topology::keys::tool::Tool;
use crate::topology::policy::Permission;

pub(super) fn check(tool: &Tool, faults: &mut Faults<'_>) {
    if !tool.caps.is_empty() && tool.permission == Permission::Read {
        let fix = "remove them, or make this a write";
        faults.add(&["caps"], "`caps` count writes, and this tool reads", fix);
    }
    for (index, cap) in tool.caps.iter().enumerate() {
        let faults = &mut faults.element("caps", index);
        let is_taken = tool.caps[..index]
            .iter()
            .any(|other| other.name == cap.name);
        if is_taken || cap.name.trim().is_empty() {
            let message = "each cap of a tool needs a name of its own";
            faults.add(&["name"], message, "write one such as \"customer_day\"");
        }
        if cap.within.0.is_zero() {
            let fix = "give it a length, such as \"24h\"";
            faults.add(&["within"], "nothing adds up in no time", fix);
        }
    }

    let has_holding_cap = tool.caps.iter().any(|cap| cap.then == OverCap::Approve);
    if tool.approvals.is_some() && !tool.has_holding_rules() && !has_holding_cap {
        faults.add(
            &["approvals"],
            "`approvals` is for calls that are held, and nothing holds this tool's",
            "set `permission` to \"approval\", or add `approve_when`",
        );
    }
}
