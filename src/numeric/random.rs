//! Numbered random streams, so that no result depends on which thread drew what.

use rand::{Rng, SeedableRng};
use rand_distr::StandardNormal;

pub type Stream = rand_xoshiro::Xoshiro256PlusPlus;

/// Stream number `index` of the family that `seed` names.
pub fn stream(seed: u64, index: u64) -> Stream {
    let family: u64 = Stream::seed_from_u64(seed).r#gen();
    Stream::seed_from_u64(family ^ index.wrapping_mul(0xD134_2543_DE82_EF95))
}

pub fn normal(stream: &mut Stream) -> f64 {
    stream.sample(StandardNormal)
}

pub fn fill_normal(stream: &mut Stream, out: &mut [f64]) {
    out.fill_with(|| normal(stream));
}
