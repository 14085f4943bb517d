//! `reach init`: writes the sample shop, which is part of the binary. It overwrites nothing.

use std::path::{Path, PathBuf};
use std::{fs, io};

use agent_reach::Topology;
use serde_json::json;

use crate::exit::{self, Failure, Result};
use crate::output;

const TOPOLOGY: &str = include_str!("../../../agents.toml");
const SHOP_SQL: &str = include_str!("../../../shop/shop.sql");

/// One file of the sample.
struct SampleFile {
    path: PathBuf,
    text: String,
}

impl SampleFile {
    /// Whether writing it would replace something of the user's. What an earlier `init` wrote
    /// beside the topology may stay, as long as it is unchanged.
    fn is_in_the_way(&self, config: &Path) -> bool {
        if self.path == config {
            self.path.exists()
        } else {
            fs::read(&self.path).is_ok_and(|bytes| bytes != self.text.as_bytes())
        }
    }

    fn write(&self) -> io::Result<()> {
        if let Some(folder) = self.path.parent() {
            fs::create_dir_all(folder)?;
        }
        fs::write(&self.path, &self.text)
    }
}

pub(super) fn init(config: &Path, as_json: bool) -> Result {
    let files = sample_files(config);
    if let Some(file) = files.iter().find(|file| file.is_in_the_way(config)) {
        return Err(Failure::wrong_input(format!(
            "{} exists already, so nothing was written; move it, or use another folder",
            file.path.display()
        )));
    }

    let mut written = Vec::new();
    for file in &files {
        let path = file.path.display().to_string();
        file.write()
            .map_err(|error| Failure::new(format!("cannot write {path}: {error}")))?;
        written.push(path);
    }
    if as_json {
        output::json(&json!({"written": written}))?;
    } else {
        show_next_steps(config, &written)?;
    }
    Ok(exit::OK)
}

/// The topology, its schema for editors, and the script that makes the shop's database.
fn sample_files(config: &Path) -> [SampleFile; 3] {
    let folder = config.parent().unwrap_or(Path::new(""));
    [
        SampleFile {
            path: config.to_owned(),
            text: TOPOLOGY.to_owned(),
        },
        SampleFile {
            path: folder.join("agents.schema.json"),
            text: format!("{:#}\n", Topology::json_schema()),
        },
        SampleFile {
            path: folder.join("shop").join("shop.sql"),
            text: SHOP_SQL.to_owned(),
        },
    ]
}

fn show_next_steps(config: &Path, written: &[String]) -> io::Result<()> {
    let flag = if config == Path::new("agents.toml") {
        String::new()
    } else {
        format!(" -c {}", config.display())
    };
    output::line(format!("Wrote {}. Try:\n", written.join(", ")))?;
    output::line(format!(
        "  reach{flag} run \"Where is order A-1001?\" --context customer_id=c-1\n"
    ))?;
    output::line(
        "The first run downloads the local model (3.4 GB). The top of the topology says how to use \
         a hosted one.",
    )
}
