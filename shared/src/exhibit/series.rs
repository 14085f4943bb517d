//! Reads rows as the series of a chart.
//!
//! The first column labels the horizontal axis, and each column of numbers after it is a series.
//! Rows such as `day, channel, signups` have one series for each channel instead.

use indexmap::{IndexMap, IndexSet};
use serde_json::Value;

use crate::json;

/// More series than this cannot be told apart by colour.
pub(super) const MAX_SERIES: usize = 8;

/// More places than this would each be narrower than a pixel or two.
const MAX_LABELS: usize = 400;

/// No measure is larger, and differences of larger numbers could overflow.
const MAX_SIZE: f64 = 1e100;

/// What a chart shows.
pub(super) struct Plot {
    /// The name of the first column.
    pub axis: String,
    /// The places along the horizontal axis.
    pub labels: Vec<String>,
    /// The values of each series by its name, with one for each label. A missing value is no zero.
    pub series: IndexMap<String, Vec<Option<f64>>>,
}

impl Plot {
    /// The error is worded for the model.
    pub(super) fn of(columns: &[String], rows: &[Vec<Value>]) -> Result<Self, String> {
        let (numeric, mut naming): (Vec<usize>, Vec<usize>) =
            (1..columns.len()).partition(|column| is_numeric(rows, *column));
        if numeric.is_empty() {
            return Err("A chart needs a column of numbers after the first.".into());
        }
        let mut labels: IndexSet<String> = rows.iter().map(|row| label(row)).collect();
        // The other columns are needed only to tell the rows of one label apart.
        let has_repeated_labels = labels.len() < rows.len();
        naming.retain(|column| has_repeated_labels && varies(rows, *column));

        let mut groups: IndexMap<Vec<String>, Vec<&Vec<Value>>> = IndexMap::new();
        for row in rows {
            let name = naming.iter().map(|column| json::text(&row[*column]).into());
            groups.entry(name.collect()).or_default().push(row);
        }
        if groups.len() * numeric.len() > MAX_SERIES || labels.len() > MAX_LABELS {
            return Err(format!(
                "A chart has at most {MAX_SERIES} series of {MAX_LABELS} values."
            ));
        }
        // A day that the first group lacks would otherwise come after its last one.
        let is_in_order = |group: &Vec<&Vec<Value>>| group.is_sorted_by_key(|row| label(row));
        if groups.values().all(is_in_order) {
            labels.sort();
        }

        let mut series = IndexMap::new();
        for (group_name, group) in &groups {
            for &column in &numeric {
                let mut name = group_name.clone();
                if name.is_empty() || numeric.len() > 1 {
                    name.push(columns[column].clone());
                }
                series.insert(name.join(" "), values_of(group, column, &labels)?);
            }
        }
        Ok(Self {
            axis: columns[0].clone(),
            labels: labels.into_iter().collect(),
            series,
        })
    }
}

/// What these rows have in one column, for each label.
fn values_of(
    rows: &[&Vec<Value>],
    column: usize,
    labels: &IndexSet<String>,
) -> Result<Vec<Option<f64>>, String> {
    let mut by_label = IndexMap::new();
    for row in rows {
        if by_label.insert(label(row), &row[column]).is_some() {
            return Err("Several rows belong to one point of the chart. Sum them first.".into());
        }
    }
    let value_at = |label: &String| number(by_label.get(label)?);
    Ok(labels.iter().map(value_at).collect())
}

fn label(row: &[Value]) -> String {
    json::text(&row[0]).into_owned()
}

fn varies(rows: &[Vec<Value>], column: usize) -> bool {
    rows.iter().any(|row| row[column] != rows[0][column])
}

/// Whether a column has a number, and besides numbers only nulls.
fn is_numeric(rows: &[Vec<Value>], column: usize) -> bool {
    let mut cells = rows.iter().map(|row| &row[column]);
    cells.clone().any(|cell| !cell.is_null())
        && cells.all(|cell| cell.is_null() || number(cell).is_some())
}

/// A decimal that a float would change comes as text, and is a number all the same.
fn number(cell: &Value) -> Option<f64> {
    let number: f64 = json::text(cell).parse().ok()?;
    if number.abs() <= MAX_SIZE {
        Some(number)
    } else {
        None
    }
}
