//! An MDP as CSV.

use std::collections::HashMap;
use std::fs::File;
use std::path::Path;

use crate::error::ExactError;
use crate::mdp::{Mdp, Transition};

const COLUMNS: [&str; 5] = ["state", "action", "next_state", "probability", "reward"];
/// How many rows, such as a title or Excel's `sep=;`, may stand above the header.
const MAX_TITLE_ROWS: usize = 10;

#[derive(serde::Deserialize)]
struct Row {
    state: String,
    action: String,
    next_state: String,
    probability: f64,
    reward: f64,
}

/// Numbers names as they first appear.
#[derive(Default)]
struct Names {
    numbers: HashMap<String, usize>,
    list: Vec<String>,
}

impl Names {
    fn number(&mut self, name: &str) -> usize {
        *self.numbers.entry(name.into()).or_insert_with(|| {
            self.list.push(name.into());
            self.list.len() - 1
        })
    }
}

/// A file, read up to the end of its header.
struct Sheet {
    reader: csv::Reader<File>,
    header: csv::StringRecord,
    /// Spreadsheets part cells by semicolons where a comma is the decimal sign.
    has_decimal_commas: bool,
}

impl Sheet {
    /// Spreadsheets part cells by commas, semicolons or tabs. The one that yields the header is meant.
    fn open(path: &Path) -> Result<Self, ExactError> {
        for &delimiter in b",;\t" {
            let mut builder = csv::ReaderBuilder::new();
            builder.delimiter(delimiter).trim(csv::Trim::All).flexible(true).has_headers(false);
            let mut reader = builder.from_path(path)?;
            let mut record = csv::StringRecord::new();
            for _ in 0..=MAX_TITLE_ROWS {
                reader.read_record(&mut record)?;
                let header: csv::StringRecord =
                    record.iter().map(|name| name.to_lowercase().replace(' ', "_")).collect();
                if COLUMNS.iter().all(|column| header.iter().any(|name| name == *column)) {
                    return Ok(Self { reader, header, has_decimal_commas: delimiter == b';' });
                }
            }
        }
        Err(ExactError::Line { line: 1, reason: format!("it must name the columns {}", COLUMNS.join(", ")) })
    }
}

/// The record with a point for each comma in its numbers.
fn with_decimal_points(record: &csv::StringRecord, header: &csv::StringRecord) -> csv::StringRecord {
    let cell = |(name, text): (&str, &str)| match name {
        "probability" | "reward" => text.replace(',', "."),
        _ => text.into(),
    };
    let mut changed: csv::StringRecord = header.iter().zip(record).map(cell).collect();
    changed.set_position(record.position().cloned());
    changed
}

/// Names the column, where the reader gives only its number.
fn located(error: csv::Error, header: &csv::StringRecord) -> ExactError {
    let csv::ErrorKind::Deserialize { pos: Some(position), err: cause } = error.kind() else { return error.into() };
    let column = cause.field().and_then(|field| header.get(field as usize)).map(|name| format!("`{name}`: "));
    ExactError::Line { line: position.line(), reason: format!("{}{}", column.unwrap_or_default(), cause.kind()) }
}

impl Mdp {
    /// Reads the columns `state`, `action`, `next_state`, `probability` and `reward`, under a header in any order or
    /// case.
    pub fn read(path: &Path) -> Result<Self, ExactError> {
        let Sheet { mut reader, header, has_decimal_commas } = Sheet::open(path)?;
        let mut states = Names::default();
        let mut actions = Names::default();
        let mut rows = Vec::new();
        for record in reader.records() {
            let record = if has_decimal_commas { with_decimal_points(&record?, &header) } else { record? };
            // Spreadsheets save rows of empty cells.
            if !record.as_slice().is_empty() {
                let row: Row = record.deserialize(Some(&header)).map_err(|error| located(error, &header))?;
                rows.push((states.number(&row.state), actions.number(&row.action), row));
                Self::check_size(states.list.len(), actions.list.len())?;
            }
        }
        let transition = |(state, action, Row { next_state, probability, reward, .. })| Transition {
            state,
            action,
            next_state: states.number(&next_state),
            probability,
            reward,
        };
        let transitions: Vec<Transition> = rows.into_iter().map(transition).collect();
        Self::named(states.list, actions.list, transitions)
    }
}
