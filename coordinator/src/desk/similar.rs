//! Groups short texts that are about the same thing, by the words that they share.
//!
//! It needs no model, so it works beside any runtime and sends no customer's words anywhere. It
//! cannot see that two texts in different words, or languages, mean the same.

use std::collections::{BTreeSet, HashMap};

use reach_shared::text;
use reach_worker::learning::keywords;

/// A text is judged by so many characters of its start.
const JUDGED_CHARS: usize = 300;
/// From this cosine on, between 0 and 1, a text joins a group.
const LEAST_LIKENESS: f64 = 0.4;

/// The texts of one group, by their places in the list that was grouped.
pub(super) struct Group {
    /// The text that has the most in common with the others.
    pub typical: usize,
    /// All its texts, in the order of the list.
    pub members: Vec<usize>,
}

/// The weight of each term of a text, or of several together.
type Weights<'a> = HashMap<&'a str, f64>;

/// Groups texts, largest group first.
pub(super) fn group(texts: &[&str]) -> Vec<Group> {
    let terms: Vec<BTreeSet<String>> = texts.iter().map(|text| terms_of(text)).collect();
    let vectors = weigh(&terms);

    let mut clusters: Vec<Cluster<'_>> = Vec::new();
    for (index, vector) in vectors.iter().enumerate() {
        let likenesses = clusters.iter().map(|cluster| cluster.likeness(vector));
        let nearest = likenesses.enumerate().max_by(|a, b| a.1.total_cmp(&b.1));
        let place = match nearest {
            Some((place, likeness)) if likeness >= LEAST_LIKENESS => place,
            _ => {
                clusters.push(Cluster::default());
                clusters.len() - 1
            }
        };
        clusters[place].add(index, vector);
    }

    let mut groups = Vec::new();
    for cluster in clusters {
        let likeness = |index: &usize| cluster.likeness(&vectors[*index]);
        let members = cluster.members.iter().copied();
        let typical = members
            .rev()
            .max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
        groups.push(Group {
            typical: typical.unwrap_or_default(),
            members: cluster.members,
        });
    }
    groups.sort_by_key(|group| std::cmp::Reverse(group.members.len()));
    groups
}

/// Order numbers and sums differ between two askings of one question, so they are left out. A text
/// with no other term is like only its copies.
fn terms_of(text: &str) -> BTreeSet<String> {
    let start = text::head(text, JUDGED_CHARS);
    let mut terms: BTreeSet<String> = keywords::terms(&without_notes(start)).into_iter().collect();
    terms.retain(|term| !term.contains(|c: char| c.is_ascii_digit()));
    if terms.is_empty() {
        terms.insert(text::fold(start.trim()));
    }
    terms
}

/// A note such as `[card removed]` is not the customer's wording, and would join any two texts.
fn without_notes(text: &str) -> String {
    let mut parts = Vec::new();
    for part in text.split('[') {
        match part.split_once(" removed]") {
            Some((_kind, rest)) => parts.push(rest),
            None => parts.push(part),
        }
    }
    parts.join(" ")
}

/// Gives each text a vector of length 1. A term that most texts have says little, and one that no
/// other text has cannot join it to any, so both weigh less than the others.
fn weigh(texts: &[BTreeSet<String>]) -> Vec<Weights<'_>> {
    let mut texts_with: HashMap<&str, f64> = HashMap::new();
    for term in texts.iter().flatten() {
        *texts_with.entry(term).or_default() += 1.0;
    }
    let rarity = |texts_with: f64| (1.0 + texts.len() as f64 / texts_with).ln();

    let mut vectors = Vec::new();
    for terms in texts {
        let mut vector = Weights::new();
        for term in terms {
            let count = texts_with[term.as_str()];
            let weight = if count > 1.0 {
                rarity(count)
            } else {
                rarity(2.0) * 0.7
            };
            vector.insert(term, weight);
        }
        let length = length_of(&vector);
        vector.values_mut().for_each(|weight| *weight /= length);
        vectors.push(vector);
    }
    vectors
}

fn length_of(vector: &Weights<'_>) -> f64 {
    vector
        .values()
        .map(|weight| weight * weight)
        .sum::<f64>()
        .sqrt()
}

/// A group while it grows.
#[derive(Default)]
struct Cluster<'a> {
    members: Vec<usize>,
    /// The sum of its members' vectors.
    sum: Weights<'a>,
    length: f64,
}

impl<'a> Cluster<'a> {
    fn add(&mut self, index: usize, vector: &Weights<'a>) {
        self.members.push(index);
        for (term, weight) in vector {
            *self.sum.entry(term).or_default() += weight;
        }
        self.length = length_of(&self.sum);
    }

    fn likeness(&self, vector: &Weights<'_>) -> f64 {
        let mut product = 0.0;
        for (term, weight) in vector {
            product += weight * self.sum.get(*term).unwrap_or(&0.0);
        }
        product / self.length
    }
}
