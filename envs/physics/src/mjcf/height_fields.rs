//! The height fields among a model's assets.

use std::sync::Arc;

use super::Reader;
use super::assets::asset_name;
use super::attributes::Attributes;
use super::tree::Element;
use crate::compile::ModelError;
use crate::description::Shape;
use crate::mesh::{HeightField, read_heights};

/// The number of columns of a height field that is written out, and its values by rows from the least y.
fn written_heights(asset: &Element) -> Result<(usize, Vec<f32>), ModelError> {
    let given = Attributes::own(asset);
    let rows = given.non_negative("nrow", 0.0)? as usize;
    let columns = given.non_negative("ncol", 0.0)? as usize;
    let count = rows.saturating_mul(columns);
    let elevation = given.list("elevation")?;
    if count == 0 || count > HeightField::MAX_HEIGHTS {
        Err(asset
            .error(format!("it needs a `file`, or `nrow` and `ncol` for at most {} heights", HeightField::MAX_HEIGHTS)))
    } else if elevation.is_empty() {
        Ok((columns, vec![0.0; count]))
    } else if elevation.len() == count {
        Ok((columns, elevation.chunks(columns).rev().flatten().map(|&height| height as f32).collect()))
    } else {
        Err(asset.error(format!("`elevation` must have {count} numbers, but has {}", elevation.len())))
    }
}

impl<'a> Reader<'a> {
    /// The shape of the height field that a geom names.
    pub(super) fn height_field(&mut self, geom: &Attributes<'a>) -> Result<Shape, ModelError> {
        let (_, name) = geom.find("hfield").ok_or_else(|| geom.element().error("it needs an `hfield`"))?;
        if let Some(known) = self.height_fields.iter().position(|&known| known == name) {
            return Ok(Shape::HeightField(known));
        }
        let asset = self.root.within("asset").find(|asset| asset.name == "hfield" && asset_name(asset) == name);
        let asset = asset.ok_or_else(|| geom.element().error(format!("there is no hfield `{name}`")))?;
        let field = self.read_height_field(asset)?;
        let fields = &mut self.description.height_fields;
        if field.heights.len() + fields.iter().map(|field| field.heights.len()).sum::<usize>()
            > HeightField::MAX_HEIGHTS
        {
            return Err(
                asset.error(format!("it takes the model past the limit of {} heights", HeightField::MAX_HEIGHTS))
            );
        }
        fields.push(Arc::new(field));
        self.height_fields.push(name);
        Ok(Shape::HeightField(fields.len() - 1))
    }

    fn read_height_field(&self, asset: &Element) -> Result<HeightField, ModelError> {
        let size =
            Attributes::own(asset).exactly("size")?.filter(|size: &[f64; 4]| size.iter().all(|&size| size > 0.0));
        let [half_x, half_y, elevation, depth] =
            size.ok_or_else(|| asset.error("it needs 4 positive numbers for its size"))?;
        let (columns, values) = match self.locations.file_of(asset) {
            Some(path) => read_heights(&path).map_err(|reason| asset.error(format!("{}: {reason}", path.display())))?,
            None => written_heights(asset)?,
        };
        // As in MuJoCo, the values are stretched to run from 0 to 1, in float32.
        let least = values.iter().copied().fold(f32::INFINITY, f32::min);
        let span = values.iter().copied().fold(f32::NEG_INFINITY, f32::max) - least;
        let share = |value: f32| if span > 1e-14 { (value - least) / span } else { 0.0 };
        let heights = values.iter().map(|&value| f64::from(share(value)) * elevation).collect();
        let field = HeightField { half_sizes: [half_x, half_y], depth, columns, heights };
        if field.is_grid() && values.iter().all(|value| value.is_finite()) {
            Ok(field)
        } else {
            Err(asset.error("it needs at least 2 rows and 2 columns of finite heights"))
        }
    }
}
