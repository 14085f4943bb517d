use std::path::Path;

use agent_reach::Topology;
use serde_json::json;

use crate::exit::{self, Failure, Result};
use crate::output;

const TOPOLOGY: &str = include_str!("../../../agents.toml");
const SHOP: &str = include_str!("../../../shop/shop.sql");

pub(super) fn init(config: &Path, as_json: bool) -> Result {
    let folder = config.parent().unwrap_or(Path::new(""));
    let files = [
        (config.to_owned(), TOPOLOGY.to_owned()),
        (
            folder.join("agents.schema.json"),
            format!("{:#}\n", Topology::json_schema()),
        ),
        (folder.join("shop").join("shop.sql"), SHOP.to_owned()),
    ];
    // What an earlier `init` wrote beside the topology may stay, as long as it is unchanged.
    let in_the_way = |(path, text): &&(std::path::PathBuf, String)| {
        path.exists()
            && (path == config || std::fs::read(path).is_ok_and(|bytes| bytes != text.as_bytes()))
    };
    if let Some((path, _)) = files.iter().find(in_the_way) {
        return Err(Failure::wrong_input(format!(
            "{} exists already, so nothing was written; move it, or use another folder",
            path.display()
        )));
    }
    for (path, text) in &files {
        let written = std::fs::create_dir_all(path.parent().unwrap_or(folder))
            .and_then(|()| std::fs::write(path, text));
        written.map_err(|error| Failure {
            message: format!("cannot write {}: {error}", path.display()),
            code: exit::FAILED,
        })?;
    }
    let paths = files.map(|(path, _)| path.display().to_string());
    if as_json {
        output::json(&json!({"written": paths}))?;
    } else {
        let flag = if config == Path::new("agents.toml") {
            String::new()
        } else {
            format!(" -c {}", config.display())
        };
        output::line(format_args!("Wrote {}. Try:\n", paths.join(", ")))?;
        output::line(format_args!(
            "  reach{flag} run \"Where is order A-1001?\" --context customer_id=c-1\n"
        ))?;
        output::line(
            "The first run downloads the local model (3.4 GB). The top of the topology says how to use a hosted one.",
        )?;
    }
    Ok(exit::OK)
}
