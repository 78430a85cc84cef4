//! Where to look from, chosen from what the whole episode shows.

use std::ops::Range;

use fdual_envs::{Scene, Solid};
use fdual_physics::{Shape, Vec3};

use crate::Size;
use crate::raster::Projected;
use crate::shapes::{Point, reach};

/// The camera's focal length, in heights of the picture.
const FOCAL_LENGTH: f64 = 1.875;
/// A mesh is drawn only from this share of the target's distance on.
const NEAREST: f64 = 0.02;
/// A following camera averages the robot's place over so many frames either side, so that it does not shake.
const STEADYING: usize = 8;

/// The camera's path and the floor.
pub(crate) struct Rig {
    targets: Vec<Point>,
    /// The vector from the target to the eye.
    offset: Point,
    /// The radius of what must be in view.
    pub size: f64,
    pub floor: Floor,
    picture: Size,
}

/// The plane that shadows fall on.
#[derive(Clone, Copy)]
pub(crate) struct Floor {
    pub point: Point,
    pub up: Point,
}

/// A rectangle of pixels.
#[derive(Clone)]
pub(crate) struct Area {
    pub columns: Range<usize>,
    pub rows: Range<usize>,
}

pub(crate) struct Camera {
    pub eye: Point,
    pub target: Point,
    pub size: Size,
    /// In pixels.
    focal_length: f64,
    /// The least depth of a mesh that is drawn.
    nearest: f64,
    right: Point,
    down: Point,
    forward: Point,
}

/// The corners of the box around some solids.
fn bounds<'a>(solids: impl Iterator<Item = &'a Solid>) -> [Point; 2] {
    solids.fold([Vec3([f64::MAX; 3]), Vec3([f64::MIN; 3])], |[low, high], solid| {
        let extent = [0, 1, 2].map(|axis| reach(solid, Vec3::unit(axis)));
        [
            Vec3([0, 1, 2].map(|i| low[i].min(solid.position[i] - extent[i]))),
            Vec3([0, 1, 2].map(|i| high[i].max(solid.position[i] + extent[i]))),
        ]
    })
}

/// Whether a solid is a plane or terrain. Terrain has a floor at its lowest level, unless there is a plane.
fn is_ground(solid: &Solid) -> bool {
    matches!(solid.shape, Shape::Plane | Shape::HeightField(_))
}

impl Rig {
    pub fn new(scenes: &[&Scene], picture: Size) -> Self {
        let travels = scenes[0].travels;
        let framed = |solid: &&Solid| !(is_ground(solid) || (travels && solid.part == 0));
        let whole = bounds(scenes.iter().flat_map(|scene| &scene.solids).filter(framed));
        let boxes: Vec<[Point; 2]> = scenes
            .iter()
            .map(|scene| if travels { bounds(scene.solids.iter().filter(framed)) } else { whole })
            .collect();
        let [length, width] =
            [0, 1].map(|axis| boxes.iter().map(|[low, high]| high[axis] - low[axis]).fold(0.0, f64::max));
        let [bottom, top] = whole.map(|corner| corner[2]);
        let height = (top - bottom).max(0.0);

        // A flat thing is seen from above, a thin one from the side, and any other from a corner.
        let flat = height < 0.3 * width;
        let thin = width < 0.25 * length.max(height);
        let (elevation, azimuth) = if flat {
            (55f64, 0f64)
        } else if thin {
            (12.0, 8.0)
        } else {
            (22.0, 35.0)
        };
        let (rise, level) = elevation.to_radians().sin_cos();
        let (aside, back) = azimuth.to_radians().sin_cos();
        let across = length * back + width * aside;
        let deep = length * aside + width * back;
        let size =
            ((height * level + deep * rise).max(across * picture.height as f64 / picture.width as f64) / 2.0).max(1e-3);
        let distance = 2.5 * size * FOCAL_LENGTH + deep / 4.0;

        let target = |index: usize| {
            let either_side = STEADYING.min(boxes.len() - 1 - index);
            let near = &boxes[index.saturating_sub(either_side)..=index + either_side.min(index)];
            let centre =
                near.iter().fold(Vec3::zero(), |total, [low, high]| total + *low + *high) * (0.5 / near.len() as f64);
            Vec3([centre[0], centre[1], bottom.midpoint(top)])
        };
        let grounds = scenes[0].solids.iter().filter(|solid| is_ground(solid));
        let plane = grounds.min_by_key(|solid| solid.shape != Shape::Plane);
        let below = Floor { point: Vec3([0.0, 0.0, bottom - 0.1 * size]), up: Vec3::unit(2) };
        Self {
            targets: (0..scenes.len()).map(target).collect(),
            offset: Vec3([level * aside, -level * back, rise]) * distance,
            size,
            picture,
            floor: plane.map_or(below, |plane| Floor { point: plane.position, up: plane.rotation.column(2) }),
        }
    }

    /// Moves sideways to where another rig first looks.
    pub fn follow(&mut self, other: &Self) {
        let Vec3([x, y, _]) = other.targets[0];
        let Vec3([.., height]) = self.targets[0];
        self.targets = vec![Vec3([x, y, height])];
    }

    pub fn camera(&self, frame: usize) -> Camera {
        let forward = -self.offset.normalised();
        let right = forward.cross(Vec3::unit(2)).normalised();
        Camera {
            eye: self.targets[frame] + self.offset,
            target: self.targets[frame],
            size: self.picture,
            focal_length: FOCAL_LENGTH * self.picture.height as f64,
            nearest: NEAREST * self.offset.length(),
            right,
            down: forward.cross(right),
            forward,
        }
    }
}

impl Camera {
    /// The ray through a place in the picture. Its length along the line of sight is 1.
    pub fn ray(&self, x: f64, y: f64) -> Point {
        self.forward
            + self.right * ((x - self.size.width as f64 / 2.0) / self.focal_length)
            + self.down * ((y - self.size.height as f64 / 2.0) / self.focal_length)
    }

    /// How wide a pixel is at this depth.
    pub fn pixel_at(&self, depth: f64) -> f64 {
        depth / self.focal_length
    }

    /// Where a point is on a grid with so many cells along each side of a pixel, unless it is behind the camera. Its
    /// nearness is the inverse of its depth.
    pub fn project(&self, point: Point, fineness: usize) -> Option<Projected> {
        let seen = point - self.eye;
        let nearness = Some(seen.dot(self.forward)).filter(|&depth| depth > self.nearest)?.recip();
        let place = |direction: Point, pixels: usize| {
            (pixels as f64 / 2.0 + self.focal_length * seen.dot(direction) * nearness) * fineness as f64
        };
        Some(Projected {
            column: place(self.right, self.size.width),
            row: place(self.down, self.size.height),
            nearness,
        })
    }

    /// The columns and the rows that a solid, carried along by `project`, can cover.
    pub fn cover(&self, solid: &Solid, project: impl Fn(Point) -> Point) -> Area {
        let axes = [0, 1, 2].map(|axis| solid.rotation.column(axis)).map(|axis| axis * reach(solid, axis));
        let corners = (0..8).map(|corner| {
            (0..3).fold(solid.position, |point, axis| {
                point + axes[axis] * if corner >> axis & 1 == 0 { 1.0 } else { -1.0 }
            })
        });
        let seen: Vec<Point> = corners.map(|corner| project(corner) - self.eye).collect();
        let extent = |direction: Point, size: usize| {
            let places = seen.iter().map(|point| {
                size as f64 / 2.0 + self.focal_length * point.dot(direction) / point.dot(self.forward).max(1e-6)
            });
            let (low, high) = places.fold((f64::MAX, f64::MIN), |(low, high), place| (low.min(place), high.max(place)));
            (low - 1.0) as usize..((high + 2.0) as usize).min(size)
        };
        Area { columns: extent(self.right, self.size.width), rows: extent(self.down, self.size.height) }
    }
}
