//! A traced program, bound to the places that it reads and writes.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash, Hasher};
use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use fdual_scalar::lanes::Code;
use fdual_scalar::{Expr, Program, trace};

use crate::memory::Place;

/// For one lane at one step: takes the given values, loads, computes, stores, and returns the rest.
#[derive(Debug)]
pub(crate) struct Routine {
    /// Its inputs are the given values and then the loads. Its outputs are the stores and then the returned values.
    pub program: Program,
    pub given: usize,
    pub loads: Vec<Place>,
    pub stores: Vec<Place>,
    /// [`Program::expected_operations`], and one for each load and store.
    pub expected_operations: usize,
    code: OnceLock<Code>,
}

/// Records a routine's accesses. All loads happen before all stores.
pub(crate) struct Io {
    given: usize,
    loads: Vec<Place>,
    stores: Vec<(Place, Expr)>,
}

impl Io {
    pub fn given(&self) -> Vec<Expr> {
        (0..self.given).map(Expr::input).collect()
    }

    pub fn load(&mut self, place: Place) -> Expr {
        let index = self.loads.iter().position(|&known| known == place).unwrap_or_else(|| {
            self.loads.push(place);
            self.loads.len() - 1
        });
        Expr::input(self.given + index)
    }

    pub fn load_all(&mut self, places: impl IntoIterator<Item = Place>) -> Vec<Expr> {
        places.into_iter().map(|place| self.load(place)).collect()
    }

    pub fn store(&mut self, place: Place, value: impl Into<Expr>) {
        self.stores.push((place, value.into()));
    }

    pub fn store_all(&mut self, places: impl IntoIterator<Item = Place>, values: impl IntoIterator<Item = Expr>) {
        self.stores.extend(places.into_iter().zip(values));
    }

    pub fn add(&mut self, place: Place, value: Expr) {
        let total = self.load(place) + value;
        self.store(place, total);
    }
}

impl Routine {
    pub fn new(given: usize, body: impl FnOnce(&mut Io) -> Vec<Expr>) -> Keyed<Self> {
        let mut io = Io { given, loads: Vec::new(), stores: Vec::new() };
        let program = trace(|| {
            // Unused given values still count as inputs.
            io.given();
            let returned = body(&mut io);
            io.stores.iter().map(|&(_, value)| value).chain(returned).collect()
        });
        let stores: Vec<Place> = io.stores.into_iter().map(|(place, _)| place).collect();
        let expected_operations = program.expected_operations().saturating_add(io.loads.len() + stores.len());
        Keyed::new(Self { program, given, loads: io.loads, stores, expected_operations, code: OnceLock::new() })
    }

    pub fn returned(&self) -> usize {
        self.program.outputs.len() - self.stores.len()
    }

    /// Compiled for the CPU when first asked for.
    pub fn code(&self) -> &Code {
        self.code.get_or_init(|| Code::new(&self.program))
    }
}

impl Hash for Routine {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.program, self.given, &self.loads, &self.stores).hash(state);
    }
}

/// Shared, and identified by a hash of its contents taken once. CubeCL looks a kernel up by its compile-time arguments
/// at every launch, and these can be large.
pub(crate) struct Keyed<T> {
    value: Arc<T>,
    key: u64,
}

impl<T: Hash> Keyed<T> {
    pub fn new(value: T) -> Self {
        Self { key: BuildHasherDefault::<DefaultHasher>::default().hash_one(&value), value: Arc::new(value) }
    }
}

impl<T> Clone for Keyed<T> {
    fn clone(&self) -> Self {
        Self { value: Arc::clone(&self.value), key: self.key }
    }
}

impl<T> Deref for Keyed<T> {
    type Target = T;
    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> Hash for Keyed<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.key.hash(state);
    }
}

impl<T> PartialEq for Keyed<T> {
    fn eq(&self, other: &Self) -> bool {
        self.key == other.key
    }
}

impl<T> Eq for Keyed<T> {}

impl<T> std::fmt::Debug for Keyed<T> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{:016x}", self.key)
    }
}
