//! The built-in tasks, by their names in Gymnasium and in MuJoCo Playground.

use toml::Table;

use crate::error::EnvError;
use crate::options::Options;
use crate::spelling::nearest;
use crate::tasks::{self, Built};

type Constructor = fn(&mut Options) -> Built;

const TASKS: [(&str, Constructor); 15] = [
    ("Pendulum-v1", tasks::pendulum),
    ("MountainCarContinuous-v0", tasks::mountain_car),
    ("InvertedPendulum-v5", tasks::inverted_pendulum),
    ("InvertedDoublePendulum-v5", tasks::inverted_double_pendulum),
    ("Reacher-v5", tasks::reacher),
    ("Pusher-v5", tasks::pusher),
    ("Swimmer-v5", tasks::swimmer),
    ("Hopper-v5", tasks::hopper),
    ("Walker2d-v5", tasks::walker),
    ("HalfCheetah-v5", tasks::half_cheetah),
    ("Ant-v5", tasks::ant),
    ("Humanoid-v5", tasks::humanoid),
    ("HumanoidStandup-v5", tasks::humanoid_standup),
    ("Go1JoystickFlatTerrain", tasks::go1_flat),
    ("Go1JoystickRoughTerrain", tasks::go1_rough),
];

const TASKS_NEEDING_A_FILE: [(&str, Constructor); 2] =
    [("G1JoystickFlatTerrain", tasks::g1_flat), ("Joystick", tasks::joystick)];

/// The tasks that have no robot but the one of their option `xml_file`.
pub fn names_needing_a_file() -> impl Iterator<Item = &'static str> {
    TASKS_NEEDING_A_FILE.iter().map(|(name, _)| *name)
}

/// The tasks that need no option.
pub fn names() -> impl Iterator<Item = &'static str> {
    TASKS.iter().map(|(name, _)| *name)
}

pub fn make(name: &str) -> Built {
    make_with(name, &mut Table::new())
}

/// Takes Gymnasium's keyword arguments, and adds those that were not given, with their defaults.
pub fn make_with(name: &str, arguments: &mut Table) -> Built {
    build(name, Options::new(arguments, false))
}

/// Makes a task from the arguments of a stored run. Its robot's file need not be one that a new task would accept.
pub fn make_stored(name: &str, arguments: &mut Table) -> Built {
    build(name, Options::new(arguments, true))
}

fn build(name: &str, mut options: Options) -> Built {
    let nearest = || nearest(name, names().chain(names_needing_a_file())).unwrap_or_default();
    let unknown = || EnvError::UnknownTask { name: name.into(), nearest: nearest() };
    let (_, construct) =
        TASKS.iter().chain(&TASKS_NEEDING_A_FILE).find(|(known, _)| *known == name).ok_or_else(unknown)?;
    let task = construct(&mut options)?;
    options.refuse_unread(name)?;
    Ok(task)
}
