//! An MDP as CSV.

use std::collections::HashMap;
use std::path::Path;

use crate::error::ExactError;
use crate::mdp::{Mdp, Transition};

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

impl Mdp {
    /// Reads the columns `state`, `action`, `next_state`, `probability` and `reward`, under a header in any order or case.
    pub fn read(path: &Path) -> Result<Self, ExactError> {
        let mut reader = csv::ReaderBuilder::new().trim(csv::Trim::All).flexible(true).from_path(path)?;
        let header = reader.headers()?.iter().map(|name| name.to_lowercase().replace(' ', "_")).collect();
        let (mut states, mut actions, mut rows) = (Names::default(), Names::default(), Vec::new());
        for record in reader.records() {
            let record = record?;
            // Spreadsheets save rows of empty cells.
            if !record.as_slice().is_empty() {
                let row: Row = record.deserialize(Some(&header))?;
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
