//! Puts a message into the plain text that a service carries.

use std::fmt::Write;

use agent_reach::channel::{Choice, Message};

/// One of a question's two buttons.
pub(super) struct Button<'a> {
    pub label: &'a str,
    /// What the service sends back when it is pressed.
    pub value: String,
}

/// A message's text, and a line for each of its sources that has an address.
pub(super) fn with_links(message: &Message) -> String {
    let mut links = String::new();
    for source in &message.sources {
        if let Some(url) = &source.url
            && !message.text.contains(url)
        {
            let _ = write!(links, "\n{}: {url}", source.title);
        }
    }
    // A question stays last, next to its buttons.
    if links.is_empty() || message.confirm.is_some() {
        return message.text.clone();
    }
    format!("{}\n{links}", message.text)
}

/// A message's buttons. There are none unless it asks to confirm.
pub(super) fn buttons(message: &Message) -> Vec<Button<'_>> {
    let Some(confirm) = &message.confirm else {
        return Vec::new();
    };
    let mut buttons = Vec::new();
    for (label, is_yes) in [(&confirm.yes, true), (&confirm.no, false)] {
        let choice = Choice {
            message: message.seq,
            is_yes,
        };
        buttons.push(Button {
            label,
            value: choice.to_string(),
        });
    }
    buttons
}

/// Cuts a text into pieces of at most `most` units, where `width` says how many a character takes.
/// A cut comes after a line, a sentence or a word, if one ends in the second half of the piece.
pub(super) fn pieces(text: &str, most: usize, width: fn(char) -> usize) -> Vec<&str> {
    let mut pieces = Vec::new();
    let mut rest = text.trim();
    while !rest.is_empty() {
        let (piece, after) = rest.split_at(first_cut(rest, most, width));
        pieces.push(piece.trim_end());
        rest = after.trim_start();
    }
    pieces
}

fn first_cut(text: &str, most: usize, width: fn(char) -> usize) -> usize {
    let mut used = 0;
    let too_far = text.char_indices().find(|(_, c)| {
        used += width(*c);
        used > most
    });
    let Some((limit, _)) = too_far else {
        return text.len();
    };
    for ending in ["\n", "。", ". ", " "] {
        if let Some(start) = text[..limit].rfind(ending)
            && start >= limit / 2
        {
            return start + ending.len();
        }
    }
    limit
}
