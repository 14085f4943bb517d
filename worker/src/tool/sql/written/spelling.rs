//! Writes a model's statement anew, in a spelling that every reader of SQL takes the same way.
//!
//! Comments go. Strings and quoted names get the standard's quotes, with nothing before them that
//! could change their meaning. Any token that is not listed here is refused, such as a dollar-quoted
//! string, an escape string or a placeholder. The database never sees the model's own text.

use sqlparser::tokenizer::{Token, Tokenizer};

use super::allowed::Dialect;

const MAX_BYTES: usize = 20_000;
/// These two bound the parser's time and stack.
const MAX_TOKENS: usize = 2000;
const MAX_NESTING: usize = 16;

/// A statement in its new spelling.
pub(super) struct Respelt {
    pub text: String,
    /// Each name that stands before a bracket or after a dot. Only there can a name be a function's.
    #[cfg_attr(
        not(feature = "postgres"),
        expect(dead_code, reason = "SQLite needs none")
    )]
    pub possible_functions: Vec<String>,
}

/// The error is worded for the model.
pub(super) fn respell(written: &str, dialect: Dialect) -> Result<Respelt, String> {
    let tokens = tokens_of(written, dialect)?;
    let mut text = String::new();
    let mut possible_functions = Vec::new();
    let mut nesting = 0_usize;
    for (place, token) in tokens.iter().enumerate() {
        let before = tokens[..place].last();
        let after = tokens.get(place + 1);
        match token {
            Token::LParen | Token::LBracket => nesting += 1,
            Token::RParen | Token::RBracket => nesting = nesting.saturating_sub(1),
            Token::Period => check_dot(before, &tokens[place + 1..])?,
            Token::Word(word)
                if before == Some(&Token::Period) || after == Some(&Token::LParen) =>
            {
                possible_functions.push(dialect.fold(&word.value, word.quote_style.is_some()));
            }
            _ => {}
        }
        if nesting > MAX_NESTING {
            return Err(format!("Brackets may nest at most {MAX_NESTING} deep."));
        }
        if before.is_some_and(|before| stand_apart(before, token)) {
            text.push(' ');
        }
        text += &spell(token, dialect)?;
    }
    Ok(Respelt {
        text,
        possible_functions,
    })
}

/// The tokens without spaces, comments and closing semicolons.
fn tokens_of(written: &str, dialect: Dialect) -> Result<Vec<Token>, String> {
    const TOO_LONG: &str = "The statement is too long. Ask for less at a time.";
    if written.len() > MAX_BYTES {
        return Err(TOO_LONG.into());
    }
    // A database would take this character for the end of the text.
    if written.contains('\0') {
        return Err("The statement has a null character.".into());
    }
    let mut tokens = Tokenizer::new(dialect.grammar(), written)
        .tokenize()
        .map_err(|error| format!("The statement cannot be read: {error}."))?;
    tokens.retain(|token| !matches!(token, Token::Whitespace(_)));
    while tokens.last() == Some(&Token::SemiColon) {
        tokens.pop();
    }
    if tokens.len() > MAX_TOKENS {
        return Err(TOO_LONG.into());
    }
    Ok(tokens)
}

/// A dot only joins two names, as in `s.day` or `s.*`. On PostgreSQL, `('x').f` would call `f`.
fn check_dot(before: Option<&Token>, after: &[Token]) -> Result<(), String> {
    match (before, after) {
        (_, [Token::Word(_), Token::LParen, ..]) => Err("Call a function without a schema.".into()),
        (Some(Token::Word(_)), [Token::Word(_) | Token::Mul, ..]) => Ok(()),
        _ => Err("A dot may stand only between two names.".into()),
    }
}

/// Whether a space goes between two tokens. It is left out only beside punctuation, which cannot
/// become a part of another token. SQLite names a column by its expression, so this shows.
fn stand_apart(before: &Token, token: &Token) -> bool {
    !matches!(
        (before, token),
        (Token::LParen | Token::Period, _)
            | (_, Token::RParen | Token::Comma | Token::Period)
            | (Token::Word(_), Token::LParen)
    )
}

fn spell(token: &Token, dialect: Dialect) -> Result<String, String> {
    let is_postgres = dialect == Dialect::Postgres;
    match token {
        Token::Word(word) if word.quote_style.is_some() => Ok(quoted_name(&word.value)),
        Token::Word(word) if is_plain(&word.value, dialect) => Ok(word.value.clone()),
        Token::Number(digits, false) if digits.parse::<f64>().is_ok() => Ok(digits.clone()),
        Token::SingleQuotedString(text) => Ok(format!("'{}'", text.replace('\'', "''"))),
        Token::SemiColon => Err("Write one statement only.".into()),
        Token::LParen | Token::RParen | Token::Comma | Token::Period => Ok(token.to_string()),
        Token::Plus | Token::Minus | Token::Mul | Token::Div | Token::Mod => Ok(token.to_string()),
        Token::Eq | Token::DoubleEq | Token::Neq => Ok(token.to_string()),
        Token::Lt | Token::LtEq | Token::Gt | Token::GtEq => Ok(token.to_string()),
        Token::StringConcat | Token::Arrow | Token::LongArrow => Ok(token.to_string()),
        Token::DoubleColon
        | Token::LBracket
        | Token::RBracket
        | Token::Caret
        | Token::Tilde
        | Token::TildeAsterisk
        | Token::ExclamationMarkTilde
        | Token::ExclamationMarkTildeAsterisk
        | Token::HashArrow
        | Token::HashLongArrow
        | Token::AtArrow
        | Token::ArrowAt
            if is_postgres =>
        {
            Ok(token.to_string())
        }
        other => Err(format!("`{other}` is not allowed in a statement here.")),
    }
}

/// Whether a word without quotes is one word to both databases, and is not refused. Beyond ASCII
/// only letters and digits count, since SQLite takes a byte-order mark for a space.
fn is_plain(word: &str, dialect: Dialect) -> bool {
    word.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && word.chars().all(|c| c.is_alphanumeric() || c == '_')
        && !dialect.refuses_word(&word.to_ascii_lowercase())
}

/// A name between the standard's quotes.
pub(super) fn quoted_name(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}
