//! Which geoms can collide, and with what contact parameters.

use std::array::from_fn;
use std::collections::HashSet;

use crate::algebra::{Mat3, Vec3};
use crate::compile::ModelError;
use crate::description::{Description, Geom, Shape, Softness, Surface};
use crate::model::{Collider, ContactParameters, Group, Model};

const MIN_FRICTION: f64 = 1e-5;

/// The bits that say which geoms a geom can touch. See [`Geom::contype`].
#[derive(Clone, Copy, Default)]
pub(crate) struct Masks {
    pub contype: u32,
    pub conaffinity: u32,
}

impl Masks {
    pub fn of(geom: &Geom) -> Self {
        Self { contype: geom.contype, conaffinity: geom.conaffinity }
    }

    pub fn union(self, other: Self) -> Self {
        Self { contype: self.contype | other.contype, conaffinity: self.conaffinity | other.conaffinity }
    }

    pub fn meets(self, other: Self) -> bool {
        (self.contype & other.conaffinity) | (other.contype & self.conaffinity) != 0
    }
}

/// Tells which bodies can touch each other.
pub(crate) struct BodyFilter<'a> {
    description: &'a Description,
    /// Each body's `body_weldid`: the nearest body with a joint among itself and its ancestors, or else the world.
    welds: Vec<usize>,
    excluded: HashSet<[usize; 2]>,
}

impl<'a> BodyFilter<'a> {
    /// Each body must come after its parent.
    pub fn new(description: &'a Description) -> Self {
        let mut welds = Vec::new();
        for (index, body) in description.bodies.iter().enumerate() {
            let is_welded = index != Description::WORLD && body.joints.is_empty();
            welds.push(if is_welded { welds[body.parent] } else { index });
        }
        let excluded = description.exclusions.iter().flat_map(|&[a, b]| [[a, b], [b, a]]).collect();
        Self { description, welds, excluded }
    }

    pub fn passes(&self, bodies: [usize; 2]) -> bool {
        let options = &self.description.options;
        let [a, b] = bodies.map(|body| self.welds[body]);
        let holds = |parent: usize, child: usize| {
            parent != Description::WORLD && self.welds[self.description.bodies[child].parent] == parent
        };
        let is_filtered = options.filter_parent && (holds(a, b) || holds(b, a));
        options.contacts && a != b && !is_filtered && !self.excluded.contains(&bodies)
    }
}

/// The geoms that take part in collisions, each with its body.
fn colliding_geoms(description: &Description) -> Vec<(usize, &Geom)> {
    description.geoms().filter(|(_, geom)| description.options.contacts && collides(geom)).collect()
}

fn collides(geom: &Geom) -> bool {
    geom.contype | geom.conaffinity != 0
}

/// The pairs that can touch, as indices into `geoms`. The simpler shape comes first, and a contact's normal points away
/// from that one.
fn pairs_of<'a>(description: &'a Description, geoms: &'a [(usize, &Geom)]) -> impl Iterator<Item = [usize; 2]> + 'a {
    let filter = BodyFilter::new(description);
    let rank = |index: usize| match geoms[index].1.shape {
        Shape::Plane => 0,
        Shape::Sphere { .. } => 1,
        Shape::Capsule { .. } => 2,
        _ => 3,
    };
    let can_touch = move |pair: &[usize; 2]| {
        let [first, second] = pair.map(|index| Masks::of(geoms[index].1));
        first.meets(second) && filter.passes(pair.map(|index| geoms[index].0))
    };
    let all = (0..geoms.len()).flat_map(|earlier| (earlier + 1..geoms.len()).map(move |later| [earlier, later]));
    all.filter(can_touch).map(move |[a, b]| if rank(b) < rank(a) { [b, a] } else { [a, b] })
}

/// The error for a pair whose contacts are not simulated.
fn check_shapes(first: &Geom, second: &Geom) -> Result<(), ModelError> {
    let is_round = |geom: &Geom| matches!(geom.shape, Shape::Sphere { .. } | Shape::Capsule { .. });
    let meets_round = is_round(second) || matches!(second.shape, Shape::Cylinder { .. });
    if first.shape == Shape::Plane || (is_round(first) && meets_round) {
        return Ok(());
    }
    let shapes = format!("{}-{}", first.shape.name(), second.shape.name());
    let remedy = "part them with contype, conaffinity or an exclusion";
    let reason = format!("it can touch {}, but {shapes} contacts are not simulated; {remedy}", first.source);
    Err(ModelError::new(&second.source, reason))
}

/// An error for each pair of shapes that can touch and whose contacts are not simulated.
pub(crate) fn unsimulated_pairs(description: &Description) -> Vec<ModelError> {
    let geoms = colliding_geoms(description);
    let mut seen = HashSet::new();
    pairs_of(description, &geoms)
        .map(|pair| pair.map(|index| geoms[index].1))
        .filter(|pair| seen.insert(pair.map(|geom| geom.shape.name())))
        .filter_map(|[first, second]| check_shapes(first, second).err())
        .collect()
}

/// Fills in the model's colliders, floor pairs and groups.
pub(crate) fn collision_pairs(
    model: &mut Model,
    description: &Description,
    body_weights: &[f64],
) -> Result<(), ModelError> {
    let geoms = colliding_geoms(description);
    let numbers = description.geoms().enumerate().filter(|(_, (_, geom))| collides(geom)).map(|(number, _)| number);
    for (&(body, geom), number) in geoms.iter().zip(numbers) {
        if !matches!(geom.surface.condim, 1 | 3 | 4 | 6) {
            return Err(ModelError::new(&geom.source, "condim must be 1, 3, 4 or 6"));
        }
        let placement = &model.bodies[body];
        model.colliders.push(Collider {
            geom: number,
            body,
            link: placement.link,
            shape: geom.shape,
            position: placement.position + placement.rotation * Vec3(geom.position),
            rotation: placement.rotation * Mat3::from_quaternion(geom.orientation),
            inverse_weight: body_weights[body],
        });
    }
    for (count, pair) in pairs_of(description, &geoms).enumerate() {
        let [first, second] = pair.map(|index| geoms[index].1);
        if count == Model::MAX_COLLIDING_PAIRS {
            let reason = format!("it takes the model past the limit of {count} pairs of geoms that can collide");
            return Err(ModelError::new(&second.source, reason));
        }
        check_shapes(first, second)?;
        add_pair(model, pair, first, second);
    }
    Ok(())
}

fn add_pair(model: &mut Model, pair: [usize; 2], first: &Geom, second: &Geom) {
    let margin = first.margin + second.margin;
    let parameters = ContactParameters {
        surface: mixed_surface(first, second),
        margin,
        reach: margin + (first.gap + second.gap).min(0.0),
    };
    if first.shape == Shape::Plane {
        return model.floor_pairs.push((pair, parameters));
    }
    let cylinders = matches!(second.shape, Shape::Cylinder { .. });
    match model.groups.iter_mut().find(|group| group.parameters == parameters && group.cylinders == cylinders) {
        Some(group) => group.pairs.push(pair),
        None => model.groups.push(Group { parameters, cylinders, pairs: vec![pair] }),
    }
}

/// Coefficients that the contact does not use are left out, so that they do not tell groups apart.
fn mixed_surface(first: &Geom, second: &Geom) -> Surface {
    let a = first.surface;
    let b = second.surface;
    let surface = match first.priority.cmp(&second.priority) {
        std::cmp::Ordering::Greater => a,
        std::cmp::Ordering::Less => b,
        std::cmp::Ordering::Equal => {
            let mix = f64::midpoint;
            let direct = a.softness.solref[0] <= 0.0 || b.softness.solref[0] <= 0.0;
            let [first_ref, second_ref] = [a, b].map(|surface| surface.softness.solref);
            let solref =
                from_fn(|i| if direct { first_ref[i].min(second_ref[i]) } else { mix(first_ref[i], second_ref[i]) });
            let softness = Softness { solref, solimp: from_fn(|i| mix(a.softness.solimp[i], b.softness.solimp[i])) };
            Surface {
                condim: a.condim.max(b.condim),
                friction: from_fn(|i| a.friction[i].max(b.friction[i])),
                softness,
            }
        }
    };
    let used = |i: usize| surface.condim >= [3, 4, 6][i];
    Surface { friction: from_fn(|i| if used(i) { surface.friction[i].max(MIN_FRICTION) } else { 0.0 }), ..surface }
}
