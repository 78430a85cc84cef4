//! A robot, with the settings that all tasks for robots share.

use std::path::Path;
use std::sync::OnceLock;

use fdual_physics::{Data, Description, Drive, JointRanges, Mjcf, Model, State, Transmission, Variation};
use fdual_scalar::{Expr, Indexing, State as _};
use toml::Table;

use crate::error::EnvError;
use crate::options::Options;
use crate::ranges::Ranges;
use crate::scene::Solid;
use crate::spelling::nearest;

/// The time limit of a robot of the user's own, unless an option sets another.
const TIME_LIMIT: u32 = 1000;
/// How far a built-in task lets a servo's target go from the keyframe, unless an option says otherwise.
pub(crate) const USUAL_ACTION_SCALE: f64 = 0.5;

/// An actuator that holds a hinge or a slide at a position.
struct Servo {
    /// The control that holds the position which an episode starts from.
    resting_control: f64,
    control_per_position: f64,
}

/// A simulated robot. [`Robot::with_rules`] makes a task of it, whose actions are its actuators' controls.
#[derive(Clone)]
pub struct Robot {
    pub description: Description,
    pub model: Model,
    /// The state that an episode starts from: the keyframe's, or else the pose as described.
    pub rest: State<f64>,
    /// How many steps of the physics one step of the task takes.
    pub frame_skip: usize,
    pub max_episode_steps: u32,
    /// How far from [`Robot::rest`] the actions of [`Robot::with_rules`] may put a position servo's target. With none,
    /// they span its control range.
    pub action_scale: Option<f64>,
    /// The range of each factor of a [`Variation`], in its order.
    pub(crate) factors: Ranges,
    /// The solids of each body, once the robot has been drawn.
    pub(crate) looks: OnceLock<Vec<Vec<Solid>>>,
}

impl Robot {
    /// The robot of an MJCF file, with one step of the physics to each of the task, and a time limit of 1,000.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self, EnvError> {
        let mut options = Table::new();
        options.insert("xml_file".into(), path.as_ref().display().to_string().into());
        Self::from_options(&mut options)
    }

    /// The robot of the option `xml_file`, under the options that the built-in robots share: `keyframe`, `frame_skip`,
    /// `max_episode_steps`, `contact_slots`, `mass_range`, `friction_range` and `gain_range`. Those that are missing
    /// are added.
    pub fn from_options(table: &mut Table) -> Result<Self, EnvError> {
        let mut options = Options::new(table, false);
        let description = Self::read_file(&mut options)?.ok_or_else(Self::needs_file)?;
        let robot = Self::of(&mut options, description, 1, TIME_LIMIT)?;
        options.refuse_unread("a robot").map(|()| robot)
    }

    /// The built-in robot, unless `xml_file` names another.
    pub(crate) fn new(
        options: &mut Options,
        built_in: fn() -> Description,
        frame_skip: u32,
        time_limit: u32,
    ) -> Result<Self, EnvError> {
        let description = Self::read_file(options)?.unwrap_or_else(built_in);
        let mut robot = Self::of(options, description, frame_skip, time_limit)?;
        let has_keyframe = options.text("keyframe")?.is_some();
        if has_keyframe || options.has("action_scale") {
            let has_servos = robot.servos().any(|servo| servo.is_some());
            let usual = if has_keyframe && has_servos { USUAL_ACTION_SCALE } else { 0.0 };
            let scale = options.number_within("action_scale", usual, [0.0, 1e3])?;
            robot.require(has_servos || scale == 0.0, "position servos, for the option `action_scale`")?;
            robot.action_scale = (scale > 0.0).then_some(scale);
        }
        Ok(robot)
    }

    /// The robot that `xml_file` names, if it names one.
    pub(crate) fn read_file(options: &mut Options) -> Result<Option<Description>, EnvError> {
        let Some(path) = options.text("xml_file")? else { return Ok(None) };
        let file = Mjcf::read(Path::new(&path))?;
        Ok(Some(if options.are_stored { file.stored_description()? } else { file.description()? }))
    }

    pub(crate) fn needs_file() -> EnvError {
        EnvError::Robot("a file, which the option `xml_file` names".into())
    }

    /// A robot under the options that all share. `frame_skip` and `time_limit` are the defaults of two of them.
    pub(crate) fn of(
        options: &mut Options,
        mut description: Description,
        frame_skip: u32,
        time_limit: u32,
    ) -> Result<Self, EnvError> {
        let slots = options.count("contact_slots", 0, 0..=Model::MAX_CONTACT_SLOTS as u32)?;
        description.options.contact_slots = (slots > 0).then_some(slots as usize);
        let model = Model::new(&description)?;
        let mut rest = model.rest_state();
        if let Some(name) = options.text("keyframe")? {
            let found = description.keyframes.iter().find(|keyframe| keyframe.name == name);
            let keyframe = found.ok_or_else(|| EnvError::Robot(format!("a keyframe named `{name}`")))?;
            let set = |values: &mut [f64], given: &[f64]| values[..given.len()].copy_from_slice(given);
            set(&mut rest.qpos, &keyframe.qpos);
            set(&mut rest.qvel, &keyframe.qvel);
            set(&mut rest.act, &keyframe.act);
            set(rest.mocap_pos.as_flattened_mut(), &keyframe.mocap_pos);
            set(rest.mocap_quat.as_flattened_mut(), &keyframe.mocap_quat);
        }
        let mut range = |name| options.range_within(name, [1.0; 2], [0.01, 100.0]);
        let ranges = [
            // The world's mass is never varied.
            vec![[1.0; 2]],
            vec![range("mass_range")?; description.bodies.len() - 1],
            vec![range("friction_range")?],
            vec![range("gain_range")?; description.actuators.len()],
        ];
        Ok(Self {
            description,
            model,
            rest,
            frame_skip: options.count("frame_skip", frame_skip, 1..=1000)? as usize,
            max_episode_steps: options.time_limit(time_limit)?,
            action_scale: None,
            looks: OnceLock::new(),
            factors: Ranges(ranges.concat()),
        })
    }

    /// This robot with an edited description, such as one with more sensors. It must keep its bodies, joints and
    /// actuators.
    pub fn with_description(self, description: Description) -> Result<Self, EnvError> {
        let model = Model::new(&description)?;
        let sizes =
            |model: &Model| [model.rest_state::<f64>().scalars().len(), model.no_variation::<f64>().scalars().len()];
        self.require(sizes(&model) == sizes(&self.model), "as many bodies, joints and actuators as it had")?;
        Ok(Self { description, model, looks: OnceLock::new(), ..self })
    }

    /// Fails, saying that the task needs a robot with `what`, unless the condition holds.
    pub fn require(&self, condition: bool, what: &str) -> Result<(), EnvError> {
        if condition { Ok(()) } else { Err(EnvError::Robot(what.into())) }
    }

    /// Fails unless `qvel` has at least so many values.
    pub fn require_joints(&self, count: usize) -> Result<(), EnvError> {
        self.require(self.rest.qvel.len() >= count, &format!("at least {count} degrees of freedom"))
    }

    /// The number of the body with this name, by which [`Data`] and [`Derived`](crate::Derived) know it.
    pub fn body(&self, name: &str) -> Result<usize, EnvError> {
        numbered("a body", name, self.description.bodies.iter().map(|body| &body.name))
    }

    /// Where the joint with this name has its values in a state.
    pub fn joint(&self, name: &str) -> Result<JointRanges, EnvError> {
        let joint = numbered("a joint", name, self.description.joints().map(|joint| &joint.name))?;
        Ok(self.model.joint_ranges(joint))
    }

    /// The number of the geom with this name. Meshes that are only to be seen have none.
    pub fn geom(&self, name: &str) -> Result<usize, EnvError> {
        numbered("a geom", name, self.description.geoms().map(|(_, geom)| &geom.name))
    }

    /// The number of the site with this name.
    pub fn site(&self, name: &str) -> Result<usize, EnvError> {
        numbered("a site", name, self.description.sites().map(|(_, site)| &site.name))
    }

    /// The number of the actuator with this name.
    pub fn actuator(&self, name: &str) -> Result<usize, EnvError> {
        numbered("an actuator", name, self.description.actuators.iter().map(|actuator| &actuator.name))
    }

    /// The number of the sensor with this name. It is an error if that sensor is not simulated.
    pub fn sensor(&self, name: &str) -> Result<usize, EnvError> {
        let sensors = &self.description.sensors;
        let index = numbered("a sensor", name, sensors.iter().map(|sensor| &sensor.name))?;
        sensors[index].measurement.as_ref().map(|_| index).map_err(|reason| EnvError::Sensor(reason.clone()))
    }

    /// Takes one step of the task, which is `frame_skip` of the physics. See [`Model::simulate`].
    pub fn step<S: Indexing>(&self, state: &State<S>, drive: &Drive<S>) -> Data<S> {
        self.model.simulate(state, drive, self.frame_skip)
    }

    /// All that follows from exactly this state. See [`Model::forward`].
    pub fn forward<S: Indexing>(&self, state: &State<S>, drive: &Drive<S>) -> Data<S> {
        self.model.forward(state, drive)
    }

    /// The part that each body is drawn as. One with a joint starts a new part, and the others belong to their
    /// parent's.
    pub fn parts(&self) -> Vec<usize> {
        let mut parts = vec![0];
        for body in &self.description.bodies[1..] {
            let new_part = parts.iter().max().unwrap_or(&0) + 1;
            parts.push(if body.joints.is_empty() { parts[body.parent] } else { new_part });
        }
        parts
    }

    /// The seconds of one step of the task.
    pub fn step_seconds(&self) -> f64 {
        self.model.timestep() * self.frame_skip as f64
    }

    /// Each actuator as a servo, if it is one.
    fn servos(&self) -> impl Iterator<Item = Option<Servo>> {
        self.description.actuators.iter().map(|actuator| {
            let Transmission::Joint(joint) = actuator.transmission else { return None };
            let [position] = self.rest.qpos[self.model.joint_ranges(joint).qpos] else { return None };
            let control_per_position = actuator.control_per_position()?;
            Some(Servo { resting_control: position * control_per_position, control_per_position })
        })
    }

    /// The range of each actuator's action.
    pub(crate) fn action_ranges(&self) -> Vec<[f64; 2]> {
        let around_rest = |servo: Servo, scale: f64| {
            let reach = scale * servo.control_per_position.abs();
            [servo.resting_control - reach, servo.resting_control + reach]
        };
        let ranges = self.servos().zip(self.model.control_ranges());
        ranges
            .map(|(servo, whole)| {
                servo.zip(self.action_scale).map_or(whole, |(servo, scale)| around_rest(servo, scale))
            })
            .collect()
    }

    /// Each actuator's control that counts as no effort.
    pub(crate) fn idle_controls(&self) -> impl Iterator<Item = f64> {
        self.servos()
            .map(|servo| servo.filter(|_| self.action_scale.is_some()).map_or(0.0, |servo| servo.resting_control))
    }

    /// The least factor on a body's mass that an episode may draw.
    pub(crate) fn lightest_factor(&self) -> f64 {
        self.factors.0[1][0]
    }

    /// All factors, given those that were drawn.
    pub(crate) fn variation(&self, drawn: &[Expr]) -> Variation<Expr> {
        let mut variation = self.model.no_variation();
        variation.set_scalars(&self.factors.values(drawn));
        variation
    }
}

/// The position of a name among those of its kind.
fn numbered<'a>(kind: &str, wanted: &str, names: impl Iterator<Item = &'a String>) -> Result<usize, EnvError> {
    let names: Vec<&str> = names.map(String::as_str).collect();
    names.iter().position(|name| *name == wanted && !name.is_empty()).ok_or_else(|| {
        let near = nearest(wanted, names.iter().copied().filter(|name| !name.is_empty()));
        let hint = near.map(|name| format!("; the nearest is `{name}`")).unwrap_or_default();
        EnvError::Robot(format!("{kind} named `{wanted}`{hint}"))
    })
}
