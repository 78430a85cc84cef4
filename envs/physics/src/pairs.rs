//! Which geoms can collide, and with what contact parameters.

use std::array::from_fn;
use std::collections::HashSet;
use std::sync::Arc;

use crate::algebra::{Mat3, Vec3};
use crate::collision::{Method, SearchPlan};
use crate::compile::ModelError;
use crate::constraint::ContactClass;
use crate::description::{Cone, Description, Geom, Pair, Shape, Softness, Surface};
use crate::model::{Collider, ContactParameters, GeomPair, ListedPairs, Model};

const MIN_FRICTION: f64 = 1e-5;
/// A robot with more pairs with a plane than this has them listed. Written out, they would make too long a program.
const MOST_FLOOR_PAIRS: usize = 24;
/// A robot with more pairs than this that are not of round shapes may have many contacts at once.
const MOST_ANGULAR_PAIRS: usize = 8;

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
    /// Each body's `body_weldid`: the nearest among itself and its ancestors that has a joint or is a mocap body, or
    /// else the world.
    welds: Vec<usize>,
    excluded: HashSet<[usize; 2]>,
}

impl<'a> BodyFilter<'a> {
    /// Each body must come after its parent.
    pub fn new(description: &'a Description) -> Self {
        let mut welds = Vec::new();
        for (index, body) in description.bodies.iter().enumerate() {
            let is_welded = index != Description::WORLD && body.joints.is_empty() && !body.is_mocap;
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
        let can_move = [a, b].into_iter().any(|weld| !self.description.bodies[weld].joints.is_empty());
        options.contacts && a != b && can_move && !is_filtered && !self.excluded.contains(&bodies)
    }
}

/// A shape's place in MuJoCo's order of shapes.
fn rank(shape: Shape) -> usize {
    match shape {
        Shape::Plane => 0,
        Shape::HeightField(_) => 1,
        Shape::Sphere { .. } => 2,
        Shape::Capsule { .. } => 3,
        Shape::Ellipsoid { .. } => 4,
        Shape::Cylinder { .. } => 5,
        Shape::Box { .. } => 6,
        Shape::Mesh { .. } => 7,
    }
}

/// The pairs that can touch, whose `colliders` are numbers among all geoms.
pub(crate) fn geom_pairs(description: &Description) -> Result<Vec<GeomPair>, ModelError> {
    let geoms: Vec<(usize, &Geom)> = description.geoms().collect();
    let filter = BodyFilter::new(description);
    let in_order =
        |[a, b]: [usize; 2]| if (rank(geoms[b].1.shape), b) < (rank(geoms[a].1.shape), a) { [b, a] } else { [a, b] };
    let explicit = description.pairs.iter().filter(|_| description.options.contacts);
    let mut pairs: Vec<GeomPair> = explicit
        .map(|pair| GeomPair { colliders: in_order(pair.geoms), parameters: ContactParameters::of_pair(pair) })
        .collect();
    let listed: HashSet<[usize; 2]> = pairs.iter().map(|pair| pair.colliders).collect();

    for both in (0..geoms.len()).flat_map(|earlier| (earlier + 1..geoms.len()).map(move |later| [earlier, later])) {
        let colliders = in_order(both);
        let [first, second] = colliders.map(|index| geoms[index].1);
        if !Masks::of(first).meets(Masks::of(second)) || !filter.passes(both.map(|index| geoms[index].0)) {
            continue;
        } else if pairs.len() == Model::MAX_COLLIDING_PAIRS {
            let reason =
                format!("it takes the model past the limit of {} pairs of geoms that can collide", pairs.len());
            return Err(ModelError::new(&second.source, reason));
        } else if !listed.contains(&colliders) {
            pairs.push(GeomPair { colliders, parameters: ContactParameters::of_geoms(first, second) });
        }
    }
    Ok(pairs)
}

/// Whether any pair's contacts come from the search for general convex shapes.
pub(crate) fn has_convex_pairs(description: &Description) -> Result<bool, ModelError> {
    let shapes: Vec<Shape> = description.geoms().map(|(_, geom)| geom.shape).collect();
    let method = |pair: &GeomPair| Method::of(shapes[pair.colliders[0]], shapes[pair.colliders[1]]);
    Ok(geom_pairs(description)?.iter().any(|pair| matches!(method(pair), Method::Convex | Method::Terrain { .. })))
}

/// Fills in the model's colliders and its pairs.
pub(crate) fn collision_pairs(model: &mut Model, description: &Description) -> Result<(), ModelError> {
    let geoms: Vec<(usize, &Geom)> = description.geoms().collect();
    let has_condim = |condim: usize| matches!(condim, 1 | 3 | 4 | 6);
    let collides = |geom: &Geom| description.options.contacts && geom.contype | geom.conaffinity != 0;
    if let Some((_, geom)) = geoms.iter().find(|(_, geom)| collides(geom) && !has_condim(geom.surface.condim)) {
        return Err(ModelError::new(&geom.source, "condim must be 1, 3, 4 or 6"));
    } else if let Some(index) = description.pairs.iter().position(|pair| !has_condim(pair.condim)) {
        return Err(ModelError::new(format!("pair {index}"), "condim must be 1, 3, 4 or 6"));
    } else if description.options.contact_slots.is_some_and(|slots| !(1..=Model::MAX_CONTACT_SLOTS).contains(&slots)) {
        return Err(ModelError::new("`contact_slots`", format!("it must be from 1 to {}", Model::MAX_CONTACT_SLOTS)));
    }
    let mut pairs = geom_pairs(description)?;
    // No force can act between geoms that are fixed to each other.
    pairs.retain(|pair| {
        let [first, second] = pair.colliders.map(|geom| model.bodies[geoms[geom].0].link);
        first != second
    });

    let mut touching: Vec<usize> = pairs.iter().flat_map(|pair| pair.colliders).collect();
    touching.sort_unstable();
    touching.dedup();
    for &number in &touching {
        let (body, geom) = geoms[number];
        if let Shape::Mesh { hull: None, .. } = geom.shape {
            return Err(ModelError::new(&geom.source, "it can touch another geom, but its mesh has no hull"));
        }
        let placement = &model.bodies[body];
        model.colliders.push(Collider {
            geom: number,
            body,
            link: placement.link,
            mocap: placement.mocap,
            shape: geom.shape,
            position: placement.position + placement.rotation * Vec3(geom.position),
            rotation: placement.rotation * Mat3::from_quaternion(geom.orientation),
        });
    }
    for pair in &mut pairs {
        pair.colliders = pair.colliders.map(|geom| touching.partition_point(|&earlier| earlier < geom));
    }
    sort_pairs(model, pairs);
    Ok(())
}

/// Decides which pairs are written out and which are listed, and how the solver is to meet their contacts.
fn sort_pairs(model: &mut Model, pairs: Vec<GeomPair>) {
    let colliders = &model.colliders;
    let method = |pair: &GeomPair| Method::of(colliders[pair.colliders[0]].shape, colliders[pair.colliders[1]].shape);
    let is_floor = |pair: &GeomPair| {
        let [plane, geom] = pair.colliders.map(|collider| &colliders[collider]);
        plane.shape == Shape::Plane && plane.mocap.is_none() && !matches!(geom.shape, Shape::Mesh { .. })
    };
    let (floor, others): (Vec<GeomPair>, Vec<GeomPair>) = pairs.iter().partition(|pair| is_floor(pair));
    let is_round = |pair: &&GeomPair| matches!(method(pair), Method::Rods | Method::RodCylinder | Method::SphereBox);
    let has_friction = pairs.iter().any(|pair| pair.parameters.condim > 1);
    let searches_lines = (model.options.cone == Cone::Elliptic && has_friction)
        || model.options.solver_iterations.is_some()
        || floor.len() > MOST_FLOOR_PAIRS
        || others.iter().filter(|pair| !is_round(pair)).count() > MOST_ANGULAR_PAIRS
        || others.iter().any(|pair| matches!(method(pair), Method::Plane(_) | Method::Terrain { .. }));
    let (floor, listed) = if searches_lines { (Vec::new(), pairs) } else { (floor, others) };

    let is_grounded = |pair: &GeomPair| pair.colliders.iter().any(|&collider| colliders[collider].link.is_none());
    let (grounded, mutual): (Vec<GeomPair>, Vec<GeomPair>) = listed.into_iter().partition(is_grounded);
    let search = SearchPlan::new(&model.description, colliders, &grounded, &mutual);
    let grounded = ContactClass::new(model, &grounded, true, search.grounded.slots);
    let mutual = ContactClass::new(model, &mutual, false, search.mutual.slots);
    model.listed = Some(Arc::new(ListedPairs { search, grounded, mutual }));
    model.floor_pairs = floor;
    model.searches_lines = searches_lines;
}

impl ContactParameters {
    fn of_pair(pair: &Pair) -> Self {
        Self {
            condim: pair.condim,
            friction: pair.friction.map(|friction| friction.max(MIN_FRICTION)),
            softness: pair.softness,
            friction_solref: pair.friction_solref,
            margin: pair.margin,
            reach: pair.margin + pair.gap.min(0.0),
        }
    }

    fn of_geoms(first: &Geom, second: &Geom) -> Self {
        let Surface { condim, friction: [sliding, torsional, rolling], softness } = mixed_surface(first, second);
        Self::of_pair(&Pair {
            geoms: [0; 2],
            condim,
            friction: [sliding, sliding, torsional, rolling, rolling],
            softness,
            friction_solref: None,
            margin: first.margin + second.margin,
            gap: first.gap + second.gap,
        })
    }
}

fn mixed_surface(first: &Geom, second: &Geom) -> Surface {
    let a = first.surface;
    let b = second.surface;
    match first.priority.cmp(&second.priority) {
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
    }
}
