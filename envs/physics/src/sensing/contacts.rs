//! All that is read from contacts, in one pass over them: each geom's total, and the touch and contact sensors.

use fdual_scalar::{Indexing, Mask, Scalar, state, sum};

use super::instant::Instant;
use super::zone;
use crate::algebra::Vec3;
use crate::constraint::Touch;
use crate::description::{ContactField, ContactSensor, ContactSide, Measurement, Reduction, Shape};
use crate::spatial::Wrench;

/// The rank of a slot that holds no contact.
const EMPTY: f64 = 1e30;

pub(crate) struct ContactReadings<S> {
    /// How many contacts each geom has.
    pub counts: Vec<S>,
    /// The force of its contacts on each geom, in the world's axes.
    pub forces: Vec<Vec3<S>>,
    /// The values of each touch and contact sensor. Other sensors have none here.
    pub sensors: Vec<Vec<S>>,
}

/// What the pass over the contacts adds up.
#[derive(Clone)]
struct Tallies<S> {
    counts: Vec<S>,
    forces: Vec<Vec3<S>>,
    sensors: Vec<Tally<S>>,
}

/// What one sensor has met so far.
#[derive(Clone)]
struct Tally<S> {
    /// A contact sensor's count of contacts, or a touch sensor's force.
    total: S,
    /// The contacts that rank first, in order.
    slots: Vec<Slot<S>>,
    net: Option<Net<S>>,
}

/// One contact as a sensor reports it. Its wrench is in the contact's frame.
#[derive(Clone, Copy)]
struct Slot<S> {
    /// Lower ones come first.
    rank: S,
    wrench: Wrench<S>,
    distance: S,
    position: Vec3<S>,
    normal: Vec3<S>,
    tangent: Vec3<S>,
}

/// The sums behind [`Reduction::NetForce`].
#[derive(Clone, Copy)]
struct Net<S> {
    /// The wrench about the world's origin.
    wrench: Wrench<S>,
    /// The sum of the forces' sizes, and that of the positions times those.
    weight: S,
    weighted_position: Vec3<S>,
}

state!(Tallies { counts, forces, sensors });
state!(Tally { total, slots, net });
state!(Slot { rank, wrench, distance, position, normal, tangent });
state!(Net { wrench, weight, weighted_position });

impl<S: Scalar> Slot<S> {
    fn empty() -> Self {
        let zero = Vec3::zero();
        Self {
            rank: EMPTY.into(),
            wrench: Wrench::zero(),
            distance: 0.0.into(),
            position: zero,
            normal: zero,
            tangent: zero,
        }
    }

    /// `sign` is −1 where the sensor's sides are the contact's the other way round.
    fn of(touch: &Touch<S>, sign: S, reduction: Reduction) -> Self {
        let axes = touch.near.frame();
        // Turning the first two axes round leaves the third as it is, while the wrench turns round as a whole.
        let in_frame = |vector: Vec3<S>| Vec3([axes[0].dot(vector), axes[1].dot(vector), axes[2].dot(vector) * sign]);
        let Wrench { torque, force } = touch.wrench;
        Self {
            rank: if reduction == Reduction::MaxForce { -force.dot(force) } else { touch.near.distance },
            wrench: Wrench { torque: in_frame(torque), force: in_frame(force) },
            distance: touch.near.distance,
            position: touch.near.point,
            normal: axes[0] * sign,
            tangent: axes[1] * sign,
        }
    }

    fn field(&self, field: ContactField, count: S) -> Vec<S> {
        match field {
            ContactField::Found => vec![count],
            ContactField::Force => self.wrench.force.0.into(),
            ContactField::Torque => self.wrench.torque.0.into(),
            ContactField::Distance => vec![self.distance],
            ContactField::Position => self.position.0.into(),
            ContactField::Normal => self.normal.0.into(),
            ContactField::Tangent => self.tangent.0.into(),
        }
    }
}

impl<S: Scalar> Tally<S> {
    fn new(measurement: Option<&Measurement>) -> Self {
        let mut tally = Self { total: 0.0.into(), slots: Vec::new(), net: None };
        match measurement {
            Some(Measurement::Contact(ContactSensor { reduction: Reduction::NetForce, .. })) => {
                tally.net = Some(Net { wrench: Wrench::zero(), weight: 0.0.into(), weighted_position: Vec3::zero() });
            }
            Some(Measurement::Contact(sensor)) => tally.slots = vec![Slot::empty(); sensor.slots],
            _ => {}
        }
        tally
    }

    fn add_contact(&mut self, sensor: &ContactSensor, touch: &Touch<S>, matches: Mask<S>, sign: S) {
        self.total += matches.0;
        if let Some(net) = &mut self.net {
            let weight = matches.select(touch.wrench.force.length(), 0.0);
            net.wrench = net.wrench.plus_scaled(touch.wrench.shifted(touch.near.point), sign * matches.0);
            net.weight += weight;
            net.weighted_position = net.weighted_position + touch.near.point * weight;
        }
        let mut carried = matches.choose(&Slot::of(touch, sign, sensor.reduction), &Slot::empty());
        for slot in &mut self.slots {
            let ranks_before = carried.rank.below(slot.rank);
            let displaced = ranks_before.choose(slot, &carried);
            *slot = ranks_before.choose(&carried, slot);
            carried = displaced;
        }
    }

    fn values(mut self, measurement: Option<&Measurement>) -> Vec<S> {
        let sensor = match measurement {
            Some(Measurement::Contact(sensor)) => sensor,
            Some(Measurement::Touch { .. }) => return vec![self.total],
            _ => return Vec::new(),
        };
        let counts = (0..self.slots.len()).map(|slot| self.total.above(slot as f64).select(self.total, 0.0));
        let mut counts: Vec<S> = counts.collect();
        if let Some(Net { wrench, weight, weighted_position }) = self.net {
            let position = weighted_position * weight.max(1e-15).recip();
            let [normal, tangent] = [0, 1].map(|axis| Vec3::unit(axis) * self.total.min(1.0));
            self.slots.push(Slot { wrench: wrench.shifted(-position), position, normal, tangent, ..Slot::empty() });
            counts.push(self.total);
        }
        self.slots.resize(sensor.slots, Slot::empty());
        counts.resize(sensor.slots, 0.0.into());
        let slots = self.slots.iter().zip(counts);
        slots.flat_map(|(slot, count)| sensor.fields.iter().flat_map(move |&field| slot.field(field, count))).collect()
    }
}

impl<S: Indexing> Instant<'_, S> {
    pub fn contacts(&self) -> ContactReadings<S> {
        let sensors = self.model.description.sensors.iter();
        let measurements: Vec<_> = sensors.map(|sensor| sensor.measurement.as_ref().ok()).collect();
        let mut tallies = Tallies {
            counts: vec![S::from(0.0); self.geoms.len()],
            forces: vec![Vec3::zero(); self.geoms.len()],
            sensors: measurements.iter().copied().map(Tally::new).collect(),
        };
        self.problem.for_each_touch(&self.solved.qacc, &mut tallies, |touch, tallies| {
            for (side, sign) in touch.sides.iter().zip([-1.0, 1.0]) {
                for &(collider, chosen) in side {
                    let geom = self.model.colliders[collider].geom;
                    tallies.counts[geom] += chosen * touch.present.0;
                    tallies.forces[geom] = tallies.forces[geom] + touch.wrench.force * (chosen * sign);
                }
            }
            for (tally, measurement) in tallies.sensors.iter_mut().zip(&measurements) {
                match measurement {
                    Some(Measurement::Touch { site }) => tally.total += self.touch_force(*site, touch),
                    Some(Measurement::Contact(sensor)) => self.tally_contact(sensor, touch, tally),
                    _ => {}
                }
            }
        });
        let sensors = tallies.sensors.into_iter().zip(measurements).map(|(tally, own)| tally.values(own)).collect();
        ContactReadings { counts: tallies.counts, forces: tallies.forces, sensors }
    }

    /// For each side of a contact, whether its geom is among these. There is nothing where it never is.
    fn sides_among(&self, touch: &Touch<S>, among: ContactSide) -> [Option<Mask<S>>; 2] {
        let is_among = |&&(collider, _): &&(usize, S)| {
            let collider = &self.model.colliders[collider];
            match among {
                ContactSide::Any => true,
                ContactSide::Geom(geom) => collider.geom == geom,
                ContactSide::Body(body) => collider.body == body,
                ContactSide::Subtree(root) => self.model.description.is_in_subtree(collider.body, root),
            }
        };
        touch.sides.each_ref().map(|side| {
            let chosen: Vec<S> = side.iter().filter(is_among).map(|&(_, chosen)| chosen).collect();
            (!chosen.is_empty()).then(|| sum(chosen).above(0.5))
        })
    }

    fn zone_of(&self, site: usize) -> Shape {
        let site = self.model.description.sites().nth(site);
        site.and_then(|(_, site)| site.shape).expect("a sensor's site has a shape")
    }

    fn touch_force(&self, site: usize, touch: &Touch<S>) -> S {
        let frame = &self.sites[site];
        let sides = self.sides_among(touch, ContactSide::Body(frame.body));
        if sides.iter().all(Option::is_none) {
            return 0.0.into();
        }
        let [is_first, is_second] = sides.map(|side| side.unwrap_or(false.into()));
        let into_site = frame.rotation.transpose();
        let outwards = touch.near.normal * is_second.select(-1.0, 1.0);
        let is_felt =
            zone::meets_ray(self.zone_of(site), into_site * (touch.near.point - frame.position), into_site * outwards);
        ((is_first | is_second) & is_felt).select(touch.near.normal.dot(touch.wrench.force), 0.0)
    }

    fn tally_contact(&self, sensor: &ContactSensor, touch: &Touch<S>, tally: &mut Tally<S>) {
        let [first, second] = sensor.sides.map(|among| self.sides_among(touch, among));
        let both = |one: Option<Mask<S>>, other: Option<Mask<S>>| Some(one? & other?);
        let orders = [both(first[0], second[1]), both(first[1], second[0])];
        if orders.iter().all(Option::is_none) {
            return;
        }
        let [is_regular, is_reversed] = orders.map(|order| order.unwrap_or(false.into()));
        let is_within = sensor.within.map_or(true.into(), |site| {
            let frame = &self.sites[site];
            zone::contains(self.zone_of(site), frame.rotation.transpose() * (touch.near.point - frame.position))
        });
        let matches = (is_regular | is_reversed) & is_within & touch.present;
        tally.add_contact(sensor, touch, matches, is_regular.select(1.0, -1.0));
    }
}
