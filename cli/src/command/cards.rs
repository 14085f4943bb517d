use std::io;
use std::path::Path;

use agent_reach::{Card, CardFilter, CardStatus, Journal, NewCard, Topology};
use console::style;
use serde_json::{Map, Value, json};

use crate::args::{CardList, Cards};
use crate::exit::{self, Failure, Result};
use crate::{input, output};

pub(super) async fn cards(
    journal: &Journal,
    topology: &Topology,
    command: Cards,
    as_json: bool,
) -> Result {
    let card = match command {
        Cards::List(CardList { status, worker }) => {
            let mut filter = CardFilter::default();
            (filter.status, filter.worker) = (status, worker);
            let cards = journal.cards(filter).await?;
            match as_json {
                true => output::json(&cards)?,
                false if cards.is_empty() => output::line("No cards.")?,
                false => cards.iter().try_for_each(show)?,
            }
            return Ok(exit::OK);
        }
        Cards::Export => {
            journal
                .cards(Default::default())
                .await?
                .iter()
                .try_for_each(output::json)?;
            return Ok(exit::OK);
        }
        Cards::Import { file } => {
            let new = read(&file, topology)?;
            let (given, added) = (new.len(), add(journal, new).await?.1);
            match as_json {
                true => output::json(&json!({"added": added, "merged": given - added}))?,
                false => output::line(format_args!(
                    "{added} added, {} merged into cards that say the same.",
                    given - added
                ))?,
            }
            return Ok(exit::OK);
        }
        Cards::Add {
            scene,
            rule,
            counterexample,
            title,
            worker,
            verified,
        } => {
            let mut card = NewCard::new(scene, rule, counterexample);
            (card.title, card.worker) = (title.unwrap_or_default(), worker);
            card.status = if verified {
                CardStatus::Verified
            } else {
                CardStatus::Candidate
            };
            let (mut cards, added) = add(journal, vec![card]).await?;
            if added == 0 {
                output::note("A card says the same already, so the two were merged.");
            }
            cards.remove(0)
        }
        Cards::Verify { id } => journal.verify_card(id).await?,
        Cards::Retire { id } => journal.retire_card(id).await?,
        Cards::Share { id } => journal.share_card(id).await?,
    };
    if as_json {
        output::json(&card)
    } else {
        show(&card)
    }?;
    Ok(exit::OK)
}

/// Also says how many are new.
async fn add(journal: &Journal, cards: Vec<NewCard>) -> Result<(Vec<Card>, usize)> {
    let newest = journal
        .cards(Default::default())
        .await?
        .last()
        .map_or(0, |card| card.id);
    let cards = journal.add_cards(cards).await?;
    let new: std::collections::BTreeSet<_> = cards
        .iter()
        .map(|card| card.id)
        .filter(|id| *id > newest)
        .collect();
    Ok((cards, new.len()))
}

/// A card as `export` writes it, or with `verified` as in `[[cards]]`.
fn card(mut fields: Map<String, Value>) -> std::result::Result<NewCard, String> {
    const OF_ITS_STORE: [&str; 5] = ["id", "conflicts", "use_count", "created_at", "updated_at"];
    if let Some(verified) = fields.get("verified").and_then(Value::as_bool) {
        fields.remove("verified");
        fields.entry("status").or_insert(json!(if verified {
            CardStatus::Verified
        } else {
            CardStatus::Candidate
        }));
    }
    let known = json!(NewCard::default());
    match fields
        .keys()
        .find(|key| known.get(key).is_none() && !OF_ITS_STORE.contains(&key.as_str()))
    {
        Some(key) => Err(format!(
            "a card has no `{key}`; `reach cards export` shows its keys"
        )),
        None => serde_json::from_value(fields.into()).map_err(|error| error.to_string()),
    }
}

/// JSON Lines, or one JSON array.
fn read(path: &Path, topology: &Topology) -> Result<Vec<NewCard>> {
    let text = input::text(path)?;
    let (place, cards) = match text.trim_start().starts_with('[') {
        true => (
            "card",
            serde_json::from_str::<Vec<_>>(&text)
                .map(|cards| (1..).zip(cards).collect())
                .map_err(|error| (error.line(), error.to_string())),
        ),
        false => (
            "line",
            input::json_lines(
                &text,
                r#"{"scene": "…", "rule": "…", "counterexample": "…"}"#,
            ),
        ),
    };
    let checked = |(number, fields)| {
        let card = card(fields).and_then(|card| {
            topology
                .check_card(&card)
                .map(|()| card)
                .map_err(|error| error.to_string())
        });
        card.map_err(|error| {
            Failure::wrong_input(format!("{}, {place} {number}: {error}", path.display()))
        })
    };
    cards
        .map_err(input::at_line(path))?
        .into_iter()
        .map(checked)
        .collect()
}

fn show(card: &Card) -> io::Result<()> {
    let status = match card.status {
        CardStatus::Verified => style(card.status).green(),
        CardStatus::Candidate => style(card.status).yellow(),
        _ => style(card.status).dim(),
    };
    let holder = card
        .worker
        .as_deref()
        .filter(|_| !card.shared)
        .unwrap_or("all workers");
    let title = style(output::one_line(&card.title)).bold();
    output::line(format_args!(
        "{} {title}  {status}, for {holder}, uses: {}",
        card.id, card.use_count
    ))?;
    output::field(
        "scenes",
        &Vec::from_iter([&card.scene].into_iter().chain(&card.scenes).cloned()).join("; "),
    )?;
    output::field("rule", &card.rule)?;
    output::field("not when", &card.counterexample)?;
    output::field("from", card.source_run.as_deref().unwrap_or(""))?;
    output::field(
        "conflict",
        &Vec::from_iter(card.conflicts.iter().map(|id| format!("card {id}"))).join(", "),
    )?;
    if card.needs_review && card.status != CardStatus::Retired {
        output::field(
            "review",
            &format!(
                "It may hold a customer's data or an outsider's words. If it does not: reach cards verify {}",
                card.id
            ),
        )?;
    }
    output::line("")
}
