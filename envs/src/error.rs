/// A misuse of an environment.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum EnvError {
    #[error("there is no task `{name}`; the nearest is `{nearest}`")]
    UnknownTask { name: String, nearest: &'static str },
    #[error("expected {expected} {what} values but got {got}")]
    Size { what: &'static str, expected: usize, got: usize },
    #[error("no episode is running; call `reset` first")]
    NeedsReset,
}
