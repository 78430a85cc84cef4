//! The pose, velocity and acceleration of every part of a robot at one solved state.

use fdual_scalar::{Indexing, Scalar};

use crate::actuation::Actuation;
use crate::algebra::{Mat3, Vec3};
use crate::description::Object;
use crate::forces::Drive;
use crate::integrator::Solved;
use crate::kinematics::Frames;
use crate::model::Model;
use crate::rotation::{normalised, product};
use crate::solver::Problem;
use crate::spatial::{Motion, Wrench};

/// A frame that is fixed to a body. Its motions are those of its own origin, in the world's axes.
#[derive(Clone, Copy)]
pub(crate) struct Moving<S> {
    pub body: usize,
    pub position: Vec3<S>,
    pub rotation: Mat3<S>,
    /// The rotation as a quaternion, with the sign that MuJoCo's has.
    pub orientation: [S; 4],
    pub velocity: Motion<S>,
    /// Gravity counts as the world accelerating the other way.
    pub acceleration: Motion<S>,
}

/// A body and its descendants together.
#[derive(Clone, Copy)]
pub(crate) struct Subtree<S> {
    pub centre: Vec3<S>,
    /// The velocity of the centre of mass.
    pub velocity: Vec3<S>,
    /// The angular momentum about the centre of mass.
    pub angular_momentum: Vec3<S>,
}

pub(crate) struct Instant<'a, S: Indexing> {
    pub model: &'a Model,
    pub solved: &'a Solved<S>,
    pub problem: Problem<'a, S>,
    frames: &'a Frames<S>,
    drive: &'a Drive<'a, S>,
    /// The wrench of the contacts on each body, about the origin of its link.
    contact_wrenches: Vec<Wrench<S>>,
    pub actuations: Vec<Actuation<S>>,
    pub qfrc_actuator: Vec<S>,
    pub bodies: Vec<Moving<S>>,
    /// Each body's centre of mass and principal axes.
    pub centres: Vec<Moving<S>>,
    pub geoms: Vec<Moving<S>>,
    pub sites: Vec<Moving<S>>,
    pub subtrees: Vec<Subtree<S>>,
}

impl<S: Scalar> Moving<S> {
    /// The frame that has this pose in this one.
    fn inner(&self, position: Vec3<S>, orientation: [f64; 4]) -> Self {
        let moved = self.moved(self.rotation * position);
        Self {
            rotation: self.rotation * Mat3::from_quaternion(orientation).lift(),
            orientation: product(self.orientation, normalised(orientation).map(S::from)),
            ..moved
        }
    }

    /// This frame with its origin moved along the body by a vector in the world's axes.
    fn moved(&self, arm: Vec3<S>) -> Self {
        let spin = self.velocity.angular;
        let mut acceleration = self.acceleration.at(arm);
        acceleration.linear = acceleration.linear + spin.cross(spin.cross(arm));
        Self { position: self.position + arm, velocity: self.velocity.at(arm), acceleration, ..*self }
    }
}

impl<'a, S: Indexing> Instant<'a, S> {
    /// `frames` are those of the solved state.
    pub fn new(model: &'a Model, solved: &'a Solved<S>, frames: &'a Frames<S>, drive: &'a Drive<'a, S>) -> Self {
        let description = &model.description;
        let bodies = Self::bodies(model, solved, frames);
        let centre_of = |(index, body): (usize, &Moving<S>)| {
            let placement = &model.bodies[index];
            let in_link = model.centre(index, drive.variation) - placement.position.lift();
            body.inner(placement.rotation.transpose().lift() * in_link, placement.mass.orientation_in_body)
        };
        let on_body = |body: usize, position, orientation| bodies[body].inner(Vec3(position).lift(), orientation);
        let problem = Problem::new(model, frames, &solved.state, drive);
        let mut instant = Self {
            model,
            solved,
            frames,
            drive,
            contact_wrenches: problem.reactions(&solved.qacc).bodies,
            problem,
            actuations: model.actuations(frames, &solved.state, drive),
            qfrc_actuator: model.actuation(frames, &solved.state, drive),
            centres: bodies.iter().enumerate().map(centre_of).collect(),
            geoms: description.geoms().map(|(body, geom)| on_body(body, geom.position, geom.orientation)).collect(),
            sites: description.sites().map(|(body, site)| on_body(body, site.position, site.orientation)).collect(),
            bodies,
            subtrees: Vec::new(),
        };
        instant.subtrees = (0..model.bodies.len()).map(|root| instant.subtree(root)).collect();
        instant
    }

    fn bodies(model: &Model, solved: &Solved<S>, frames: &Frames<S>) -> Vec<Moving<S>> {
        let by_joints = model.link_motions(frames, &solved.qacc);
        let orientations = model.orientations(&solved.state);
        let of_body = |(body, orientation): (usize, [S; 4])| {
            let placement = &model.bodies[body];
            let frame = frames.of_mount(placement.mount());
            let by_own_joints = placement.link.map_or(Motion::zero(), |link| by_joints[link]);
            let at_link = Moving {
                body,
                position: frame.origin,
                rotation: frame.rotation * placement.rotation.lift(),
                orientation,
                velocity: frame.velocity,
                acceleration: frame.bias.plus_scaled(by_own_joints, S::from(1.0)),
            };
            at_link.moved(frame.rotation * placement.position.lift())
        };
        orientations.into_iter().enumerate().map(of_body).collect()
    }

    pub fn object(&self, object: Object) -> Moving<S> {
        match object {
            Object::Body(body) => self.bodies[body],
            Object::Inertial(body) => self.centres[body],
            Object::Geom(geom) => self.geoms[geom],
            Object::Site(site) => self.sites[site],
        }
    }

    fn mass(&self, body: usize) -> S {
        self.drive.variation.mass[body] * self.model.bodies[body].mass.total
    }

    /// A body's inertia about its centre of mass, times a vector.
    fn inertia_times(&self, body: usize, vector: Vec3<S>) -> Vec3<S> {
        let axes = self.centres[body].rotation;
        let moments = self.model.bodies[body].mass.moments.map(|moment| self.drive.variation.mass[body] * moment);
        axes * (Mat3::diagonal(moments) * (axes.transpose() * vector))
    }

    fn subtree(&self, root: usize) -> Subtree<S> {
        let description = &self.model.description;
        let members: Vec<usize> =
            (root..self.bodies.len()).filter(|&body| description.is_in_subtree(body, root)).collect();
        let total = |part: &dyn Fn(usize) -> Vec3<S>| members.iter().fold(Vec3::zero(), |sum, &body| sum + part(body));
        if members.iter().all(|&body| self.model.bodies[body].mass.total == 0.0) {
            return Subtree {
                centre: self.centres[root].position,
                velocity: Vec3::zero(),
                angular_momentum: Vec3::zero(),
            };
        }
        let per_mass = fdual_scalar::sum(members.iter().map(|&body| self.mass(body))).recip();
        let momentum = |body: usize| self.centres[body].velocity.linear * self.mass(body);
        let centre = total(&|body| self.centres[body].position * self.mass(body)) * per_mass;
        let about_centre = |body: usize| {
            let own = &self.centres[body];
            self.inertia_times(body, own.velocity.angular) + (own.position - centre).cross(momentum(body))
        };
        Subtree { centre, velocity: total(&momentum) * per_mass, angular_momentum: total(&about_centre) }
    }

    /// What a body's motion takes besides its contacts and what is applied to it, about its centre of mass.
    pub fn unexplained_wrench(&self, body: usize) -> Wrench<S> {
        let Moving { position, velocity, acceleration, .. } = self.centres[body];
        let frame = self.frames.of_mount(self.model.bodies[body].mount());
        let gyroscopic = velocity.angular.cross(self.inertia_times(body, velocity.angular));
        let inertial = Wrench {
            torque: self.inertia_times(body, acceleration.angular) + gyroscopic,
            force: acceleration.linear * self.mass(body),
        };
        let external = self.contact_wrenches[body] + self.model.applied_wrench(body, self.frames, self.drive);
        inertial.plus_scaled(external.shifted(frame.origin - position), S::from(-1.0))
    }
}
