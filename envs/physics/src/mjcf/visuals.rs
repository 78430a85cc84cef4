//! The geoms that are to be seen. A fault in one only leaves it out of the picture.

use super::Reader;
use super::attributes::Attributes;
use super::bodies::Scope;
use super::defaults::Classes;
use super::geoms::kind_of;
use crate::compile::ModelError;
use crate::description::{Form, Visual};

/// MuJoCo's viewer starts with the groups up to this one shown.
const LAST_SHOWN_GROUP: f64 = 2.0;
/// A geom with this `rgba` takes its material's.
const UNSET: [f64; 4] = [0.5, 0.5, 0.5, 1.0];

impl<'a> Reader<'a> {
    pub(super) fn read_visual(&mut self, geom: &Attributes<'a>, scope: &Scope) {
        if let Ok(Some(visual)) = self.visual(geom, scope) {
            self.description.visuals.push(visual);
        }
    }

    fn visual(&self, geom: &Attributes<'a>, scope: &Scope) -> Result<Option<Visual>, ModelError> {
        let rgba = self.rgba(geom)?;
        if geom.number("group", 0.0)? > LAST_SHOWN_GROUP || rgba.is_some_and(|[.., opacity]| opacity == 0.0) {
            return Ok(None);
        }
        let (form, pose) = match kind_of(geom) {
            "mesh" => (Form::Mesh(self.mesh_source(self.mesh_asset(geom)?)?), self.pose(geom)?),
            // A shape that is fitted to a mesh, or a height field, is drawn as it is simulated.
            _ if geom.find("mesh").or(geom.find("hfield")).is_some() => return Ok(None),
            _ => self.primitive_and_pose(geom, 0.0).map(|(shape, pose)| (Form::Shape(shape), pose))?,
        };
        let (position, orientation) = scope.place(pose);
        let colour = rgba.map(|[red, green, blue, _]| [red, green, blue]);
        Ok(Some(Visual { body: scope.body, position, orientation, colour, form }))
    }

    /// A geom's own colour, or else its material's. A material that is only a texture has none.
    fn rgba(&self, geom: &Attributes<'a>) -> Result<Option<[f64; 4]>, ModelError> {
        let own = geom.exactly("rgba")?.filter(|&rgba| rgba != UNSET);
        let Some((_, name)) = geom.find("material").filter(|_| own.is_none()) else { return Ok(own) };
        let material =
            self.root.within("asset").find(|asset| asset.name == "material" && asset.get("name") == Some(name));
        material.map_or(Ok(None), |material| self.classes.apply(material, "material", Classes::MAIN)?.exactly("rgba"))
    }
}
