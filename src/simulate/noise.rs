//! Standard normal numbers, several at a time: Box and Muller's transform of xoshiro256++ streams that run side by side.

use crate::numeric::random::Stream;
use crate::numeric::simd::{self, vectorized};
use rand::RngCore;
use std::array::from_fn;
use std::f64::consts::FRAC_PI_2;

const LANES: usize = 64;

pub(super) struct Noise([[u64; LANES]; 4]);

impl Noise {
    pub fn new(seeds: &mut Stream) -> Self {
        Self(from_fn(|_| from_fn(|_| seeds.next_u64())))
    }

    pub fn fill(&mut self, out: &mut [f64]) {
        vectorized(
            #[inline(always)]
            || {
                let mut pairs = [[0.0; LANES]; 2];
                for out in out.chunks_mut(2 * LANES) {
                    let [firsts, seconds] = &mut pairs;
                    for (lane, (first, second)) in firsts.iter_mut().zip(seconds).enumerate() {
                        (*first, *second) = normal_pair(self.next(lane), self.next(lane));
                    }
                    out.copy_from_slice(&pairs.as_flattened()[..out.len()]);
                }
            },
        );
    }

    #[inline(always)]
    fn next(&mut self, lane: usize) -> u64 {
        let [a, b, c, d] = &mut self.0;
        let bits = a[lane].wrapping_add(d[lane]).rotate_left(23).wrapping_add(a[lane]);
        let (mixed_c, mixed_d) = (c[lane] ^ a[lane], d[lane] ^ b[lane]);
        (a[lane], b[lane], c[lane], d[lane]) =
            (a[lane] ^ mixed_d, b[lane] ^ mixed_c, mixed_c ^ (b[lane] << 17), mixed_d.rotate_left(45));
        bits
    }
}

#[inline(always)]
fn normal_pair(for_radius: u64, for_angle: u64) -> (f64, f64) {
    let from_1_to_2 = |bits: u64| f64::from_bits(bits >> 12 | 1.0_f64.to_bits());
    let radius = (-2.0 * simd::ln(2.0 - from_1_to_2(for_radius))).sqrt();
    // Half of an angle in the right half plane keeps the series short. A spare bit mirrors it to the left.
    let half = (from_1_to_2(for_angle) - 1.5) * FRAC_PI_2;
    let (mut sine, mut cosine) = (1.0, 1.0);
    for even in [14.0, 12.0, 10.0, 8.0, 6.0, 4.0, 2.0] {
        sine = (half * half * (-1.0 / (even * (even + 1.0)))).mul_add(sine, 1.0);
        cosine = (half * half * (-1.0 / (even * (even - 1.0)))).mul_add(cosine, 1.0);
    }
    let sine = half * sine;
    let across = radius * (cosine - sine) * (cosine + sine);
    (f64::from_bits(across.to_bits() ^ for_angle << 63), 2.0 * radius * sine * cosine)
}
