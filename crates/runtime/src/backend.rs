//! What each kind of device must do.

use std::ops::Range;

use crate::error::RuntimeError;
use crate::fit::{Fit, Minibatch};
use crate::keyed::Keyed;
use crate::work::{Arguments, Fold, Sweep};

/// Gives the floats of each range that was asked for: all of the first instance's, then all of the second's, and so on.
pub(crate) type Readback = Box<dyn FnOnce() -> Result<Vec<Vec<f32>>, RuntimeError> + Send>;

/// A device with the memories of some instances. It does work in the order of the calls, but maybe later, and errors
/// come with the next read. All work has been checked against those memories.
pub(crate) trait Backend: Send {
    fn write(&mut self, instance: usize, offset: usize, values: &[f32]);
    fn read(&mut self, ranges: &[Range<usize>]) -> Readback;
    fn sweep(&mut self, sweep: &Keyed<Sweep>, arguments: Arguments);
    fn fold(&mut self, fold: &Keyed<Fold>);
    fn fit(&mut self, fit: &Fit, minibatches: &[Minibatch]);
}
