//! `reach search`: shows what a tool finds in its help articles, with no model to answer.

use std::io;

use agent_reach::{Found, Topology};
use console::style;

use crate::args::Search;
use crate::exit::{self, Result};
use crate::{input, live, output};

pub(super) async fn search(topology: Topology, args: Search, as_json: bool) -> Result {
    // A file that cannot be read is reported before any time goes into indexing.
    let batch = args.batch.as_deref().map(input::text).transpose()?;
    let builder = live::runtime_builder(topology);
    let knowledge = builder.knowledge(&args.tool).await?;
    let Some(batch) = batch else {
        let found = knowledge.search(&args.query.unwrap_or_default()).await?;
        output::list(as_json, &found, "Nothing was found.", show)?;
        return Ok(exit::OK);
    };
    // An empty line gets an empty list, so that the lines of the two files stay side by side.
    for query in batch.lines() {
        output::json(&knowledge.search(query).await?)?;
    }
    Ok(exit::OK)
}

fn show(found: &Found) -> io::Result<()> {
    let title = style(output::one_line(&found.title)).bold();
    let source = style(output::one_line(&found.source)).dim();
    output::line(format!("{title}  {source}"))?;
    if let Some(url) = &found.url {
        output::line(output::one_line(url))?;
    }
    output::line(format!("{}\n", output::plain(&found.text)))
}
