//! Finds a legged robot's trunk, feet and knees, from the pose in which it stands.

use fdual_physics::{Description, JointKind, Mat3, Object, Vec3};

use super::motors::Motor;
use crate::error::EnvError;
use crate::options::Options;
use crate::robot::Robot;

/// A geom belongs to a foot if it ends within this share of the trunk's height above the lowest geom of all.
const FOOT_ZONE: f64 = 0.15;
/// It is part of the sole if it ends within this share above the lowest geom of that foot.
const SOLE_ZONE: f64 = 0.02;
/// The least upward part of the z axis of a frame that is upright.
const UPRIGHT: f64 = 0.8;

/// A frame that is fixed to a body.
#[derive(Clone, Copy)]
pub(super) struct Marker {
    pub body: usize,
    pub position: Vec3<f64>,
    pub orientation: [f64; 4],
    /// The site that it is, if any.
    pub site: Option<usize>,
}

pub(super) struct Foot {
    pub name: String,
    pub marker: Marker,
    /// The geoms that it stands on.
    pub geoms: Vec<usize>,
    /// The height of its marker above its sole.
    pub thickness: f64,
    /// The share of a stride by which it follows the front left foot: 0 or ½.
    pub lag: f64,
}

pub(super) struct Anatomy {
    /// The body with the free joint.
    pub trunk: usize,
    /// Where that joint starts in `qpos`, and in `qvel`.
    pub root_position: usize,
    pub root_velocity: usize,
    /// The frame whose motion is observed and commanded.
    pub imu: Marker,
    /// The frame that is to stay level.
    pub torso: Marker,
    pub feet: Vec<Foot>,
    /// The robot's geoms that can touch something but belong to no foot.
    pub other_geoms: Vec<usize>,
    pub motors: Vec<Motor>,
    /// These three are positions among the motors.
    pub knees: Vec<usize>,
    pub hip_rolls: Vec<usize>,
    pub hip_yaws: Vec<usize>,
    pub mass: f64,
    /// The height of the trunk above the soles.
    pub height: f64,
}

/// Where a geom that can touch something comes nearest to the ground.
#[derive(Clone, Copy)]
struct Underside {
    geom: usize,
    body: usize,
    /// The centre of its rounding there, in the world.
    core: Vec3<f64>,
    /// The height of its lowest point.
    bottom: f64,
}

/// The robot in its keyframe.
struct Stance<'a> {
    robot: &'a Robot,
    poses: Vec<(Vec3<f64>, Mat3<f64>)>,
    parts: Vec<usize>,
    undersides: Vec<Underside>,
    height: f64,
}

impl Marker {
    fn of_body(body: usize) -> Self {
        Self { body, position: Vec3::zero(), orientation: [1.0, 0.0, 0.0, 0.0], site: None }
    }

    fn of_site(robot: &Robot, name: &str) -> Result<Self, EnvError> {
        let number = robot.site(name)?;
        let (body, site) = robot.description.sites().nth(number).expect("the robot has numbered it");
        Ok(Self { body, position: Vec3(site.position), orientation: site.orientation, site: Some(number) })
    }

    /// What a sensor calls it, unless it is an offset from a body.
    pub fn object(&self) -> Object {
        self.site.map_or(Object::Body(self.body), Object::Site)
    }
}

fn least(values: impl Iterator<Item = f64>) -> f64 {
    values.fold(f64::INFINITY, f64::min)
}

impl<'a> Stance<'a> {
    fn new(robot: &'a Robot, trunk: usize) -> Self {
        let description = &robot.description;
        let poses = robot.model.poses(&robot.rest);
        let mut undersides = Vec::new();
        for (number, (body, geom)) in description.geoms().enumerate() {
            if description.is_in_subtree(body, trunk) && robot.model.can_touch(number) {
                let (origin, body_rotation) = poses[body];
                let rotation = body_rotation * Mat3::from_quaternion(geom.orientation);
                let (core, radius) = description.outermost(geom.shape, rotation.transpose() * -Vec3::unit(2));
                let core = origin + body_rotation * Vec3(geom.position) + rotation * core;
                undersides.push(Underside { geom: number, body, core, bottom: core[2] - radius });
            }
        }
        let height = poses[trunk].0[2] - least(undersides.iter().map(|underside| underside.bottom));
        Self { robot, poses, parts: robot.parts(), undersides, height }
    }

    fn position(&self, marker: &Marker) -> Vec3<f64> {
        let (origin, rotation) = self.poses[marker.body];
        origin + rotation * marker.position
    }

    fn rotation(&self, marker: &Marker) -> Mat3<f64> {
        self.poses[marker.body].1 * Mat3::from_quaternion(marker.orientation)
    }

    /// The site that an option names, or else the `usual` frame. It must be upright.
    fn upright_marker(&self, options: &mut Options, key: &str, usual: Marker) -> Result<Marker, EnvError> {
        let marker = options.text(key)?.map_or(Ok(usual), |name| Marker::of_site(self.robot, &name))?;
        let wanted =
            format!("a site whose x axis points ahead and whose z axis points up, named by the option `{key}`");
        self.robot.require(self.rotation(&marker)[2][2] > UPRIGHT, &wanted).map(|()| marker)
    }

    fn within(&self, zone: f64, undersides: &[Underside]) -> Vec<Underside> {
        let limit = least(undersides.iter().map(|underside| underside.bottom)) + zone * self.height;
        undersides.iter().copied().filter(|underside| underside.bottom <= limit).collect()
    }

    /// A name for each rigid part that reaches down to the ground and ends a limb. It is empty where the part has none.
    fn lowest_parts(&self) -> Vec<String> {
        let description = &self.robot.description;
        let low = self.within(FOOT_ZONE, &self.undersides);
        let carries = |upper: &Underside, lower: &Underside| {
            self.parts[upper.body] != self.parts[lower.body] && description.is_in_subtree(lower.body, upper.body)
        };
        let mut lowest = low.clone();
        lowest.retain(|upper| !low.iter().any(|lower| carries(upper, lower)));
        lowest.sort_by_key(|underside| self.parts[underside.body]);
        lowest.dedup_by_key(|underside| self.parts[underside.body]);
        let name = |underside: &Underside| {
            let geom = description.geoms().nth(underside.geom).map(|(_, geom)| &geom.name);
            let names = [Some(&description.bodies[underside.body].name), geom];
            names.into_iter().flatten().find(|name| !name.is_empty()).cloned().unwrap_or_default()
        };
        lowest.iter().map(name).collect()
    }

    /// The foot that a site, a geom or a body is on. Its marker is that site, or else the middle of its sole.
    fn foot(&self, name: &str) -> Result<Foot, EnvError> {
        let robot = self.robot;
        let site = Marker::of_site(robot, name).ok();
        let geom = robot.geom(name).ok().and_then(|geom| robot.description.geoms().nth(geom));
        let body = site.map(|site| site.body).or(geom.map(|(body, _)| body)).map_or_else(|| robot.body(name), Ok)?;
        let is_of_part = |underside: &Underside| self.parts[underside.body] == self.parts[body];
        let of_part: Vec<Underside> = self.undersides.iter().copied().filter(is_of_part).collect();
        robot.require(!of_part.is_empty(), &format!("a geom that collides on the foot `{name}`"))?;

        let sole = self.within(SOLE_ZONE, &of_part);
        let middle =
            sole.iter().fold(Vec3::zero(), |total, underside| total + underside.core) * (1.0 / sole.len() as f64);
        let (origin, rotation) = self.poses[body];
        let marker =
            site.unwrap_or(Marker { position: rotation.transpose() * (middle - origin), ..Marker::of_body(body) });
        Ok(Foot {
            name: name.into(),
            marker,
            geoms: self.within(FOOT_ZONE, &of_part).iter().map(|underside| underside.geom).collect(),
            thickness: self.position(&marker)[2] - least(sole.iter().map(|underside| underside.bottom)),
            lag: 0.0,
        })
    }

    /// The feet that the option `feet` names, or else those on the ground. Neighbours take turns, as in a walk or a
    /// trot.
    fn feet(&self, options: &mut Options, imu: &Marker) -> Result<Vec<Foot>, EnvError> {
        let names = options.names("feet", self.lowest_parts())?;
        let wanted = "two or more feet, whose bodies, geoms or sites the option `feet` names";
        self.robot.require(names.len() >= 2 && names.iter().all(|name| !name.is_empty()), wanted)?;
        let mut feet = names.iter().map(|name| self.foot(name)).collect::<Result<Vec<_>, _>>()?;
        let mut parts: Vec<usize> = feet.iter().map(|foot| self.parts[foot.marker.body]).collect();
        parts.sort_unstable();
        let wanted = "each foot on a leg of its own, which is not so for those that the option `feet` names";
        self.robot.require(parts.windows(2).all(|pair| pair[0] != pair[1]), wanted)?;

        let places: Vec<Vec3<f64>> =
            feet.iter().map(|foot| self.rotation(imu).transpose() * self.position(&foot.marker)).collect();
        let middle = places.iter().map(|place| place[1]).sum::<f64>() / places.len() as f64;
        for (foot, own) in feet.iter_mut().zip(&places) {
            let is_right = own[1] < middle;
            let ahead = places.iter().filter(|other| (other[1] < middle) == is_right && other[0] > own[0]).count();
            foot.lag = ((ahead + usize::from(is_right)) % 2) as f64 / 2.0;
        }
        Ok(feet)
    }
}

/// The body whose free joint carries all motors, and the number of that joint.
fn find_trunk(description: &Description, motors: &[Motor]) -> Option<(usize, usize)> {
    let mut joints = 0;
    for (index, body) in description.bodies.iter().enumerate() {
        let is_free = body.joints.first().is_some_and(|joint| joint.kind == JointKind::Free);
        if is_free && motors.iter().all(|motor| description.is_in_subtree(motor.body, index)) {
            return Some((index, joints));
        }
        joints += body.joints.len();
    }
    None
}

/// The motors whose joints an option names. By default they are those for which `is_usual` holds.
fn chosen_motors(
    options: &mut Options,
    key: &str,
    motors: &[Motor],
    is_usual: impl Fn(&Motor) -> bool,
) -> Result<Vec<usize>, EnvError> {
    let usual = motors.iter().filter(|motor| is_usual(motor) && !motor.joint_name.is_empty());
    let names = options.names(key, usual.map(|motor| motor.joint_name.clone()).collect())?;
    let position = |name: &String| {
        let missing =
            || EnvError::Robot(format!("a driven joint named `{name}`, since the option `{key}` has that name"));
        motors.iter().position(|motor| motor.joint_name == *name).ok_or_else(missing)
    };
    names.iter().map(position).collect()
}

impl Anatomy {
    pub fn new(options: &mut Options, robot: &Robot) -> Result<Self, EnvError> {
        let description = &robot.description;
        let motors = Motor::all(robot)?;
        let no_trunk = || EnvError::Robot("a trunk: a body with a free joint that carries all actuators".into());
        let (trunk, root) = find_trunk(description, &motors).ok_or_else(no_trunk)?;
        let stance = Stance::new(robot, trunk);
        robot.require(!stance.undersides.is_empty(), "feet that can touch the ground; does its file have a floor?")?;
        robot.require(stance.height > 0.0, "a pose in which it stands, named by the option `keyframe`")?;
        let imu = stance.upright_marker(options, "imu", Marker::of_body(trunk))?;
        let torso = stance.upright_marker(options, "torso", imu)?;
        let feet = stance.feet(options, &imu)?;

        let is_called = |motor: &Motor, word: &str| motor.joint_name.to_lowercase().contains(word);
        let has_named_knees = motors.iter().any(|motor| is_called(motor, "knee"));
        let ends_leg =
            |motor: &Motor| feet.iter().any(|foot| stance.parts[foot.marker.body] == stance.parts[motor.body]);
        let is_knee = |motor: &Motor| if has_named_knees { is_called(motor, "knee") } else { ends_leg(motor) };
        let is_of_foot = |geom: &usize| feet.iter().any(|foot| foot.geoms.contains(geom));
        let masses = robot.model.masses().into_iter().enumerate();
        let root = robot.model.joint_ranges(root);
        Ok(Self {
            trunk,
            root_position: root.qpos.start,
            root_velocity: root.qvel.start,
            imu,
            torso,
            other_geoms: stance
                .undersides
                .iter()
                .map(|underside| underside.geom)
                .filter(|geom| !is_of_foot(geom))
                .collect(),
            knees: chosen_motors(options, "knees", &motors, is_knee)?,
            hip_rolls: chosen_motors(options, "hip_rolls", &motors, |motor| is_called(motor, "hip_roll"))?,
            hip_yaws: chosen_motors(options, "hip_yaws", &motors, |motor| is_called(motor, "hip_yaw"))?,
            mass: masses.filter(|&(body, _)| description.is_in_subtree(body, trunk)).map(|(_, mass)| mass).sum(),
            height: stance.height,
            feet,
            motors,
        })
    }
}
