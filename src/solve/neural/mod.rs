//! A learned value function: the ground state, and a correction near the horizon.
//!
//! Both are fitted to the residual of their equation on paths that they control, and the same paths measure how far
//! the control is from the best. The problem must be whitened.

mod assemble;
mod fit;
mod ground;
mod growth;
mod horizon;
mod iterate;
mod levels;
mod mixing;
mod network;
#[doc(hidden)]
pub mod paper;
mod paths;
mod refine;
mod resume;
mod scouting;
mod stages;
mod structure;
mod training;
mod warm;

use super::{Correction, Method, Monitor, Options, Outcome, Spectrum, Summary};
use crate::check::Regime;
use crate::diagnostic::Error;
use crate::model::Problem;
use crate::numeric::Estimate;
use crate::policy::Policy;
use crate::symbolic::Node;
use paths::Dynamics;
use resume::{Resume, Saved};
use stages::Stages;
use training::Training;

/// The share of a time limit that the ground state may take when a correction follows.
const GROUND_SHARE: f64 = 0.4;
const UNSETTLED: &str = "The process is far from settled by T, so its ground state was not found. Remove T to seek it.";

pub fn solve(problem: &Problem, regime: Regime, options: &Options, monitor: &Monitor) -> Result<Outcome, Error> {
    solve_above(problem, regime, None, options, monitor)
}

/// As [`solve`], with only the correction learned if the ground state's value is `known` as a formula.
pub fn solve_above(
    problem: &Problem,
    regime: Regime,
    known: Option<Node>,
    options: &Options,
    monitor: &Monitor,
) -> Result<Outcome, Error> {
    refuse_unusable(problem, regime, options)?;
    let dynamics = Dynamics::new(problem)?;
    let mut training = Training::new(&dynamics, options.seed, monitor);
    training.scout(problem)?;
    let stages = Stages { problem, options, resume: Resume::read(options.warm_start.as_deref()) };
    let correction = problem.horizon.map(|_| options.correction.unwrap_or_default());
    let uncorrected = correction.is_none_or(|correction| correction == Correction::None);
    let (mut summary, mut resume) =
        (Summary { method: Method::Neural, correction, ..Summary::default() }, Resume::default());
    let mut ground = None;
    let mut found = None;
    if problem.horizon.is_none() || (regime.ground_state && options.t_cut != Some(0.0)) {
        training.monitor = monitor.part(if uncorrected { 0.9 } else { GROUND_SHARE });
        found = stages.ground(&mut training, known, !uncorrected && regime.hybrid)?;
        training.monitor = monitor.clone();
        if found.is_none() && (uncorrected || options.t_cut.is_some()) {
            return Err(lost_paths());
        }
        summary.notes.extend(found.is_none().then(|| UNSETTLED.into()));
    }
    if let Some((stage, state)) = found {
        let lambda0 = state.rate().scaled(problem.eigenvalue(1.0));
        if regime.symmetric && known.is_none() {
            training.report("spectral gap", None);
            let slowest = levels::slowest(problem, &mut training, &stage, &state, 1)?;
            summary.lambda1 = slowest.first().map(|mode| lambda0 + mode.rate.scaled(problem.gap(1.0)));
        }
        (summary.lambda0, summary.loss) = (Some(lambda0), Some(options.loss.unwrap_or_default()));
        (resume.ground, resume.settling) = (Some(Saved::new(&state.network, state.level)), stage.duration);
        ground = Some((state, stage.settling()));
    }
    let mut policy = Policy { finite: None, long_run: ground.as_ref().map(|(state, _)| assemble::long_run(state)) };
    let mut error = Estimate::default();
    if let Some(horizon) = problem.horizon {
        let below =
            ground.as_ref().filter(|_| regime.hybrid || uncorrected).map(|(state, settling)| (state, *settling));
        let corrected = stages.correction(&mut training, horizon, below)?;
        let survey = &corrected.survey;
        policy.finite = Some(assemble::finite(&corrected, below.map(|(state, _)| state), horizon));
        (summary.cost, summary.t_cut) = (Some(survey.details.cost), Some(horizon - survey.details.window));
        (error, summary.excess_cost) = (survey.error, survey.measure.excess);
        summary.error_over_time = survey.details.error_over_time.clone();
        resume.correction = (!uncorrected).then(|| Saved::new(&corrected.network, corrected.level));
    } else if let Some((state, _)) = &ground {
        (error, summary.excess_cost) = (state.survey.error, state.survey.measure.excess);
    }
    if !summary.excess_cost.estimate.is_finite() {
        return Err(lost_paths());
    }
    (summary.relative_error, summary.converged) = (error.estimate, error.estimate + error.error <= options.tol);
    summary.history = training.history;
    Ok(Outcome { policy, summary, resume: resume.bytes() })
}

fn lost_paths() -> Error {
    Error::unsolvable("no path could be followed to its end: under the controls tried, they escape or meet a point where the formulas are not finite")
        .with_help("check that the drift and the costs are finite around `start`, and that the horizon is not millions of times the drift's fastest time")
}

fn refuse_unusable(problem: &Problem, regime: Regime, options: &Options) -> Result<(), Error> {
    let uncorrected = options.correction == Some(Correction::None);
    match (options.t_cut, problem.horizon) {
        (Some(_), None) => Err(Error::usage("--t-cut needs a horizon, and the problem has no T")),
        (Some(cut), Some(horizon)) if cut > horizon => {
            Err(Error::usage(format!("--t-cut {cut} lies past the horizon, T = {horizon}")))
        }
        (Some(cut), Some(horizon)) if uncorrected && cut < horizon => {
            Err(Error::usage("--correction none leaves no time for --t-cut to cut off"))
        }
        (Some(cut), Some(_)) if cut > 0.0 && !(regime.ground_state && regime.hybrid) => {
            Err(Error::unsolvable("this problem's control does not tend to a long-run one, so --t-cut must be 0"))
        }
        (_, Some(_)) if uncorrected && !regime.ground_state => {
            Err(Error::unsolvable("--correction none needs a ground state, and this problem has none"))
        }
        _ => Ok(()),
    }
}

/// The lowest `count` levels of an endless problem whose drift is a gradient.
pub fn spectrum(problem: &Problem, count: usize, options: &Options, monitor: &Monitor) -> Result<Spectrum, Error> {
    let dynamics = Dynamics::new(problem)?;
    let mut training = Training::new(&dynamics, options.seed, &monitor.part(0.7));
    training.scout(problem)?;
    let ground = Stages { problem, options, resume: Resume::default() }.ground(&mut training, None, false)?;
    let ground = ground.filter(|(stage, state)| state.rate().estimate.is_finite() && !stage.settled.is_empty());
    let ground = ground.ok_or_else(lost_paths)?;
    training.monitor = monitor.clone();
    levels::spectrum(problem, &mut training, &ground, count, options.tol)
}
