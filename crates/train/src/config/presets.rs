//! Which of the built-in files apply to a run.

use fdual_configs::{GPU_DEFAULTS, HOSTED, PRESETS};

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
