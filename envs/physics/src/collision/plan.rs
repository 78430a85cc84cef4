//! The tables by which a model's pairs are searched for contacts.

use super::boxes;
use super::broad::Sieve;
use super::facets::{Facets, FacetsBuilder};
use super::solid::Form;
use super::terrain::Terrain;
use crate::description::{Description, Shape};
use crate::model::{Collider, GeomPair};
use crate::records::{Rows, record};

/// How the contacts of a pair are found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Method {
    /// A plane, and a shape of the kind that has this name.
    Plane(&'static str),
    /// One of the description's height fields, and a sphere or else any other shape.
    Terrain {
        field: usize,
        meets_spheres: bool,
    },
    /// Spheres and capsules.
    Rods,
    RodCylinder,
    SphereBox,
    CapsuleBox,
    Boxes,
    /// Any other two shapes.
    Convex,
}

impl Method {
    /// The shapes are in MuJoCo's order, the simpler first.
    pub fn of(first: Shape, second: Shape) -> Self {
        use Shape::*;
        match (first, second) {
            (Plane, _) => Self::Plane(second.name()),
            (HeightField(field), _) => Self::Terrain { field, meets_spheres: matches!(second, Sphere { .. }) },
            (Sphere { .. } | Capsule { .. }, Sphere { .. } | Capsule { .. }) => Self::Rods,
            (Sphere { .. } | Capsule { .. }, Cylinder { .. }) => Self::RodCylinder,
            (Sphere { .. }, Box { .. }) => Self::SphereBox,
            (Capsule { .. }, Box { .. }) => Self::CapsuleBox,
            (Box { .. }, Box { .. }) => Self::Boxes,
            _ => Self::Convex,
        }
    }
}

/// The most contacts that a shape has with one other shape or with a plane, unless both are boxes.
fn most_contacts(shape: Shape) -> usize {
    match shape {
        Shape::Sphere { .. } | Shape::Ellipsoid { .. } => 1,
        Shape::Capsule { .. } => 2,
        _ => 4,
    }
}

/// What the method for a pair needs to know of it.
#[derive(Clone, Copy, Debug)]
pub(super) struct PairRow<S> {
    pub colliders: [S; 2],
    pub forms: [Form<S>; 2],
    /// The distance below which it touches.
    pub reach: S,
    /// 1 if it may touch at several points under `multiccd`, and else 0.
    pub may_spread: S,
    /// 1 if one of its geoms stands still, and else 0.
    pub is_grounded: S,
    /// Its number among the pairs that are the same in that.
    pub number: S,
}

record!(PairRow { colliders, forms, reach, may_spread, is_grounded, number });

/// The pairs that share a method.
#[derive(Clone, Debug)]
pub(super) struct PairList {
    pub method: Method,
    /// The second shape of the first pair.
    pub example: Shape,
    pub pairs: Rows<PairRow<f64>>,
    pub terrain: Option<Terrain>,
}

/// Room for the contacts of some pairs.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Room {
    pub slots: usize,
    /// Whether the pairs can have more contacts than that.
    pub may_overflow: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct SearchPlan {
    pub(super) lists: Vec<PairList>,
    pub(super) sieve: Sieve,
    pub(super) facets: Facets,
    /// For the contacts with what stands still, and for those between moving geoms.
    pub grounded: Room,
    pub mutual: Room,
}

impl SearchPlan {
    /// `grounded` are the pairs in which one geom stands still, and `mutual` the others.
    pub fn new(description: &Description, colliders: &[Collider], grounded: &[GeomPair], mutual: &[GeomPair]) -> Self {
        let mut facets = FacetsBuilder::default();
        let mut lists: Vec<(Method, Shape, Vec<PairRow<f64>>)> = Vec::new();
        for (pairs, is_grounded) in [(grounded, true), (mutual, false)] {
            for (number, pair) in pairs.iter().enumerate() {
                let shapes = pair.colliders.map(|collider| colliders[collider].shape);
                let may_spread =
                    description.options.multiple_contacts && shapes.into_iter().all(|own| most_contacts(own) > 1);
                let row = PairRow {
                    colliders: pair.colliders.map(|collider| collider as f64),
                    forms: shapes.map(|shape| facets.form(shape, description)),
                    reach: pair.parameters.reach,
                    may_spread: may_spread.into(),
                    is_grounded: is_grounded.into(),
                    number: number as f64,
                };
                let method = Method::of(shapes[0], shapes[1]);
                match lists.iter_mut().find(|(own, ..)| *own == method) {
                    Some((.., rows)) => rows.push(row),
                    None => lists.push((method, shapes[1], vec![row])),
                }
            }
        }
        let lists: Vec<PairList> =
            lists.iter().map(|(method, example, rows)| PairList::new(*method, *example, rows, description)).collect();
        Self {
            sieve: Sieve::new(description, colliders, &lists),
            facets: facets.finish(),
            grounded: Room::new(description, colliders, grounded, &lists),
            mutual: Room::new(description, colliders, mutual, &lists),
            lists,
        }
    }
}

impl PairList {
    fn new(method: Method, example: Shape, rows: &[PairRow<f64>], description: &Description) -> Self {
        let terrain = if let Method::Terrain { field, meets_spheres } = method {
            let size = |row: &PairRow<f64>| {
                row.reach + if meets_spheres { row.forms[1].radius } else { row.forms[1].bounds.length() }
            };
            Some(Terrain::new(
                &description.height_fields[field],
                rows.iter().map(size).fold(0.0, f64::max),
                meets_spheres,
            ))
        } else {
            None
        };
        Self { method, example, pairs: Rows::new(rows), terrain }
    }
}

impl Room {
    /// By default there is room for at least so many contacts, and for at most so many.
    const LEAST: usize = 24;
    const MOST: usize = 256;

    /// By default each moving geom has room to rest on one other, unless the pairs cannot have that many contacts.
    fn new(description: &Description, colliders: &[Collider], pairs: &[GeomPair], lists: &[PairList]) -> Self {
        let of_pair = |pair: &GeomPair| {
            let [first, second] = pair.colliders.map(|collider| colliders[collider].shape);
            let method = Method::of(first, second);
            match lists.iter().find(|list| list.method == method).and_then(|list| list.terrain.as_ref()) {
                Some(terrain) => terrain.most_contacts(),
                None if method == Method::Boxes => boxes::MAX_CONTACTS,
                None => most_contacts(first).min(most_contacts(second)),
            }
        };
        let mut of_geoms = vec![0; colliders.len()];
        for pair in pairs {
            let moving = pair.colliders.into_iter().filter(|&collider| colliders[collider].link.is_some());
            moving.for_each(|collider| of_geoms[collider] = of_pair(pair).max(of_geoms[collider]));
        }
        let usual = of_geoms.iter().sum::<usize>().clamp(Self::LEAST, Self::MOST);
        let possible: usize = pairs.iter().map(of_pair).sum();
        let slots = description.options.contact_slots.unwrap_or(usual).min(possible);
        Self { slots, may_overflow: slots < possible }
    }
}
