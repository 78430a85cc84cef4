//! Writing an export or a picture where the user says, without costing them another file.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use fdual_model::replace_file;

/// The kinds of file that commands write outside a run's folder.
#[derive(Clone, Copy, Debug)]
pub enum OutputKind {
    Onnx,
    Gif,
    Mp4,
}

impl OutputKind {
    fn starts(self, bytes: &[u8]) -> bool {
        match self {
            // Protocol buffers: field 1 is the small number `ir_version`, and one of the fields 2 to 8 follows.
            Self::Onnx => matches!(bytes, [0x08, 1..=0x7f, 0x12 | 0x1a | 0x22 | 0x28 | 0x32 | 0x3a | 0x42, ..]),
            Self::Gif => bytes.starts_with(b"GIF8"),
            Self::Mp4 => bytes.ends_with(b"ftyp"),
        }
    }
}

/// Replaces only an empty file or one of the same kind, since a slip of the shell's completion must not cost another.
/// A link stays, and what it points to is written.
pub fn write_output(path: &Path, kind: OutputKind, bytes: &[u8]) -> Result<()> {
    let unwritable = || format!("cannot write {}", path.display());
    if !path.exists() {
        return if path.is_symlink() {
            fs::write(path, bytes).with_context(unwritable)
        } else {
            Ok(replace_file(path, bytes)?)
        };
    }
    let mut start = Vec::new();
    if path.is_file() {
        File::open(path).and_then(|file| file.take(8).read_to_end(&mut start)).with_context(unwritable)?;
    }
    ensure!(
        path.is_file() && (start.is_empty() || kind.starts(&start)),
        "{} exists and is not an earlier output of this kind; choose another name",
        path.display()
    );
    Ok(replace_file(&path.canonicalize().with_context(unwritable)?, bytes)?)
}
