//! A place in a text whose characters have been brought to one form.

/// The zeros of the scripts whose digits are read: full-width, Arabic, Persian, Devanagari, Bengali
/// and Thai. In each, the other nine digits follow the zero.
const ZEROS: [u32; 6] = [0xff10, 0x0660, 0x06f0, 0x0966, 0x09e6, 0x0e50];

/// How far the full-width forms lie from their ASCII characters.
const FULL_WIDTH_OFFSET: u32 = 0xfee0;

/// A text in ASCII digits and punctuation, once as it is and once in lower case. An offset in one
/// is the same place in the other.
pub(super) struct Folded {
    cased: String,
    lower: String,
}

impl Folded {
    /// Unicode's own compatibility form would make a number of `①`, and one number of `49，2`.
    pub(super) fn of(text: &str) -> Self {
        let mut cased = String::with_capacity(text.len());
        let mut follows_wide_digit = false;
        for c in text.chars() {
            match c {
                '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}' | '\u{ad}' => {}
                '，' if !follows_wide_digit => cased.push(c),
                _ => cased.push(plain(c)),
            }
            follows_wide_digit = ('０'..='９').contains(&c);
        }
        let lower = cased.chars().map(lower_of_the_same_length).collect();
        Self { cased, lower }
    }

    pub(super) fn start(&self) -> Cursor<'_> {
        Cursor {
            text: self,
            floor: 0,
            at: 0,
        }
    }
}

fn plain(c: char) -> char {
    match c {
        // Markdown's emphasis may stand between a number and its unit.
        '*' | '`' | '\u{a0}' | '\u{2009}' | '\u{202f}' | '\u{3000}' => ' ',
        _ if c.is_ascii() => c,
        '\u{2010}'..='\u{2013}' | '\u{2212}' => '-',
        '\u{2019}' => '\'',
        '！'..='～' => char::from_u32(c as u32 - FULL_WIDTH_OFFSET).unwrap_or(c),
        _ => {
            let mut distances = ZEROS
                .iter()
                .filter_map(|zero| (c as u32).checked_sub(*zero));
            let digit = distances.find_map(|distance| char::from_digit(distance, 10));
            digit.unwrap_or(c)
        }
    }
}

fn lower_of_the_same_length(c: char) -> char {
    let lower = c.to_lowercase().next().unwrap_or(c);
    if lower.len_utf8() == c.len_utf8() {
        lower
    } else {
        c
    }
}

/// Whether a character is a letter of a script that puts spaces between its words.
pub(super) fn is_letter(c: char) -> bool {
    c < '\u{2000}' && c.is_alphabetic()
}

/// A place in a folded text. To look ahead, move a copy.
#[derive(Clone, Copy)]
pub(super) struct Cursor<'a> {
    text: &'a Folded,
    /// Where the last value ended, so that the `€` of one number is not read again for the next.
    floor: usize,
    at: usize,
}

impl<'a> Cursor<'a> {
    /// What lies ahead, in lower case.
    pub(super) fn rest(self) -> &'a str {
        &self.text.lower[self.at..]
    }

    /// What lies between the last value and here, in lower case.
    pub(super) fn before(self) -> &'a str {
        &self.text.lower[self.floor..self.at]
    }

    /// All that lies behind, in lower case.
    pub(super) fn behind(self) -> &'a str {
        &self.text.lower[..self.at]
    }

    /// The text from an earlier place to this one, in its own case.
    pub(super) fn since(self, start: Self) -> &'a str {
        &self.text.cased[start.at..self.at]
    }

    pub(super) fn peek(self) -> Option<char> {
        self.rest().chars().next()
    }

    pub(super) fn is_at_digit(self) -> bool {
        self.peek().is_some_and(|c| c.is_ascii_digit())
    }

    /// Whether `mark` comes next, and a digit after it.
    pub(super) fn is_at_digit_after(mut self, mark: char) -> bool {
        self.eat(mark) && self.is_at_digit()
    }

    pub(super) fn advance(&mut self, bytes: usize) {
        self.at += bytes;
    }

    /// The place at which `start`, a beginning of [`Cursor::before`], ends.
    pub(super) fn back_to_end_of(self, start: &str) -> Self {
        Self {
            at: self.floor + start.len(),
            ..self
        }
    }

    /// Notes that a value ends here.
    pub(super) fn close(&mut self) {
        self.floor = self.at;
    }

    /// Moves past `c` if that comes next.
    pub(super) fn eat(&mut self, c: char) -> bool {
        let is_next = self.rest().starts_with(c);
        if is_next {
            self.at += c.len_utf8();
        }
        is_next
    }

    /// Moves past the next character if it is one of `these`.
    pub(super) fn eat_any(&mut self, these: &str) -> bool {
        self.peek()
            .is_some_and(|c| these.contains(c) && self.eat(c))
    }

    pub(super) fn take_while(&mut self, fits: impl Fn(char) -> bool) -> &'a str {
        let rest = self.rest();
        let length = rest.find(|c| !fits(c)).unwrap_or(rest.len());
        self.at += length;
        &rest[..length]
    }

    /// Moves past spaces, but never onto another line, where a new thought may begin.
    pub(super) fn skip_spaces(&mut self) {
        self.take_while(|c| c == ' ');
    }

    pub(super) fn digits(&mut self) -> &'a str {
        self.take_while(|c| c.is_ascii_digit())
    }

    pub(super) fn word(&mut self) -> &'a str {
        self.take_while(is_letter)
    }

    /// Runs a reader, and keeps its move only if it finds something.
    pub(super) fn attempt<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let mut ahead = *self;
        let found = read(&mut ahead)?;
        *self = ahead;
        Some(found)
    }
}
