//! Finds where optimal paths go, by solving the problem roughly for a random walk on a coarse lattice.
//!
//! Every weight of the walk is positive, so even densities of 1e-100 come out with the right order of magnitude,
//! however poorly the lattice resolves them. Its tails are fatter than the diffusion's, which errs on the safe side.

use super::{Depth, frame};
use crate::diagnostic::Error;
use crate::numeric::Batch;
use crate::numeric::simd::vectorized;
use crate::solve::grid::effort::{Effort, beyond_grids};
use crate::solve::grid::formulas::{Formulas, least, peak};
use crate::solve::grid::lattice::{Lattice, Padded, Span};

/// The intervals between the moments at which the density is looked at.
const MOMENTS: usize = 48;
/// Densities are kept between these, so that the product of two is in range.
const LARGEST: f64 = 1e140;
const SMALLEST: f64 = 1e-150;

/// One end of a journey.
#[derive(Clone, Copy, PartialEq)]
pub enum End<'a> {
    /// The problem's start, or its terminal cost at the horizon.
    Given,
    At(&'a [f64]),
    /// So far off in time that only the settled density is seen.
    Distant,
}

pub type Journey<'a> = [End<'a>; 2];

/// The density of the paths at a few moments.
pub struct Visits {
    pub lattice: Lattice,
    /// Each with its share of the way to the horizon.
    pub densities: Vec<(f64, Vec<f64>)>,
    /// Whether the middle of the journey was left out.
    pub is_abridged: bool,
}

impl Visits {
    /// The sum of the densities.
    pub fn overall(&self) -> Vec<f64> {
        (0..self.lattice.size()).map(|node| self.densities.iter().map(|(_, density)| density[node]).sum()).collect()
    }

    /// Where the last density is highest.
    pub fn summit(&self) -> Vec<f64> {
        let node = self.densities.last().and_then(|(_, density)| density.iter().position(|&density| density == 1.0));
        (0..self.lattice.dim()).map(|axis| self.lattice.coordinate(node.unwrap_or(0), axis)).collect()
    }
}

/// Paths may cross a barrier to something that a box round them does not show, so a wider one is tried too.
/// That includes the `known` places.
pub fn follow(
    formulas: &Formulas,
    journey: Journey,
    known: &[Span],
    effort: &Effort,
) -> Result<(Depth, Visits), Error> {
    let len = [128, 64, 32][formulas.problem.dim() - 1];
    let survey = |lattice: &Lattice| survey(formulas, lattice, journey, effort);
    let joined = |mut spans: Vec<Span>| {
        spans.iter_mut().zip(known).for_each(|(span, known)| *span = span.join(*known));
        spans
    };
    let mut spans = frame(joined(formulas.first_box()), len * 5 / 8, survey)?.0.lattice.spans();
    let wider = joined(spans.iter().map(|span| span.widened(1.5, 1.5)).collect());
    if let Ok((depth, _)) = survey(&Lattice::filling(&wider, len))
        && depth.is_shallow_outside(&spans)
        && let Ok((depth, _)) = frame(wider, len, survey)
    {
        spans = depth.lattice.spans();
    }
    frame(spans, len, survey)
}

/// One step of the walk, or of its transpose: a weight for each slot, and for each offset from it.
struct Walk<'a> {
    layout: &'a Padded,
    weights: Vec<(isize, Vec<f64>)>,
}

impl Walk<'_> {
    fn advance(&self, values: &mut Vec<f64>, steps: usize) {
        let (first, mut next) = (self.layout.strides[0], vec![0.0; values.len()]);
        let len = values.len() - 2 * first;
        for step in 0..steps {
            if step % 16 == 0 {
                rescale(values);
            }
            self.layout.wrap(values);
            vectorized(
                #[inline(always)]
                || {
                    let out = &mut next[first..][..len];
                    out.fill(0.0);
                    for (offset, weights) in &self.weights {
                        let terms = weights[first..].iter().zip(&values[first.wrapping_add_signed(*offset)..]);
                        out.iter_mut().zip(terms).for_each(|(out, (weight, value))| *out += weight * value);
                    }
                },
            );
            std::mem::swap(values, &mut next);
        }
        rescale(values);
    }
}

fn rescale(values: &mut [f64]) {
    let factor = LARGEST / peak(values).max(SMALLEST);
    values.iter_mut().for_each(|value| *value = (*value * factor).max(SMALLEST));
}

/// The rate of jumps in each direction from each node, after Scharfetter and Gummel. None leads out of the box.
fn jump_rates(formulas: &Formulas, lattice: &Lattice, is_open: &[bool]) -> Vec<Vec<f64>> {
    let points = lattice.points();
    let (drift, gauge) = (formulas.drift(&points), formulas.gauge(&points));
    let rate = |node: usize, axis: usize, way: isize| {
        let next = lattice.shifted(node, axis, way).filter(|&next| is_open[node] && is_open[next])?;
        let (step, drift) = (lattice.lines[axis].step, drift.coordinate(axis));
        let climb = match formulas.is_symmetric() {
            true => 2.0 * (gauge[next] - gauge[node]),
            false => -formulas.problem.beta * (drift[node] + drift[next]) * step * way as f64,
        };
        climb.is_finite().then(|| if climb == 0.0 { 1.0 } else { climb / climb.exp_m1() } / (step * step))
    };
    let along = |(axis, way)| (0..lattice.size()).map(|node| rate(node, axis, way).unwrap_or(0.0)).collect();
    lattice.directions().map(along).collect()
}

fn survey(formulas: &Formulas, lattice: &Lattice, journey: Journey, effort: &Effort) -> Result<(Depth, Visits), Error> {
    let (points, size) = (lattice.points(), lattice.size());
    let (loss, layout) = (formulas.loss_rate(&points), Padded::new(lattice, 0..size, 1, 1));
    let is_open: Vec<bool> = loss.iter().map(|loss| loss.is_finite()).collect();
    let rates = jump_rates(formulas, lattice, &is_open);
    let leaving: Vec<f64> = (0..size).map(|node| rates.iter().map(|rates| rates[node]).sum()).collect();

    // The steps suffice to diffuse across the box. Where they are too few, the steepest slopes are descended more
    // slowly than they should be, and then the middle of the horizon is left out.
    let most_steps = 2.0 * lattice.lines[0].len.pow(2) as f64;
    let duration = formulas.duration().filter(|_| journey[1] == End::Given).unwrap_or(f64::INFINITY);
    let diffusing: f64 = lattice.lines.iter().map(|line| 2.0 / line.step.powi(2)).sum();
    let pace = (1.25 * peak(&leaving)).min(most_steps / duration).max(3.0 * diffusing);
    let steps = (pace * duration).ceil().clamp(MOMENTS as f64, most_steps);
    let tick = (1.0 / pace).min(duration / steps);
    effort.spend(2 * steps as usize * size * lattice.dim())?;

    let least_loss = least(loss.iter().copied());
    let blank = |offset: isize| (offset, vec![0.0; layout.size]);
    let offsets = lattice.directions().map(|(axis, way)| way * layout.strides[axis] as isize).chain([0]);
    let mut backward = Walk { layout: &layout, weights: offsets.clone().map(blank).collect() };
    let mut forward = Walk { layout: &layout, weights: offsets.map(|offset| blank(-offset)).collect() };
    for node in (0..size).filter(|&node| is_open[node]) {
        let survival = (-(tick * (loss[node] - least_loss)).min(5.0)).exp();
        let tick = tick.min(0.8 / leaving[node]);
        let jumps = lattice
            .directions()
            .zip(&rates)
            .map(|((axis, way), rates)| (lattice.shifted(node, axis, way), tick * rates[node]));
        for (kind, (target, chance)) in jumps.chain([(Some(node), 1.0 - tick * leaving[node])]).enumerate() {
            let Some(target) = target else { continue };
            backward.weights[kind].1[layout.slots[node]] = survival * chance;
            forward.weights[kind].1[layout.slots[target]] = survival * chance;
        }
    }

    let mut marks: Vec<usize> = (0..=MOMENTS).map(|moment| (steps * crowded(moment)).round() as usize).collect();
    marks.dedup();
    let mut payoff = vec![0.0; layout.size];
    let terminal = match journey[1] {
        End::Given => formulas.terminal_cost(&points),
        End::At(point) => {
            (0..size).map(|node| if node == lattice.nearest(point) { 0.0 } else { f64::INFINITY }).collect()
        }
        End::Distant => vec![0.0; size],
    };
    let least_terminal = least(terminal.iter().copied());
    for (&slot, cost) in layout.slots.iter().zip(terminal).filter(|(_, cost)| cost.is_finite()) {
        payoff[slot] = (formulas.problem.beta * (least_terminal - cost) + LARGEST.ln()).exp();
    }
    rescale(&mut payoff);
    let mut payoffs = vec![payoff.clone()];
    for pair in marks.windows(2).rev() {
        backward.advance(&mut payoff, pair[1] - pair[0]);
        payoffs.push(payoff.clone());
    }

    let mut mass = vec![0.0; layout.size];
    let (starts, shares) = match journey[0] {
        End::Given => formulas.start(30_000),
        End::At(point) => (Batch::from_points(point.len(), &[point]), vec![1.0]),
        End::Distant => (points, layout.slots.iter().map(|&slot| payoff[slot]).collect()),
    };
    for (start, share) in shares.iter().enumerate() {
        let slot = layout.slots[lattice.nearest(&starts.point(start))];
        mass[slot] += share / payoff[slot];
    }
    let (mut highest, mut densities, mut reached) = (vec![0.0; size], Vec::new(), 0);
    for (&mark, payoff) in marks.iter().zip(payoffs.iter().rev()) {
        if journey[1] == End::Distant && mark as f64 > 0.51 * steps {
            break;
        }
        forward.advance(&mut mass, mark - std::mem::replace(&mut reached, mark));
        if journey[0] == End::Distant && (mark as f64) < 0.49 * steps {
            continue;
        }
        // Mass at the floor is only the floor.
        let joint = |&slot: &usize| if mass[slot] > 1e3 * SMALLEST { mass[slot] * payoff[slot] } else { 0.0 };
        let mut density: Vec<f64> = layout.slots.iter().map(joint).collect();
        let top = peak(&density);
        density.iter_mut().for_each(|density| *density /= top);
        highest.iter_mut().zip(&density).for_each(|(highest, &density)| *highest = density.max(*highest));
        let (since, until) = (mark as f64 * tick / duration, (steps - mark as f64) * tick / duration);
        densities.push((if since <= until { since } else { 1.0 - until }, density));
    }
    if !highest.contains(&1.0) {
        return Err(beyond_grids("its formulas are not finite around the start"));
    }
    Ok((
        Depth::new(lattice, highest.iter().map(|density| -density.ln())),
        Visits { lattice: lattice.clone(), densities, is_abridged: steps * tick < 0.999 * duration },
    ))
}

/// From 0 to 1, closest together at both ends, where the density changes fastest.
fn crowded(moment: usize) -> f64 {
    let (since, until) = ((moment as f64).powf(2.5), ((MOMENTS - moment) as f64).powf(2.5));
    since / (since + until)
}
