//! How a robot is drawn.

use std::sync::Arc;

use fdual_physics::{Form, Geom, Mat3, Shape, State, Triangles, Vec3, Visual};

use crate::robot::Robot;
use crate::scene::{Scene, Solid};

/// Triangles in a frame with this pose, as a solid about the middle of the box that holds them.
fn of_triangles(triangles: &Triangles, position: Vec3<f64>, rotation: Mat3<f64>, part: usize) -> Solid {
    let [least, greatest] = triangles.bounds();
    let middle = (least + greatest) * 0.5;
    let bounds = Shape::Box { half_sizes: (greatest - middle).0 };
    let surface = Some(Arc::new(triangles.mapped(|vertex| vertex - middle)));
    Solid { surface, ..Solid::new(bounds, position + rotation * middle, rotation, part) }
}

fn of_visual(visual: &Visual, part: usize) -> Option<Solid> {
    let position = Vec3(visual.position);
    let rotation = Mat3::from_quaternion(visual.orientation);
    let solid = match &visual.form {
        Form::Shape(shape) => Solid::new(*shape, position, rotation, part),
        Form::Mesh(source) => of_triangles(&source.read()?, position, rotation, part),
    };
    Some(Solid { colour: visual.colour, ..solid })
}

impl Robot {
    /// How the robot looks in a state. The first call reads the files of its meshes.
    pub fn scene(&self, state: &State<f64>, travels: bool) -> Scene {
        let looks = self.looks.get_or_init(|| {
            self.parts().into_iter().enumerate().map(|(body, part)| self.solids_of(body, part)).collect()
        });
        let bodies = looks.iter().zip(self.model.poses(state));
        let solids = bodies
            .flat_map(|(own, (position, rotation))| own.iter().map(move |solid| solid.placed(position, rotation)));
        Scene { solids: solids.collect(), travels, seconds: self.step_seconds() }
    }

    /// A body's visuals and its terrain, in its own frame. One that has no visual to draw shows the geoms that are
    /// simulated.
    fn solids_of(&self, body: usize, part: usize) -> Vec<Solid> {
        let description = &self.description;
        let visuals = description.visuals.iter().filter(|visual| visual.body == body);
        let mut solids: Vec<Solid> = visuals.filter_map(|visual| of_visual(visual, part)).collect();
        let has_visuals = !solids.is_empty();
        let simulated = |geom: &Geom| match geom.shape {
            Shape::HeightField(field) => {
                let surface = Some(Arc::new(description.height_fields[field].triangles()));
                Some(Solid { shape: geom.shape, surface, ..Solid::of_geom(geom, part) })
            }
            _ => (!has_visuals).then(|| Solid::of_geom(geom, part)),
        };
        solids.extend(description.bodies[body].geoms.iter().filter_map(simulated));
        solids
    }
}
