//! Gives a cell's number the meaning that its Excel format gives it: per cent, rounding, leading
//! zeros, and a currency or unit.

const CURRENCY_SIGNS: &str = "$€£¥￥₹₩₽₺₫฿元";

/// The part of a format that is for positive numbers.
#[derive(Default)]
struct Format {
    /// The text that stands before the number.
    before: String,
    /// The characters that say how the number is written, such as `#,##0.00`.
    code: String,
    /// The text that stands after it.
    after: String,
    /// Whether text stands between the digits, as in a phone number.
    is_divided: bool,
}

impl Format {
    fn read(format: &str) -> Self {
        let mut read = Self::default();
        let mut chars = format.chars();
        while let Some(next) = chars.next() {
            let mut until = |end| -> String { chars.by_ref().take_while(|c| *c != end).collect() };
            match next {
                ';' => break,
                '"' => read.add_text(&until('"')),
                // In `[$€-407]` the part before the hyphen is a currency, and the rest names a locale.
                '[' => {
                    if let Some(currency) = until(']').strip_prefix('$') {
                        read.add_text(currency.split('-').next().unwrap_or_default());
                    }
                }
                '\\' | '!' => read.add_text(&String::from_iter(chars.next())),
                // The character after one of these only fills room.
                '_' | '*' => drop(chars.next()),
                '0' | '#' | '?' => {
                    read.is_divided |= !read.after.trim().is_empty();
                    read.code.push(next);
                }
                '.' | ',' | '%' | 'E' | '/' => read.code.push(next),
                _ if CURRENCY_SIGNS.contains(next) => read.add_text(&next.to_string()),
                _ => {}
            }
        }
        read
    }

    fn add_text(&mut self, text: &str) {
        if self.code.is_empty() {
            self.before += text;
        } else {
            self.after += text;
        }
    }
}

/// A number as a cell with this format shows it, but without separators between its thousands.
pub(super) fn shown_number(number: f64, format: &str) -> String {
    let Format {
        before,
        code,
        after,
        is_divided,
    } = Format::read(format);
    if is_divided || code.is_empty() {
        return digits(number, code.trim_end_matches(','));
    }
    if code.contains('%') {
        return digits(number * 100.0, &code) + "%";
    }
    // Each comma at the end divides by a thousand, as in `0,"K"`.
    let thousands = code.len() - code.trim_end_matches(',').len();
    let digits = digits(number / 1000_f64.powi(thousands as i32), &code);
    let before = before.trim();
    let space = if before.ends_with(|c: char| c.is_ascii_alphabetic() || c == '.') {
        " "
    } else {
        ""
    };
    match after.trim() {
        unit @ ("" | "%") => format!("{before}{space}{digits}{unit}"),
        unit => format!("{before}{space}{digits} {unit}"),
    }
}

fn digits(number: f64, code: &str) -> String {
    let (whole, fraction) = code.split_once('.').unwrap_or((code, ""));
    if !code.contains('0') || code.contains(['E', '/']) || fraction.contains('#') {
        return in_15_digits(number).to_string();
    }
    let decimals = fraction.matches('0').count();
    let width = whole.matches('0').count();
    // Excel takes a half away from zero, where Rust's formatting takes it to the even digit.
    let scale = 10_f64.powi(decimals as i32);
    let rounded = in_15_digits(number * scale).round() / scale;
    format!("{rounded:0width$.decimals$}")
}

/// Excel keeps 15 digits, which hides the error of binary fractions.
fn in_15_digits(number: f64) -> f64 {
    format!("{number:.14e}").parse().unwrap_or(number)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_means_what_its_cell_shows() {
        let cases = [
            (0.1 + 0.2, "General", "0.3"),
            (0.125, "0%", "13%"),
            (15.0, r#"0"%""#, "15%"),
            (15.0, r"0\%", "15%"),
            (12.5, "0", "13"),
            (1.005, "0.00", "1.01"),
            (42.0, "0000", "0042"),
            (9.5, "[$€-407]#,##0.00;[Red]-0.00", "€9.50"),
            (9.5, r#"_("$"* #,##0.00_);_("$"* \(#,##0.00\)"#, "$9.50"),
            (49.0, r"#,##0.00\ [$CHF]", "49.00 CHF"),
            (499.0, r#""Rs." #,##0"#, "Rs. 499"),
            (2.0, r#"0.0" kg""#, "2.0 kg"),
            (12_600.0, r#"0,"K""#, "13 K"),
            (12_600.0, r#"0\.0,"万""#, "12600"),
        ];
        for (number, format, shown) in cases {
            assert_eq!(shown_number(number, format), shown, "{format}");
        }
    }
}
