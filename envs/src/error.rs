/// A misuse of an environment.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum EnvError {
    #[error("there is no task `{name}`; the nearest is `{nearest}`, and the Python package trains any of Gymnasium's")]
    UnknownTask { name: String, nearest: &'static str },
    #[error("{task} has no option `{name}`; the nearest is `{nearest}`")]
    UnknownOption { task: String, name: String, nearest: String },
    #[error("the option `{name}` must be {expected}, but is {found}")]
    Option { name: String, expected: String, found: String },
    #[error(transparent)]
    Model(#[from] fdual_physics::ModelError),
    #[error("the task is faulty: {0}")]
    Task(String),
    #[error("this task needs a robot with {0}")]
    Robot(String),
    #[error("this sensor cannot be read: {0}")]
    Sensor(String),
    #[error("expected {expected} {what} values but got {got}")]
    Size { what: &'static str, expected: usize, got: usize },
    #[error("no episode is running; call `reset` first")]
    NeedsReset,
}
