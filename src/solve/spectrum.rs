//! The lowest levels and their eigenfunctions, by the best method for each independent block.

use rayon::prelude::*;

use super::blocks::{Block, Split};
use super::exact::Regulator;
use super::levels::{self, Ladder};
use super::{Method, Monitor, Options, Spectrum, choice, combine, grid, neural};
use crate::check::{Checks, Regime, Verdict, check};
use crate::diagnostic::Error;
use crate::model::Problem;
use crate::numeric::Batch;
use crate::symbolic::Node;

const MOST_LEVELS: usize = 10_000;
/// Learned levels do not get below this relative error, so they are not tried where the grid has.
const BEYOND_TRAINING: f64 = 1e-4;

/// The `count` lowest eigenvalues of `L = −Δ + 2β∇E·∇ + 2β²f`, each as often as its multiplicity, with their
/// eigenfunctions. The horizon and g play no part. A drift that is no gradient is an error.
///
/// ```
/// let problem = socc::parse("state x[3] \n f = sum(x^2) / 2", &[])?;
/// let found = socc::spectrum(&problem, 5, &socc::Options::default(), &socc::Monitor::new())?;
/// let levels: Vec<f64> = found.eigenvalues.iter().map(|level| level.estimate.round()).collect();
/// assert_eq!(levels, [3.0, 5.0, 5.0, 5.0, 7.0]);
/// # Ok::<(), socc::Error>(())
/// ```
pub fn spectrum(problem: &Problem, count: usize, options: &Options, monitor: &Monitor) -> Result<Spectrum, Error> {
    if !(1..=MOST_LEVELS).contains(&count) {
        return Err(Error::usage(format!("the number of levels must be from 1 to {MOST_LEVELS}, not {count}")));
    }
    let checks = check(&Problem { horizon: None, terminal_cost: Node::ZERO, ..problem.clone() });
    refuse_without_levels(&checks, count)?;
    let white = checks.problem.whitened();
    let mut found = match options.method {
        Method::Neural => Spectrum { why: choice::ASKED.into(), ..neural::spectrum(&white, count, options, monitor)? },
        _ => by_blocks(&white, checks.regime, count, options, monitor)?,
    };
    let (dim, inner) = (problem.dim(), found.eigenfunctions);
    let whitening = problem.sigma.as_ref().map(|sigma| sigma.inverse.dense());
    found.eigenfunctions = Box::new(move |points| {
        if points.width() != dim {
            return Err(Error::file(format!("the points have {} coordinates, and the problem {dim}", points.width())));
        }
        let Some(inverse) = &whitening else { return inner(points) };
        let mut white = Batch::zeros(dim, points.len());
        white.matrix_mut().copy_from(points.matrix() * inverse.transpose());
        // They are normalised over x, whose volume is det σ times that of y.
        let (mut values, factor) = (inner(&white)?, inverse.determinant().abs().sqrt());
        values.data_mut().iter_mut().for_each(|value| *value *= factor);
        Ok(values)
    });
    Ok(found)
}

fn refuse_without_levels(checks: &Checks, count: usize) -> Result<(), Error> {
    let sources = &checks.problem.origin.sources;
    let finding = |key: &str| {
        let mut all = checks.assumptions.iter().flat_map(|assumption| assumption.parts.iter().chain([assumption]));
        all.find(|assumption| assumption.key == key).map(|assumption| &assumption.finding)
    };
    if let Some(gradient) = finding("gradient_drift").filter(|_| !checks.regime.symmetric) {
        let error = gradient.to_error("no E is known for this drift, so its levels may be complex: ", sources);
        return Err(error.with_help("`socc solve` still finds λ₀"));
    }
    match finding("growing").filter(|growing| growing.verdict == Verdict::Violated) {
        Some(growing) if count > 1 || checks.refusal.is_some() => {
            Err(growing.to_error("the spectrum is not a list of levels, as the potential does not confine: ", sources))
        }
        _ => checks.refusal.clone().map_or(Ok(()), Err),
    }
}

fn by_blocks(
    problem: &Problem,
    regime: Regime,
    count: usize,
    options: &Options,
    monitor: &Monitor,
) -> Result<Spectrum, Error> {
    let mut split = Split::of(problem);
    let is_whole = split.copies() == 1;
    let solve = |block: &mut Block| {
        let regime = if is_whole { regime } else { block.own_regime(regime)? };
        of_block(block, regime, count, options, monitor)
    };
    let parts: Vec<_> = split.blocks.par_iter_mut().map(solve).collect();
    let mut parts: Vec<Spectrum> = parts.into_iter().collect::<Result<_, _>>()?;
    Ok(if is_whole { parts.remove(0) } else { join(problem, split, parts, count) })
}

fn of_block(
    block: &Block,
    regime: Regime,
    count: usize,
    options: &Options,
    monitor: &Monitor,
) -> Result<Spectrum, Error> {
    let (problem, method, mut obstacles) = (&block.problem, options.method, Vec::new());
    if method != Method::Grid {
        let found = Regulator::recognise(problem).map(|regulator| regulator.spectrum(problem, count));
        match found.and_then(|found| found.ok_or("the potential is flat or falls in some direction")) {
            Ok(found) => return Ok(found),
            Err(obstacle) => obstacles.push(obstacle.to_owned()),
        }
    }
    let mut rough = None;
    if method != Method::Exact {
        let by_grid = |()| choice::declinable(grid::spectrum(problem, regime, count, monitor));
        match grid::suits(problem, regime).map_or_else(|obstacle| Ok(Err(obstacle)), by_grid)? {
            Ok(found) if found.converged || method == Method::Grid || monitor.should_stop() => return Ok(found),
            Ok(found) => {
                obstacles.push("the grid did not converge".into());
                rough = Some(found);
            }
            Err(obstacle) => obstacles.push(obstacle),
        }
    }
    if method != Method::Auto {
        return Err(choice::refusal(method, block, &obstacles));
    }
    let doubt = |found: &Spectrum| {
        let errors = found.eigenvalues.iter().map(|level| level.error / level.estimate.abs().max(1.0));
        errors.fold(if found.eigenvalues.len() < count { f64::INFINITY } else { 0.0 }, f64::max)
    };
    let learn = || Ok(Spectrum { why: obstacles.join("; "), ..neural::spectrum(problem, count, options, monitor)? });
    match rough {
        Some(rough) if doubt(&rough) < BEYOND_TRAINING => Ok(rough),
        Some(rough) => Ok(learn().ok().filter(|learned| doubt(learned) < doubt(&rough)).unwrap_or(rough)),
        None => learn(),
    }
}

/// Levels of independent blocks add, and their eigenfunctions multiply.
fn join(problem: &Problem, split: Split, parts: Vec<Spectrum>, count: usize) -> Spectrum {
    let ladder = |Spectrum { eigenvalues, .. }: &Spectrum| -> Ladder {
        eigenvalues[1..].iter().map(|&level| combine::rise(eigenvalues[0], level)).collect()
    };
    let ladders: Vec<Ladder> = parts.iter().map(ladder).collect();
    let kinds = split.blocks.iter().enumerate();
    let copies: Vec<(usize, Vec<usize>)> =
        kinds.flat_map(|(kind, block)| block.copies.iter().map(move |copy| (kind, copy.clone()))).collect();
    // A block that gave fewer levels than were asked of it leaves the higher sums in doubt.
    let known = parts.iter().map(|part| part.eigenvalues.len()).fold(count, usize::min);
    let levels = levels::lowest(copies.iter().map(|(kind, _)| &ladders[*kind]), known);
    let constant = combine::rounded(problem.eigenvalue(split.running_cost));
    let ground = copies.iter().fold(constant, |sum, (kind, _)| sum + parts[*kind].eigenvalues[0]);
    let (factor, eigenvalues) = ((problem.beta * split.energy).exp(), levels.iter().map(|level| ground + level.height));
    Spectrum {
        method: parts.iter().map(|part| part.method).max().unwrap_or_default(),
        why: combine::why(&split, parts.iter().map(|part| (part.method, part.why.as_str()))),
        converged: parts.iter().all(|part| part.converged),
        eigenvalues: eigenvalues.collect(),
        eigenfunctions: Box::new(move |points| {
            let mut products = Batch::from_fn(levels.len(), points.len(), |_, _| factor);
            for (copy, (kind, coordinates)) in copies.iter().enumerate() {
                let own = Batch::from_fn(coordinates.len(), points.len(), |i, p| points.coordinate(coordinates[i])[p]);
                let values = (parts[*kind].eigenfunctions)(&own)?;
                for (index, level) in levels.iter().enumerate() {
                    let step = level.raised.iter().find(|(part, _)| *part == copy).map_or(0, |(_, step)| *step);
                    let pairs = products.coordinate_mut(index).iter_mut().zip(values.coordinate(step));
                    pairs.for_each(|(product, value)| *product *= value);
                }
            }
            Ok(products)
        }),
    }
}
