//! One frame: shaded solids and their shadows on a chequered floor.

use fdual_envs::{Scene, Solid};
use fdual_physics::{Shape, Vec3};

use crate::camera::{Area, Camera, Floor, HEIGHT, Rig, WIDTH};
use crate::shapes::{Point, hit};

pub(crate) type Colour = [u8; 3];

const SKY: Point = Vec3([226.0, 233.0, 241.0]);
const TILES: [Point; 2] = [Vec3([168.0, 182.0, 198.0]), Vec3([203.0, 213.0, 224.0])];
const STILL: Point = Vec3([120.0, 128.0, 140.0]);
const MOVING: [Point; 3] = [Vec3([236.0, 132.0, 48.0]), Vec3([44.0, 150.0, 166.0]), Vec3([238.0, 190.0, 70.0])];
/// Towards the light, with unit length.
const LIGHT: Point = Vec3([-0.36, -0.48, 0.8]);
const SHADOW: f64 = 0.68;
/// A pixel that differs this much from a neighbour is drawn again from four rays.
const EDGE: u8 = 24;

/// A solid, and the pixels where it or its shadow may be.
type Covering<'a> = (&'a Solid, Area);

struct Painter<'a> {
    rig: &'a Rig,
    camera: &'a Camera,
    /// The side of a floor tile.
    tile: f64,
}

/// The pixels of a scene, row by row.
pub(crate) fn draw(scene: &Scene, rig: &Rig, camera: &Camera) -> Vec<Colour> {
    let Floor { point: on_floor, up } = rig.floor;
    let onto_floor = |point: Point| point - LIGHT * ((point - on_floor).dot(up) / LIGHT.dot(up).max(0.1));
    let solids = scene.solids.iter().filter(|solid| solid.shape != Shape::Plane);
    let seen: Vec<Covering> = solids.clone().map(|solid| (solid, camera.cover(solid, |point| point))).collect();
    let shadows: Vec<Covering> = solids.map(|solid| (solid, camera.cover(solid, onto_floor))).collect();
    let painter = Painter { rig, camera, tile: 2f64.powf((0.6 * rig.size).log2().round()) };
    let in_row = |y: usize| {
        [&seen, &shadows].map(|all| all.iter().filter(|(_, area)| area.rows.contains(&y)).cloned().collect::<Vec<_>>())
    };
    let quantise = |colour: Point| colour.0.map(|channel| channel as u8);

    let mut pixels = Vec::with_capacity(WIDTH * HEIGHT);
    for y in 0..HEIGHT {
        let near = in_row(y);
        pixels.extend((0..WIDTH).map(|x| quantise(painter.shade(&near, x, [x as f64 + 0.5, y as f64 + 0.5]))));
    }
    let rough = pixels.clone();
    for y in 1..HEIGHT - 1 {
        let near = in_row(y);
        let columns = near
            .iter()
            .flatten()
            .map(|(_, area)| area.columns.clone())
            .reduce(|a, b| a.start.min(b.start)..a.end.max(b.end));
        for (x, index) in columns.into_iter().flatten().map(|x| (x, y * WIDTH + x)) {
            let differs =
                |other: usize| (0..3).any(|channel| rough[index][channel].abs_diff(rough[other][channel]) > EDGE);
            if [index - 1, index + 1, index - WIDTH, index + WIDTH].into_iter().any(differs) {
                let rays = [[0.375, 0.125], [0.875, 0.375], [0.625, 0.875], [0.125, 0.625]];
                let shades =
                    rays.iter().map(|[across, down]| painter.shade(&near, x, [x as f64 + across, y as f64 + down]));
                pixels[index] = quantise(shades.fold(Vec3::zero(), |total, shade| total + shade) * 0.25);
            }
        }
    }
    pixels
}

impl Painter<'_> {
    fn shade(&self, [seen, shadows]: &[Vec<Covering>; 2], column: usize, [x, y]: [f64; 2]) -> Point {
        let eye = self.camera.eye;
        let ray = self.camera.ray(x, y);
        let Floor { point: on_floor, up } = self.rig.floor;
        let here = |(_, area): &&Covering| area.columns.contains(&column);
        let depth = if ray.dot(up) < 0.0 { (on_floor - eye).dot(up) / ray.dot(up) } else { f64::INFINITY };
        let hits = seen.iter().filter(here).filter_map(|(solid, _)| Some((hit(solid, eye, ray)?, solid.part)));
        let before_floor = hits.filter(|(hit, _)| hit.depth < depth);
        if let Some((nearest, part)) = before_floor.min_by(|(one, _), (other, _)| one.depth.total_cmp(&other.depth)) {
            let normal = nearest.normal.normalised();
            let colour = if part == 0 { STILL } else { MOVING[(part - 1) % MOVING.len()] };
            let gleam = normal.dot((LIGHT - ray.normalised()).normalised()).max(0.0).powi(32);
            return colour * (0.5 + 0.12 * normal[2] + 0.42 * normal.dot(LIGHT).max(0.0)) + Vec3([50.0; 3]) * gleam;
        }
        let haze = (depth / (22.0 * self.rig.size)).powi(2);
        if haze >= 1.0 {
            return SKY;
        }
        let point = eye + ray * depth;
        let shaded =
            shadows.iter().filter(here).any(|(solid, _)| hit(solid, point - LIGHT * self.rig.size, LIGHT).is_some());
        let floor = self.chequer(point, Camera::pixel_at(depth), ray.dot(up).abs()) * if shaded { SHADOW } else { 1.0 };
        floor + (SKY - floor) * haze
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
