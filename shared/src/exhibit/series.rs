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
        let (numeric, other): (Vec<usize>, Vec<usize>) =
            (1..columns.len()).partition(|column| is_numeric(rows, *column));
        let plot = match (&numeric[..], &other[..]) {
            ([], _) => return Err("A chart needs a column of numbers after the first.".into()),
            (&[value], &[name]) if has_repeated_labels(rows) => {
                Self::by_name(&columns[0], rows, name, value)?
            }
            _ => Self::by_column(columns, rows, &numeric),
        };
        if plot.series.len() > MAX_SERIES || plot.labels.len() > MAX_LABELS {
            return Err(format!(
                "A chart has at most {MAX_SERIES} series of {MAX_LABELS} values."
            ));
        }
        Ok(plot)
    }

    fn by_column(columns: &[String], rows: &[Vec<Value>], numeric: &[usize]) -> Self {
        let mut series = IndexMap::new();
        for &column in numeric {
            let values = rows.iter().map(|row| number(&row[column]));
            series.insert(columns[column].clone(), values.collect());
        }
        Self {
            axis: columns[0].clone(),
            labels: rows.iter().map(label).collect(),
            series,
        }
    }

    /// Makes a series of the column `value` for each text in the column `name`.
    fn by_name(axis: &str, rows: &[Vec<Value>], name: usize, value: usize) -> Result<Self, String> {
        let labels: IndexSet<String> = rows.iter().map(label).collect();
        let mut series: IndexMap<String, Vec<Option<f64>>> = IndexMap::new();
        for row in rows {
            let values = series
                .entry(json::text(&row[name]).into_owned())
                .or_insert_with(|| vec![None; labels.len()]);
            let place = labels.get_index_of(&label(row)).unwrap_or_default();
            if values[place].is_some() {
                return Err(
                    "Several rows belong to one point of the chart. Sum them first.".into(),
                );
            }
            values[place] = number(&row[value]);
        }
        Ok(Self {
            axis: axis.to_owned(),
            labels: labels.into_iter().collect(),
            series,
        })
    }
}

fn label(row: &impl AsRef<[Value]>) -> String {
    json::text(&row.as_ref()[0]).into_owned()
}

fn has_repeated_labels(rows: &[Vec<Value>]) -> bool {
    rows.iter().map(label).collect::<IndexSet<_>>().len() < rows.len()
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
