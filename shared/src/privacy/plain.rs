//! A text in the one spelling that the patterns are written for, and the way back to its own.

use std::ops::Range;

/// How far the full-width forms of a Chinese keyboard lie from their ASCII characters.
const FULL_WIDTH_OFFSET: u32 = 0xfee0;

/// The end of a key is looked for within so many bytes.
const KEY_BYTES: usize = 64;

/// A text in lower case, with ASCII in place of wide characters and of other spaces and dashes.
pub(super) struct Plain {
    pub text: String,
    /// Each place from which the two texts run side by side again, in order.
    meetings: Vec<Meeting>,
}

/// One place, as an offset into each of the two texts.
struct Meeting {
    plain: usize,
    original: usize,
}

impl Plain {
    pub(super) fn of(original: &str) -> Self {
        let mut text = String::with_capacity(original.len());
        let mut meetings = Vec::new();
        let mut follows_backslash = false;
        for (at, written) in original.char_indices() {
            // In lower case `customerPhone` would be one word, and so no label.
            if written.is_ascii_uppercase() && begins_a_word_of_a_key(original, at) {
                text.push('_');
                meetings.push(Meeting {
                    plain: text.len(),
                    original: at,
                });
            }

            // Results are shown as JSON, where the `n` of `\n` must not pass for a letter.
            let is_escape = follows_backslash && matches!(written, 'n' | 'r' | 't');
            follows_backslash = written == '\\' && !follows_backslash;

            let simple = if is_escape {
                Some('\n')
            } else {
                simplify(written)
            };
            text.extend(simple);
            if simple.map_or(0, char::len_utf8) != written.len_utf8() {
                meetings.push(Meeting {
                    plain: text.len(),
                    original: at + written.len_utf8(),
                });
            }
        }
        Self { text, meetings }
    }

    /// Where a part of this text stands in the original.
    pub(super) fn in_original(&self, place: Range<usize>) -> Range<usize> {
        self.offset_in_original(place.start)..self.offset_in_original(place.end)
    }

    fn offset_in_original(&self, offset: usize) -> usize {
        let passed = self.meetings.partition_point(|at| at.plain <= offset);
        match self.meetings[..passed].last() {
            Some(meeting) => meeting.original + offset - meeting.plain,
            None => offset,
        }
    }
}

/// Whether the capital at this byte follows a small letter, in what is the key of a JSON object.
fn begins_a_word_of_a_key(text: &str, at: usize) -> bool {
    let (before, from) = text.as_bytes().split_at(at);
    if !before.last().is_some_and(u8::is_ascii_lowercase) {
        return false;
    }
    let near = &from[..from.len().min(KEY_BYTES)];
    let letters = near.iter().take_while(|byte| byte.is_ascii_alphanumeric());
    let after = &near[letters.count()..];
    after.starts_with(br#"":"#) || after.starts_with(br#"\":"#)
}

/// The plain form of a character. The invisible ones that come with pasted numbers have none.
fn simplify(written: char) -> Option<char> {
    let simple = match written {
        '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}' | '\u{feff}' => return None,
        '\u{ff01}'..='\u{ff5e}' => char::from_u32(u32::from(written) - FULL_WIDTH_OFFSET)?,
        '\t' | '\u{a0}' | '\u{2000}'..='\u{200a}' | '\u{202f}' | '\u{3000}' => ' ',
        '\u{2010}'..='\u{2015}' | '\u{2212}' => '-',
        other => other,
    };
    Some(simple.to_ascii_lowercase())
}
