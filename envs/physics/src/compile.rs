//! From a description to a model: links, masses, collision pairs and inverse weights.

use std::array::from_fn;
use std::f64::consts::PI;

use crate::algebra::{Mat3, Vec3};
use crate::description::{Description, Geom, Shape, Softness};
use crate::model::{Collider, Link, Model, Pair};
use crate::spatial::Mass;

/// Why a description cannot be simulated.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum ModelError {
    #[error("body `{0}` must come after its parent")]
    Order(String),
    #[error("body `{0}` moves but has no mass; give it a geom")]
    Massless(String),
    #[error("body `{0}` has a plane, which only a fixed body may have")]
    MovingPlane(String),
    #[error("a geom of body `{0}` has condim {1}, but only 1 and 3 are simulated")]
    Condim(String, u8),
    #[error("a joint of body `{0}` has a range no wider than twice its margin")]
    Range(String),
    #[error("motor {0} drives a joint that does not exist")]
    Motor(usize),
}

/// Where a body is in the pose as described.
#[derive(Clone, Copy)]
struct Placement {
    link: Option<usize>,
    /// From the link's origin.
    position: Vec3<f64>,
    rotation: Mat3<f64>,
    /// The nearest body, itself included, that has a joint, or else the world.
    weld: usize,
    mass: Mass,
}

impl Model {
    pub fn new(description: &Description) -> Result<Self, ModelError> {
        let (links, placements) = place_bodies(description)?;
        if let Some(motor) = description.motors.iter().position(|motor| motor.joint >= links.len()) {
            return Err(ModelError::Motor(motor));
        }
        let mut model = Self {
            timestep: description.timestep,
            gravity: Vec3(description.gravity),
            integrator: description.integrator,
            links,
            pairs: Vec::new(),
            motors: description.motors.clone(),
        };
        let body_weights = model.set_inverse_weights(&placements);
        let massless = |&body: &usize| placements[body].link.is_some() && !body_weights[body].is_finite();
        if let Some(body) = (0..placements.len()).rfind(massless) {
            return Err(ModelError::Massless(description.bodies[body].name.clone()));
        }
        model.pairs = collision_pairs(description, &placements, &body_weights);
        Ok(model)
    }

    /// Sets each link's inverse weight and returns each body's.
    fn set_inverse_weights(&mut self, placements: &[Placement]) -> Vec<f64> {
        let rest = self.rest_state::<f64>();
        let frames = self.kinematics(&rest);
        let factor = self.assemble(&frames, self.inertial_loads(&frames)).matrix.factor();
        let response = |force: Vec<f64>| factor.solve(force.clone()).iter().zip(force).map(|(a, f)| a * f).sum::<f64>();
        let count = self.links.len();
        for (index, link) in self.links.iter_mut().enumerate() {
            link.inverse_weight = response((0..count).map(|i| f64::from(i == index)).collect());
        }
        let body_weight = |body: &Placement| {
            let centre = if body.mass.total > 0.0 { body.mass.moment * body.mass.total.recip() } else { body.position };
            let jacobian = self.point_jacobian(&frames, [None, body.link], frames.of(body.link).origin + centre);
            (0..3).map(|axis| response(jacobian.iter().map(|column| column[axis]).collect())).sum::<f64>() / 3.0
        };
        placements.iter().map(body_weight).collect()
    }
}

fn place_bodies(description: &Description) -> Result<(Vec<Link>, Vec<Placement>), ModelError> {
    let world =
        Placement { link: None, position: Vec3::zero(), rotation: Mat3::identity(), weld: 0, mass: Mass::zero() };
    let (mut links, mut placements) = (Vec::<Link>::new(), vec![world]);
    for (index, body) in description.bodies.iter().enumerate().skip(1) {
        let parent = *placements.get(body.parent).ok_or_else(|| ModelError::Order(body.name.clone()))?;
        let mut here = Placement {
            position: parent.position + parent.rotation * Vec3(body.position),
            rotation: parent.rotation * Mat3::from_quaternion(body.orientation),
            mass: Mass::zero(),
            ..parent
        };
        for joint in &body.joints {
            if joint.range.is_some_and(|[low, high]| high - low <= 2.0 * joint.margin) {
                return Err(ModelError::Range(body.name.clone()));
            }
            let anchor = here.rotation * Vec3(joint.position);
            let (offset, axis) = (here.position + anchor, here.rotation * Vec3(joint.axis).normalised());
            links.push(Link {
                parent: here.link,
                offset,
                axis,
                joint: joint.clone(),
                mass: Mass::zero(),
                inverse_weight: 0.0,
            });
            here = Placement { link: Some(links.len() - 1), position: -anchor, weld: index, ..here };
        }
        here.mass = body.geoms.iter().fold(Mass::zero(), |total, geom| total + geom_mass(geom, &here.collider(geom)));
        placements.push(here);
    }

    let total: f64 = placements.iter().map(|body| body.mass.total).sum();
    for (body, placement) in description.bodies.iter().zip(&mut placements) {
        placement.mass = placement.mass.scaled(description.total_mass.map_or(1.0, |target| target / total));
        if let Some(geom) = body.geoms.iter().find(|geom| !matches!(geom.condim, 1 | 3)) {
            return Err(ModelError::Condim(body.name.clone(), geom.condim));
        }
        let Some(link) = placement.link else { continue };
        if body.geoms.iter().any(|geom| geom.shape == Shape::Plane) {
            return Err(ModelError::MovingPlane(body.name.clone()));
        }
        links[link].mass = links[link].mass + placement.mass;
    }
    Ok((links, placements))
}

impl Placement {
    fn collider(&self, geom: &Geom) -> Collider {
        Collider {
            link: self.link,
            shape: geom.shape,
            position: self.position + self.rotation * Vec3(geom.position),
            rotation: self.rotation * Mat3::from_quaternion(geom.orientation),
        }
    }
}

fn geom_mass(geom: &Geom, collider: &Collider) -> Mass {
    let (radius, half) = match geom.shape {
        Shape::Plane => return Mass::zero(),
        Shape::Sphere { radius } => (radius, 0.0),
        Shape::Capsule { radius, half_length } => (radius, half_length),
    };
    let caps = geom.density * PI * radius.powi(3) * 4.0 / 3.0;
    let tube = geom.density * PI * radius.powi(2) * 2.0 * half;
    let along = (0.4 * caps + 0.5 * tube) * radius.powi(2);
    let across = caps * (0.4 * radius.powi(2) + half * (half + 0.75 * radius))
        + tube * (radius.powi(2) / 4.0 + half.powi(2) / 3.0);
    Mass::new(caps + tube, collider.position, collider.rotation.congruence(Mat3::diagonal([across, across, along])))
}

fn collision_pairs(description: &Description, placements: &[Placement], body_weights: &[f64]) -> Vec<Pair> {
    let bodies = &description.bodies;
    let geoms: Vec<(usize, &Geom)> =
        bodies.iter().enumerate().flat_map(|(index, body)| body.geoms.iter().map(move |geom| (index, geom))).collect();
    // A body does not collide with its parent, unless that is the world.
    let adjacent = |parent: usize, child: usize| parent != 0 && placements[bodies[child].parent].weld == parent;
    let rank = |geom: &Geom| match geom.shape {
        Shape::Plane => 0,
        Shape::Sphere { .. } => 1,
        Shape::Capsule { .. } => 2,
    };
    let mut pairs = Vec::new();
    for (count, &later) in geoms.iter().enumerate() {
        for &earlier in &geoms[..count] {
            let both = if rank(later.1) < rank(earlier.1) { [later, earlier] } else { [earlier, later] };
            let ([a, b], [weld_a, weld_b]) = (both.map(|(_, geom)| geom), both.map(|(body, _)| placements[body].weld));
            let compatible = (a.contype & b.conaffinity) | (b.contype & a.conaffinity) != 0;
            if !compatible || weld_a == weld_b || adjacent(weld_a, weld_b) || adjacent(weld_b, weld_a) {
                continue;
            }
            pairs.push(Pair {
                colliders: both.map(|(body, geom)| placements[body].collider(geom)),
                friction: (a.condim.max(b.condim) > 1).then_some(a.friction.max(b.friction)),
                margin: a.margin + b.margin,
                softness: Softness {
                    solref: from_fn(|i| a.softness.solref[i].midpoint(b.softness.solref[i])),
                    solimp: from_fn(|i| a.softness.solimp[i].midpoint(b.softness.solimp[i])),
                },
                inverse_weight: both.iter().map(|&(body, _)| body_weights[body]).sum(),
            });
        }
    }
    pairs
}
