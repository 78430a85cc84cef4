//! The tables of constants that a memory's routines load from. On a GPU they lie after the last instance, which all
//! share.

use std::collections::HashMap;
use std::sync::Mutex;

use fdual_scalar::Constants;
use fdual_scalar::lanes::LANES;

/// Each table with the number of floats from its start to the end of the last. Equal tables are one.
#[derive(Debug, Default)]
pub(crate) struct Tables(Mutex<HashMap<Constants, usize>>);

impl Tables {
    /// How far before the end a table starts. A new one goes before all others.
    pub fn distance(&self, table: &Constants) -> usize {
        let mut tables = self.0.lock().expect("no holder panics");
        let furthest = tables.values().copied().max().unwrap_or(0);
        *tables.entry(table.clone()).or_insert(furthest + table.len())
    }

    /// All tables in their places, after zeros that fill up a block of lanes.
    pub fn floats(&self) -> Vec<f32> {
        let tables = self.0.lock().expect("no holder panics");
        let count = tables.values().copied().max().unwrap_or(0).next_multiple_of(LANES);
        let mut floats = vec![0.0; count];
        for (table, distance) in tables.iter() {
            floats[count - distance..][..table.len()].copy_from_slice(table);
        }
        floats
    }
}
