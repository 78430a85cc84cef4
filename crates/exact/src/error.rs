use crate::mdp::Mdp;

#[derive(Debug, thiserror::Error)]
pub enum ExactError {
    #[error(transparent)]
    Csv(#[from] csv::Error),
    #[error("an MDP has 1 to {} states and at most {} pairs of a state and an action", Mdp::MAX_STATES, Mdp::MAX_PAIRS)]
    Size,
    #[error("line {line}: {reason}")]
    Line { line: u64, reason: String },
    #[error("state `{state}`, action `{action}`: {reason}")]
    Row { state: String, action: String, reason: String },
    #[error("the states must all communicate, but no policy leads from `{from}` to `{to}`")]
    Disconnected { from: String, to: String },
    #[error("the policy has more than one recurrent class of states; a divergence with α ≤ 1 keeps every action")]
    Multichain,
    #[error("a policy must have a distribution over the actions for each state")]
    Policy,
    #[error("the dual solver left the flow constraints violated by {0:.1e}; try a smaller step")]
    Unsolved(f64),
    #[error("the linear program of total variation was not solved: {0}")]
    LinearProgram(String),
    #[error("{0}")]
    Search(&'static str),
}
