//! Compares what two devices did to the same agent.

use fdual_model::TensorFile;

/// The tensor in which two snapshots differ most.
#[derive(Debug)]
pub(crate) struct Difference {
    pub tensor: String,
    /// The distance between its two versions, over the distance that the expected one has moved from the start. It is 1
    /// for a tensor that was not updated at all, and infinite for one that is not finite.
    pub share_of_change: f64,
}

fn distance(first: &[f32], second: &[f32]) -> f64 {
    first.iter().zip(second).map(|(&first, &second)| f64::from(first - second).powi(2)).sum::<f64>().sqrt()
}

/// Compares each tensor's change from `start`. All three must be snapshots of learners with the same settings.
pub(crate) fn largest_difference(start: &TensorFile, expected: &TensorFile, found: &TensorFile) -> Difference {
    let difference = |(((name, start), (_, expected)), (_, found)): (((&str, _), (_, _)), (_, _))| {
        let share_of_change = match distance(found, expected) {
            0.0 => 0.0,
            error if error.is_nan() => f64::INFINITY,
            error => error / distance(expected, start),
        };
        Difference { tensor: name.into(), share_of_change }
    };
    let differences = start.tensors().zip(expected.tensors()).zip(found.tensors()).map(difference);
    differences.max_by(|a, b| a.share_of_change.total_cmp(&b.share_of_change)).expect("a snapshot has tensors")
}
