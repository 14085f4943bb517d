//! Tests that keep the manual true: its snippets load, its commands exist and its links resolve.

use std::path::PathBuf;

use agent_reach::eval::{Canned, Case};
use agent_reach::{Request, Topology};
use serde_json::Value;

use crate::support::*;

/// The secrets that the manual leaves to its reader, who sets these variables.
const READERS_SECRETS: &[(&str, &str)] = &[
    ("${SHOP_KEY}", "the-key-of-the-shop"),
    ("${DESK_KEY}", "the-key-of-the-desk"),
    ("${VISITOR_SECRET}", "a-secret-that-signs-for-the-channel"),
    ("${CHATWOOT_TOKEN}", "the-token-of-the-bot"),
    ("${CHATWOOT_SECRET}", "the-secret-of-the-bot"),
    ("${TELEGRAM_TOKEN}", "7:the-token-of-the-bot"),
    ("${WECOM_SECRET}", "the-secret-of-the-app"),
    ("${WECOM_TOKEN}", "the-token"),
    (
        "${WECOM_AES_KEY}",
        "0123456789012345678901234567890123456789012",
    ),
    ("${HOOK_SECRET}", "whsec_MDEyMzQ1Njc4OTAxMjM0NTY3ODkwMTIz"),
];

/// The path and the text of each Markdown file at the repository's root and under `docs/`.
fn pages() -> Vec<(PathBuf, String)> {
    pages_in(&["", "docs", "docs/tutorial", "docs/how-to"])
}

/// The pages whose snippets each stand alone. The others build on earlier steps, and
/// `.ci/tutorials` follows them.
fn pages_of_snippets() -> Vec<(PathBuf, String)> {
    let mut pages = pages_in(&["", "docs"]);
    pages.retain(|(path, _)| !path.ends_with("production.md"));
    pages
}

fn pages_in(folders: &[&str]) -> Vec<(PathBuf, String)> {
    let files = folders
        .iter()
        .flat_map(|folder| std::fs::read_dir(in_repository(folder)).unwrap());
    let paths = files
        .map(|file| file.unwrap().path())
        .filter(|path| path.extension().is_some_and(|end| end == "md"));
    paths
        .map(|path| (path.clone(), std::fs::read_to_string(path).unwrap()))
        .collect()
}

/// The language and the text of each fenced block of a page.
fn blocks(page: &str) -> impl Iterator<Item = (&str, &str)> {
    page.split("```")
        .skip(1)
        .step_by(2)
        .map(|block| block.split_once('\n').unwrap())
}

#[test]
fn the_reference_names_every_key() {
    let schema = Topology::json_schema();
    let page = ["agents-toml", "channels", "tools", "service"]
        .map(|page| std::fs::read_to_string(in_repository(&format!("docs/{page}.md"))).unwrap())
        .concat();
    let tables = schema["definitions"]
        .as_object()
        .unwrap()
        .values()
        .filter_map(|table| table["properties"].as_object());
    for key in tables.flat_map(|table| table.keys()) {
        assert!(
            page.contains(&format!("{key}`")) || page.contains(&format!("{key} = ")),
            "`{key}` is not documented"
        );
    }
}

#[test]
fn every_topology_and_case_loads() {
    let load = |source: &str| {
        // A snippet may leave out the model and the worker that every topology needs.
        let mut whole = source.to_owned();
        for (variable, secret) in READERS_SECRETS {
            whole = whole.replace(variable, secret);
        }
        // The folder of articles must exist.
        whole = whole.replace("paths = [\"help\"]", "paths = [\"../../shop/help\"]");
        if !source.contains("[models.") {
            whole += "[models.default]\nprovider = 'custom'\n";
        }
        if !source.contains("[workers.") {
            whole += "[workers.desk]\n";
        }
        Topology::parse(&whole, in_repository("tests/peers/agents.toml"))
            .unwrap_or_else(|error| panic!("{error}"))
    };
    let mut loaded = 0;
    for (language, block) in pages_of_snippets()
        .iter()
        .flat_map(|(_, page)| blocks(page))
    {
        match language {
            "toml" => loaded += load(block).workers().len(),
            "json" => {
                for line in block.lines() {
                    let case: Value = line.parse().unwrap();
                    let text = case["input"].as_str().or(case["customer"].as_str());
                    let expect = case["expect"].as_str().unwrap();
                    Case::new(&load(""), Request::new(text.unwrap()), expect).unwrap();
                    if case["canned"].is_array() {
                        serde_json::from_value::<Vec<Canned>>(case["canned"].clone()).unwrap();
                    }
                }
            }
            // `tests/shop.rs` applies these to the sample.
            "diff" => {}
            // These are doctests of `reach-server`.
            "rust" => {}
            // The site of the widget's tests is made of these.
            "html" | "js" => {}
            other => assert!(
                ["sh", "text"].contains(&other),
                "nothing checks a `{other}` block"
            ),
        }
    }
    assert!(loaded > 10);
}

#[test]
fn no_snippet_gives_a_key_or_a_signing_secret() {
    let mut refused = 0;
    for (language, block) in pages_of_snippets()
        .iter()
        .flat_map(|(_, page)| blocks(page))
    {
        if language == "toml" && (block.contains("role = ") || block.contains("[notify.")) {
            let error = Topology::parse(block, "agents.toml").unwrap_err();
            assert_has(error.to_string(), &["is not set", "a secret of your own"]);
            refused += 1;
        }
    }
    assert!(refused >= 2);
}

#[tokio::test]
async fn every_command_has_the_flags_that_it_is_shown_with() {
    let world = World::on_sqlite().await;
    let mut commands = std::collections::BTreeSet::new();
    for (_, page) in pages() {
        let shell = blocks(&page)
            .filter(|(language, _)| *language == "sh")
            .flat_map(|(_, block)| block.lines());
        let shown = page.split('`').chain(shell);
        let shown = shown.filter_map(|text| {
            text.strip_prefix("reach ")
                .or(text.strip_prefix("cargo run --release -- "))
        });
        commands.extend(shown.map(str::to_owned));
    }
    assert!(commands.len() > 20);
    for command in commands
        .iter()
        .filter(|command| !command.starts_with("help"))
    {
        let words: Vec<_> = command.split([' ', '[', ']']).collect();
        let names = words
            .iter()
            .copied()
            .take_while(|word| word.bytes().all(|byte| byte.is_ascii_lowercase()));
        let mut args: Vec<_> = names.filter(|name| !name.is_empty()).collect();
        args.push("--help");
        let help = world.reach(&args).await;
        assert_eq!(help.code, Some(0), "{command}: {}", help.err);
        let flags: Vec<_> = words
            .into_iter()
            .filter(|word| word.starts_with("--"))
            .collect();
        assert_has(help.out, &flags);
    }
}

#[test]
fn every_link_leads_somewhere() {
    let anchor = |heading: &str| {
        let kept = heading
            .trim_start_matches('#')
            .trim()
            .chars()
            .filter(|c| c.is_alphanumeric() || " -_".contains(*c));
        kept.collect::<String>().to_lowercase().replace(' ', "-")
    };
    for (path, page) in pages() {
        let links = page
            .split("](")
            .skip(1)
            .map(|rest| rest.split(')').next().unwrap());
        for link in links.filter(|link| !link.starts_with("https://")) {
            let (file, part) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() {
                path.clone()
            } else {
                path.with_file_name(file)
            };
            let text = String::from_utf8_lossy(&std::fs::read(target).expect(link)).into_owned();
            assert!(
                part.is_empty()
                    || text
                        .lines()
                        .any(|line| line.starts_with('#') && anchor(line) == part),
                "{link}"
            );
        }
    }
}

#[test]
fn every_source_file_that_a_page_names_exists() {
    let mut named = 0;
    for (path, page) in pages() {
        for code in page.split('`') {
            let is_a_path = code.contains("/src/") || code.starts_with("tests/");
            if is_a_path && code.ends_with(".rs") && !code.contains("NAME") {
                assert!(in_repository(code).exists(), "{path:?} names {code}");
                named += 1;
            }
        }
    }
    assert!(named > 40);
}

#[test]
fn the_chinese_readme_has_the_figures_links_and_sections_of_the_english_one() {
    let [english, chinese] = ["README.md", "README.zh.md"]
        .map(|name| std::fs::read_to_string(in_repository(name)).unwrap());
    let figures = |page: &str| {
        let runs = page.split(|c: char| !c.is_ascii_digit());
        let mut figures: Vec<_> = runs.filter(|run| !run.is_empty()).collect();
        figures.sort_unstable();
        figures.join(" ")
    };
    // A link to the other language, or to a picture in it, differs only by `.zh`.
    let links = |page: &str| -> Vec<String> {
        let rests = page.split("](").skip(1);
        rests
            .map(|rest| rest.split(')').next().unwrap().replace(".zh.", "."))
            .collect()
    };
    let outline = |page: &str| -> String {
        let marks = page.lines().filter_map(|line| line.chars().next());
        marks.filter(|mark| "#|-".contains(*mark)).collect()
    };
    assert_eq!(figures(&chinese), figures(&english));
    assert_eq!(links(&chinese), links(&english));
    assert_eq!(outline(&chinese), outline(&english));
}
