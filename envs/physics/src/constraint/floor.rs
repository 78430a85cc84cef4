//! Contacts with planes. Each acts on one link, as one more mass on it, which keeps the matrix as sparse as the tree.

use fdual_scalar::{Mask, Scalar, only_if};

use super::Touch;
use super::pyramid::Pyramid;
use crate::algebra::Vec3;
use crate::collision::{Proximity, against_plane};
use crate::dynamics::LinkDynamics;
use crate::kinematics::Frames;
use crate::model::Model;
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

impl<S: Scalar> FloorContact<S> {
    pub fn add_to(&self, of_link: &mut LinkDynamics<S>, flags: &[S]) {
        let Some((axes, pyramid)) = &self.detail else { return };
        let columns: Vec<_> =
            (0..6).map(|index| (index, axes.iter().map(|axis| axis.components()[index]).collect())).collect();
        of_link.edit(|system| pyramid.add_to(system, flags, &columns));
    }

    /// What [`Pyramid::pushing`] gives at this acceleration of the link.
    pub fn pushing(&self, acceleration: Motion<S>) -> Vec<(usize, Mask<S>)> {
        self.detail.iter().flat_map(|(axes, pyramid)| pyramid.pushing(&along(axes, acceleration))).collect()
    }

    /// The contact's wrench on the link, about the link's origin.
    pub fn wrench(&self, acceleration: Motion<S>) -> Wrench<S> {
        self.detail.as_ref().map_or(Wrench::zero(), |(axes, pyramid)| pyramid.wrench(axes, &along(axes, acceleration)))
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
    pub(crate) fn floor_contacts<S: Scalar>(&self, frames: &Frames<S>, friction_factor: S) -> Vec<FloorContact<S>> {
        let mut contacts = Vec::new();
        for (pair, parameters) in &self.floor_pairs {
            let [plane, geom] = pair.map(|index| &self.colliders[index]);
            let Some(link) = geom.link else { continue };
            let frame = &frames.links[link];
            for near in against_plane(plane, geom, frame) {
                let touching = near.distance.below(parameters.reach);
                let detail = only_if(touching, || {
                    let axes: Vec<_> = parameters
                        .axes(&near, friction_factor)
                        .into_iter()
                        .map(|axis| axis.shifted(near.point))
                        .collect();
                    let factors = [geom.inverse_weight.into(), friction_factor];
                    let pyramid = parameters.pyramid(
                        &self.options,
                        (near.distance, touching),
                        factors,
                        &along(&axes, frame.velocity),
                    );
                    (axes, pyramid)
                });
                contacts.push(FloorContact {
                    bodies: [plane.body, geom.body],
                    colliders: *pair,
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
