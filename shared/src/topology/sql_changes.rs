//! Tells from a SQL statement's keywords which changes it is meant to make.
//!
//! A write's `WHERE` is often its test of whose order this is. A statement that finds no row has
//! failed that test, although the database reports no error.

/// The words that a statement can go on with after its `WITH`.
const VERBS: [&str; 6] = ["select", "insert", "replace", "update", "delete", "merge"];

/// What a statement says of the rows that it changes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Changes {
    /// Whether it changes rows and the database reports them, as it does not for a procedure.
    pub are_reported: bool,
    /// Whether it looks for the rows to change or to copy, so that finding none is a failure.
    pub must_find_rows: bool,
    /// How many `UPDATE`s and `DELETE`s it has, if any stands inside its `WITH`. The database
    /// reports only the rows of the main statement.
    pub unreported_edits: u32,
}

impl Changes {
    /// Reads a statement's tokens, which are in lower case and without white space.
    pub(super) fn of(tokens: &[String]) -> Self {
        let outer = outside_brackets(tokens);
        let (verb, inner_verbs) = match outer.first() {
            Some(&"with") => {
                let verb = outer.iter().find(|word| VERBS.contains(word));
                (verb, words_after_brackets(tokens))
            }
            first => (first, Vec::new()),
        };
        let verb = verb.copied().unwrap_or_default();

        let is_edit = |verb: &str| matches!(verb, "update" | "delete" | "merge");
        let is_insert = matches!(verb, "insert" | "replace");
        // An `INSERT` of given values adds no row only where it says so itself, as with `IGNORE`.
        let source = outer
            .iter()
            .find(|word| matches!(**word, "values" | "select"));
        let copies_rows =
            is_insert && source != Some(&"values") && tokens.iter().any(|word| word == "select");
        let mut unreported_edits = 0;
        for inner in &inner_verbs {
            unreported_edits += u32::from(matches!(*inner, "update" | "delete"));
        }
        let writes_inside = unreported_edits > 0 || inner_verbs.contains(&"insert");
        if unreported_edits > 0 && matches!(verb, "update" | "delete") {
            unreported_edits += 1;
        }
        Self {
            are_reported: is_edit(verb) || is_insert || writes_inside,
            must_find_rows: is_edit(verb) || copies_rows,
            unreported_edits,
        }
    }
}

fn outside_brackets(tokens: &[String]) -> Vec<&str> {
    let mut outer = Vec::new();
    let mut depth = 0;
    for token in tokens {
        match token.as_str() {
            "(" => depth += 1,
            ")" => depth -= 1,
            word if depth == 0 => outer.push(word),
            _ => {}
        }
    }
    outer
}

/// The first word inside each pair of brackets.
fn words_after_brackets(tokens: &[String]) -> Vec<&str> {
    let opened = tokens.windows(2).filter(|pair| pair[0] == "(");
    opened.map(|pair| pair[1].as_str()).collect()
}
