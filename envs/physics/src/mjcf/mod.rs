//! Reads MuJoCo's model format.
//!
//! What cannot change the dynamics is skipped. Anything else that is not simulated is refused, with its element and
//! line. docs/robots.md lists all three kinds.

mod actuators;
mod assets;
mod attributes;
mod bodies;
mod defaults;
mod equalities;
mod faults;
mod geoms;
mod height_fields;
mod joints;
mod meshes;
mod schema;
mod sections;
mod sensors;
mod settings;
mod tendons;
mod tree;
mod visuals;

use std::path::Path;

use self::assets::Locations;
pub use self::assets::{Asset, Bundle};
use self::defaults::Classes;
use self::faults::Faults;
use self::geoms::WrittenGeom;
use self::joints::SpringDamper;
use self::meshes::Meshes;
use self::settings::{Compiler, Disabled};
use self::tree::Element;
use crate::compile::ModelError;
use crate::description::Description;
use crate::model::Model;

/// A file, with what it includes.
pub struct Mjcf(Element);

/// A description in the making.
struct Reader<'a> {
    root: &'a Element,
    description: Description,
    compiler: Compiler,
    classes: Classes<'a>,
    faults: Faults,
    /// The `springdamper` of each body's joints.
    spring_dampers: Vec<Vec<Option<SpringDamper>>>,
    /// The geoms that name a mesh or a height field.
    asset_geoms: Vec<WrittenGeom<'a>>,
    locations: Locations,
    meshes: Meshes<'a>,
    /// The name of each of the description's height fields.
    height_fields: Vec<&'a str>,
}

impl Mjcf {
    /// The most bytes of a file and its includes together.
    pub const MAX_BYTES: u64 = 16 << 20;
    /// The deepest nesting of elements and includes together.
    pub const MAX_DEPTH: usize = 100;
    /// The most classes and elements in them together.
    pub const MAX_DEFAULTS: usize = 2000;

    pub fn read(path: &Path) -> Result<Self, ModelError> {
        tree::load(path).map(Self)
    }

    /// The robot that the file describes. An error lists all of the file's faults, one to a line.
    pub fn description(&self) -> Result<Description, ModelError> {
        self.describe(Faults::new(false))
    }

    /// The robot of a file that a run has stored. What MuJoCo would refuse is passed over, where the rest makes sense
    /// without it, so that the run still opens.
    pub fn stored_description(&self) -> Result<Description, ModelError> {
        self.describe(Faults::new(true))
    }

    fn describe(&self, mut faults: Faults) -> Result<Description, ModelError> {
        let root = &self.0;
        schema::check(root, &mut faults);
        let mut reader = Reader {
            root,
            description: Description::default(),
            compiler: Compiler::default(),
            classes: Classes::read(root, &mut faults)?,
            faults,
            spring_dampers: vec![Vec::new()],
            asset_geoms: Vec::new(),
            locations: Locations::of(root),
            meshes: Meshes::new(),
            height_fields: Vec::new(),
        };
        let disabled = reader.read_settings(root);
        disabled.apply_to_options(&mut reader.description.options);
        for world in root.named("worldbody") {
            reader.read_contents(world, &bodies::Scope::world())?;
        }
        reader.make_asset_geoms()?;
        reader.weigh_geoms();
        reader.read_sections();
        reader.read_sensors();
        reader.finish(&disabled)
    }
}

impl Reader<'_> {
    fn finish(mut self, disabled: &Disabled) -> Result<Description, ModelError> {
        self.faults.result()?;
        self.description.check_size()?;
        self.faults.note(disabled.check(&self.description));
        // Until now, a geom that is refused could leave its body with no mass.
        self.check_moving_masses();
        self.faults.result()?;

        // These are given in units of the inertia that they act on.
        if self.has_spring_dampers() || self.has_damping_ratios() {
            let model = Model::without_contacts(&self.description)?;
            self.resolve_spring_dampers(&model);
            self.resolve_damping_ratios(&model);
        }
        disabled.apply_to_forces(&mut self.description);
        Ok(self.description)
    }
}
