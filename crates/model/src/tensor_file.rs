//! Safetensors files of float32 tensors, marked with their kind and the version of its format.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use atomic_write_file::AtomicWriteFile;
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};

const FORMAT_KEY: &str = "fdual";
const NOTE_KEY: &str = "note";

#[derive(Debug, thiserror::Error)]
pub enum FileError {
    #[error("cannot read {}: {cause}", path.display())]
    Read { path: PathBuf, cause: io::Error },
    #[error("cannot write {}: {cause}", path.display())]
    Write { path: PathBuf, cause: io::Error },
    #[error("{} is not a whole {kind} file of fdual: {reason}", path.display())]
    Invalid { path: PathBuf, kind: &'static str, reason: String },
}

/// Writes a file in one step: a crash or a full disk leaves the old one whole.
pub fn replace_file(path: &Path, bytes: &[u8]) -> Result<(), FileError> {
    let write = || {
        let mut file = AtomicWriteFile::open(path)?;
        file.write_all(bytes)?;
        file.commit()
    };
    write().map_err(|cause| FileError::Write { path: path.into(), cause })
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct TensorFile {
    tensors: BTreeMap<String, (Vec<usize>, Vec<f32>)>,
    /// Any text.
    pub note: Option<String>,
}

impl TensorFile {
    /// # Panics
    /// If the values do not fill the shape.
    pub fn insert(&mut self, name: &str, shape: Vec<usize>, values: Vec<f32>) {
        assert_eq!(shape.iter().product::<usize>(), values.len());
        self.tensors.insert(name.into(), (shape, values));
    }

    pub fn shape(&self, name: &str) -> Option<&[usize]> {
        self.tensors.get(name).map(|(shape, _)| &shape[..])
    }

    /// Each tensor's name and values, in the order of the names.
    pub fn tensors(&self) -> impl Iterator<Item = (&str, &[f32])> {
        self.tensors.iter().map(|(name, (_, values))| (name.as_str(), &values[..]))
    }

    /// Adds all of another file's tensors, with a prefix before their names.
    pub fn nest(&mut self, prefix: &str, other: &Self) {
        self.tensors.extend(other.tensors.iter().map(|(name, tensor)| (format!("{prefix}{name}"), tensor.clone())));
    }

    /// The inverse of [`TensorFile::nest`]. There is none if no name has the prefix.
    pub fn nested(&self, prefix: &str) -> Option<Self> {
        let inner =
            self.tensors.iter().filter_map(|(name, tensor)| Some((name.strip_prefix(prefix)?.into(), tensor.clone())));
        Some(Self { tensors: inner.collect(), note: None }).filter(|file| !file.tensors.is_empty())
    }

    /// The error is a reason for [`TensorFile::load`].
    pub fn get(&self, name: &str, shape: &[usize]) -> Result<&[f32], String> {
        match self.tensors.get(name) {
            Some((found, values)) if found == shape => Ok(values),
            Some((found, _)) => Err(format!("its `{name}` has the shape {found:?}, where {shape:?} is needed")),
            None => Err(format!("it has no `{name}`")),
        }
    }

    pub fn save(&self, path: &Path, format: &str) -> Result<(), FileError> {
        replace_file(path, &self.to_bytes(format))
    }

    /// The contents of its file.
    pub fn to_bytes(&self, format: &str) -> Vec<u8> {
        let views = self.tensors.iter().map(|(name, (shape, values))| {
            (
                name,
                TensorView::new(Dtype::F32, shape.clone(), bytemuck::cast_slice(values))
                    .expect("`insert` checked the shape"),
            )
        });
        let mut metadata = HashMap::from([(FORMAT_KEY.to_string(), format.to_string())]);
        metadata.extend(self.note.clone().map(|note| (NOTE_KEY.into(), note)));
        safetensors::serialize(views, Some(metadata)).expect("the header is short, and the tensors are whole")
    }

    /// Reads a file of any of these formats. `build` makes something of it, or says why it cannot.
    pub fn load<T>(
        path: &Path,
        formats: &[&'static str],
        build: impl FnOnce(&Self) -> Result<T, String>,
    ) -> Result<T, FileError> {
        let bytes = std::fs::read(path).map_err(|cause| FileError::Read { path: path.into(), cause })?;
        Self::from_bytes(&bytes, path, formats, build)
    }

    /// Does what [`TensorFile::load`] does, from the contents of a file. Errors call it `path`.
    pub fn from_bytes<T>(
        bytes: &[u8],
        path: &Path,
        formats: &[&'static str],
        build: impl FnOnce(&Self) -> Result<T, String>,
    ) -> Result<T, FileError> {
        let built = Self::parse(bytes, formats).and_then(|file| build(&file));
        let kind = formats[0].split(' ').next().unwrap_or_default();
        built.map_err(|reason| FileError::Invalid { path: path.into(), kind, reason })
    }

    fn parse(bytes: &[u8], formats: &[&str]) -> Result<Self, String> {
        let (_, header) = SafeTensors::read_metadata(bytes).map_err(|error| error.to_string())?;
        let metadata = |key| header.metadata().as_ref()?.get(key);
        match metadata(FORMAT_KEY) {
            Some(found) if formats.contains(&found.as_str()) => {}
            Some(found) => return Err(format!("its format is `{found}`")),
            None => return Err("another program wrote it".into()),
        }
        let mut file = Self { note: metadata(NOTE_KEY).cloned(), ..Self::default() };
        for (name, view) in SafeTensors::deserialize(bytes).map_err(|error| error.to_string())?.iter() {
            if view.dtype() != Dtype::F32 {
                return Err(format!("`{name}` is not float32"));
            }
            file.insert(
                name,
                view.shape().into(),
                view.data().chunks_exact(4).map(bytemuck::pod_read_unaligned).collect(),
            );
        }
        Ok(file)
    }
}
