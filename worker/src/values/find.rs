//! Goes through a text, and reports each value in it.

use super::cursor::{Cursor, Folded, is_letter};
use super::value::{Mention, Value};
use super::{calendar, id, link, number, numeral, spelled};

/// Calls `found` with each value of a text, in order.
pub(super) fn find(text: &str, found: &mut dyn FnMut(Mention)) {
    let mut finder = Finder {
        found,
        list_number: 0,
    };
    let mut next = 0;
    for place in link::places(text) {
        finder.read_prose(&text[next..place.start]);
        next = place.end;
        (finder.found)(mention_of_link(&text[place]));
    }
    finder.read_prose(&text[next..]);
}

/// A link bears out its host and the ids in it, such as a tracking number, and no other figure.
fn mention_of_link(text: &str) -> Mention {
    let address = link::address(text);
    let shorter = link::shorter_forms(&address).map(|form| Value::Link(form.into()));
    let mut parts = Vec::from(shorter);
    for piece in address.split(['/', '?', '=', '&', '#']).skip(1) {
        parts.push(Value::Id(piece.replace(['-', '_'], "").to_lowercase()));
    }
    Mention {
        text: text.into(),
        readings: vec![Value::Link(address)],
        parts,
    }
}

struct Finder<'a> {
    found: &'a mut dyn FnMut(Mention),
    /// The number of the latest item of a numbered list, or 0 before the first.
    list_number: u32,
}

impl Finder<'_> {
    /// Reads a text that has no links.
    fn read_prose(&mut self, text: &str) {
        let folded = Folded::of(text);
        let mut cursor = folded.start();
        while let Some(c) = cursor.peek() {
            if c.is_ascii_digit() {
                self.read_digits(&mut cursor);
            } else if is_letter(c) {
                self.read_word(&mut cursor);
            } else if numeral::is_numeral(c) {
                self.read_numerals(&mut cursor);
            } else {
                cursor.eat(c);
            }
        }
    }

    fn read_digits(&mut self, cursor: &mut Cursor<'_>) {
        let start = *cursor;
        let in_the_calendar = calendar::date(cursor).or_else(|| calendar::time(cursor));
        let mention = if let Some(readings) = in_the_calendar {
            readings.into()
        } else if let Some(number) = cursor.attempt(|ahead| self.list_item(ahead)) {
            self.list_number = number;
            Mention::default()
        } else if let Some(readings) = cursor.attempt(id::read) {
            readings.into()
        } else {
            number::read(cursor)
        };
        self.report(mention, start, cursor);
    }

    fn read_word(&mut self, cursor: &mut Cursor<'_>) {
        let start = *cursor;
        let date = cursor.attempt(calendar::month_first);
        if let Some(readings) = date.or_else(|| cursor.attempt(id::read)) {
            self.report(readings.into(), start, cursor);
        } else if let Some(mentions) = cursor.attempt(spelled::words_before_a_unit) {
            mentions.into_iter().for_each(&mut *self.found);
            cursor.close();
        } else {
            cursor.word();
        }
    }

    fn read_numerals(&mut self, cursor: &mut Cursor<'_>) {
        let start = *cursor;
        let readings = calendar::date(cursor)
            .or_else(|| calendar::time(cursor))
            .or_else(|| cursor.attempt(spelled::numerals));
        match readings {
            Some(readings) => self.report(readings.into(), start, cursor),
            None => {
                numeral::read(cursor);
            }
        }
    }

    fn report(&mut self, mut mention: Mention, start: Cursor<'_>, cursor: &mut Cursor<'_>) {
        cursor.close();
        if !mention.readings.is_empty() {
            mention.text = cursor.since(start).into();
            (self.found)(mention);
        }
    }

    /// Reads the number of a list's item. It must be 1 or follow the last, so that a sum which
    /// happens to begin a line is still a sum.
    fn list_item(&self, cursor: &mut Cursor<'_>) -> Option<u32> {
        let lead = cursor.before().trim_end_matches([' ', '\t', '#', '>', '|']);
        let begins_the_text = lead.is_empty() && cursor.before() == cursor.behind();
        let begins_a_line = begins_the_text || lead.ends_with('\n');
        let number = cursor.digits().parse().ok()?;
        if number != 1 && number != self.list_number + 1 {
            return None;
        }
        let is_marked = if cursor.eat('.') {
            let has_an_item = cursor
                .peek()
                .is_some_and(|c| c != '\n' && !c.is_ascii_digit());
            has_an_item && (begins_a_line || lead.ends_with(':') || number > 1)
        } else if cursor.eat_any(")]、") {
            begins_a_line || lead.ends_with(['(', '[', ':', ';', ',', '。']) || number > 1
        } else {
            begins_a_line && cursor.rest().starts_with(" |")
        };
        is_marked.then_some(number)
    }
}
