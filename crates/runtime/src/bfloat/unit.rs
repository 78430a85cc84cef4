//! The instructions of x86-64 that multiply bfloat16.

use std::arch::x86_64::__cpuid_count;
use std::sync::OnceLock;

use fearless_simd::Level;

/// A set of instructions that this process may use. It implies AVX-512 with its conversions to bfloat16.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Unit(Kind);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// Intel's AMX, which multiplies whole blocks.
    Tiles,
    /// AVX-512 BF16, which adds a pair of products to each lane.
    Vectors,
}

impl Unit {
    pub(super) fn kind(self) -> Kind {
        self.0
    }

    /// The units that this process may use, fastest first.
    pub fn all() -> Vec<Self> {
        if Level::new().as_avx512().is_none() || !is_x86_feature_detected!("avx512bf16") {
            return Vec::new();
        }
        may_use_tiles().then_some(Kind::Tiles).into_iter().chain([Kind::Vectors]).map(Self).collect()
    }

    /// The fastest unit, unless float32 is as fast. Intel's vectors take twice as long for bfloat16 as for float32.
    pub fn that_pays() -> Option<Self> {
        static UNIT: OnceLock<Option<Unit>> = OnceLock::new();
        let is_amd = || __cpuid_count(0, 0).ebx.to_le_bytes() == *b"Auth";
        *UNIT.get_or_init(|| Self::all().into_iter().find(|unit| unit.0 == Kind::Tiles || is_amd()))
    }
}

/// Linux keeps the tiles from a process until it has asked for them.
#[cfg(target_os = "linux")]
fn may_use_tiles() -> bool {
    const AMX_BF16_AND_TILE: u32 = 1 << 22 | 1 << 24;
    const ARCH_REQ_XCOMP_PERM: libc::c_long = 0x1023;
    const XFEATURE_XTILEDATA: libc::c_long = 18;
    let has_tiles = __cpuid_count(7, 0).edx & AMX_BF16_AND_TILE == AMX_BF16_AND_TILE;
    // SAFETY: this call takes no memory, and only lets the kernel save more registers for the process.
    has_tiles && unsafe { libc::syscall(libc::SYS_arch_prctl, ARCH_REQ_XCOMP_PERM, XFEATURE_XTILEDATA) } == 0
}

#[cfg(not(target_os = "linux"))]
fn may_use_tiles() -> bool {
    false
}
