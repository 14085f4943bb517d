//! Finds web and email addresses.

use std::ops::Range;

use linkify::{LinkFinder, LinkKind};

/// The finder may go over a word once for each dot in it, so it is given no longer word than this.
const LONGEST_WORD: usize = 2048;

/// The places of a text's links, in order.
pub(super) fn places(text: &str) -> Vec<Range<usize>> {
    let mut finder = LinkFinder::new();
    finder.url_must_have_scheme(false).url_can_be_iri(false);

    let mut places = Vec::new();
    let mut next = 0;
    for piece in text.split_inclusive(is_boundary) {
        let start = next;
        next += piece.len();
        let word = piece.trim_end_matches(is_boundary);
        let found_before = places.len();
        if word.len() <= LONGEST_WORD && word.contains('.') {
            for link in finder.links(word) {
                if *link.kind() == LinkKind::Email || is_plausible(link.as_str()) {
                    places.push(start + link.start()..start + link.end());
                }
            }
        }
        // The finder does not take a host that is not ASCII, but the scheme gives the link away.
        if places.len() == found_before && word.contains("://") {
            places.push(start..start + word.len());
        }
    }
    places
}

/// Chinese and Japanese put no space around a link, so their characters end one.
fn is_boundary(c: char) -> bool {
    c.is_whitespace() || c >= '\u{2000}' || "<>[]\"*`|".contains(c)
}

/// Without a scheme, "31.Dezember" and "shipped.It" look like hosts too.
fn is_plausible(link: &str) -> bool {
    if link.contains("://") {
        return true;
    }
    let host = link.split('/').next().unwrap_or(link);
    let ending = host.rsplit('.').next().unwrap_or(host);
    let is_in_capitals = !host.contains(char::is_lowercase);
    ending.starts_with(|c: char| c.is_lowercase() || (is_in_capitals && c.is_uppercase()))
}

/// The link without what may differ between two spellings of it. The case of a path does count.
pub(super) fn address(link: &str) -> String {
    let link = match link.split_once("://") {
        Some((scheme, rest)) if scheme.to_lowercase().starts_with("http") => rest,
        _ => link,
    };
    let (host, path) = link.split_at(link.find(['/', '?', '#']).unwrap_or(link.len()));
    let host = host.to_lowercase();
    let host = host.trim_start_matches("www.");
    format!("{host}{}", path.trim_end_matches('/'))
}

/// The host of an address, and its page without the fragment.
pub(super) fn shorter_forms(address: &str) -> [&str; 2] {
    let up_to = |marks: &[char]| &address[..address.find(marks).unwrap_or(address.len())];
    [up_to(&['/', '?', '#']), up_to(&['#']).trim_end_matches('/')]
}
