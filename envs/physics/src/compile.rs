//! From a description to a model: links, masses and inverse weights.

use std::collections::HashSet;

use crate::algebra::{Mat3, Vec3};
use crate::description::{
    Actuator, Body, Coordinate, Description, EqualityKind, Joint, JointKind, Shape, Transmission, UPRIGHT,
};
use crate::dynamics::Factor;
use crate::mass::Mass;
use crate::model::{InverseWeights, Link, LinkKind, Model, Placement};
use crate::pairs::collision_pairs;
use crate::spatial::Wrench;
use crate::tendon::Path;

/// Why a description cannot be simulated, or its file cannot be read.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{subject}: {reason}")]
pub struct ModelError {
    /// What is at fault. From a file, that is an element and its line.
    pub subject: String,
    pub reason: String,
}

impl ModelError {
    pub(crate) fn new(subject: impl Into<String>, reason: impl Into<String>) -> Self {
        Self { subject: subject.into(), reason: reason.into() }
    }
}

impl Model {
    /// A traced program grows with the cube of this where limbs can touch.
    pub const MAX_DEGREES_OF_FREEDOM: usize = 64;
    pub const MAX_BODIES: usize = 256;
    pub const MAX_GEOMS: usize = 2000;
    pub const MAX_COLLIDING_PAIRS: usize = 10_000;
    pub const MAX_TENDONS: usize = 256;
    pub const MAX_EQUALITIES: usize = 64;
    /// The most that [`Options::contact_slots`](crate::Options::contact_slots) may be.
    pub const MAX_CONTACT_SLOTS: usize = 512;

    pub fn new(description: &Description) -> Result<Self, ModelError> {
        let mut model = Self::without_contacts(description)?;
        collision_pairs(&mut model, description)?;
        Ok(model)
    }

    /// The model's tree, masses and inverse weights. It cannot be simulated yet.
    pub(crate) fn without_contacts(description: &Description) -> Result<Self, ModelError> {
        description.check_size()?;
        description.check_references()?;
        let mut model = Self {
            description: description.clone(),
            options: description.options.clone(),
            links: Vec::new(),
            bodies: Vec::new(),
            colliders: Vec::new(),
            floor_pairs: Vec::new(),
            listed: None,
            searches_lines: false,
            tendons: Vec::new(),
            rest_qpos: Vec::new(),
        };
        for body in &description.bodies {
            model.add_body(description, body).map_err(|reason| ModelError::new(&body.source, reason))?;
        }
        if let Some(target) = description.total_mass {
            let total: f64 = model.bodies.iter().map(|body| body.mass.total).sum();
            model.bodies.iter_mut().for_each(|body| body.mass = body.mass.scaled(target / total));
        }
        model.set_inverse_weights(description)?;
        let factor = model.rest_inertia();
        for tendon in &description.tendons {
            let terms =
                tendon.joints.iter().map(|&(joint, coefficient)| (model.joint_ranges(joint).qvel.start, coefficient));
            let mut path = Path::new(terms);
            path.inverse_weight = model.response_along(&factor, path.moment());
            model.tendons.push(path);
        }
        Ok(model)
    }

    fn add_body(&mut self, description: &Description, body: &Body) -> Result<(), String> {
        let index = self.bodies.len();
        let mut mass = Mass::of_body(body);
        if index == Description::WORLD {
            let position = Vec3::zero();
            let rotation = Mat3::identity();
            let mass = mass.scaled(0.0);
            self.bodies.push(Placement {
                link: None,
                mocap: None,
                position,
                rotation,
                mass,
                inverse_weights: InverseWeights::default(),
                root: index,
            });
            return if body.joints.is_empty() { Ok(()) } else { Err("the world cannot have joints".into()) };
        }
        let parent = *self.bodies.get(body.parent).ok_or("it must come after its parent")?;
        let mut here = Placement {
            position: parent.position + parent.rotation * Vec3(body.position),
            rotation: parent.rotation * Mat3::from_quaternion(body.orientation),
            root: if body.parent == Description::WORLD { index } else { parent.root },
            ..parent
        };
        check_joints(body)?;
        if body.is_mocap {
            let earlier = description.bodies[..index].iter().filter(|body| body.is_mocap).count();
            here = Placement { mocap: Some(earlier), position: Vec3::zero(), rotation: Mat3::identity(), ..here };
        }
        let first_link = self.links.len();
        for joint in &body.joints {
            self.add_joint(body, joint, &mut here);
        }
        let is_simple = is_simple(description, index);
        self.links[first_link..].iter_mut().for_each(|link| link.is_simple = is_simple);
        mass.total = mass.total.max(description.min_mass);
        mass.moments = mass.moments.map(|moment| moment.max(description.min_inertia));
        let sum = mass.moments.iter().sum::<f64>();
        let largest = mass.moments.into_iter().fold(0.0, f64::max);
        if description.balances_inertia && 2.0 * largest > sum {
            mass.moments = [sum / 3.0; 3];
        } else if 2.0 * largest > sum * (1.0 + 1e-9) {
            return Err("no real body has its inertia: one principal moment exceeds the sum of the others".into());
        }
        self.bodies.push(Placement { mass: mass.moved(here.position, here.rotation), ..here });
        if here.link.is_some()
            && body.geoms.iter().any(|geom| matches!(geom.shape, Shape::Plane | Shape::HeightField(_)))
        {
            Err("it moves, and only a fixed body may have a plane or a height field".into())
        } else if self.links.len() > Self::MAX_DEGREES_OF_FREEDOM {
            Err(format!("it takes the model past the limit of {} degrees of freedom", Self::MAX_DEGREES_OF_FREEDOM))
        } else {
            Ok(())
        }
    }

    /// Appends the joint's links, and moves the body into the frame of the last.
    fn add_joint(&mut self, body: &Body, joint: &Joint, here: &mut Placement) {
        let free = joint.kind == JointKind::Free;
        let anchor = if free { Vec3::zero() } else { Vec3(joint.position) };
        if free {
            (here.position, here.rotation) = (Vec3::zero(), Mat3::identity());
        }
        let mut pose = (here.position + here.rotation * anchor, here.rotation);
        let mut push = |model: &mut Self, kind, axis, joint| {
            let (offset, turn) = std::mem::replace(&mut pose, (Vec3::zero(), Mat3::identity()));
            let coordinate = model.rest_qpos.len();
            model.links.push(Link {
                parent: here.link,
                mocap: here.mocap,
                kind,
                offset,
                turn,
                axis,
                coordinate,
                joint,
                inverse_weight: 0.0,
                is_simple: false,
            });
            here.link = Some(model.links.len() - 1);
        };
        if let JointKind::Slide | JointKind::Hinge = joint.kind {
            let kind = if joint.kind == JointKind::Slide { LinkKind::Slide } else { LinkKind::Hinge };
            push(self, kind, Vec3(joint.axis).normalised(), joint.clone());
            self.rest_qpos.push(joint.reference);
        } else {
            let range = joint.range.filter(|_| !free);
            let part =
                Joint { range, reference: 0.0, actuator_force_range: crate::description::UNBOUNDED, ..joint.clone() };
            for axis in (0..3).filter(|_| free) {
                push(
                    self,
                    LinkKind::Slide,
                    Vec3::unit(axis),
                    Joint { spring_reference: body.position[axis], ..part.clone() },
                );
                self.rest_qpos.push(body.position[axis]);
            }
            (0..3).for_each(|axis| push(self, LinkKind::Ball(axis), Vec3::unit(axis), part.clone()));
            self.rest_qpos.extend(crate::rotation::turned(if free { body.orientation } else { UPRIGHT }, Vec3::zero()));
        }
        (here.position, here.rotation) = (-anchor, Mat3::identity());
    }

    /// The mass matrix at the pose as described, factored.
    fn rest_inertia(&self) -> Factor<f64> {
        let frames = self.kinematics(&self.rest_state::<f64>());
        let mut matrix = self.assemble(&frames, self.inertial_dynamics(&frames, &self.no_variation())).matrix;
        self.links.iter().enumerate().for_each(|(index, link)| matrix.0[index][index] += link.joint.armature);
        matrix.factor()
    }

    /// The inertia that each actuator meets at the pose as described, or 0 if it moves nothing.
    pub(crate) fn actuator_inertias(&self) -> Vec<f64> {
        let factor = self.rest_inertia();
        let rest = self.rest_state();
        let frames = self.kinematics(&rest);
        let inertia = |actuator: &Actuator| {
            let response = self.response_along(&factor, self.transmission(actuator, &frames, &rest).1);
            if response > 0.0 { response.recip() } else { 0.0 }
        };
        self.description.actuators.iter().map(inertia).collect()
    }

    /// The [`response`] to a force on some of the joints.
    fn response_along(&self, inertia: &Factor<f64>, moment: Vec<(usize, f64)>) -> f64 {
        let mut force = vec![0.0; self.links.len()];
        moment.into_iter().for_each(|(link, effect)| force[link] = effect);
        response(inertia, force)
    }

    /// Sets those of each link and of each body.
    fn set_inverse_weights(&mut self, description: &Description) -> Result<(), ModelError> {
        let frames = self.kinematics(&self.rest_state::<f64>());
        let factor = self.rest_inertia();
        if let Some(link) = factor.singular_row() {
            let body = self.bodies.iter().position(|body| self.carries(link, body.link)).unwrap_or_default();
            return Err(ModelError::new(
                &description.bodies[body].source,
                "a joint of it moves no mass; give it a geom or an inertial",
            ));
        }
        let count = self.links.len();
        let responses: Vec<f64> =
            (0..count).map(|index| response(&factor, (0..count).map(|i| f64::from(i == index)).collect())).collect();
        for (index, link) in self.links.iter_mut().enumerate() {
            let first_of_three = match (link.kind, link.joint.kind) {
                (LinkKind::Ball(axis), _) => Some(index - axis),
                (_, JointKind::Free) => link.axis.0.iter().position(|&value| value == 1.0).map(|axis| index - axis),
                _ => None,
            };
            link.inverse_weight =
                first_of_three.map_or(responses[index], |first| responses[first..first + 3].iter().sum::<f64>() / 3.0);
        }
        for index in 0..self.bodies.len() {
            let body = self.bodies[index];
            let frame = frames.of_mount(body.mount());
            let centre = frame.origin + frame.rotation * body.mass.centre;
            let mean_response = |unit: fn(Vec3<f64>) -> Wrench<f64>| {
                let along = |axis| {
                    self.response_along(&factor, self.moment_of(&frames, body.link, centre, unit(Vec3::unit(axis))))
                };
                (0..3).map(along).sum::<f64>() / 3.0
            };
            let angular = mean_response(|torque| Wrench { torque, force: Vec3::zero() });
            let mut linear = mean_response(Wrench::pure);
            if let Some(last) = body.link.filter(|_| only_slides(description, index)) {
                linear = body.mass.total.recip();
                let own_links = last + 1 - description.bodies[index].joints.len()..=last;
                self.links[own_links].iter_mut().for_each(|link| link.inverse_weight = linear);
            }
            self.bodies[index].inverse_weights = InverseWeights { linear, angular };
        }
        Ok(())
    }
}

/// The acceleration along a force on the joints that it causes.
fn response(inertia: &Factor<f64>, force: Vec<f64>) -> f64 {
    inertia.solve(force.clone()).iter().zip(force).map(|(acceleration, force)| acceleration * force).sum()
}

impl Description {
    /// Refuses a model past the limits. It comes before any work that grows faster than the description does.
    pub(crate) fn check_size(&self) -> Result<(), ModelError> {
        let past = |source: &str, limit, what| {
            ModelError::new(source, format!("it takes the model past the limit of {limit} {what}"))
        };
        let body = self.bodies.get(Model::MAX_BODIES).map(|body| past(&body.source, Model::MAX_BODIES, "bodies"));
        let geom = self.bodies.iter().flat_map(|body| &body.geoms).nth(Model::MAX_GEOMS);
        let geom = geom.map(|geom| past(&geom.source, Model::MAX_GEOMS, "geoms"));
        let counts = [
            (self.tendons.len(), Model::MAX_TENDONS, "tendons"),
            (self.equalities.len(), Model::MAX_EQUALITIES, "equalities"),
            (self.pairs.len(), Model::MAX_COLLIDING_PAIRS, "pairs of geoms that can collide"),
        ];
        let other = counts.into_iter().find(|(count, limit, _)| count > limit);
        body.or(geom)
            .or(other.map(|(_, limit, what)| past(&format!("one of the {what}"), limit, what)))
            .map_or(Ok(()), Err)
    }

    /// Refuses a part that names another which does not exist, or which is of the wrong kind.
    fn check_references(&self) -> Result<(), ModelError> {
        let is_scalar = |joint: usize| self.joints().nth(joint).is_some_and(|joint| joint.kind.sizes().1 == 1);
        let is_site = |site: usize| site < self.sites().count();
        let exists = |coordinate| match coordinate {
            Coordinate::Joint(joint) => is_scalar(joint),
            Coordinate::Tendon(tendon) => tendon < self.tendons.len(),
        };
        let actuators = self.actuators.iter().map(|actuator| match actuator.transmission {
            Transmission::Joint(joint) => joint < self.joints().count(),
            Transmission::Tendon(tendon) => exists(Coordinate::Tendon(tendon)),
            Transmission::Site { site, reference } => is_site(site) && reference.is_none_or(is_site),
        });
        let tendons = self.tendons.iter().map(|tendon| tendon.joints.iter().all(|&(joint, _)| is_scalar(joint)));
        let equalities = self.equalities.iter().map(|equality| match equality.kind {
            EqualityKind::Polynomial { first, second, .. } => exists(first) && second.is_none_or(exists),
            EqualityKind::Connect(anchors) | EqualityKind::Weld { anchors, .. } => {
                anchors.iter().all(|anchor| anchor.body < self.bodies.len())
            }
        });
        let geom_count = self.geoms().count();
        let pairs = self.pairs.iter().map(|pair| pair.geoms.iter().all(|&geom| geom < geom_count));
        let geoms = self.geoms().map(|(_, geom)| match geom.shape {
            Shape::Mesh { hull, .. } => hull.is_none_or(|hull| hull < self.hulls.len()),
            Shape::HeightField(field) => self.height_fields.get(field).is_some_and(|field| field.is_grid()),
            _ => true,
        });
        let check =
            |kind: &str, are_sound: &mut dyn Iterator<Item = bool>| match are_sound.enumerate().find(|own| !own.1) {
                Some((index, _)) => {
                    Err(ModelError::new(format!("{kind} {index}"), "what it refers to does not exist or does not fit"))
                }
                None => Ok(()),
            };
        check("actuator", &mut { actuators })?;
        check("tendon", &mut { tendons })?;
        check("equality", &mut { equalities })?;
        check("pair", &mut { pairs })?;
        check("geom", &mut { geoms })
    }
}

fn check_joints(body: &Body) -> Result<(), String> {
    if body.is_mocap && (body.parent != Description::WORLD || !body.joints.is_empty()) {
        return Err("a mocap body must be a child of the world, with no joints".into());
    }
    let mut after_ball = false;
    for joint in &body.joints {
        let fault = match joint.kind {
            JointKind::Free if body.joints.len() > 1 || body.parent != Description::WORLD => {
                "a free joint must be the only joint of a child of the world"
            }
            JointKind::Hinge | JointKind::Ball if after_ball => "only slides may follow a ball joint",
            JointKind::Slide | JointKind::Hinge if joint.axis == [0.0; 3] => "a joint's axis is zero",
            JointKind::Slide | JointKind::Hinge
                if joint.range.is_some_and(|[low, high]| high - low <= 2.0 * joint.margin) =>
            {
                "a joint's range must be wider than twice its margin"
            }
            _ => "",
        };
        if !fault.is_empty() {
            return Err(fault.into());
        }
        after_ball |= joint.kind == JointKind::Ball;
    }
    Ok(())
}

/// Whether a body is simple in MuJoCo's sense: it is alone, and moves along or about its principal axes in such a way
/// that its mass matrix is always diagonal.
fn is_simple(description: &Description, index: usize) -> bool {
    let body = &description.bodies[index];
    let bodies = &description.bodies;
    let parent = &bodies[body.parent];
    let mass = Mass::of_body(body);
    let is_alone = parent.parent == Description::WORLD
        && parent.joints.is_empty()
        && bodies.iter().all(|other| other.parent != index);
    let is_aligned = mass.centre.length() < 1e-6 && (0..3).all(|axis| mass.axes[axis][axis] > 1.0 - 1e-12);
    let mut slide_axes = HashSet::new();
    let is_plain = |(place, joint): (usize, &Joint)| {
        let axes: Vec<usize> = (0..3).filter(|&axis| joint.axis[axis].abs() > 1e-14).collect();
        let is_last = place + 1 == body.joints.len();
        let is_decoupled = match joint.kind {
            JointKind::Slide => axes.len() == 1 && slide_axes.insert(axes[0]),
            JointKind::Hinge => axes.len() == 1 && is_last,
            JointKind::Ball | JointKind::Free => is_last,
        };
        is_decoupled && joint.position == [0.0; 3]
    };
    body.may_be_simple && is_alone && is_aligned && body.joints.iter().enumerate().all(is_plain)
}

/// MuJoCo takes the inverse of the mass as every inverse weight of a simple body that only slides.
fn only_slides(description: &Description, index: usize) -> bool {
    let joints = &description.bodies[index].joints;
    !joints.is_empty() && joints.iter().all(|joint| joint.kind == JointKind::Slide) && is_simple(description, index)
}
