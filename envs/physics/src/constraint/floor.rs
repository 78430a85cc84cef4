//! Contacts with planes that are written out one by one, as a small robot's are. Each acts on one link, as one more
//! mass on it, which keeps the matrix as sparse as the tree.

use fdual_scalar::{Indexing, Mask, Scalar, only_if};

use super::cone::{Circumstances, Coefficients, ContactCone, total};
use super::pyramid::Pyramid;
use super::{Linearised, Touch, difference};
use crate::algebra::Vec3;
use crate::collision::{Form, Pose, Proximity, Solid, against_plane};
use crate::dynamics::LinkDynamics;
use crate::kinematics::Frames;
use crate::model::{GeomPair, Model};
use crate::records::lifted;
use crate::spatial::{Motion, Wrench};

/// A candidate contact.
pub(crate) struct FloorContact<S> {
    /// The plane's body, and the geom's.
    pub bodies: [usize; 2],
    colliders: [usize; 2],
    /// Its point is from the link's origin.
    near: Proximity<S>,
    pub link: usize,
    /// How many flags it has.
    pub rows: usize,
    pub touching: Mask<S>,
    /// The axes about the link's origin, and their pyramid. To be read only in a branch on `touching`.
    detail: Option<(Vec<Wrench<S>>, Pyramid<S>)>,
}

fn along<S: Scalar>(axes: &[Wrench<S>], motion: Motion<S>) -> Vec<S> {
    axes.iter().map(|&axis| motion.power(axis)).collect()
}

/// The columns of a constraint on one link, whose unknowns are the six of that link's motion.
pub(super) fn columns_on_link<S: Scalar>(axes: &[Wrench<S>]) -> Vec<(usize, Vec<S>)> {
    (0..6).map(|index| (index, axes.iter().map(|axis| axis.components()[index]).collect())).collect()
}

impl<S: Scalar> FloorContact<S> {
    pub fn add_to(&self, of_link: &mut LinkDynamics<S>, flags: &[S]) {
        let Some((axes, pyramid)) = &self.detail else { return };
        let stiffness = &|vector: &[S]| pyramid.stiffness_times(flags, vector);
        of_link.edit(|system| {
            Linearised { stiffness, lack: &pyramid.reference, columns: &columns_on_link(axes) }.add_to(system)
        });
    }

    /// What [`Pyramid::pushing`] gives at this acceleration of the link.
    pub fn pushing(&self, acceleration: Motion<S>) -> Vec<(usize, Mask<S>)> {
        let Some((axes, pyramid)) = &self.detail else { return Vec::new() };
        pyramid.pushing(&difference(&along(axes, acceleration), &pyramid.reference))
    }

    /// The contact's wrench on the link, about the link's origin.
    pub fn wrench(&self, acceleration: Motion<S>) -> Wrench<S> {
        let Some((axes, pyramid)) = &self.detail else { return Wrench::zero() };
        total(axes, ContactCone::Pyramidal(pyramid.clone()).force(&along(axes, acceleration)))
    }

    /// The contact at this origin and acceleration of the link.
    pub fn touch(&self, origin: Vec3<S>, acceleration: Motion<S>) -> Touch<S> {
        Touch {
            present: self.touching,
            sides: self.colliders.map(|collider| vec![(collider, S::from(1.0))]),
            near: Proximity { point: origin + self.near.point, ..self.near },
            wrench: self.wrench(acceleration).shifted(-self.near.point),
        }
    }
}

impl Model {
    pub(crate) fn floor_contacts<S: Indexing>(&self, frames: &Frames<S>, friction_factor: S) -> Vec<FloorContact<S>> {
        let mut contacts = Vec::new();
        for GeomPair { colliders, parameters } in &self.floor_pairs {
            let [plane, geom] = colliders.map(|index| &self.colliders[index]);
            let Some(link) = geom.link else { continue };
            let frame = &frames.links[link];
            let normal = plane.rotation.column(2).lift();
            let pose =
                Pose { centre: frame.rotation * geom.position.lift(), rotation: frame.rotation * geom.rotation.lift() };
            let solid = Solid { pose, form: lifted(&Form::of_primitive(geom.shape)) };
            let coefficients: Coefficients<S> = lifted(&parameters.coefficients(&self.options));
            for near in against_plane(geom.shape, &solid, normal, (frame.origin - plane.position.lift()).dot(normal)) {
                let touching = near.distance.below(parameters.reach);
                let detail = only_if(touching, || {
                    let axes = coefficients.axes(near.axes(), parameters.condim, self.options.cone, friction_factor);
                    let axes: Vec<_> = axes.wrenches().into_iter().map(|axis| axis.shifted(near.point)).collect();
                    let pyramid = coefficients.pyramid(&Circumstances {
                        options: &self.options,
                        distance: near.distance,
                        touching,
                        inverse_weight: self.bodies[geom.body].inverse_weights.linear.into(),
                        friction_factor,
                        velocity: &along(&axes, frame.velocity),
                    });
                    (axes, pyramid)
                });
                contacts.push(FloorContact {
                    bodies: [plane.body, geom.body],
                    colliders: *colliders,
                    near,
                    link,
                    rows: parameters.rows(),
                    touching,
                    detail,
                });
            }
        }
        contacts
    }
}
