//! What every GPU allows.

/// The units of the largest cube that every device allows.
pub(super) const UNITS: usize = 256;
/// Shared memory that the kernels keep for other things than a tile.
pub(super) const RESERVED_BYTES: usize = 512;
/// The shortest side of a grid that every device allows.
pub(super) const MAX_CUBES: usize = 65_535;
/// Vulkan's offsets into a buffer count bytes in 32 bits.
pub(super) const MAX_BYTES: u64 = 1 << 32;

/// A sample's way through a network does not fit in a cube's shared memory.
#[derive(Clone, Copy, Debug)]
pub(super) struct TooWide {
    /// The floats that a sample takes, and the most that would fit.
    pub floats: usize,
    pub limit: usize,
}
