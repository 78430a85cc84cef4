//! Large values that are cheap to copy, compare and hash.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash, Hasher};
use std::ops::Deref;
use std::sync::Arc;

/// A shared value that is identified by a hash of its contents, taken once. CubeCL looks a kernel up by its
/// compile-time arguments at every launch, and these can be large.
pub struct Keyed<T> {
    value: Arc<T>,
    key: u64,
}

impl<T: Hash> Keyed<T> {
    pub(crate) fn new(value: T) -> Self {
        Self { key: BuildHasherDefault::<DefaultHasher>::default().hash_one(&value), value: Arc::new(value) }
    }
}

impl<T> Clone for Keyed<T> {
    fn clone(&self) -> Self {
        Self { value: Arc::clone(&self.value), key: self.key }
    }
}

impl<T> Deref for Keyed<T> {
    type Target = T;
    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> Hash for Keyed<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.key.hash(state);
    }
}

impl<T> PartialEq for Keyed<T> {
    fn eq(&self, other: &Self) -> bool {
        self.key == other.key
    }
}

impl<T> Eq for Keyed<T> {}

impl<T> std::fmt::Debug for Keyed<T> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{:016x}", self.key)
    }
}
