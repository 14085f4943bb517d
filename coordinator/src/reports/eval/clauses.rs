//! Cuts the text of a CEL rule into its parts, so that a failed case can name the one at fault.
//!
//! The parser keeps no text for a part of its tree. A person should see the part as they wrote it,
//! so this works on the source, of which it needs to know only the strings, comments and brackets.

/// Longer ones come first, since `<` is also the start of `<=`.
const COMPARISONS: [&str; 7] = ["==", "!=", "<=", ">=", "<", ">", " in "];

/// The conditions that must all hold for a valid rule to hold, in their order.
pub(super) fn clauses(rule: &str) -> Vec<&str> {
    let mut clauses = Vec::new();
    let mut unread = vec![rule];
    while let Some(text) = unread.pop() {
        let text = trimmed(text);
        let outline = outline(text);
        let is_in_parentheses =
            outline.starts_with('(') && outline.find(')') == Some(outline.len() - 1);
        if is_in_parentheses {
            unread.push(&text[1..text.len() - 1]);
        } else if let Some(place) = outline.find("&&")
            && !has_alternatives(&outline)
        {
            unread.push(&text[place + "&&".len()..]);
            unread.push(&text[..place]);
        } else {
            clauses.push(text);
        }
    }
    clauses
}

/// The two sides of a clause that is one comparison.
pub(super) fn sides(clause: &str) -> Option<[&str; 2]> {
    let outline = outline(clause);
    if has_alternatives(&outline) {
        return None;
    }
    for operator in COMPARISONS {
        if let Some(place) = outline.find(operator) {
            let left = &clause[..place];
            let right = &clause[place + operator.len()..];
            return Some([trimmed(left), trimmed(right)]);
        }
    }
    None
}

/// Both operators bind more loosely than `&&`, so what stands around that is no clause then.
fn has_alternatives(outline: &str) -> bool {
    outline.contains("||") || outline.contains('?')
}

/// A text without the spaces and comments at its ends.
fn trimmed(text: &str) -> &str {
    let outline = outline(text);
    let end = outline.trim_end().len();
    let start = end - outline[..end].trim_start().len();
    &text[start..end]
}

/// The text with `_` for each byte in a string or inside brackets, and a space for each in a
/// comment. What is left is its outermost level, with everything at its own place.
fn outline(text: &str) -> String {
    let bytes = text.as_bytes();
    let mut outline = String::with_capacity(bytes.len());
    let mut depth = 0_usize;
    while let Some(&byte) = bytes.get(outline.len()) {
        let place = outline.len();
        if byte == b'\'' || byte == b'"' {
            outline += &"_".repeat(string_length(bytes, place));
        } else if bytes[place..].starts_with(b"//") {
            let comment = bytes[place..].iter().take_while(|byte| **byte != b'\n');
            outline += &" ".repeat(comment.count());
        } else {
            if b")]}".contains(&byte) {
                depth = depth.saturating_sub(1);
            }
            let is_shown = depth == 0 && byte.is_ascii();
            outline.push(if is_shown { byte.into() } else { '_' });
            if b"([{".contains(&byte) {
                depth += 1;
            }
        }
    }
    outline
}

/// The length, with its quotes, of the string whose first quote is at `start`.
fn string_length(bytes: &[u8], start: usize) -> usize {
    let string = &bytes[start..];
    let is_triple = string.starts_with(&[string[0]; 3]);
    let quote = &string[..if is_triple { 3 } else { 1 }];
    let is_raw = matches!(bytes[..start].last(), Some(b'r' | b'R'));

    let mut length = quote.len();
    while length < string.len() && !string[length..].starts_with(quote) {
        let is_escape = string[length] == b'\\' && !is_raw;
        length += if is_escape { 2 } else { 1 };
    }
    string.len().min(length + quote.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_outermost_and_divides_a_rule() {
        for (rule, expected) in [
            ("a && b&&c", vec!["a", "b", "c"]),
            ("((a && b)) && (c || d)", vec!["a", "b", "c || d"]),
            ("(a) == (b)", vec!["(a) == (b)"]),
            ("a && b || c", vec!["a && b || c"]),
            ("a && b ? c : d", vec!["a && b ? c : d"]),
            (
                "l.all(x, x && y) && !(a && b)",
                vec!["l.all(x, x && y)", "!(a && b)"],
            ),
            (
                r#"a == '退&&款?\'' && "(" == b"#,
                vec![r"a == '退&&款?\''", r#""(" == b"#],
            ),
            (
                r"a == r'\' && '''it's''' == ''",
                vec![r"a == r'\'", "'''it's''' == ''"],
            ),
            ("a // 它's so && so\n && b // why?", vec!["a", "b"]),
        ] {
            assert_eq!(clauses(rule), expected, "{rule}");
        }
    }

    #[test]
    fn a_comparison_has_two_sides() {
        assert_eq!(
            sides("size(l.filter(x, x == 1)) <= 2"),
            Some(["size(l.filter(x, x == 1))", "2"])
        );
        assert_eq!(sides("status in ['a<b']"), Some(["status", "['a<b']"]));
        assert_eq!(sides("a == 1 || b == 2"), None);
        assert_eq!(sides("answer.contains('==')"), None);
    }
}
