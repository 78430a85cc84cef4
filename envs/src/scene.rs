//! What a task looks like.

use fdual_physics::{Geom, Mat3, Shape, State, Vec3};

use crate::robot::Robot;

/// One moment, with z up.
#[derive(Clone, Debug)]
pub struct Scene {
    /// The solids, which are the same and in the same order at every moment.
    pub solids: Vec<Solid>,
    /// Whether the moving solids go so far that a camera must follow them.
    pub travels: bool,
    /// How long a step lasts.
    pub seconds: f64,
}

#[derive(Clone, Copy, Debug)]
pub struct Solid {
    pub shape: Shape,
    pub position: Vec3<f64>,
    pub rotation: Mat3<f64>,
    /// Solids of one part have one colour. Part 0 is what stands still.
    pub part: usize,
}

impl Solid {
    /// A geom that is placed in the world itself. It has the [drawn shape](Solid::drawn_shape).
    pub fn new(geom: &Geom, part: usize) -> Self {
        Self {
            shape: Self::drawn_shape(geom.shape),
            position: Vec3(geom.position),
            rotation: Mat3::from_quaternion(geom.orientation),
            part,
        }
    }

    /// A mesh is drawn as the box that has its inertia, and a height field as a plane.
    pub fn drawn_shape(shape: Shape) -> Shape {
        match shape {
            Shape::Mesh { moments, .. } => Shape::with_moments(moments),
            Shape::HeightField(_) => Shape::Plane,
            primitive => primitive,
        }
    }

    pub fn sphere(centre: [f64; 3], radius: f64, part: usize) -> Self {
        Self::new(&Geom::floor().sphere(centre, radius), part)
    }

    pub fn capsule(from: [f64; 3], to: [f64; 3], radius: f64, part: usize) -> Self {
        Self::new(&Geom::floor().capsule(from, to, radius), part)
    }
}

impl Robot {
    /// How the robot looks in a state.
    pub fn scene(&self, state: &State<f64>, travels: bool) -> Scene {
        let mut solids = Vec::new();
        let bodies = self.description.bodies.iter().zip(self.model.poses(state)).zip(self.parts());
        for ((body, (position, rotation)), part) in bodies {
            let local = body.geoms.iter().map(|geom| Solid::new(geom, part));
            solids.extend(local.map(|solid| Solid {
                position: position + rotation * solid.position,
                rotation: rotation * solid.rotation,
                ..solid
            }));
        }
        Scene { solids, travels, seconds: self.step_seconds() }
    }
}
