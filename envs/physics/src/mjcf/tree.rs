//! XML files as one tree of elements, with includes put in place.

use std::fmt::Write;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use quick_xml::events::{BytesStart, Event};

use super::Mjcf;
use crate::compile::ModelError;

const FROM_URDF: &str = "this is a URDF, and only MJCF is read here. MuJoCo converts it: after `pip install mujoco`, run \
    python -c \"import mujoco; print(mujoco.MjSpec.from_file('robot.urdf').to_xml())\" > robot.xml \
    and then add the floor, the free joint and the actuators, which a URDF does not have";

#[derive(Debug)]
pub(super) struct Element {
    pub name: String,
    pub attributes: Vec<(String, String)>,
    pub children: Vec<Element>,
    /// The file and the line.
    place: String,
    /// The folder of the file that the element is written in.
    pub folder: Arc<Path>,
}

impl Element {
    pub fn get(&self, name: &str) -> Option<&str> {
        self.attributes.iter().find(|(known, _)| known == name).map(|(_, value)| value.as_str())
    }

    /// Its `name`, which may be empty.
    pub fn name_attribute(&self) -> String {
        self.get("name").unwrap_or_default().into()
    }

    pub fn named<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Self> {
        self.children.iter().filter(move |child| child.name == name)
    }

    /// The contents of all sections with this name.
    pub fn within<'a>(&'a self, section: &'a str) -> impl Iterator<Item = &'a Self> {
        self.named(section).flat_map(|section| &section.children)
    }

    /// The number of what an attribute names, given the names of all of its kind.
    pub fn refers<'a>(
        &self,
        attribute: &str,
        kind: &str,
        mut names: impl Iterator<Item = &'a String>,
    ) -> Result<usize, ModelError> {
        let wanted = self.get(attribute).filter(|name| !name.is_empty());
        let found = wanted.and_then(|wanted| names.position(|name| name == wanted));
        found.ok_or_else(|| self.error(format!("`{attribute}` names no {kind}")))
    }

    pub fn source(&self) -> String {
        let name = self.get("name").map(|name| format!(" name={name:?}")).unwrap_or_default();
        format!("<{}{name}> at {}", self.name, self.place)
    }

    pub fn error(&self, reason: impl Into<String>) -> ModelError {
        ModelError::new(self.source(), reason)
    }

    pub fn unsupported(&self) -> ModelError {
        self.error("this element is not simulated here")
    }

    pub fn to_xml(&self) -> String {
        let mut text = format!("<{}", self.name);
        for (name, value) in &self.attributes {
            write!(text, " {name}=\"{}\"", quick_xml::escape::escape(value)).expect("a string takes any text");
        }
        let inner: String = self.children.iter().map(Self::to_xml).collect();
        if inner.is_empty() { text + "/>\n" } else { format!("{text}>\n{inner}</{}>\n", self.name) }
    }
}

struct Loader<'a> {
    /// The folder of the main file, where includes are looked for first.
    folder: &'a Path,
    seen: Vec<PathBuf>,
    bytes_left: u64,
}

pub(super) fn load(path: &Path) -> Result<Element, ModelError> {
    let mut loader = Loader { folder: path.parent().unwrap_or(path), seen: Vec::new(), bytes_left: Mjcf::MAX_BYTES };
    let text = loader.text(path).map_err(|reason| ModelError::new(path.display().to_string(), reason))?;
    let root = loader.parse(&text, path, 0)?;
    match root.name.as_str() {
        "mujoco" => Ok(root),
        "robot" => Err(root.error(FROM_URDF)),
        _ => Err(root.error("an MJCF file starts with <mujoco>")),
    }
}

impl Loader<'_> {
    fn text(&mut self, path: &Path) -> Result<String, String> {
        let mut bytes = Vec::new();
        let unreadable = |error| format!("cannot read it: {error}");
        let canonical = path.canonicalize().map_err(unreadable)?;
        if self.seen.contains(&canonical) {
            return Err("it is included twice, or includes itself".into());
        }
        self.seen.push(canonical);
        let size = std::fs::File::open(path)
            .and_then(|file| file.take(self.bytes_left + 1).read_to_end(&mut bytes))
            .map_err(unreadable)?;
        let too_large = || format!("it takes the model past the limit of {} MB", Mjcf::MAX_BYTES >> 20);
        self.bytes_left = self.bytes_left.checked_sub(size as u64).ok_or_else(too_large)?;
        String::from_utf8(bytes).map_err(|error| {
            let readable = &error.as_bytes()[..error.utf8_error().valid_up_to()];
            let line = readable.split(|&byte| byte == b'\n').count();
            format!("line {line} is not UTF-8; save the file in that encoding")
        })
    }

    fn parse(&mut self, text: &str, path: &Path, depth: usize) -> Result<Element, ModelError> {
        let text = text.trim_start_matches('\u{feff}');
        let mut reader = quick_xml::Reader::from_str(text);
        let mut open = Vec::<Element>::new();
        let mut line = 1;
        let mut counted = 0;
        let folder: Arc<Path> = path.parent().unwrap_or(path).into();
        loop {
            let start = reader.buffer_position() as usize;
            line += text.as_bytes()[std::mem::replace(&mut counted, start)..start]
                .iter()
                .filter(|&&byte| byte == b'\n')
                .count();
            let place = format!("line {line} of {}", path.display());
            let malformed = |reason: &dyn std::fmt::Display| {
                ModelError::new(&place, format!("this is not well-formed XML: {reason}"))
            };
            let begin = |tag: BytesStart| element(&tag, &place, &folder).map_err(|error| malformed(&error));
            let finished = match reader.read_event().map_err(|error| malformed(&error))? {
                Event::Start(tag) if depth + open.len() >= Mjcf::MAX_DEPTH => return Err(too_deep(&begin(tag)?)),
                Event::Start(tag) => {
                    open.push(begin(tag)?);
                    continue;
                }
                Event::Empty(tag) => begin(tag)?,
                Event::End(_) => open.pop().ok_or_else(|| malformed(&"nothing is open"))?,
                Event::Eof => return Err(malformed(&"the file ends too soon")),
                _ => continue,
            };
            let depth = depth + open.len();
            match open.last_mut() {
                None => return Ok(finished),
                Some(parent) if finished.name == "include" => {
                    parent.children.extend(self.include(&finished, path, depth)?)
                }
                Some(parent) => parent.children.push(finished),
            }
        }
    }

    fn include(&mut self, element: &Element, within: &Path, depth: usize) -> Result<Vec<Element>, ModelError> {
        let name = element.get("file").ok_or_else(|| element.error("it has no `file`"))?.replace('\\', "/");
        let path =
            Some(self.folder.join(&name)).filter(|path| path.exists()).unwrap_or_else(|| within.with_file_name(&name));
        let text = self.text(&path).map_err(|reason| element.error(format!("{}: {reason}", path.display())))?;
        Ok(self.parse(&text, &path, depth)?.children)
    }
}

fn too_deep(element: &Element) -> ModelError {
    element.error(format!("it is past the limit of {} levels of nesting", Mjcf::MAX_DEPTH))
}

fn element(tag: &BytesStart, place: &str, folder: &Arc<Path>) -> Result<Element, quick_xml::Error> {
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    let mut attributes = Vec::new();
    for attribute in tag.attributes() {
        let attribute = attribute?;
        attributes
            .push((text(attribute.key.as_ref()), quick_xml::escape::unescape(&text(&attribute.value))?.into_owned()));
    }
    Ok(Element {
        name: text(tag.name().as_ref()),
        attributes,
        children: Vec::new(),
        place: place.into(),
        folder: folder.clone(),
    })
}
