//! One frame: shaded solids and their shadows, on a chequered floor or on terrain.
//!
//! Rays find the primitive shapes, and [rasters](crate::raster) the meshes.

use fdual_envs::{Scene, Solid};
use fdual_physics::{Shape, Vec3};

use crate::Size;
use crate::camera::{Area, Camera, Floor, Rig};
use crate::raster::{Projected, Raster};
use crate::shapes::{Hit, Point, hit};

pub(crate) type Colour = [u8; 3];

const SKY: Point = Vec3([226.0, 233.0, 241.0]);
const TILES: [Point; 2] = [Vec3([168.0, 182.0, 198.0]), Vec3([203.0, 213.0, 224.0])];
const STILL: Point = Vec3([120.0, 128.0, 140.0]);
const TERRAIN: Point = Vec3([196.0, 186.0, 166.0]);
const MOVING: [Point; 3] = [Vec3([236.0, 132.0, 48.0]), Vec3([44.0, 150.0, 166.0]), Vec3([238.0, 190.0, 70.0])];
/// A file's colours are raised by this much of white, so that a black robot still shows its form.
const LIFT: f64 = 0.12;
/// Towards the light, with unit length, and two unit vectors across that.
const LIGHT: Point = Vec3([-0.36, -0.48, 0.8]);
const ACROSS_LIGHT: [Point; 2] = [Vec3([0.8, -0.6, 0.0]), Vec3([0.48, 0.64, 0.6])];
const SHADOW: f64 = 0.68;
/// Meshes cast shadows, and terrain takes them, within so many times the rig's size of its target.
const SHADOW_REACH: f64 = 2.0;
/// A pixel that differs this much from a neighbour is drawn again from four rays.
const EDGE: u8 = 24;
/// The cells along each side of a pixel, in the camera's raster.
const FINENESS: usize = 2;

/// A solid, and the pixels where it or its shadow may be.
type Covering<'a> = (&'a Solid, Area);

/// The primitive shapes that may show in a row of pixels.
struct Row<'a> {
    seen: Vec<Covering<'a>>,
    shadows: Vec<Covering<'a>>,
}

/// The view from the light, on a square grid about the camera's target.
#[derive(Clone, Copy)]
struct LightView {
    centre: Point,
    reach: f64,
    cells: usize,
}

struct Painter<'a> {
    rig: &'a Rig,
    camera: &'a Camera,
    /// The side of a floor tile.
    tile: f64,
    primitives: &'a [&'a Solid],
    seen_meshes: Raster<'a>,
    light_view: LightView,
    lit_meshes: Raster<'a>,
}

impl LightView {
    fn project(self, point: Point) -> Projected {
        let offset = (point - self.centre) * self.reach.recip();
        let [column, row] = ACROSS_LIGHT.map(|across| (offset.dot(across) + 1.0) * self.cells as f64 / 2.0);
        Projected { column, row, nearness: offset.dot(LIGHT) + 100.0 }
    }
}

fn is_terrain(solid: &Solid) -> bool {
    matches!(solid.shape, Shape::HeightField(_))
}

/// The pixels of a scene, row by row.
pub(crate) fn draw(scene: &Scene, rig: &Rig, camera: &Camera) -> Vec<Colour> {
    let Size { width, height } = camera.size;
    let Floor { point: on_floor, up } = rig.floor;
    let onto_floor = |point: Point| point - LIGHT * ((point - on_floor).dot(up) / LIGHT.dot(up).max(0.1));
    let solids = scene.solids.iter().filter(|solid| solid.shape != Shape::Plane);
    let (meshes, primitives): (Vec<&Solid>, Vec<&Solid>) = solids.partition(|solid| solid.surface.is_some());
    let casting: Vec<&Solid> = meshes.iter().copied().filter(|solid| !is_terrain(solid)).collect();
    let light_view = LightView { centre: camera.target, reach: SHADOW_REACH * rig.size, cells: 2 * height };
    let painter = Painter {
        rig,
        camera,
        tile: 2f64.powf((0.6 * rig.size).log2().round()),
        primitives: &primitives,
        seen_meshes: Raster::new(&meshes, [width * FINENESS, height * FINENESS], |point| {
            camera.project(point, FINENESS)
        }),
        light_view,
        lit_meshes: Raster::new(&casting, [light_view.cells; 2], |point| Some(light_view.project(point))),
    };
    let seen: Vec<Covering> = primitives.iter().map(|&solid| (solid, camera.cover(solid, |point| point))).collect();
    let shadows: Vec<Covering> = primitives.iter().map(|&solid| (solid, camera.cover(solid, onto_floor))).collect();
    let row = |y: usize| {
        let [seen, shadows] =
            [&seen, &shadows].map(|all| all.iter().filter(|(_, area)| area.rows.contains(&y)).cloned().collect());
        Row { seen, shadows }
    };
    let quantise = |colour: Point| colour.0.map(|channel| channel as u8);

    let mut pixels = Vec::with_capacity(width * height);
    for y in 0..height {
        let row = row(y);
        pixels.extend((0..width).map(|x| quantise(painter.shade(&row, [x as f64 + 0.5, y as f64 + 0.5]))));
    }
    let rough = pixels.clone();
    for y in 1..height - 1 {
        let row = row(y);
        let covered = row.seen.iter().chain(&row.shadows).map(|(_, area)| area.columns.clone());
        let of_meshes = (!meshes.is_empty()).then_some(0..width);
        let columns = covered.chain(of_meshes).reduce(|a, b| a.start.min(b.start)..a.end.max(b.end));
        for (x, index) in columns.into_iter().flatten().map(|x| (x, y * width + x)) {
            let differs =
                |other: usize| (0..3).any(|channel| rough[index][channel].abs_diff(rough[other][channel]) > EDGE);
            if [index - 1, index + 1, index - width, index + width].into_iter().any(differs) {
                let rays = [[0.375, 0.125], [0.875, 0.375], [0.625, 0.875], [0.125, 0.625]];
                let shades =
                    rays.iter().map(|[across, down]| painter.shade(&row, [x as f64 + across, y as f64 + down]));
                pixels[index] = quantise(shades.fold(Vec3::zero(), |total, shade| total + shade) * 0.25);
            }
        }
    }
    pixels
}

fn colour_of(solid: &Solid) -> Point {
    match solid.colour {
        Some(colour) => Vec3(colour.map(|channel| 255.0 * (LIFT + (1.0 - LIFT) * channel))),
        None if is_terrain(solid) => TERRAIN,
        None if solid.part == 0 => STILL,
        None => MOVING[(solid.part - 1) % MOVING.len()],
    }
}

impl Painter<'_> {
    fn shade(&self, row: &Row, [x, y]: [f64; 2]) -> Point {
        let eye = self.camera.eye;
        let ray = self.camera.ray(x, y);
        let Floor { point: on_floor, up } = self.rig.floor;
        let here = |(_, area): &&Covering| area.columns.contains(&(x as usize));
        let floor_depth = if ray.dot(up) < 0.0 { (on_floor - eye).dot(up) / ray.dot(up) } else { f64::INFINITY };
        let hits = row.seen.iter().filter(here).filter_map(|&(solid, _)| Some((hit(solid, eye, ray)?, solid)));
        let before_floor = hits.chain(self.mesh_at(x, y, ray)).filter(|(hit, _)| hit.depth < floor_depth);
        let nearest = before_floor.min_by(|(one, _), (other, _)| one.depth.total_cmp(&other.depth));
        let depth = nearest.as_ref().map_or(floor_depth, |(hit, _)| hit.depth);
        let point = eye + ray * depth;
        let haze = (depth / (22.0 * self.rig.size)).powi(2);
        let (ground, is_shaded) = match nearest {
            Some((hit, solid)) => {
                let normal = hit.normal.normalised();
                let lit = colour_of(solid) * (0.5 + 0.12 * normal[2] + 0.42 * normal.dot(LIGHT).max(0.0));
                if !is_terrain(solid) {
                    let gleam = normal.dot((LIGHT - ray.normalised()).normalised()).max(0.0).powi(32);
                    return lit + Vec3([50.0; 3]) * gleam;
                }
                let is_near = (point - self.camera.target).length() < self.light_view.reach;
                (lit, is_near && self.is_shaded(point, self.primitives.iter().copied()))
            }
            None if haze >= 1.0 => return SKY,
            None => {
                let floor = self.chequer(point, self.camera.pixel_at(depth), ray.dot(up).abs());
                (floor, self.is_shaded(point, row.shadows.iter().filter(here).map(|&(solid, _)| solid)))
            }
        };
        let ground = ground * if is_shaded { SHADOW } else { 1.0 };
        ground + (SKY - ground) * haze.min(1.0)
    }

    /// The nearest mesh at a place in the picture.
    fn mesh_at(&self, x: f64, y: f64, ray: Point) -> Option<(Hit, &Solid)> {
        let cell = self.seen_meshes.at(x * FINENESS as f64, y * FINENESS as f64)?;
        let (solid, normal) = self.seen_meshes.shown(cell);
        Some((Hit { depth: f64::from(cell.nearness).recip(), normal: normal * -normal.dot(ray).signum() }, solid))
    }

    /// Whether a mesh, or one of these primitive shapes, is between a point of the ground and the light.
    fn is_shaded<'a>(&self, point: Point, mut primitives: impl Iterator<Item = &'a Solid>) -> bool {
        let Projected { column, row, nearness } = self.light_view.project(point);
        self.lit_meshes.at(column, row).is_some_and(|cell| f64::from(cell.nearness) > nearness)
            || primitives.any(|solid| hit(solid, point - LIGHT * self.rig.size, LIGHT).is_some())
    }

    /// The tiles' edges are as soft as a pixel is wide, which is more along the line of sight when that is `grazing`.
    fn chequer(&self, point: Point, pixel: f64, grazing: f64) -> Point {
        let wave = |place: f64, blur: f64| {
            // A cast rounds towards zero, and is far quicker than `floor` where that is not an instruction.
            let turns = (place / (2.0 * self.tile)).abs();
            (((turns - (turns as u64) as f64 - 0.5).abs() - 0.25) * 4.0 * self.tile / blur).clamp(-1.0, 1.0)
        };
        TILES[0] + (TILES[1] - TILES[0]) * (0.5 + 0.5 * wave(point[0], pixel) * wave(point[1], pixel / grazing))
    }
}
