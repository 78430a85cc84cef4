//! What sensors read, as MuJoCo's `mj_sensorPos`, `mj_sensorVel` and `mj_sensorAcc` give it.

mod contacts;
mod instant;
mod zone;

use fdual_scalar::{Indexing, Scalar};

pub(crate) use self::contacts::ContactReadings;
pub(crate) use self::instant::{Instant, Moving};
use crate::algebra::Vec3;
use crate::description::{FrameQuantity, Measurement, Object, Sensor};
use crate::rotation::{conjugate, normalised, product};
use crate::spatial::Wrench;

impl<S: Indexing> Instant<'_, S> {
    /// Each sensor's values. One that cannot be read has none.
    pub fn sensors(&self, contacts: &ContactReadings<S>) -> Vec<Vec<S>> {
        let read = |(index, sensor): (usize, &Sensor)| {
            let Ok(measurement) = &sensor.measurement else { return Vec::new() };
            let values = self.measure(measurement).unwrap_or_else(|| contacts.sensors[index].clone());
            let limit = if sensor.cutoff > 0.0 && takes_cutoff(measurement) { sensor.cutoff } else { f64::INFINITY };
            values.into_iter().map(|value| value.clip(-limit, limit)).collect()
        };
        self.model.description.sensors.iter().enumerate().map(read).collect()
    }

    /// The values of a measurement, unless it is one of contacts.
    fn measure(&self, measurement: &Measurement) -> Option<Vec<S>> {
        let in_site = |site: usize, vector: &dyn Fn(&Moving<S>) -> Vec3<S>| {
            let site = self.object(Object::Site(site));
            (site.rotation.transpose() * vector(&site)).0.to_vec()
        };
        let state = &self.solved.state;
        Some(match *measurement {
            Measurement::JointPosition { joint } => match &state.qpos[self.model.joint_ranges(joint).qpos] {
                &[w, x, y, z] => normalised([w, x, y, z]).into(),
                single => single.into(),
            },
            Measurement::JointVelocity { joint } => state.qvel[self.model.joint_ranges(joint).qvel].into(),
            Measurement::JointActuation { joint } => self.qfrc_actuator[self.model.joint_ranges(joint).qvel].into(),
            Measurement::ActuatorLength { actuator } => vec![self.actuations[actuator].length],
            Measurement::ActuatorVelocity { actuator } => vec![self.actuations[actuator].velocity],
            Measurement::ActuatorForce { actuator } => vec![self.actuations[actuator].force],
            Measurement::Accelerometer { site } => in_site(site, &|site| site.acceleration.linear),
            Measurement::Gyro { site } => in_site(site, &|site| site.velocity.angular),
            Measurement::Velocimeter { site } => in_site(site, &|site| site.velocity.linear),
            Measurement::Magnetometer { site } => in_site(site, &|_| Vec3(self.model.options.magnetic).lift()),
            Measurement::Force { site } => in_site(site, &|site| self.wrench_from_parent(site).force),
            Measurement::Torque { site } => in_site(site, &|site| self.wrench_from_parent(site).torque),
            Measurement::Frame { quantity, object, reference } => {
                let reference = self.object(reference.unwrap_or(Object::Body(0)));
                frame_quantity(quantity, &self.object(object), &reference)
            }
            Measurement::SubtreeCentre { body } => self.subtrees[body].centre.0.into(),
            Measurement::SubtreeVelocity { body } => self.subtrees[body].velocity.0.into(),
            Measurement::SubtreeAngularMomentum { body } => self.subtrees[body].angular_momentum.0.into(),
            Measurement::Touch { .. } | Measurement::Contact(_) => return None,
        })
    }

    /// What moves a site's body and its descendants besides contacts and applied forces, about the site. It is MuJoCo's
    /// `cfrc_int`.
    fn wrench_from_parent(&self, site: &Moving<S>) -> Wrench<S> {
        let description = &self.model.description;
        let subtree = (0..description.bodies.len()).filter(|&body| description.is_in_subtree(body, site.body));
        subtree.fold(Wrench::zero(), |total, body| {
            let centre = self.centres[body].position;
            total + self.unexplained_wrench(body).shifted(centre - site.position)
        })
    }
}

/// MuJoCo cuts off no direction, quaternion or contact sensor.
fn takes_cutoff(measurement: &Measurement) -> bool {
    !matches!(
        measurement,
        Measurement::Contact(_)
            | Measurement::Frame { quantity: FrameQuantity::Quaternion | FrameQuantity::Axis(_), .. }
    )
}

fn frame_quantity<S: Scalar>(quantity: FrameQuantity, object: &Moving<S>, reference: &Moving<S>) -> Vec<S> {
    let into_reference = reference.rotation.transpose();
    let offset = object.position - reference.position;
    let vector = match quantity {
        FrameQuantity::Quaternion => return product(conjugate(reference.orientation), object.orientation).into(),
        FrameQuantity::Position => into_reference * offset,
        FrameQuantity::Axis(axis) => into_reference * object.rotation.column(axis),
        FrameQuantity::LinearVelocity => {
            into_reference * (object.velocity.linear - reference.velocity.at(offset).linear)
        }
        FrameQuantity::AngularVelocity => into_reference * (object.velocity.angular - reference.velocity.angular),
        FrameQuantity::LinearAcceleration => object.acceleration.linear,
        FrameQuantity::AngularAcceleration => object.acceleration.angular,
    };
    vector.0.into()
}
