//! The files that a model refers to, such as meshes and textures.

use std::path::{Path, PathBuf};

use super::Mjcf;
use super::tree::Element;
use crate::mesh::read_heights;

/// The attributes of `compiler` that say where assets lie.
const LOCATIONS: [&str; 4] = ["assetdir", "meshdir", "texturedir", "strippath"];
/// The kinds of file that are taken along, so that a model cannot make a run's folder hold a copy of just any file.
const EXTENSIONS: [&str; 8] = ["stl", "obj", "msh", "ply", "png", "ktx", "skn", "bin"];

/// A model that needs no file outside its own folder.
pub struct Bundle {
    /// One document, with the includes in place.
    pub xml: String,
    pub assets: Vec<Asset>,
}

/// A file to copy into a [`Bundle`]'s folder.
pub struct Asset {
    /// Where the original model has it. It may be missing if it is only to be seen.
    pub source: PathBuf,
    /// Its path from the bundle's document. The file keeps its name, which names an asset that has none.
    pub target: String,
}

/// Where a model's `compiler` says that its assets lie.
pub(super) struct Locations {
    meshes: PathBuf,
    textures: PathBuf,
    strips_paths: bool,
}

impl Locations {
    pub fn of(root: &Element) -> Self {
        let given = |name| root.named("compiler").filter_map(|compiler| compiler.get(name)).last();
        let folder = |name| root.folder.join(given(name).or(given("assetdir")).unwrap_or_default().replace('\\', "/"));
        Self {
            meshes: folder("meshdir"),
            textures: folder("texturedir"),
            strips_paths: given("strippath") == Some("true"),
        }
    }

    /// Where the `file` of an asset is, if it has one.
    pub fn file_of(&self, asset: &Element) -> Option<PathBuf> {
        let file = asset.get("file").filter(|file| !file.is_empty())?;
        Some(self.find(asset, Path::new(&file.replace('\\', "/"))))
    }

    /// Where an asset's file is. As in MuJoCo, one that is not in the compiler's folder is looked for beside the
    /// document that names it.
    fn find(&self, element: &Element, file: &Path) -> PathBuf {
        let file = file.file_name().filter(|_| self.strips_paths).map_or(file, Path::new);
        let usual = if element.name == "texture" { &self.textures } else { &self.meshes }.join(file);
        let beside = element.folder.join(file);
        if !usual.exists() && beside.exists() { beside } else { usual }
    }
}

/// An asset's `name`, or else its file's name without the folder and the extension.
pub(super) fn asset_name(asset: &Element) -> &str {
    asset.get("name").filter(|name| !name.is_empty()).unwrap_or_else(|| {
        let file = asset.get("file").and_then(|path| path.rsplit(['/', '\\']).next()).unwrap_or_default();
        file.rsplit_once('.').map_or(file, |(stem, _)| stem)
    })
}

impl Bundle {
    /// The folder beside the document that has the assets.
    pub const ASSET_FOLDER: &str = "assets";

    /// Files that share a name go to numbered folders.
    fn target_of(&mut self, source: PathBuf) -> String {
        if let Some(known) = self.assets.iter().find(|asset| asset.source == source) {
            return known.target.clone();
        }
        let name = source.file_name().unwrap_or_default();
        let is_namesake = |asset: &&Asset| asset.source.file_name().unwrap_or_default().eq_ignore_ascii_case(name);
        let target = match self.assets.iter().filter(is_namesake).count() {
            0 => format!("{}/{}", Self::ASSET_FOLDER, name.display()),
            earlier => format!("{}/{}/{}", Self::ASSET_FOLDER, earlier + 1, name.display()),
        };
        self.assets.push(Asset { source, target: target.clone() });
        target
    }

    fn take_files_of(&mut self, element: &mut Element, locations: &Locations) {
        for index in 0..element.attributes.len() {
            let (name, value) = &element.attributes[index];
            let file = PathBuf::from(value.replace('\\', "/"));
            let extension = file.extension().unwrap_or_default();
            if !name.starts_with("file") {
                continue;
            }
            let is_known = EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known));
            let source = locations.find(element, &file);
            // A height field in MuJoCo's own format has no set extension.
            if is_known || (element.name == "hfield" && read_heights(&source).is_ok()) {
                element.attributes[index].1 = self.target_of(source);
            }
        }
    }
}

impl Mjcf {
    /// The model as one document, and the assets that go beside it.
    pub fn bundle(mut self) -> Bundle {
        let locations = Locations::of(&self.0);
        let mut bundle = Bundle { xml: String::new(), assets: Vec::new() };
        for section in &mut self.0.children {
            match section.name.as_str() {
                "compiler" => section.attributes.retain(|(name, _)| !LOCATIONS.contains(&name.as_str())),
                "asset" | "deformable" => {
                    section.children.iter_mut().for_each(|element| bundle.take_files_of(element, &locations));
                }
                _ => {}
            }
        }
        Bundle { xml: self.0.to_xml(), ..bundle }
    }
}
