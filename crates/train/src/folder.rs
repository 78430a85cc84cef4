//! The folder that a run leaves.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use atomic_write_file::AtomicWriteFile;

use crate::config::Config;
use crate::error::{TrainError, writing};

pub(crate) const CONFIG: &str = "config.toml";
pub(crate) const POLICY: &str = "policy.safetensors";
pub(crate) const VALUE: &str = "value.safetensors";
pub(crate) const SUMMARY: &str = "summary.json";

/// Takes `out`, which must be new or empty, or else a new folder under `runs`, and writes the config there.
pub(crate) fn create(out: Option<&Path>, config: &Config) -> Result<PathBuf, TrainError> {
    if let Some(out) = out {
        return claim(out, config).map(|()| out.into());
    }
    let task = config.env.name.replace(|letter: char| !letter.is_alphanumeric(), "-");
    let name = format!("{task}_{}_{}", config.algo.name(), jiff::Zoned::now().strftime("%Y%m%d-%H%M%S"));
    let mut path = Path::new("runs").join(&name);
    for attempt in 2u64.. {
        match claim(&path, config) {
            Err(TrainError::Occupied(_)) => path.set_file_name(format!("{name}_{attempt}")),
            result => return result.map(|()| path),
        }
    }
    unreachable!("the attempts never run out")
}

/// Of two processes that find the folder empty, only one can create the config.
fn claim(path: &Path, config: &Config) -> Result<(), TrainError> {
    fs::create_dir_all(path).map_err(writing(path))?;
    if fs::read_dir(path).map_err(writing(path))?.next().is_some() {
        return Err(TrainError::Occupied(path.into()));
    }
    match File::create_new(path.join(CONFIG)) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Err(TrainError::Occupied(path.into())),
        file => file.and_then(|mut file| file.write_all(config.to_toml().as_bytes())).map_err(writing(path)),
    }
}

/// A crash leaves the old file or the new one, never a part.
pub(crate) fn replace(
    path: &Path,
    write: impl FnOnce(&mut AtomicWriteFile) -> io::Result<()>,
) -> Result<(), TrainError> {
    let attempt = || {
        let mut file = AtomicWriteFile::open(path)?;
        write(&mut file)?;
        file.commit()
    };
    attempt().map_err(writing(path))
}
