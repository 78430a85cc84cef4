//! The built-in tasks, by their Gymnasium names.

use toml::Table;

use crate::error::EnvError;
use crate::options::Options;
use crate::spelling::nearest;
use crate::tasks::{self, Built};

type Constructor = fn(&mut Options) -> Built;

const TASKS: [(&str, Constructor); 13] = [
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
];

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
    let unknown = || EnvError::UnknownTask { name: name.into(), nearest: nearest(name, names()).unwrap_or_default() };
    let (_, construct) = TASKS.iter().find(|(known, _)| *known == name).ok_or_else(unknown)?;
    let task = construct(&mut options)?;
    options.refuse_unread(name)?;
    Ok(task)
}
