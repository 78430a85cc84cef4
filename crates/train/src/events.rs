//! A TensorBoard event file.

use std::fs::File;
use std::io::{self, BufWriter};
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use protobuf::Message;
use tensorboard_proto::event::Event;
use tensorboard_proto::summary::Summary;
use tensorboard_rs::record_writer::RecordWriter;

pub(crate) struct EventFile(RecordWriter<BufWriter<File>>);

fn now() -> f64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64()
}

impl EventFile {
    pub fn create(folder: &Path) -> io::Result<Self> {
        let file = File::create_new(folder.join(format!("events.out.tfevents.{:.0}.fdual", now().floor())))?;
        let mut events = Self(RecordWriter::new(BufWriter::with_capacity(1 << 16, file)));
        let mut header = Event::new();
        header.set_file_version("brain.Event:2".into());
        events.record(header)?;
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
        self.0.write(&event.write_to_bytes()?)
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
