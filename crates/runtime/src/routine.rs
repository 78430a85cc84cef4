//! A recorded program, bound to the places that it reads and writes.

use std::collections::{HashMap, HashSet};
use std::hash::{Hash, Hasher};
use std::sync::OnceLock;

use fdual_scalar::lanes::Code;
use fdual_scalar::{Expr, Program, try_trace};

use crate::access::Accesses;
use crate::error::PlanError;
use crate::keyed::Keyed;
use crate::memory::Memory;
use crate::place::{Place, Strides};
use crate::rolling::Rolled;

/// What one lane does at one step: it takes the given values, loads, computes, stores, and returns the rest.
#[derive(Debug)]
pub struct Routine {
    /// Its inputs are the given values and then the loads. Its outputs are the stores and then the returned values.
    pub(crate) program: Keyed<Program>,
    pub(crate) given: usize,
    pub(crate) loads: Vec<Strides>,
    pub(crate) stores: Vec<Strides>,
    /// The [distance](crate::tables::Tables::distance) of each of the program's tables.
    pub(crate) tables: Vec<usize>,
    /// [`Program::expected_operations`], and one for each load and store.
    pub(crate) expected_operations: usize,
    /// The loads and stores as they were asked for, to be checked once their lanes and steps are known.
    loaded_places: Vec<Place>,
    stored_places: Vec<Place>,
    code: OnceLock<Code>,
    rolled: OnceLock<Rolled>,
}

/// Records a routine's loads and stores. All loads happen before all stores.
pub struct Io<'a> {
    memory: &'a Memory,
    given: usize,
    loads: Vec<Place>,
    /// The position of each load among them.
    load_numbers: HashMap<Place, usize>,
    stores: Vec<Place>,
    stored_values: Vec<Expr>,
    /// The first access that did not fit its place.
    fault: Option<PlanError>,
}

impl Io<'_> {
    pub(crate) fn given(&self) -> Vec<Expr> {
        (0..self.given).map(Expr::input).collect()
    }

    /// Whether a place has so many fields. If not, the routine cannot be built.
    fn fits(&mut self, place: Place, count: usize) -> bool {
        let room = place.field_count();
        if !self.memory.has(place) {
            self.fault.get_or_insert(PlanError::Foreign);
        } else if room != count {
            self.fault.get_or_insert(PlanError::Size { buffer: self.memory.name(place).into(), room, count });
        }
        room == count
    }

    /// The value of a place that has one field.
    pub fn load(&mut self, place: Place) -> Expr {
        self.fits(place, 1);
        let number = *self.load_numbers.entry(place).or_insert_with(|| {
            self.loads.push(place);
            self.loads.len() - 1
        });
        Expr::input(self.given + number)
    }

    /// The value of each of a place's fields.
    pub fn load_all(&mut self, place: Place) -> Vec<Expr> {
        place.each_field().map(|field| self.load(field)).collect()
    }

    pub fn store(&mut self, place: Place, value: impl Into<Expr>) {
        self.store_all(place, &[value.into()]);
    }

    /// There must be a value for each of the place's fields.
    pub fn store_all(&mut self, place: Place, values: &[Expr]) {
        if self.fits(place, values.len()) {
            self.stores.extend(place.each_field());
            self.stored_values.extend(values);
        }
    }

    /// Stores zero in each of a place's fields.
    pub fn clear(&mut self, place: Place) {
        place.each_field().for_each(|field| self.store(field, 0.0));
    }

    pub fn add(&mut self, place: Place, value: Expr) {
        let total = self.load(place) + value;
        self.store(place, total);
    }
}

impl Routine {
    /// `body` is given so many values, and returns the routine's returned values.
    pub(crate) fn new(
        memory: &Memory,
        given: usize,
        body: impl FnOnce(&mut Io) -> Vec<Expr>,
    ) -> Result<Keyed<Self>, PlanError> {
        let mut io = Io {
            memory,
            given,
            loads: Vec::new(),
            load_numbers: HashMap::new(),
            stores: Vec::new(),
            stored_values: Vec::new(),
            fault: None,
        };
        let program = try_trace(|| {
            // Unused given values still count as inputs.
            io.given();
            let returned = body(&mut io);
            [&io.stored_values[..], &returned].concat()
        })?;
        io.fault.map_or(Ok(()), Err)?;
        let mut stored = HashSet::new();
        if let Some(&twice) = io.stores.iter().find(|place| !stored.insert(place.strides())) {
            return Err(PlanError::Race(memory.name(twice).into()));
        } else if program.inputs > given + io.loads.len() {
            let room = given + io.loads.len();
            return Err(PlanError::Size { buffer: "a routine's inputs".into(), room, count: program.inputs });
        }
        Ok(Keyed::new(Self {
            expected_operations: program.expected_operations().saturating_add(io.loads.len() + io.stores.len()),
            tables: program.tables.iter().map(|table| memory.tables.distance(table)).collect(),
            program: Keyed::new(program),
            given,
            loads: io.loads.iter().map(|place| place.strides()).collect(),
            stores: io.stores.iter().map(|place| place.strides()).collect(),
            loaded_places: io.loads,
            stored_places: io.stores,
            code: OnceLock::new(),
            rolled: OnceLock::new(),
        }))
    }

    /// How many values it returns.
    pub(crate) fn returned(&self) -> usize {
        self.program.outputs.len() - self.stores.len()
    }

    pub(crate) fn accesses(&self) -> Accesses {
        Accesses { loads: self.loaded_places.clone(), stores: self.stored_places.clone() }
    }

    /// The program for the CPU, which is compiled when it is first asked for.
    pub(crate) fn code(&self) -> &Code {
        self.code.get_or_init(|| Code::new(&self.program))
    }

    /// Its form for a GPU, which is worked out when it is first asked for.
    pub(crate) fn rolled(&self) -> &Rolled {
        self.rolled.get_or_init(|| Rolled::new(&self.program, self.given, &self.loaded_places, &self.stored_places))
    }
}

impl Hash for Routine {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.program, self.given, &self.loads, &self.stores, &self.tables).hash(state);
    }
}
