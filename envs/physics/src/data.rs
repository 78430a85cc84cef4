//! A state with all that follows from it, under the names of MuJoCo's `mjData`.

use fdual_scalar::{Indexing, Mask, Scalar};

use crate::forces::Drive;
use crate::integrator::Memory;
use crate::model::{Model, State};
use crate::sensing::{Instant, Moving};

/// What [`Model::simulate`] and [`Model::forward`] give. What a traced program does not use costs nothing.
///
/// Vectors are in the world's axes, and a rotation matrix is held by rows. The fields that [`Derived`](crate::Derived)
/// has too mean the same as there.
#[derive(Clone, Debug)]
pub struct Data<S> {
    pub state: State<S>,
    pub qacc: Vec<S>,
    pub qfrc_actuator: Vec<S>,
    pub qfrc_constraint: Vec<S>,

    pub actuator_length: Vec<S>,
    pub actuator_velocity: Vec<S>,
    pub actuator_force: Vec<S>,

    /// Each body's position, and its rotation as a quaternion and as a matrix.
    pub xpos: Vec<[S; 3]>,
    pub xquat: Vec<[S; 4]>,
    pub xmat: Vec<[S; 9]>,
    /// Each body's centre of mass.
    pub xipos: Vec<[S; 3]>,
    pub cinert: Vec<[S; 10]>,
    pub cvel: Vec<[S; 6]>,
    pub cfrc_ext: Vec<[S; 6]>,
    /// The centre of mass of each body with its descendants, its velocity, and the angular momentum about it.
    pub subtree_com: Vec<[S; 3]>,
    pub subtree_linvel: Vec<[S; 3]>,
    pub subtree_angmom: Vec<[S; 3]>,

    pub site_xpos: Vec<[S; 3]>,
    pub site_xmat: Vec<[S; 9]>,

    pub geom_xpos: Vec<[S; 3]>,
    pub geom_xmat: Vec<[S; 9]>,
    /// Whether each geom has a contact.
    pub geom_touching: Vec<Mask<S>>,
    /// The force of its contacts on each geom.
    pub geom_force: Vec<[S; 3]>,

    /// Each sensor's values. One that cannot be read has none.
    pub sensors: Vec<Vec<S>>,
}

/// One field of a [`Data`] as an array.
pub struct DataArray<S> {
    pub name: &'static str,
    pub shape: Vec<usize>,
    pub values: Vec<S>,
}

impl<S: Scalar> Data<S> {
    /// Every field but the sensors, with `qpos` and `qvel` first.
    pub fn arrays(&self) -> Vec<DataArray<S>> {
        fn rows<S: Copy, const N: usize>(name: &'static str, rows: &[[S; N]]) -> DataArray<S> {
            DataArray { name, shape: vec![rows.len(), N], values: rows.as_flattened().into() }
        }
        let list = |name, values: &[S]| DataArray { name, shape: vec![values.len()], values: values.into() };
        vec![
            list("qpos", &self.state.qpos),
            list("qvel", &self.state.qvel),
            list("act", &self.state.act),
            rows("mocap_pos", &self.state.mocap_pos),
            rows("mocap_quat", &self.state.mocap_quat),
            list("qacc", &self.qacc),
            list("qfrc_actuator", &self.qfrc_actuator),
            list("qfrc_constraint", &self.qfrc_constraint),
            list("actuator_length", &self.actuator_length),
            list("actuator_velocity", &self.actuator_velocity),
            list("actuator_force", &self.actuator_force),
            rows("xpos", &self.xpos),
            rows("xquat", &self.xquat),
            rows("xmat", &self.xmat),
            rows("xipos", &self.xipos),
            rows("cinert", &self.cinert),
            rows("cvel", &self.cvel),
            rows("cfrc_ext", &self.cfrc_ext),
            rows("subtree_com", &self.subtree_com),
            rows("subtree_linvel", &self.subtree_linvel),
            rows("subtree_angmom", &self.subtree_angmom),
            rows("site_xpos", &self.site_xpos),
            rows("site_xmat", &self.site_xmat),
            rows("geom_xpos", &self.geom_xpos),
            rows("geom_xmat", &self.geom_xmat),
            list("geom_touching", &self.geom_touching.iter().map(|mask| mask.0).collect::<Vec<_>>()),
            rows("geom_force", &self.geom_force),
        ]
    }
}

fn positions<S: Scalar>(frames: &[Moving<S>]) -> Vec<[S; 3]> {
    frames.iter().map(|frame| frame.position.0).collect()
}

fn matrices<S: Scalar>(frames: &[Moving<S>]) -> Vec<[S; 9]> {
    frames.iter().map(|frame| std::array::from_fn(|entry| frame.rotation[entry / 3][entry % 3])).collect()
}

impl Model {
    /// Takes `substeps` ≥ 1 time steps, as so many calls of MuJoCo's `mj_step` do.
    ///
    /// As there, all but the state lags: it is of the start of the last time step. Under RK4 only the sensors are,
    /// `qacc` is that step's mean, and the rest is of its fourth stage. [`Model::forward`] brings it up to date.
    ///
    /// # Panics
    /// If the drive does not have one control for each actuator, or its variation is of another model.
    pub fn simulate<S: Indexing>(&self, state: &State<S>, drive: &Drive<S>, substeps: usize) -> Data<S> {
        let (after, memory) = self.integrate(state, drive, substeps);
        let controls = drive.controls_at(S::from((substeps as f64 - 0.5) * self.timestep()));
        self.data(after, &Drive { controls: &controls, ..*drive }, &memory)
    }

    /// All that follows from exactly this state, as MuJoCo's `mj_forward` gives it.
    ///
    /// # Panics
    /// As [`Model::simulate`] does.
    pub fn forward<S: Indexing>(&self, state: &State<S>, drive: &Drive<S>) -> Data<S> {
        let memory = self.solve(state, drive);
        self.data(State { qvel: memory.unless_overflowed(&state.qvel), ..state.clone() }, drive, &memory)
    }

    fn data<S: Indexing>(&self, state: State<S>, drive: &Drive<S>, memory: &Memory<S>) -> Data<S> {
        let latest = memory.latest();
        let derived = self.derive(&latest.state, drive, &memory.reactions);
        let frames = self.kinematics(&latest.state);
        let instant = Instant::new(self, &latest, &frames, drive);
        let contacts = instant.contacts();
        let sensors = match &memory.first_stage {
            Some(sensed) if !self.description.sensors.is_empty() => {
                let frames = self.kinematics(&sensed.state);
                let earlier = Instant::new(self, sensed, &frames, drive);
                earlier.sensors(&earlier.contacts())
            }
            _ => instant.sensors(&contacts),
        };
        Data {
            state,
            qacc: memory.unless_overflowed(memory.mean_qacc.as_ref().unwrap_or(&latest.qacc)),
            qfrc_actuator: derived.qfrc_actuator,
            qfrc_constraint: derived.qfrc_constraint,
            actuator_length: instant.actuations.iter().map(|actuation| actuation.length).collect(),
            actuator_velocity: instant.actuations.iter().map(|actuation| actuation.velocity).collect(),
            actuator_force: instant.actuations.iter().map(|actuation| actuation.force).collect(),
            xpos: derived.xpos,
            xquat: instant.bodies.iter().map(|body| body.orientation).collect(),
            xmat: matrices(&instant.bodies),
            xipos: positions(&instant.centres),
            cinert: derived.cinert,
            cvel: derived.cvel,
            cfrc_ext: derived.cfrc_ext,
            subtree_com: instant.subtrees.iter().map(|subtree| subtree.centre.0).collect(),
            subtree_linvel: instant.subtrees.iter().map(|subtree| subtree.velocity.0).collect(),
            subtree_angmom: instant.subtrees.iter().map(|subtree| subtree.angular_momentum.0).collect(),
            site_xpos: derived.site_xpos,
            site_xmat: matrices(&instant.sites),
            geom_xpos: positions(&instant.geoms),
            geom_xmat: matrices(&instant.geoms),
            geom_touching: contacts.counts.iter().map(|count| count.above(0.5)).collect(),
            geom_force: contacts.forces.iter().map(|force| force.0).collect(),
            sensors,
        }
    }
}
