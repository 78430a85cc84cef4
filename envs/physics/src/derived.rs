//! Quantities that tasks observe, under MuJoCo's names.

use fdual_scalar::{Scalar, sum};

use crate::algebra::{Mat3, Vec3};
use crate::description::Description;
use crate::forces::Drive;
use crate::mass::Rigid;
use crate::model::{Model, State};
use crate::solver::Reactions;

/// The first four have an entry for each body. Those that start with `c` are in the world's axes, about the centre of
/// mass of the body's tree, with the angular part first. What a traced program does not use costs nothing.
#[derive(Clone, Debug)]
pub struct Derived<S> {
    pub xpos: Vec<[S; 3]>,
    /// The tensor as xx, yy, zz, xy, xz, yz, then the mass times its centre, then the mass.
    pub cinert: Vec<[S; 10]>,
    pub cvel: Vec<[S; 6]>,
    /// The wrench that contacts exert on each body, with any that is applied to it.
    pub cfrc_ext: Vec<[S; 6]>,
    /// The centre of mass of all bodies together.
    pub centre_of_mass: [S; 3],
    pub site_xpos: Vec<[S; 3]>,
    pub qfrc_actuator: Vec<S>,
    pub qfrc_constraint: Vec<S>,
}

impl Model {
    pub(crate) fn derive<S: Scalar>(&self, state: &State<S>, drive: &Drive<S>, reactions: &Reactions<S>) -> Derived<S> {
        let frames = self.kinematics(state);
        let locate = |body: usize, point: Vec3<S>| {
            let frame = frames.of_mount(self.bodies[body].mount());
            frame.origin + frame.rotation * point
        };
        let centre_of = |included: &dyn Fn(usize) -> bool| {
            let masses: Vec<_> = (0..self.bodies.len())
                .filter(|&body| included(body))
                .map(|body| (body, drive.variation.mass[body] * self.bodies[body].mass.total))
                .collect();
            let moment = masses.iter().fold(Vec3::zero(), |moment, &(body, mass)| {
                moment + locate(body, self.centre(body, drive.variation)) * mass
            });
            moment * sum(masses.iter().map(|&(_, mass)| mass)).max(1e-15).recip()
        };
        let mut derived = Derived {
            xpos: Vec::new(),
            cinert: Vec::new(),
            cvel: Vec::new(),
            cfrc_ext: Vec::new(),
            centre_of_mass: centre_of(&|_| true).0,
            site_xpos: self
                .description
                .sites()
                .map(|(body, site)| {
                    (body, self.bodies[body].position + self.bodies[body].rotation * Vec3(site.position))
                })
                .map(|(body, position)| locate(body, position.lift()).0)
                .collect(),
            qfrc_actuator: self.actuation(&frames, state, drive),
            qfrc_constraint: reactions.joints.clone(),
        };
        for (index, body) in self.bodies.iter().enumerate() {
            let frame = frames.of_mount(body.mount());
            let arm = frame.origin - centre_of(&|other| self.bodies[other].root == body.root);
            let own = self.plus_body(Rigid::zero(), index, drive.variation);
            let inertia = own.rotated(frame.rotation).shifted(arm);
            let Mat3(tensor) = inertia.angular;
            let Vec3([x, y, z]) = frame.rotation * own.moment + arm * own.total;
            let velocity = frame.velocity.at(-arm);
            let wrench =
                (reactions.bodies[index] + self.applied_wrench(index, &frames, drive)).shifted(arm).components();
            derived.xpos.push(locate(index, body.position.lift()).0);
            derived.cinert.push([
                tensor[0][0],
                tensor[1][1],
                tensor[2][2],
                tensor[0][1],
                tensor[0][2],
                tensor[1][2],
                x,
                y,
                z,
                own.total,
            ]);
            derived
                .cvel
                .push(std::array::from_fn(|i| if i < 3 { velocity.angular[i] } else { velocity.linear[i - 3] }));
            derived.cfrc_ext.push(if index == Description::WORLD { [S::from(0.0); 6] } else { wrench });
            for link in self.chain(body.link) {
                let moved = reactions.bodies[index].shifted(frame.origin - frames.links[link].origin);
                derived.qfrc_constraint[link] += frames.links[link].subspace.power(moved);
            }
        }
        derived
    }

    /// Each body's position and rotation at exactly this state.
    pub fn poses(&self, state: &State<f64>) -> Vec<(Vec3<f64>, Mat3<f64>)> {
        let frames = self.kinematics(state);
        let pose = |body: &crate::model::Placement| {
            let frame = frames.of_mount(body.mount());
            (frame.origin + frame.rotation * body.position, frame.rotation * body.rotation)
        };
        self.bodies.iter().map(pose).collect()
    }
}
