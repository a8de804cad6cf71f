//! χ from the horizon backwards: by the flow, and by the eigenfunction series once that has converged.

use super::clock::Clock;
use super::formulas::{Formulas, least};
use super::scheme::{Flow, Grid, Ground, Modes, Operator, Profile};
use crate::diagnostic::Error;

/// The strides in an interval from which it pays to try to skip them.
const WORTH_EXTRAPOLATING: f64 = 40.0;
/// Below this depth, log χ at the horizon may rise by this much a step.
const RARE: f64 = 8.0;
const STEEPEST_RISE: f64 = 1.0;

/// χ at each tick, up to the start or until it is a multiple of the `limit`.
pub fn sweep(
    formulas: &Formulas,
    flow: Flow,
    clock: &Clock,
    series: Option<(&Modes, &Ground)>,
    limit: Option<&Ground>,
) -> Result<Vec<Profile>, Error> {
    let Operator { grid, .. } = flow.operator;
    let terminal = formulas.terminal_cost(&grid.points);
    let exponents: Vec<f64> =
        terminal.iter().zip(&grid.gauge).map(|(g, gauge)| formulas.problem.beta * g + gauge).collect();
    let mut profiles = vec![Profile::decaying(&tamed(grid, exponents))?];
    let mut stride = flow.stride();
    for tick in 1..clock.ticks() {
        let (mut profile, mut remaining) = (profiles[tick - 1].clone(), clock.time(tick) - clock.time(tick - 1));
        if let Some((modes, ground)) = series.filter(|(_, ground)| remaining > ground.mending)
            && let Some(later) = leap(modes, &profile, remaining - ground.mending)
        {
            (profile, remaining) = (later, ground.mending);
        } else if remaining > WORTH_EXTRAPOLATING * stride {
            match flow.extrapolate(&profile, remaining - stride, stride)? {
                Some(later) => (profile, remaining) = (later, stride),
                None => stride *= 1.5,
            }
        }
        profiles.push(flow.advance(profile, remaining)?);
        let is_reached = |ground: &Ground| grid.mismatch(&ground.values, profiles[tick].values.iter().copied()) < 1e-9;
        if profiles.len() >= Clock::FEWEST && limit.is_some_and(is_reached) {
            break;
        }
    }
    Ok(profiles)
}

/// Under a repelling drift χ can rise outwards too steeply for the grid, and errors from there would swamp the rest.
/// This holds back that rise where paths rarely end. Finer grids hold back less.
fn tamed(grid: &Grid, exponents: Vec<f64>) -> Vec<f64> {
    let (lattice, depth) = (&grid.lattice, grid.spread(grid.depth.iter().copied(), f64::INFINITY));
    let mut exponents = grid.spread(exponents, f64::NAN);
    let mut rare: Vec<usize> = grid.nodes.iter().copied().filter(|&node| depth[node] > RARE).collect();
    rare.sort_by(|&a, &b| depth[a].total_cmp(&depth[b]));
    for node in rare {
        let around = lattice.directions().filter_map(|(axis, way)| lattice.shifted(node, axis, way));
        let lowest =
            least(around.filter(|&next| depth[next] < depth[node]).map(|next| exponents[next])) - STEEPEST_RISE;
        if lowest.is_finite() && exponents[node] < lowest {
            exponents[node] = lowest;
        }
    }
    grid.nodes.iter().map(|&node| exponents[node]).collect()
}

/// The profile after `time` by the eigenfunction series, if that has converged.
fn leap(modes: &Modes, profile: &Profile, time: f64) -> Option<Profile> {
    let mut shares = modes.project(&profile.values);
    let is_spanned = modes.combine(&shares).iter().zip(&profile.values).all(|(sum, value)| (sum - value).abs() < 1e-10);
    shares.iter_mut().zip(&modes.levels).for_each(|(share, level)| *share *= ((modes.levels[0] - level) * time).exp());
    Profile::new(modes.combine(&shares), profile.log_scale - modes.levels[0] * time).ok().filter(|_| is_spanned)
}
