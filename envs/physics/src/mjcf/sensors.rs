//! Sensors. One that is faulty or not simulated keeps the reason, for whoever reads it.

use super::Reader;
use super::attributes::Attributes;
use super::tree::Element;
use crate::compile::ModelError;
use crate::description::{
    ContactField, ContactSensor, ContactSide, Description, FrameQuantity, JointKind, Measurement, Object, Reduction,
    Sensor,
};

/// A contact sensor sorts each contact into its slots, so its program grows with them.
const MAX_CONTACT_SLOTS: f64 = 16.0;
/// A file's further sensors cannot be read.
const MAX_SENSORS: usize = 1000;

const FRAME_QUANTITIES: [(&str, FrameQuantity); 9] = [
    ("framepos", FrameQuantity::Position),
    ("framequat", FrameQuantity::Quaternion),
    ("framexaxis", FrameQuantity::Axis(0)),
    ("frameyaxis", FrameQuantity::Axis(1)),
    ("framezaxis", FrameQuantity::Axis(2)),
    ("framelinvel", FrameQuantity::LinearVelocity),
    ("frameangvel", FrameQuantity::AngularVelocity),
    ("framelinacc", FrameQuantity::LinearAcceleration),
    ("frameangacc", FrameQuantity::AngularAcceleration),
];

const CONTACT_FIELDS: [(&str, ContactField); 7] = [
    ("found", ContactField::Found),
    ("force", ContactField::Force),
    ("torque", ContactField::Torque),
    ("dist", ContactField::Distance),
    ("pos", ContactField::Position),
    ("normal", ContactField::Normal),
    ("tangent", ContactField::Tangent),
];

impl Reader<'_> {
    pub(super) fn read_sensors(&mut self) {
        let root = self.root;
        let flags = root.within("option").filter_map(|flag| flag.get("sensor"));
        let are_disabled = flags.last() == Some("disable");
        for (index, element) in root.within("sensor").enumerate() {
            let written = WrittenSensor { element, description: &self.description };
            let cutoff = Attributes::own(element).non_negative("cutoff", 0.0);
            let measurement = if are_disabled {
                Err(element.error("the file disables all sensors"))
            } else if index >= MAX_SENSORS {
                Err(element.error(format!("it is past the limit of {MAX_SENSORS} sensors")))
            } else {
                cutoff.clone().and_then(|_| written.measurement())
            };
            self.description.sensors.push(Sensor {
                name: element.name_attribute(),
                measurement: measurement.map_err(|fault| fault.to_string()),
                cutoff: cutoff.unwrap_or(0.0),
            });
        }
    }
}

struct WrittenSensor<'a> {
    element: &'a Element,
    description: &'a Description,
}

impl WrittenSensor<'_> {
    fn measurement(&self) -> Result<Measurement, ModelError> {
        let element = self.element;
        let given = Attributes::own(element);
        for name in ["delay", "interval"] {
            if given.list(name)?.iter().any(|&seconds| seconds != 0.0) {
                return Err(element.error(format!("a sensor's `{name}` is not simulated here")));
            }
        }
        if let Some(&(_, quantity)) = FRAME_QUANTITIES.iter().find(|(name, _)| *name == element.name) {
            let object = self.object("objtype", "objname")?;
            let reference = element.get("refname").map(|_| self.object("reftype", "refname")).transpose()?;
            return Ok(Measurement::Frame { quantity, object, reference });
        }
        let single = [JointKind::Hinge, JointKind::Slide];
        Ok(match element.name.as_str() {
            "jointpos" => Measurement::JointPosition { joint: self.joint(&single)? },
            "jointvel" => Measurement::JointVelocity { joint: self.joint(&single)? },
            "jointactuatorfrc" => Measurement::JointActuation { joint: self.joint(&single)? },
            "ballquat" => Measurement::JointPosition { joint: self.joint(&[JointKind::Ball])? },
            "ballangvel" => Measurement::JointVelocity { joint: self.joint(&[JointKind::Ball])? },
            "actuatorpos" => Measurement::ActuatorLength { actuator: self.actuator()? },
            "actuatorvel" => Measurement::ActuatorVelocity { actuator: self.actuator()? },
            "actuatorfrc" => Measurement::ActuatorForce { actuator: self.actuator()? },
            "accelerometer" => Measurement::Accelerometer { site: self.site("site")? },
            "gyro" => Measurement::Gyro { site: self.site("site")? },
            "velocimeter" => Measurement::Velocimeter { site: self.site("site")? },
            "magnetometer" => Measurement::Magnetometer { site: self.site("site")? },
            "force" => Measurement::Force { site: self.site("site")? },
            "torque" => Measurement::Torque { site: self.site("site")? },
            "touch" => Measurement::Touch { site: self.zone()? },
            "subtreecom" => Measurement::SubtreeCentre { body: self.body("body")? },
            "subtreelinvel" => Measurement::SubtreeVelocity { body: self.body("body")? },
            "subtreeangmom" => Measurement::SubtreeAngularMomentum { body: self.body("body")? },
            "contact" => Measurement::Contact(self.contact()?),
            _ => return Err(element.unsupported()),
        })
    }

    fn body(&self, attribute: &str) -> Result<usize, ModelError> {
        self.element.refers(attribute, "body", self.description.bodies.iter().map(|body| &body.name))
    }

    fn geom(&self, attribute: &str) -> Result<usize, ModelError> {
        self.element.refers(attribute, "geom that is simulated", self.description.geoms().map(|(_, geom)| &geom.name))
    }

    fn site(&self, attribute: &str) -> Result<usize, ModelError> {
        self.element.refers(attribute, "site", self.description.sites().map(|(_, site)| &site.name))
    }

    /// The sensor's site, which must have a shape.
    fn zone(&self) -> Result<usize, ModelError> {
        let site = self.site("site")?;
        let has_shape = self.description.sites().nth(site).is_some_and(|(_, site)| site.shape.is_some());
        if has_shape { Ok(site) } else { Err(self.element.error("the shape of its site is not simulated here")) }
    }

    fn actuator(&self) -> Result<usize, ModelError> {
        self.element.refers("actuator", "actuator", self.description.actuators.iter().map(|actuator| &actuator.name))
    }

    fn joint(&self, kinds: &[JointKind]) -> Result<usize, ModelError> {
        let joint = self.element.refers("joint", "joint", self.description.joints().map(|joint| &joint.name))?;
        let fits = self.description.joints().nth(joint).is_some_and(|joint| kinds.contains(&joint.kind));
        if fits { Ok(joint) } else { Err(self.element.error("its joint is of another type than it measures")) }
    }

    fn object(&self, kind: &str, name: &str) -> Result<Object, ModelError> {
        match self.element.get(kind).unwrap_or_default() {
            "xbody" => self.body(name).map(Object::Body),
            "body" => self.body(name).map(Object::Inertial),
            "geom" => self.geom(name).map(Object::Geom),
            "site" => self.site(name).map(Object::Site),
            other => Err(self.element.error(format!("{kind}={other:?} is not simulated here"))),
        }
    }

    /// The side whose attributes end in this digit.
    fn side(&self, digit: char) -> Result<ContactSide, ModelError> {
        let [geom, body, subtree] = ["geom", "body", "subtree"].map(|kind| format!("{kind}{digit}"));
        match [&geom, &body, &subtree].map(|attribute| self.element.get(attribute).is_some()) {
            [false, false, false] => Ok(ContactSide::Any),
            [true, false, false] => self.geom(&geom).map(ContactSide::Geom),
            [false, true, false] => self.body(&body).map(ContactSide::Body),
            [false, false, true] => self.body(&subtree).map(ContactSide::Subtree),
            _ => Err(self.element.error(format!("it may have only one of `{geom}`, `{body}` and `{subtree}`"))),
        }
    }

    fn contact(&self) -> Result<ContactSensor, ModelError> {
        let element = self.element;
        let given = Attributes::own(element);
        let field = |word| CONTACT_FIELDS.iter().find(|(name, _)| *name == word).map(|&(_, field)| field);
        let fields: Option<Vec<_>> = element.get("data").unwrap_or("found").split_whitespace().map(field).collect();
        let fields = fields.filter(|fields| fields.is_sorted_by(|a, b| a < b)).ok_or_else(|| {
            element.error("`data` may list found, force, torque, dist, pos, normal and tangent, in that order")
        })?;
        let slots = given.number("num", 1.0)?;
        if slots.fract() != 0.0 || !(1.0..=MAX_CONTACT_SLOTS).contains(&slots) {
            return Err(element.error(format!("`num` must be a whole number from 1 to {MAX_CONTACT_SLOTS}")));
        }
        let reductions = [
            ("none", None),
            ("mindist", Some(Reduction::MinDistance)),
            ("maxforce", Some(Reduction::MaxForce)),
            ("netforce", Some(Reduction::NetForce)),
        ];
        // Unsorted, MuJoCo reports contacts in the order in which it happens to find them. Only their count is the
        // same.
        let reduction = given.choice("reduce", &reductions, None)?;
        let reduction = reduction.or((fields == [ContactField::Found]).then_some(Reduction::MinDistance));
        Ok(ContactSensor {
            sides: [self.side('1')?, self.side('2')?],
            within: element.get("site").map(|_| self.zone()).transpose()?,
            slots: slots as usize,
            fields,
            reduction: reduction.ok_or_else(|| element.error("give it a `reduce` of mindist, maxforce or netforce"))?,
        })
    }
}
