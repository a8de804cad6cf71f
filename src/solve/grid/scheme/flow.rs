//! exp(−τH), exact in time, and accurate relative to χ even where χ is tiny.

use super::Operator;
use crate::diagnostic::Error;
use crate::solve::grid::effort::beyond_grids;
use crate::solve::grid::formulas::{least, peak};

/// A step may let the rounding of its series grow, relative to χ, by the exponential of this.
const GROWTH: f64 = 10.0;
/// The rounding of that rounding stays in a well where χ is this much lower, so no step may reach across so much.
const LASTING_CONTRAST: f64 = 50.0;
/// Keeps a series to a few thousand terms.
const LONGEST_SERIES: f64 = 4e5;

/// χ as `exp(log_scale) · values`.
#[derive(Clone)]
pub struct Profile {
    pub values: Vec<f64>,
    pub log_scale: f64,
}

impl Profile {
    /// Rescaled so that its peak is 1.
    pub fn new(mut values: Vec<f64>, log_scale: f64) -> Result<Self, Error> {
        let top = peak(&values);
        if top == 0.0 || !values.iter().sum::<f64>().is_finite() {
            return Err(beyond_grids("exp(−βV) leaves the range of floating-point numbers"));
        }
        values.iter_mut().for_each(|value| *value /= top);
        Ok(Self { values, log_scale: log_scale + top.ln() })
    }

    /// exp(−exponent), and zero where that is undefined.
    pub fn decaying(exponents: &[f64]) -> Result<Self, Error> {
        let lowest = least(exponents.iter().copied());
        Self::new(exponents.iter().map(|x| if x.is_finite() { (lowest - x).exp() } else { 0.0 }).collect(), -lowest)
    }
}

#[derive(Clone, Copy)]
pub struct Flow<'a> {
    pub operator: &'a Operator<'a>,
    /// About the lowest eigenvalue, or below it.
    pub floor: f64,
}

impl Flow<'_> {
    /// A step leaves rounding from the peak in the tails, where it decays as fast as it could have grown.
    /// So each step leaves time for that, as much as the contrast calls for, until steps are too short to do harm.
    pub fn advance(&self, mut profile: Profile, mut remaining: f64) -> Result<Profile, Error> {
        let Self { operator, floor } = *self;
        let (width, harmless) = (operator.top - floor, GROWTH / (operator.rim - floor).max(0.0));
        let longest = (LONGEST_SERIES / width).min(1.5 * GROWTH / operator.bulge);
        let contrast = least(operator.grid.discounted(&profile.values)).min(1.0).ln().abs();
        let (sizes, faint) = (operator.grid.discounted(&profile.values), (-LASTING_CONTRAST).exp());
        let slowest =
            least(sizes.zip(&operator.potential).filter(|(size, _)| *size < faint).map(|(_, rate)| rate - floor));
        // Complex eigenvalues lie off the interval, where Chebyshev polynomials grow by this factor a degree.
        let growth = (1.0 + 2.0 * operator.bulge / width).acosh().exp();
        let mending = (1.0 - GROWTH / contrast).max(0.05);
        while remaining > 0.0 {
            let mut step = remaining.min(longest);
            if step > harmless {
                let decay = (self.decay_rate(&profile.values)? - floor).max(0.0);
                step = step.min(remaining / (1.0 + mending)).min(GROWTH / decay);
                if step * slowest < contrast {
                    step = step.min(LASTING_CONTRAST / (operator.ridge - floor).max(0.0));
                }
            }
            let values = operator.chebyshev(&profile.values, floor, &exponential(step * width / 2.0, growth))?;
            profile = Profile::new(values, profile.log_scale - step * floor)?;
            remaining -= step;
        }
        Ok(profile)
    }

    fn decay_rate(&self, values: &[f64]) -> Result<f64, Error> {
        Ok(dot(values, &self.operator.apply(values)?) / dot(values, values))
    }
}

pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    faer::RowRef::from_slice(a) * faer::ColRef::from_slice(b)
}

/// The Chebyshev coefficients of exp(z(y − 1)), which are Bessel functions, by Miller's recurrence.
fn exponential(z: f64, growth: f64) -> Vec<f64> {
    let count = (14.0 * z.sqrt() + 3.0 * z * growth.ln()) as usize + 40;
    let mut terms = vec![1.0; count + 1];
    for degree in (1..count).rev() {
        terms[degree] = 1.0 / (2.0 * degree as f64 / z + terms[degree + 1]);
    }
    terms[1] *= 2.0;
    for degree in 1..=count {
        terms[degree] *= terms[degree - 1];
    }
    let total: f64 = terms.iter().rev().sum();
    let matters = |&degree: &usize| (terms[degree] / total).ln() + degree as f64 * growth.ln() > -41.0;
    let last = (0..count).rfind(matters).unwrap_or(0);
    terms[..=last + 1].iter().map(|term| term / total).collect()
}
