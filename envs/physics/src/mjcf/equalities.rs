//! Equality constraints.

use super::Reader;
use super::attributes::Attributes;
use super::defaults::Classes;
use super::tree::Element;
use crate::algebra::{Mat3, Vec3};
use crate::compile::ModelError;
use crate::description::{Anchor, Coordinate, Description, Equality, EqualityKind, UPRIGHT};
use crate::rotation::{conjugate, normalised, product};

impl<'a> Reader<'a> {
    pub(super) fn read_equality(&mut self, element: &'a Element) -> Result<(), ModelError> {
        let given = self.classes.apply(element, "equality", Classes::MAIN)?;
        for kind in ["body", "joint", "tendon"] {
            let [first, second] = [1, 2].map(|side| element.get(&format!("{kind}{side}")));
            if first.is_some() && first == second {
                self.faults.invalid(element.error(format!("it names the same {kind} twice")));
            }
        }
        if !given.flag("active", true)? {
            return Ok(());
        }
        let kind = match element.name.as_str() {
            "joint" => polynomial(&given, ["joint1", "joint2"], |name| {
                self.scalar_joint(element, name).map(Coordinate::Joint)
            })?,
            "tendon" => {
                polynomial(&given, ["tendon1", "tendon2"], |name| self.tendon(element, name).map(Coordinate::Tendon))?
            }
            "connect" => EqualityKind::Connect(self.anchors(element)?),
            "weld" => {
                EqualityKind::Weld { anchors: self.anchors(element)?, torque_scale: given.number("torquescale", 1.0)? }
            }
            _ => return Err(element.unsupported()),
        };
        self.description.equalities.push(Equality { kind, softness: given.softness(["solref", "solimp"])? });
        Ok(())
    }

    /// The two frames of a `connect` or a `weld`.
    fn anchors(&self, element: &Element) -> Result<[Anchor; 2], ModelError> {
        let has_any = |names: &[&str]| names.iter().any(|name| element.get(name).is_some());
        match (has_any(&["site1", "site2"]), has_any(&["body1", "body2", "anchor", "relpose"])) {
            (true, false) => Ok([self.site_anchor(element, "site1")?, self.site_anchor(element, "site2")?]),
            (false, true) => self.body_anchors(element),
            _ => Err(element.error("it needs either bodies or two sites")),
        }
    }

    fn site_anchor(&self, element: &Element, attribute: &str) -> Result<Anchor, ModelError> {
        let (body, site) = self.description.sites().nth(self.site(element, attribute)?).expect("it has been found");
        Ok(Anchor { body, position: site.position, orientation: site.orientation })
    }

    fn body_anchors(&self, element: &Element) -> Result<[Anchor; 2], ModelError> {
        let given = Attributes::own(element);
        let first = self.body(element, "body1")?;
        let second = element.get("body2").map_or(Ok(Description::WORLD), |_| self.body(element, "body2"))?;
        let point = given.exactly("anchor")?;
        if element.name == "connect" {
            let position = point.ok_or_else(|| element.error("it needs an `anchor`"))?;
            let on_first = Anchor { body: first, position, orientation: UPRIGHT };
            return Ok([on_first, self.moved_to(on_first, second)]);
        }
        let on_second = Anchor { body: second, position: point.unwrap_or_default(), orientation: UPRIGHT };
        let on_first = match given.exactly::<7>("relpose")? {
            Some([x, y, z, orientation @ ..]) if orientation != [0.0; 4] => {
                Anchor { body: first, position: [x, y, z], orientation }
            }
            _ => self.moved_to(on_second, first),
        };
        Ok([on_first, on_second])
    }

    /// The anchor on another body that coincides with this one in the pose as described.
    fn moved_to(&self, anchor: Anchor, body: usize) -> Anchor {
        let target = self.in_world(Anchor { body, position: [0.0; 3], orientation: UPRIGHT });
        let anchor = self.in_world(anchor);
        let back = conjugate(target.orientation);
        let position = Mat3::from_quaternion(back) * (Vec3(anchor.position) - Vec3(target.position));
        Anchor { body, position: position.0, orientation: product(back, anchor.orientation) }
    }

    fn in_world(&self, anchor: Anchor) -> Anchor {
        if anchor.body == Description::WORLD {
            return anchor;
        }
        let body = &self.description.bodies[anchor.body];
        let position = Vec3(body.position) + Mat3::from_quaternion(body.orientation) * Vec3(anchor.position);
        let orientation = product(normalised(body.orientation), anchor.orientation);
        self.in_world(Anchor { body: body.parent, position: position.0, orientation })
    }
}

/// An equality between the coordinates that two attributes name, of which the second may be left out.
fn polynomial(
    given: &Attributes,
    [first, second]: [&str; 2],
    find: impl Fn(&str) -> Result<Coordinate, ModelError>,
) -> Result<EqualityKind, ModelError> {
    let first = find(first)?;
    let second = given.find(second).map(|_| find(second)).transpose()?;
    Ok(EqualityKind::Polynomial { first, second, coefficients: given.leading("polycoef", [0.0, 1.0, 0.0, 0.0, 0.0])? })
}
