//! What ties parts of a robot together beyond its tree: tendons, equalities and explicit pairs of geoms.

use super::Softness;

/// A fixed tendon, whose length is a weighted sum of joint positions.
#[derive(Clone, Debug, PartialEq)]
pub struct Tendon {
    pub name: String,
    /// Each slide or hinge, by its number among the joints of all bodies, with its coefficient.
    pub joints: Vec<(usize, f64)>,
    /// The limits of its length.
    pub range: Option<[f64; 2]>,
    /// How far from its end the range starts to push.
    pub margin: f64,
    pub limit_softness: Softness,
    pub stiffness: f64,
    /// The lengths between which its spring is slack. With none, that is its length where the joints' springs are.
    pub spring_lengths: Option<[f64; 2]>,
    pub damping: f64,
    /// The most that dry friction resists with.
    pub friction_loss: f64,
    pub friction_softness: Softness,
}

/// A soft constraint that always acts.
#[derive(Clone, Debug, PartialEq)]
pub struct Equality {
    pub kind: EqualityKind,
    pub softness: Softness,
}

#[derive(Clone, Debug, PartialEq)]
pub enum EqualityKind {
    /// The first coordinate is a polynomial of the second, or with no second a constant. Each is measured from its
    /// value in the pose as described, and the constant coefficient comes first.
    Polynomial { first: Coordinate, second: Option<Coordinate>, coefficients: [f64; 5] },
    /// Two points coincide.
    Connect([Anchor; 2]),
    /// Two frames coincide. `torque_scale` is the length by which a turn between them counts as a distance.
    Weld { anchors: [Anchor; 2], torque_scale: f64 },
}

/// The position of a slide or a hinge, or the length of a tendon, by its number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Coordinate {
    Joint(usize),
    Tendon(usize),
}

/// A frame that is fixed in a body.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Anchor {
    pub body: usize,
    pub position: [f64; 3],
    pub orientation: [f64; 4],
}

/// Two geoms that collide whatever their masks and bodies are, with their own contact parameters.
#[derive(Clone, Debug, PartialEq)]
pub struct Pair {
    /// Their numbers among the geoms of all bodies.
    pub geoms: [usize; 2],
    /// See [`Surface::condim`](super::Surface::condim).
    pub condim: usize,
    /// Sliding along each of two tangents, torsional, and rolling about each tangent.
    pub friction: [f64; 5],
    pub softness: Softness,
    /// The `solref` of an elliptic cone's friction, where that is not the normal's.
    pub friction_solref: Option<[f64; 2]>,
    /// These stand for the sums of the two geoms' own.
    pub margin: f64,
    pub gap: f64,
}
