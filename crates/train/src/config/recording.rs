//! Recorded tasks: the file that a run keeps one in, and how a config comes by its own.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use fdual_envs::RecordedTask;
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::{Config, ConfigError, invalid};
use crate::host::Host;

const FORMAT: &str = "task 1";
/// The most bytes of a file once it is unpacked. A task that is at every limit takes about half of these.
const MAX_BYTES: u64 = 64 << 20;

/// The file's JSON, which is packed with gzip. That has a checksum, so a damaged file is not taken for another task.
#[derive(Serialize, Deserialize)]
struct Stored<T> {
    format: String,
    task: T,
}

/// Whether a name is that of a task in a Python file, as `my_task.py` or `my_task.py:Dock` is.
pub(crate) fn is_in_python_file(name: &str) -> bool {
    name.ends_with(".py") || name.rsplit_once(':').is_some_and(|(file, _)| file.ends_with(".py"))
}

pub(crate) fn to_bytes(task: &RecordedTask) -> Vec<u8> {
    let json = serde_json::to_vec(&Stored { format: FORMAT.into(), task }).expect("a record is plain data");
    let mut packed = GzEncoder::new(Vec::new(), Compression::fast());
    std::io::Write::write_all(&mut packed, &json).and_then(|()| packed.finish()).expect("a vector takes any bytes")
}

fn read(path: &Path) -> Result<RecordedTask, ConfigError> {
    let file = File::open(path).map_err(|cause| ConfigError::Read { path: path.into(), cause })?;
    let unsound = |reason: &dyn ToString| ConfigError::Recording { path: path.into(), reason: reason.to_string() };
    let mut json = Vec::new();
    GzDecoder::new(file).take(MAX_BYTES + 1).read_to_end(&mut json).map_err(|error| unsound(&error))?;
    if json.len() as u64 > MAX_BYTES {
        return Err(unsound(&format!("it unpacks to more than {} MB", MAX_BYTES >> 20)));
    }
    let Stored::<IgnoredAny> { format, .. } = serde_json::from_slice(&json).map_err(|error| unsound(&error))?;
    if format != FORMAT {
        return Err(unsound(&format!("its format is {format:?}, and this release reads {FORMAT:?}")));
    }
    serde_json::from_slice(&json).map(|Stored { task, .. }| task).map_err(|error| unsound(&error))
}

impl Config {
    /// The recorded task that this config stands for, if it stands for one. A stored one serves for as long as the
    /// arguments are those that it was recorded with.
    pub(crate) fn find_recorded(&self, host: Option<&dyn Host>) -> Result<Option<RecordedTask>, ConfigError> {
        let stored = self.recording.as_deref().map(read).transpose()?;
        let has_same_arguments = |task: &RecordedTask| {
            let arguments = task.record().arguments.parse::<toml::Table>();
            arguments.is_ok_and(|arguments| arguments.to_string() == self.env.options.to_string())
        };
        match (stored, host.filter(|host| host.records(&self.env.name))) {
            (Some(task), _) if has_same_arguments(&task) => Ok(Some(task)),
            (_, Some(host)) => host.record(&self.env).map(Some).map_err(ConfigError::Host),
            (Some(_), None) => {
                Err(invalid("env", "the task was recorded with other arguments; record it anew in Python"))
            }
            (None, None) if is_in_python_file(&self.env.name) => {
                Err(invalid("env", "a task in Python needs the `train` command that comes with the Python package"))
            }
            (None, None) => Ok(None),
        }
    }
}
