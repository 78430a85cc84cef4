//! What a task looks like.

use std::sync::Arc;

use fdual_physics::{Geom, Mat3, Shape, Triangles, Vec3};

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

#[derive(Clone, Debug)]
pub struct Solid {
    pub shape: Shape,
    /// The triangles that are drawn in place of the shape, in its frame. The shape then only bounds them.
    pub surface: Option<Arc<Triangles>>,
    pub position: Vec3<f64>,
    pub rotation: Mat3<f64>,
    /// Part 0 is what stands still.
    pub part: usize,
    /// Red, green and blue, each from 0 to 1. With none, it has the colour of its part.
    pub colour: Option<[f64; 3]>,
}

impl Solid {
    pub fn new(shape: Shape, position: Vec3<f64>, rotation: Mat3<f64>, part: usize) -> Self {
        Self { shape, surface: None, position, rotation, part, colour: None }
    }

    /// A geom that is placed in the world itself. It has the [drawn shape](Solid::drawn_shape).
    pub fn of_geom(geom: &Geom, part: usize) -> Self {
        Self::new(Self::drawn_shape(geom.shape), Vec3(geom.position), Mat3::from_quaternion(geom.orientation), part)
    }

    /// What stands for a shape whose triangles are not at hand: a box with a mesh's inertia, or a plane for a height
    /// field.
    pub fn drawn_shape(shape: Shape) -> Shape {
        match shape {
            Shape::Mesh { moments, .. } => Shape::with_moments(moments),
            Shape::HeightField(_) => Shape::Plane,
            primitive => primitive,
        }
    }

    pub fn sphere(centre: [f64; 3], radius: f64, part: usize) -> Self {
        Self::of_geom(&Geom::floor().sphere(centre, radius), part)
    }

    pub fn capsule(from: [f64; 3], to: [f64; 3], radius: f64, part: usize) -> Self {
        Self::of_geom(&Geom::floor().capsule(from, to, radius), part)
    }

    /// This solid, carried by a frame with this pose.
    pub fn placed(&self, position: Vec3<f64>, rotation: Mat3<f64>) -> Self {
        Self { position: position + rotation * self.position, rotation: rotation * self.rotation, ..self.clone() }
    }
}
