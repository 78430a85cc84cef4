//! The text of the TOML files in this folder, which are built into `train`.

macro_rules! config_file {
    ($($part:literal),*) => {
        include_str!(concat!($($part,)* ".toml"))
    };
}

macro_rules! presets {
    ($($name:literal),*) => {
        &[$(TaskPresets { task: $name, cpu: config_file!($name), gpu: config_file!("gpu/", $name) }),*]
    };
}

/// Every key, with its default.
pub const DEFAULTS: &str = config_file!("default");
/// What the `gpu` preset changes for every task.
pub const GPU_DEFAULTS: &str = config_file!("gpu/default");
/// What the `cpu` preset changes for an environment that Python steps.
pub const HOSTED: &str = config_file!("python");
/// What `train tune` searches.
pub const SEARCH: &str = config_file!("search");
/// The presets of each built-in task.
pub const PRESETS: &[TaskPresets] = presets![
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
pub struct TaskPresets {
    pub task: &'static str,
    pub cpu: &'static str,
    pub gpu: &'static str,
}
