//! The elements of a 16-byte vector register, on any architecture.

use bytemuck::Pod;

/// How many elements of this type fill a register.
#[inline(always)]
pub const fn count<E>() -> usize {
    16 / size_of::<E>()
}

/// An integer element, or an exact result on its way to one.
pub trait Integer: Pod + Ord + Into<i64> {
    const LEAST: i64;
    const GREATEST: i64;

    /// The low bits of `value`.
    fn wrap(value: i64) -> Self;

    /// The nearest value to `exact`, and whether that is another.
    #[inline(always)]
    fn saturate<Wide: Integer>(exact: Wide) -> (Self, bool) {
        let nearest = exact.max(Wide::wrap(Self::LEAST)).min(Wide::wrap(Self::GREATEST));
        (Self::wrap(nearest.into()), nearest != exact)
    }
}

macro_rules! integers {
    ($($type:ty)*) => {$(
        impl Integer for $type {
            const LEAST: i64 = Self::MIN as i64;
            const GREATEST: i64 = Self::MAX as i64;

            #[inline(always)]
            fn wrap(value: i64) -> Self {
                value as Self
            }
        }
    )*};
}

integers!(u8 u16 u32 i8 i16 i32 i64);

/// The mean, rounded up.
#[inline(always)]
pub fn average<E: Integer>(a: E, b: E) -> E {
    E::wrap((a.into() + b.into() + 1) >> 1)
}
