//! How weights depend on the time left, `s`.
//!
//! A control changes fast near the horizon and slowly far from it, so the basis is Chebyshev polynomials in log time.

use serde::{Deserialize, Serialize};

use super::rows::{Row, ZERO, row};
use crate::numeric::simd;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Clock {
    /// Constant weights, and an offset whose slope is the long-run cost rate.
    Still,
    Window {
        length: f64,
        /// Time is resolved evenly below this, and logarithmically above.
        layer: f64,
        degree: usize,
        /// Whether every function vanishes at the horizon, so that the terminal condition holds by construction.
        pinned: bool,
    },
}

/// The functions of time at some points, each as its value and its slope.
#[derive(Default)]
pub struct Times {
    /// The offset uses them all, and other weights the first [`Clock::functions`].
    pub basis: Vec<[Row; 2]>,
    /// Log time from −1 to 1, which the units see.
    pub phase: Option<[Row; 2]>,
}

impl Clock {
    pub fn functions(&self) -> usize {
        match *self {
            Clock::Still => 1,
            Clock::Window { degree, pinned, .. } => degree + usize::from(!pinned),
        }
    }

    /// The offset is large and cheap, so it gets more functions: its misfit would bend the control.
    pub fn offsets(&self) -> usize {
        if *self == Clock::Still { 1 } else { 2 * self.functions() + 6 }
    }

    pub fn is_timed(&self) -> bool {
        *self != Clock::Still
    }

    /// The log time that units see.
    pub fn phase(&self, left: f64) -> f64 {
        self.at(&[left; super::LANES]).phase.map_or(0.0, |[phase, _]| phase[0])
    }

    /// The same with one more function of time.
    pub fn finer(mut self) -> Self {
        if let Clock::Window { degree, .. } = &mut self {
            *degree += 1;
        }
        self
    }

    /// The same with its functions drawn closer to the horizon.
    pub fn thinner(mut self) -> Self {
        if let Clock::Window { layer, .. } = &mut self {
            *layer /= 4.0;
        }
        self
    }

    /// A window of another length, with enough functions to keep resolving time as finely.
    pub fn stretched(self, to: f64) -> Self {
        let Clock::Window { length, layer, degree, pinned } = self else { return self };
        let gained = ((to + layer) / (length + layer)).ln() * degree as f64 / (2.0 + (length / layer).ln_1p());
        Clock::Window { length: to, layer, degree: degree + gained.round() as usize, pinned }
    }

    /// Beyond the window the functions keep their values at its edge.
    #[inline(always)]
    pub fn at(&self, left: &Row) -> Times {
        let Clock::Window { length, layer, pinned, .. } = *self else {
            return Times { basis: vec![[row(|_| 1.0), ZERO], [ZERO, row(|_| 1.0)]], phase: None };
        };
        let (stretch, mut phase) = (2.0 / (length / layer).ln_1p(), ZERO);
        for (phase, left) in phase.iter_mut().zip(left) {
            *phase = stretch * simd::ln(1.0 + left.min(length) / layer) - 1.0;
        }
        let speed = row(|lane| if left[lane] > length { 0.0 } else { stretch / (left[lane] + layer) });
        let mut basis = vec![[row(|_| 1.0), ZERO], [phase, speed]];
        while basis.len() < self.offsets() + usize::from(pinned) {
            let [[older, older_slope], [old, old_slope]] = &basis[basis.len() - 2..] else { unreachable!() };
            let slope = row(|lane| 2.0 * (speed[lane] * old[lane] + phase[lane] * old_slope[lane]) - older_slope[lane]);
            basis.push([row(|lane| 2.0 * phase[lane] * old[lane] - older[lane]), slope]);
        }
        if pinned {
            basis.remove(0);
            for (index, [value, _]) in basis.iter_mut().enumerate() {
                *value = row(|lane| value[lane] + if index % 2 == 0 { 1.0 } else { -1.0 });
            }
        }
        Times { basis, phase: Some([phase, speed]) }
    }

    /// The functions that the offset's weights multiply.
    pub fn offset_basis<'a>(&self, times: &'a Times) -> &'a [[Row; 2]] {
        &times.basis[times.basis.len() - self.offsets()..]
    }
}
