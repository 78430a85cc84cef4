//! Finds the stores of a routine that repeat one short formula along their buffers, such as normalising each value of
//! an observation. A GPU's kernel has them as loops, which are far quicker to compile.

use std::collections::{BTreeMap, HashMap};

use fdual_scalar::{Program, Slice};

use crate::keyed::Keyed;
use crate::place::{Place, Strides};

/// How many stores one round of a loop makes. Their loads come first, so that a GPU waits for those together.
pub(crate) const STORES_PER_ROUND: usize = 4;
/// A shorter loop would be no smaller than its stores.
const LEAST_ROUNDS: usize = 4;
/// A longer formula is likely to share work with other stores, which a loop would repeat.
const MOST_VALUES: usize = 24;

/// A routine as a GPU runs it: first its remainder, and then its loops.
#[derive(Debug)]
pub(crate) struct Rolled {
    /// The routine's program without the outputs that loops store.
    pub remainder: Keyed<Program>,
    /// Whether the remainder uses each of the routine's loads.
    pub is_loaded: Vec<bool>,
    /// The stores that the remainder makes.
    pub stores: Vec<Strides>,
    pub loops: Vec<Keyed<StoreLoop>>,
}

#[derive(Debug, Hash)]
pub(crate) struct StoreLoop {
    /// One store's value, from its loads.
    pub formula: Keyed<Program>,
    pub loads: Vec<Moving>,
    pub store: Moving,
    pub rounds: usize,
}

/// An address that moves on by so many floats from each store of a loop to the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Moving {
    pub first: Strides,
    pub advance: usize,
}

/// A store that may be made after the remainder, in any order with others of its kind.
struct Independent {
    /// Its position among the routine's stores.
    number: usize,
    /// The address that it stores to, followed by those that it loads.
    addresses: Vec<Strides>,
}

impl Independent {
    /// How far each address of a later store is past this one's, if that is the same in every lane and step.
    fn advances_to(&self, later: &Self) -> Option<Vec<usize>> {
        let advance = |(own, other): (&Strides, &Strides)| {
            let keeps_pace = own.per_lane == other.per_lane && own.per_step == other.per_step;
            other.offset.checked_sub(own.offset).filter(|_| keeps_pace)
        };
        self.addresses.iter().zip(&later.addresses).map(advance).collect()
    }
}

impl Rolled {
    /// `program` takes so many `given` values and then the `loads`, and its first outputs go to the `stores`.
    pub fn new(program: &Program, given: usize, loads: &[Place], stores: &[Place]) -> Self {
        let mut is_looped = vec![false; program.outputs.len()];
        let mut loops = Vec::new();
        for (formula, alike) in independent_stores(program, given, loads, stores) {
            let mut left = &alike[..];
            while let [first, second, ..] = left {
                let advances = first.advances_to(second);
                let followers = left.windows(2).take_while(|pair| pair[0].advances_to(&pair[1]) == advances).count();
                let rounds = (1 + followers) / STORES_PER_ROUND;
                let Some(advances) = advances.filter(|_| rounds >= LEAST_ROUNDS) else {
                    left = &left[followers..];
                    continue;
                };
                let mut addresses =
                    first.addresses.iter().zip(advances).map(|(&first, advance)| Moving { first, advance });
                let store = addresses.next().expect("the store comes first");
                loops.push(Keyed::new(StoreLoop {
                    formula: formula.clone(),
                    loads: addresses.collect(),
                    store,
                    rounds,
                }));
                let (looped, later) = left.split_at(rounds * STORES_PER_ROUND);
                looped.iter().for_each(|store| is_looped[store.number] = true);
                left = later;
            }
        }
        let remainder = program.with_outputs((0..is_looped.len()).filter(|&output| !is_looped[output]));
        let used = remainder.used_inputs();
        let remaining = stores.iter().zip(is_looped).filter(|(_, is_looped)| !is_looped);
        Self {
            is_loaded: (0..loads.len()).map(|load| used.contains(&(given + load))).collect(),
            stores: remaining.map(|(place, _)| place.strides()).collect(),
            remainder: Keyed::new(remainder),
            loops,
        }
    }
}

/// The stores that load nothing which another store may change. Those of one formula and one buffer are together, in
/// the order of their addresses.
fn independent_stores(
    program: &Program,
    given: usize,
    loads: &[Place],
    stores: &[Place],
) -> Vec<(Keyed<Program>, Vec<Independent>)> {
    let mut stored_fields: HashMap<_, Vec<Place>> = HashMap::new();
    for &store in stores {
        stored_fields.entry((store.buffer.index, store.first_field)).or_default().push(store);
    }
    let is_changed_by_another = |load: Place, own: Place| {
        let of_field = stored_fields.get(&(load.buffer.index, load.first_field)).into_iter().flatten();
        let may_meet = |store: &&Place| store.direction != load.direction || store.first_step == load.first_step;
        of_field.filter(may_meet).any(|&store| store != own)
    };
    let mut formulas: HashMap<Program, usize> = HashMap::new();
    let mut groups: BTreeMap<[usize; 2], (Keyed<Program>, Vec<Independent>)> = BTreeMap::new();
    for (number, (&store, slice)) in stores.iter().zip(program.slices(MOST_VALUES)).enumerate() {
        let Some(Slice { program: formula, inputs }) = slice else { continue };
        let loaded: Option<Vec<Place>> = inputs.iter().map(|input| Some(loads[input.checked_sub(given)?])).collect();
        let Some(loaded) = loaded.filter(|loaded| !loaded.iter().any(|&load| is_changed_by_another(load, store)))
        else {
            continue;
        };
        let formula_number = *formulas.entry(formula.clone()).or_insert(number);
        let group = groups.entry([formula_number, store.buffer.index]);
        let (_, alike) = group.or_insert_with(|| (Keyed::new(formula), Vec::new()));
        alike.push(Independent { number, addresses: [store].into_iter().chain(loaded).map(Place::strides).collect() });
    }
    groups.values_mut().for_each(|(_, alike)| alike.sort_by_key(|store| store.addresses[0].offset));
    groups.into_values().collect()
}
