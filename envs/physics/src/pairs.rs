//! Which geoms can collide, and by what law.

use std::array::from_fn;

use crate::algebra::{Mat3, Vec3};
use crate::compile::ModelError;
use crate::description::{Description, Geom, Shape, Softness, Surface};
use crate::model::{Collider, Group, Law, Model};

const MIN_FRICTION: f64 = 1e-5;

/// Fills in the model's colliders, floor pairs and groups.
pub(crate) fn collision_pairs(
    model: &mut Model,
    description: &Description,
    body_weights: &[f64],
) -> Result<(), ModelError> {
    let mut geoms: Vec<&Geom> = Vec::new();
    for (index, (body, placement)) in description.bodies.iter().zip(&model.bodies).enumerate() {
        for geom in
            body.geoms.iter().filter(|geom| description.options.contacts && geom.contype | geom.conaffinity != 0)
        {
            if !matches!(geom.surface.condim, 1 | 3 | 4 | 6) {
                return Err(ModelError::new(&geom.source, "condim must be 1, 3, 4 or 6"));
            }
            geoms.push(geom);
            model.colliders.push(Collider {
                body: index,
                link: placement.link,
                shape: geom.shape,
                position: placement.position + placement.rotation * Vec3(geom.position),
                rotation: placement.rotation * Mat3::from_quaternion(geom.orientation),
                inverse_weight: body_weights[index],
            });
        }
    }
    let mut count = 0;
    for (earlier, later) in
        (0..geoms.len()).flat_map(|earlier| (earlier + 1..geoms.len()).map(move |later| (earlier, later)))
    {
        let pair =
            if rank(geoms[later].shape) < rank(geoms[earlier].shape) { [later, earlier] } else { [earlier, later] };
        let [first, second] = pair.map(|index| geoms[index]);
        let compatible = (first.contype & second.conaffinity) | (second.contype & first.conaffinity) != 0;
        if !compatible || !may_touch(model, description, pair.map(|index| model.colliders[index].body)) {
            continue;
        }
        count += 1;
        if count > Model::MAX_COLLIDING_PAIRS {
            let reason = format!(
                "it takes the model past the limit of {} pairs of geoms that can collide",
                Model::MAX_COLLIDING_PAIRS
            );
            return Err(ModelError::new(&geoms[later].source, reason));
        }
        add_pair(model, pair, first, second)?;
    }
    Ok(())
}

/// A pair's simpler shape comes first, and its contacts' normals point away from that one.
fn rank(shape: Shape) -> usize {
    ["plane", "sphere", "capsule"].iter().position(|&name| name == shape.name()).unwrap_or(3)
}

fn may_touch(model: &Model, description: &Description, [first, second]: [usize; 2]) -> bool {
    let [a, b] = [first, second].map(|body| model.bodies[body].weld);
    let holds = |parent: usize, child: usize| {
        parent != Description::WORLD && model.bodies[description.bodies[child].parent].weld == parent
    };
    let excluded = [[first, second], [second, first]].iter().any(|pair| description.exclusions.contains(pair));
    a != b && !excluded && !(description.options.filter_parent && (holds(a, b) || holds(b, a)))
}

fn add_pair(model: &mut Model, pair: [usize; 2], first: &Geom, second: &Geom) -> Result<(), ModelError> {
    let law = Law { surface: mixed_surface(first, second), margin: first.margin + second.margin };
    let cylinders = match (first.shape, second.shape) {
        (Shape::Plane, _) => {
            model.floor_pairs.push((pair, law));
            return Ok(());
        }
        (Shape::Sphere { .. } | Shape::Capsule { .. }, Shape::Sphere { .. } | Shape::Capsule { .. }) => false,
        (Shape::Sphere { .. } | Shape::Capsule { .. }, Shape::Cylinder { .. }) => true,
        (a, b) => {
            let (a, b, other) = (a.name(), b.name(), &first.source);
            let reason = format!(
                "it can touch {other}, but {a}-{b} contacts are not simulated; part them with contype, conaffinity or an exclusion"
            );
            return Err(ModelError::new(&second.source, reason));
        }
    };
    match model.groups.iter_mut().find(|group| group.law == law && group.cylinders == cylinders) {
        Some(group) => group.pairs.push(pair),
        None => model.groups.push(Group { law, cylinders, pairs: vec![pair] }),
    }
    Ok(())
}

/// Coefficients that the contact does not use are left out, so that they do not tell groups apart.
fn mixed_surface(first: &Geom, second: &Geom) -> Surface {
    let (a, b) = (first.surface, second.surface);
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
