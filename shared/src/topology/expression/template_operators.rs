//! Rewrites a template's operators as the filters of
//! [`template_arithmetic`](super::template_arithmetic).
//!
//! minijinja has no hook for its operators, and its parser is not public, so this works on the
//! source. A filter binds tighter than any operator, so only the end of each right side has to be
//! found: `a + b * c` becomes `a|reach_apply('+', b|reach_apply('*', c))`.

use crate::topology::expression::template_arithmetic::{APPLY, AS_FLOAT};

/// The words that end an operand.
const KEYWORDS: [&str; 8] = ["and", "or", "not", "in", "if", "else", "is", "recursive"];

/// The operators of two characters. Any other has one.
const PAIRS: [&str; 6] = ["**", "//", "<=", ">=", "==", "!="];

/// How tightly an operator binds, from the loosest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Binding {
    Bracket,
    Comparison,
    Sum,
    Concatenation,
    Product,
    Power,
}

/// Rewrites a template, which must be valid.
pub(super) fn rewrite(source: &str) -> String {
    let mut rewritten = String::new();
    let mut rest = source;
    while let Some(start) = rest.find('{') {
        let tag = &rest[start..];
        let opening = match tag.get(..2) {
            Some("{#") => tag.find("#}").unwrap_or(tag.len()),
            Some("{%") if is_statement(tag, "raw") => end_of_raw(tag),
            Some("{{" | "{%") => {
                let opening = if tag[2..].starts_with(['-', '+']) {
                    3
                } else {
                    2
                };
                rewritten += &rest[..start + opening];
                let is_statement = tag.starts_with("{%");
                rest = Tag::new(&mut rewritten).rewrite(&tag[opening..], is_statement);
                continue;
            }
            _ => 1,
        };
        rewritten += &rest[..start + opening];
        rest = &tag[opening..];
    }
    rewritten + rest
}

/// Whether a text that starts with `{%` is the statement of this name.
fn is_statement(tag: &str, name: &str) -> bool {
    first_token(tag[2..].trim_start_matches(['-', '+']).trim_start()) == name
}

fn end_of_raw(block: &str) -> usize {
    let mut starts = block.match_indices("{%").map(|(start, _)| start);
    let end = starts.find(|&start| is_statement(&block[start..], "endraw"));
    end.unwrap_or(block.len())
}

/// The rewriting of what stands in one `{{ }}` or `{% %}`.
struct Tag<'a> {
    rewritten: &'a mut String,
    /// The brackets and operators whose right side has not ended yet, innermost last.
    open: Vec<Binding>,
    /// Whether an operand has just ended, so that a `-` subtracts and does not negate.
    is_after_operand: bool,
}

impl<'a> Tag<'a> {
    fn new(rewritten: &'a mut String) -> Self {
        Self {
            rewritten,
            open: Vec::new(),
            is_after_operand: false,
        }
    }

    /// Rewrites up to the end of the tag, and returns the source from there on.
    fn rewrite(mut self, mut rest: &str, is_statement: bool) -> &str {
        let closing = if is_statement { "%}" } else { "}}" };
        let mut previous = "";
        while !rest.is_empty() {
            let unsigned = rest.strip_prefix(['-', '+']).unwrap_or(rest);
            if unsigned.starts_with(closing) && !self.open.contains(&Binding::Bracket) {
                break;
            }
            let token = first_token(rest);
            rest = &rest[token.len()..];
            if token.trim().is_empty() {
                *self.rewritten += token;
                continue;
            }
            let names_statement = is_statement && previous.is_empty();
            let is_part_of_test = token == "is" || (previous == "is" && token == "not");
            if names_statement || is_part_of_test {
                *self.rewritten += token;
                self.is_after_operand = false;
            } else {
                self.add(token, previous);
            }
            previous = token;
        }
        self.close(Binding::Comparison);
        rest
    }

    fn add(&mut self, token: &str, previous: &str) {
        let is_keyword = KEYWORDS.contains(&token) && !matches!(previous, "." | "|" | "is");
        let mut ends_operand = false;
        match token {
            "+" | "-" if self.is_after_operand => return self.apply(token, Binding::Sum),
            "*" | "/" | "//" | "%" if self.is_after_operand => {
                return self.apply(token, Binding::Product);
            }
            "**" if self.is_after_operand => return self.apply(token, Binding::Power),
            "<" | "<=" | ">" | ">=" => {
                self.close(Binding::Comparison);
                *self.rewritten += &format!("|{AS_FLOAT} ");
                self.open.push(Binding::Comparison);
            }
            "~" => self.close(Binding::Concatenation),
            "(" | "[" | "{" => self.open.push(Binding::Bracket),
            ")" | "]" | "}" => {
                self.close(Binding::Comparison);
                self.open.pop();
                ends_operand = true;
            }
            "," | ":" | "=" | "==" | "!=" => self.close(Binding::Comparison),
            _ if is_keyword => self.close(Binding::Comparison),
            _ => ends_operand = token.starts_with(|c| is_word_char(c) || c == '"' || c == '\''),
        }
        *self.rewritten += token;
        self.is_after_operand = ends_operand;
    }

    fn apply(&mut self, operator: &str, binding: Binding) {
        self.close(binding);
        *self.rewritten += &format!("|{APPLY}('{operator}',");
        self.open.push(binding);
        self.is_after_operand = false;
    }

    /// Ends the right side of each open operator that binds at least this tightly.
    fn close(&mut self, loosest: Binding) {
        while let Some(binding) = self.open.pop_if(|binding| *binding >= loosest) {
            if binding == Binding::Comparison {
                *self.rewritten += &format!("|{AS_FLOAT} ");
            } else {
                *self.rewritten += ") ";
            }
        }
    }
}

/// The string, number, word, operator or other character that a text starts with.
fn first_token(text: &str) -> &str {
    let Some(first) = text.chars().next() else {
        return text;
    };
    let length = match first {
        '"' | '\'' => string_length(text, first),
        '0'..='9' => number_length(text),
        _ if is_word_char(first) => text.find(|c| !is_word_char(c)).unwrap_or(text.len()),
        _ if PAIRS.iter().any(|pair| text.starts_with(pair)) => 2,
        _ => first.len_utf8(),
    };
    &text[..length]
}

fn is_word_char(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

fn string_length(text: &str, quote: char) -> usize {
    let mut is_escaped = false;
    for (index, c) in text.char_indices().skip(1) {
        if c == quote && !is_escaped {
            return index + 1;
        }
        is_escaped = c == '\\' && !is_escaped;
    }
    text.len()
}

/// The sign of an exponent, as in `1e-3`, belongs to its number.
fn number_length(text: &str) -> usize {
    for (index, c) in text.char_indices() {
        let is_sign = matches!(c, '-' | '+')
            && text[..index].ends_with(['e', 'E'])
            && !text.starts_with("0x");
        if !c.is_ascii_alphanumeric() && c != '_' && !is_sign {
            return index;
        }
    }
    text.len()
}
