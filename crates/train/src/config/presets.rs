//! The files under `configs`, which are built into the binary.

macro_rules! config_file {
    ($($part:literal),*) => {
        include_str!(concat!("../../../../configs/", $($part,)* ".toml"))
    };
}

macro_rules! presets {
    ($($name:literal),*) => {
        &[$(TaskPresets { task: $name, cpu: config_file!($name), gpu: config_file!("gpu/", $name) }),*]
    };
}

pub(super) const DEFAULTS: &str = config_file!("default");
const GPU_DEFAULTS: &str = config_file!("gpu/default");
const HOSTED: &str = config_file!("python");
const PRESETS: &[TaskPresets] = presets![
    "Pendulum-v1",
    "MountainCarContinuous-v0",
    "InvertedPendulum-v5",
    "InvertedDoublePendulum-v5",
    "Reacher-v5",
    "Pusher-v5",
    "Swimmer-v5",
    "Hopper-v5",
    "Walker2d-v5",
    "HalfCheetah-v5",
    "Ant-v5",
    "Humanoid-v5",
    "HumanoidStandup-v5",
    "Go1JoystickFlatTerrain",
    "Go1JoystickRoughTerrain",
    "G1JoystickFlatTerrain",
    "Joystick"
];

/// The text of a task's two presets.
struct TaskPresets {
    task: &'static str,
    cpu: &'static str,
    gpu: &'static str,
}

/// The texts that a choice of `preset` puts on top of the defaults, in order.
pub(super) fn texts(task: &str, choice: Option<&str>, is_hosted: bool) -> impl Iterator<Item = &'static str> {
    // Gymnasium's own task, as in `gymnasium:Hopper-v5`, takes the preset of ours.
    let own = PRESETS.iter().find(|presets| task.rsplit([':', '/']).next() == Some(presets.task));
    let texts = match choice {
        Some("cpu") => [None, own.map(|presets| presets.cpu).or(is_hosted.then_some(HOSTED))],
        Some("gpu") => [Some(GPU_DEFAULTS), own.map(|presets| presets.gpu)],
        _ => [None, None],
    };
    texts.into_iter().flatten()
}
