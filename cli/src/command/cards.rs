//! `reach cards`: lists, adds, edits, reviews, imports and exports the lessons that workers use.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;

use agent_reach::{Card, CardEdit, CardFilter, CardStatus, Journal, NewCard, Topology};
use console::style;
use serde_json::{Map, Value, json};

use crate::args::{CardChanges, CardFields, CardList, Cards};
use crate::exit::{self, Failure, Result};
use crate::input::{self, LineError, Numbered, Parsed};
use crate::output::{self, field};

/// An exported card has these keys too. They belong to its store, so an import ignores them.
const STORE_KEYS: [&str; 6] = [
    "id",
    "conflicts",
    "use_count",
    "applied_count",
    "created_at",
    "updated_at",
];
const SAMPLE_LINE: &str = r#"{"scene": "…", "rule": "…", "counterexample": "…"}"#;

type Fields = Map<String, Value>;

pub(super) async fn cards(
    journal: &Journal,
    topology: &Topology,
    command: Cards,
    as_json: bool,
) -> Result {
    let print = |card: Card| output::json_or(as_json, &card, show);
    match command {
        Cards::List(args) => list(journal, args, as_json).await?,
        Cards::Export => output::json_lines(&journal.cards(CardFilter::default()).await?)?,
        Cards::Import { file } => import(journal, read_file(&file, topology)?, as_json).await?,
        Cards::Add(fields) => print(add_one(journal, fields).await?)?,
        Cards::Edit(changes) => print(edit(journal, changes).await?)?,
        Cards::Verify { id } => print(journal.verify_card(id).await?)?,
        Cards::Retire { id } => print(journal.retire_card(id).await?)?,
        Cards::Share { id } => print(journal.share_card(id).await?)?,
    }
    Ok(exit::OK)
}

async fn list(journal: &Journal, args: CardList, as_json: bool) -> Result<()> {
    let mut filter = CardFilter::default();
    filter.status = args.status;
    filter.worker = args.worker;
    let cards = journal.cards(filter).await?;
    Ok(output::list(as_json, &cards, "No cards.", show)?)
}

async fn import(journal: &Journal, cards: Vec<NewCard>, as_json: bool) -> Result<()> {
    let given = cards.len();
    let added = add(journal, cards).await?.new_count;
    let merged = given - added;
    if as_json {
        output::json(&json!({"added": added, "merged": merged}))?;
    } else {
        output::line(format!(
            "{added} added, {merged} merged into cards that say the same."
        ))?;
    }
    Ok(())
}

async fn add_one(journal: &Journal, fields: CardFields) -> Result<Card> {
    let mut card = NewCard::new(fields.scene, fields.rule, fields.counterexample);
    card.title = fields.title.unwrap_or_default();
    card.worker = fields.worker;
    card.status = initial_status(fields.verified);
    let mut added = add(journal, vec![card]).await?;
    if added.new_count == 0 {
        output::note("A card says the same already, so the two were merged.");
    }
    Ok(added.cards.remove(0))
}

async fn edit(journal: &Journal, changes: CardChanges) -> Result<Card> {
    let mut edit = CardEdit::default();
    edit.title = changes.title;
    edit.scene = changes.scene;
    edit.rule = changes.rule;
    edit.counterexample = changes.counterexample;
    Ok(journal.edit_card(changes.id, edit).await?)
}

fn initial_status(is_verified: bool) -> CardStatus {
    if is_verified {
        CardStatus::Verified
    } else {
        CardStatus::Candidate
    }
}

/// What became of the cards that were added.
struct Added {
    /// There is one for each card given: that card, or the one that it was merged into.
    cards: Vec<Card>,
    /// How many cards the store has gained.
    new_count: usize,
}

async fn add(journal: &Journal, cards: Vec<NewCard>) -> Result<Added> {
    // Ids only grow, so a card is new if its id is above every id from before.
    let before = journal.cards(CardFilter::default()).await?;
    let highest_id = before.last().map_or(0, |card| card.id);
    let cards = journal.add_cards(cards).await?;
    let ids: BTreeSet<i64> = cards.iter().map(|card| card.id).collect();
    let new_count = ids.into_iter().filter(|id| *id > highest_id).count();
    Ok(Added { cards, new_count })
}

/// Reads and checks the cards of a file, which is JSON Lines or one JSON array.
fn read_file(path: &Path, topology: &Topology) -> Result<Vec<NewCard>> {
    let text = input::text(path)?;
    let is_array = text.trim_start().starts_with('[');
    let objects = if is_array {
        json_array(&text)
    } else {
        input::json_lines(&text, SAMPLE_LINE)
    };
    let unit = if is_array { "card" } else { "line" };

    let mut cards = Vec::new();
    for Numbered { number, value } in objects.map_err(|error| error.in_file(path))? {
        let card = parse_card(value, topology).map_err(|cause| {
            Failure::wrong_input(format!("{}, {unit} {number}: {cause}", path.display()))
        })?;
        cards.push(card);
    }
    Ok(cards)
}

fn json_array(text: &str) -> Parsed<Vec<Numbered<Fields>>> {
    let objects: Vec<Fields> =
        serde_json::from_str(text).map_err(|error| LineError::new(error.line(), error))?;
    let numbered = (1..)
        .zip(objects)
        .map(|(number, value)| Numbered { number, value });
    Ok(numbered.collect())
}

/// Takes a card as `export` writes it, or with `verified` as a topology's `[[cards]]` has it.
fn parse_card(mut fields: Fields, topology: &Topology) -> std::result::Result<NewCard, String> {
    if let Some(is_verified) = fields.get("verified").and_then(Value::as_bool) {
        fields.remove("verified");
        fields
            .entry("status")
            .or_insert(json!(initial_status(is_verified)));
    }
    let known = json!(NewCard::default());
    for key in fields.keys() {
        if known.get(key).is_none() && !STORE_KEYS.contains(&key.as_str()) {
            return Err(format!(
                "a card has no `{key}`; `reach cards export` shows its keys"
            ));
        }
    }
    let card = serde_json::from_value(fields.into()).map_err(|error| error.to_string())?;
    topology
        .check_card(&card)
        .map_err(|error| error.to_string())?;
    Ok(card)
}

fn show(card: &Card) -> io::Result<()> {
    let id = card.id;
    let title = style(output::one_line(&card.title)).bold();
    let status = match card.status {
        CardStatus::Verified => style(card.status).green(),
        CardStatus::Candidate => style(card.status).yellow(),
        _ => style(card.status).dim(),
    };
    let holder = match &card.worker {
        Some(worker) if !card.shared => worker,
        _ => "all workers",
    };
    output::line(format!(
        "{id} {title}  {status}, for {holder}, shown: {}, applied: {}",
        card.use_count, card.applied_count
    ))?;

    let mut scenes = vec![card.scene.as_str()];
    scenes.extend(card.scenes.iter().map(String::as_str));
    field("scenes", &scenes.join("; "))?;
    field("rule", &card.rule)?;
    field("not when", &card.counterexample)?;
    field("from", card.source_run.as_deref().unwrap_or(""))?;
    let conflicts: Vec<String> = card
        .conflicts
        .iter()
        .map(|id| format!("card {id}"))
        .collect();
    field("conflict", &conflicts.join(", "))?;
    if card.needs_review && card.status != CardStatus::Retired {
        let advice = format!(
            "It may hold a customer's data or an outsider's words. If it does not: reach cards \
             verify {id}"
        );
        field("review", &advice)?;
    }
    output::line("")
}
