//! TensorBoard's event files. Each stretch of a run has one.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use fdual_model::FileError;
use protobuf::Message;
use serde::{Deserialize, Serialize};
use tensorboard_proto::event::{Event, SessionLog_SessionStatus};
use tensorboard_proto::summary::Summary;
use tensorboard_rs::record_writer::RecordWriter;

use crate::error::TrainError;

const PREFIX: &str = "events.out.tfevents.";
const MARK: &str = ".fdual.";

/// An event file, up to some length.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Extent {
    name: String,
    bytes: u64,
}

pub(crate) struct EventFile {
    file: File,
    written: Extent,
    /// Whole records that wait for a flush.
    pending: Vec<u8>,
}

fn now() -> f64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64()
}

fn is_ours(name: &str) -> bool {
    name.starts_with(PREFIX) && name.contains(MARK)
}

/// Takes the first record off `bytes`. It is a length and then the data, each followed by four bytes of checksum.
fn next_record<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let (length, rest) = bytes.split_first_chunk()?;
    let (data, rest) = rest.get(4..)?.split_at_checked(u64::from_le_bytes(*length).try_into().ok()?)?;
    *bytes = rest.get(4..)?;
    Some(data)
}

/// The values of a run's events that have all of these tags, by their step.
pub(crate) fn read_scalars<const N: usize>(run: &Path, tags: [&str; N]) -> Result<BTreeMap<u64, [f64; N]>, TrainError> {
    let scalars = |event: Event| {
        let values = event.get_summary().get_value();
        let find = |tag| Some(f64::from(values.iter().find(|value| value.tag == tag)?.get_simple_value()));
        Some((event.step as u64, tags.into_iter().map(find).collect::<Option<Vec<_>>>()?.try_into().ok()?))
    };
    let read = || -> io::Result<_> {
        let mut found = BTreeMap::new();
        for entry in fs::read_dir(run)?.flatten().filter(|entry| is_ours(&entry.file_name().to_string_lossy())) {
            let mut bytes = &fs::read(entry.path())?[..];
            while let Some(record) = next_record(&mut bytes) {
                found.extend(scalars(Event::parse_from_bytes(record)?));
            }
        }
        Ok(found)
    };
    read().map_err(|cause| FileError::Read { path: run.into(), cause }.into())
}

/// Removes what was logged after a checkpoint, since it is about to be logged again. Other programs' files stay.
pub(crate) fn rewind(folder: &Path, kept: &[Extent]) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        match kept.iter().find(|extent| extent.name == name) {
            Some(extent) if entry.metadata()?.len() > extent.bytes => {
                File::options().write(true).open(entry.path())?.set_len(extent.bytes)?
            }
            None if is_ours(&name) => fs::remove_file(entry.path())?,
            _ => {}
        }
    }
    Ok(())
}

impl EventFile {
    /// TensorBoard reads a folder's files in the order of their names.
    pub fn create(folder: &Path, first_step: u64) -> io::Result<Self> {
        let name = format!("{PREFIX}{:.0}{MARK}{first_step:020}.{}", now().floor(), std::process::id());
        let file = File::options().create(true).append(true).open(folder.join(&name))?;
        let mut events = Self { written: Extent { name, bytes: file.metadata()?.len() }, file, pending: Vec::new() };
        let mut header = Event::new();
        header.set_file_version("brain.Event:2".into());
        events.record(header)?;
        if first_step > 0 {
            // A TensorBoard that is already running then drops the steps that it has read past the checkpoint.
            let mut restart = Event::new();
            restart.set_step(first_step as i64 + 1);
            restart.mut_session_log().set_status(SessionLog_SessionStatus::START);
            events.record(restart)?;
        }
        Ok(events)
    }

    /// Writes the summaries as one event.
    pub fn write(&mut self, step: u64, summaries: impl IntoIterator<Item = Summary>) -> io::Result<()> {
        let mut event = Event::new();
        event.set_step(step as i64);
        event.mut_summary().set_value(summaries.into_iter().flat_map(|mut summary| summary.take_value()).collect());
        self.record(event)
    }

    fn record(&mut self, mut event: Event) -> io::Result<()> {
        event.set_wall_time(now());
        RecordWriter::new(&mut self.pending).write(&event.write_to_bytes()?)
    }

    pub fn flush(&mut self) -> io::Result<()> {
        let pending = std::mem::take(&mut self.pending);
        self.written.bytes += pending.len() as u64;
        self.file.write_all(&pending)
    }

    pub fn settle(&mut self) -> io::Result<Extent> {
        self.flush()?;
        self.file.sync_data()?;
        Ok(self.written.clone())
    }
}

impl Drop for EventFile {
    /// After an error, the curves up to it help to find its cause. That error is the one to report, not this one.
    fn drop(&mut self) {
        self.flush().ok();
    }
}
