//! `reach init`: writes the sample shop, which is part of the binary. It overwrites nothing.

use std::path::{Path, PathBuf};
use std::{fs, io};

use agent_reach::Topology;
use include_dir::{Dir, include_dir};
use serde_json::json;

use crate::exit::{self, Failure, Result};
use crate::output;
use crate::presets::ModelChoice;

const TOPOLOGY: &str = include_str!("../../../agents.toml");
const SHOP_SQL: &str = include_str!("../../../shop/shop.sql");
static ARTICLES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/shop/help");

/// One file of the sample.
struct SampleFile {
    path: PathBuf,
    content: Vec<u8>,
}

impl SampleFile {
    /// Whether writing it would replace something of the user's. What an earlier `init` wrote
    /// beside the topology may stay, as long as it is unchanged.
    fn is_in_the_way(&self, config: &Path) -> bool {
        if self.path == config {
            self.path.exists()
        } else {
            fs::read(&self.path).is_ok_and(|bytes| bytes != self.content)
        }
    }

    fn write(&self) -> io::Result<()> {
        if let Some(folder) = self.path.parent() {
            fs::create_dir_all(folder)?;
        }
        fs::write(&self.path, &self.content)
    }
}

pub(super) fn init(
    config: &Path,
    provider: Option<&str>,
    model: Option<&str>,
    as_json: bool,
) -> Result {
    let choice = match provider {
        Some(provider) => Some(ModelChoice::new(provider, model).map_err(Failure::wrong_input)?),
        None => None,
    };
    let topology = match &choice {
        Some(choice) => sample_for(choice),
        None => TOPOLOGY.to_owned(),
    };
    let files = sample_files(config, topology);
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
        let variables = choice.as_ref().map(ModelChoice::variables);
        output::json(&json!({"written": written, "variables": variables.unwrap_or_default()}))?;
    } else {
        show_next_steps(config, &written, choice.as_ref())?;
    }
    Ok(exit::OK)
}

/// The sample with other keys under `[models.default]`, which end at the first blank line.
fn sample_for(choice: &ModelChoice) -> String {
    let mut topology = String::new();
    let mut is_in_the_table = false;
    for line in TOPOLOGY.lines() {
        if is_in_the_table && !line.is_empty() {
            continue;
        }
        topology += line;
        topology.push('\n');
        is_in_the_table = line == "[models.default]";
        if is_in_the_table {
            topology += &choice.keys();
        }
    }
    topology
}

/// The topology, its schema for editors, the script that makes the shop's database, and the
/// shop's help articles.
fn sample_files(config: &Path, topology: String) -> Vec<SampleFile> {
    let folder = config.parent().unwrap_or(Path::new(""));
    let mut files = vec![
        SampleFile {
            path: config.to_owned(),
            content: topology.into(),
        },
        SampleFile {
            path: folder.join("agents.schema.json"),
            content: format!("{:#}\n", Topology::json_schema()).into(),
        },
        SampleFile {
            path: folder.join("shop").join("shop.sql"),
            content: SHOP_SQL.into(),
        },
    ];
    for article in ARTICLES.files() {
        files.push(SampleFile {
            path: articles_folder(config).join(article.path()),
            content: article.contents().into(),
        });
    }
    files
}

fn articles_folder(config: &Path) -> PathBuf {
    config.with_file_name("shop").join("help")
}

fn show_next_steps(
    config: &Path,
    written: &[String],
    choice: Option<&ModelChoice>,
) -> io::Result<()> {
    let flag = if config == Path::new("agents.toml") {
        String::new()
    } else {
        format!(" -c {}", config.display())
    };
    let articles = articles_folder(config);
    let mut named = written.to_vec();
    named.retain(|path| !Path::new(path).starts_with(&articles));
    output::line(format!(
        "Wrote {} and the articles in {}. Try:\n",
        named.join(", "),
        articles.display()
    ))?;
    let served = choice.filter(|choice| !choice.is_local());
    if let Some(choice) = served {
        for line in choice.preparations() {
            output::line(format!("  {line}"))?;
        }
        output::line(format!("  reach{flag} check --live"))?;
    }
    output::line(format!(
        "  reach{flag} run \"Where is order A-1001?\" --context customer_id=c-1\n"
    ))?;
    if served.is_some() {
        return output::line("To use another model, change `model` under [models.default].");
    }
    output::line(
        "The first run downloads the local model (6.2 GB). For a hosted one or Ollama, use \
         `reach init --provider NAME`.",
    )
}
