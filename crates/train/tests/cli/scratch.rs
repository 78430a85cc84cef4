//! Runs the `train` binary in a scratch folder, and reads what it leaves.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use protobuf::Message;
use tensorboard_proto::event::Event;

/// Twenty short iterations.
pub const QUICK: &str =
    "Pendulum-v1 --device cpu --steps 5120 --set rollout.envs=8 --set model.hidden=[16] --set eval.episodes=8";

/// For a test that judges a single seed, whose luck must not depend on the kind of CPU.
pub const ON_ANY_CPU: &str = "--device cpu --set model.precision=float32";

pub struct Scratch(tempfile::TempDir);

impl Scratch {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Arguments are split at spaces, and `␣` stands for a space within one.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_train"));
        command.current_dir(self.0.path()).args(arguments.split(' ').map(|argument| argument.replace('␣', " ")));
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// Returns the standard output.
    pub fn succeeds(&self, arguments: &str) -> String {
        let Output { status, stdout, stderr } = self.command(arguments).output().unwrap();
        assert!(status.success(), "{arguments}: {}", String::from_utf8_lossy(&stderr));
        String::from_utf8(stdout).unwrap()
    }

    /// It must also leave every file as it was.
    pub fn fails(&self, arguments: &str, message: &str) {
        let before = self.files();
        assert_one_error(self.command(arguments).output().unwrap(), message);
        assert!(self.files() == before, "{arguments} changed some file");
    }

    /// Every file with its contents, and every folder.
    pub fn files(&self) -> BTreeMap<PathBuf, Option<Vec<u8>>> {
        let mut files = BTreeMap::new();
        let mut folders = vec![self.path("")];
        while let Some(folder) = folders.pop() {
            for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
                folders.extend(path.is_dir().then(|| path.clone()));
                files.insert(path.clone(), std::fs::read(path).ok());
            }
        }
        files
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    pub fn summary(&self, run: &str) -> serde_json::Value {
        serde_json::from_slice(&self.read(&format!("{run}/summary.json"))).unwrap()
    }
}

#[track_caller]
pub fn assert_one_error(output: Output, message: &str) {
    let text = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.code() == Some(1) && text.matches("error: ").count() == 1 && text.contains(message),
        "{text}"
    );
}

/// Each tag's steps and values, in the order of the files' names. Wall-clock speed is left out.
pub fn curves(run: &Path) -> BTreeMap<String, Vec<(i64, f32)>> {
    let mut files: Vec<PathBuf> = run.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    files.retain(|file| file.to_string_lossy().contains("tfevents"));
    files.sort();
    let mut curves = BTreeMap::<String, Vec<_>>::new();
    for bytes in files.iter().map(|file| std::fs::read(file).unwrap()) {
        let mut rest = &bytes[..];
        while let Some((length, _)) = rest.split_first_chunk() {
            let end = 12 + u64::from_le_bytes(*length) as usize;
            let event = Event::parse_from_bytes(&rest[12..end]).unwrap();
            for value in event.get_summary().get_value().iter().filter(|value| value.get_tag() != "time/fps") {
                curves.entry(value.get_tag().into()).or_default().push((event.get_step(), value.get_simple_value()));
            }
            rest = &rest[end + 4..];
        }
    }
    curves
}
