//! χ from the horizon backwards, at times that are ever further apart.

use super::formulas::Formulas;
use super::scheme::{Flow, Ground, Modes, Operator, Profile};
use crate::diagnostic::Error;

/// The times τ = unit · (exp(z) − 1), for evenly spaced z.
#[derive(Clone, Copy)]
pub struct Clock {
    pub unit: f64,
    pub step: f64,
    /// The last tick is at the start.
    pub ticks: usize,
}

impl Clock {
    /// Enough ticks for one polynomial in time.
    pub const ORDER: usize = 8;

    pub fn new(duration: f64, unit: f64, longest_step: f64) -> Self {
        let length = (duration / unit).ln_1p();
        let ticks = ((length.max(2.0) / longest_step).ceil() as usize + 1).max(Self::ORDER);
        Self { unit, step: length / (ticks - 1) as f64, ticks }
    }

    pub fn time(&self, tick: usize) -> f64 {
        self.unit * (tick as f64 * self.step).exp_m1()
    }
}

/// χ at each tick, up to the start or until it is a multiple of the `limit`.
pub fn sweep(
    formulas: &Formulas,
    flow: Flow,
    clock: Clock,
    series: Option<(&Modes, &Ground)>,
    limit: Option<&Ground>,
) -> Result<Vec<Profile>, Error> {
    let Operator { grid, .. } = flow.operator;
    let terminal = formulas.terminal_cost(&grid.points);
    let exponents: Vec<f64> =
        terminal.iter().zip(&grid.gauge).map(|(g, gauge)| formulas.problem.beta * g + gauge).collect();
    let mut profiles = vec![Profile::decaying(&exponents)?];
    for tick in 1..clock.ticks {
        let (mut profile, mut remaining) = (profiles[tick - 1].clone(), clock.time(tick) - clock.time(tick - 1));
        if let Some((modes, ground)) = series.filter(|(_, ground)| remaining > ground.mending)
            && let Some(later) = leap(modes, &profile, remaining - ground.mending)
        {
            (profile, remaining) = (later, ground.mending);
        }
        profiles.push(flow.advance(profile, remaining)?);
        let is_reached = |ground: &Ground| grid.mismatch(&ground.values, profiles[tick].values.iter().copied()) < 1e-9;
        if profiles.len() >= Clock::ORDER && limit.is_some_and(is_reached) {
            break;
        }
    }
    Ok(profiles)
}

/// The profile after `time` by the eigenfunction series, if that has converged.
fn leap(modes: &Modes, profile: &Profile, time: f64) -> Option<Profile> {
    let mut shares = modes.project(&profile.values);
    let is_spanned = modes.combine(&shares).iter().zip(&profile.values).all(|(sum, value)| (sum - value).abs() < 1e-10);
    shares.iter_mut().zip(&modes.levels).for_each(|(share, level)| *share *= ((modes.levels[0] - level) * time).exp());
    Profile::new(modes.combine(&shares), profile.log_scale - modes.levels[0] * time).ok().filter(|_| is_spanned)
}
