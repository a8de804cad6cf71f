//! The losses that the paper compares, on the same network and the same paths as the default ones.
//!
//! Training starts from no control, or from the terminal cost faded into the ground state, and only the named loss
//! moves it from there.

mod adam;
mod adjoint;
pub mod audit;
mod batch;
mod courses;
mod eigen;
mod gauss_newton;
mod log_variance;
mod objective;
mod schedule;
mod shape;
mod socm;
mod trail;

use super::ground::{Ground, GroundState};
use super::horizon::Horizon;
use super::network::{Clock, Network};
use super::paths::Pool;
use super::refine::{Goal, Stage, Trained};
use super::resume::resumed;
use super::stages::{Corrected, Stages};
use super::training::{Size, Training, batch_size};
use crate::diagnostic::Error;
use crate::model::Problem;
use crate::solve::{Correction, Loss, Optimizer, Options};
use adjoint::{AdjointMatching, Fbsde, RelativeEntropy, Slopes};
use objective::Objective;
use schedule::Trainer;

pub(super) fn trains_ground(options: &Options) -> bool {
    options.loss.unwrap_or_default() != Loss::Relative || options.optimizer == Some(Optimizer::Adam)
}

pub(super) fn trains_correction(options: &Options) -> bool {
    options.correction.unwrap_or_default() != Correction::Residual || options.optimizer == Some(Optimizer::Adam)
}

fn trainer(problem: &Problem, options: &Options, objective: Box<dyn Objective>, goal: Option<Goal>) -> Trainer {
    let descent: Box<dyn schedule::Descent> = match options.optimizer.unwrap_or_default() {
        Optimizer::GaussNewton => Box::new(gauss_newton::GaussNewton::new(problem.beta, goal.is_none())),
        Optimizer::Adam => Box::new(adam::Adam::default()),
    };
    Trainer { objective, descent, goal }
}

/// `rate` is roughly the largest cost rate that training will meet.
fn ground_objective(loss: Loss, rate: f64) -> Box<dyn Objective> {
    match loss {
        Loss::Relative => Box::new(eigen::Relative),
        Loss::Ritz => Box::new(eigen::Ritz),
        Loss::Variational => Box::new(eigen::Variational { penalty: 2.0 * rate }),
        Loss::Pinn => Box::new(eigen::Pinn),
    }
}

/// `times` are the paths' duration and the problem's fastest time.
fn path_objective(problem: &Problem, correction: Correction, times: (f64, f64)) -> Result<Box<dyn Objective>, Error> {
    Ok(match correction {
        Correction::Residual | Correction::None => Box::new(eigen::Relative),
        Correction::LogVariance => Box::new(log_variance::LogVariance),
        Correction::RelativeEntropy => Box::new(RelativeEntropy(Slopes::new(problem)?)),
        Correction::AdjointMatching => Box::new(AdjointMatching(Slopes::new(problem)?)),
        Correction::Fbsde => Box::new(Fbsde(Slopes::new(problem)?)),
        Correction::Socm => Box::new(socm::Socm::new(Slopes::new(problem)?, problem.dim(), times.0, times.1)),
    })
}

pub(super) fn ground(
    stages: &Stages,
    training: &mut Training,
    mut stage: Ground,
    blank: &Network,
    goal: Goal,
) -> Result<(Ground, GroundState), Error> {
    let Stages { problem, options, resume } = stages;
    let loss = options.loss.unwrap_or_default();
    if loss != Loss::Relative && problem.energy.is_none() {
        return Err(Error::unsolvable(format!("--loss {loss} needs a drift that is a gradient"))
            .with_help("--loss relative needs none"));
    }
    let mut free = stage.survey(training, blank, Size::new(batch_size(0), 4), &Pool::default());
    let rate = free.measure.correction.estimate.abs().max(problem.cost_rate(1.0));
    let (network, level) = match resumed(resume.ground.as_ref(), blank, 0.0)? {
        Some(resumed) => {
            stage.duration = stage.duration.max(resume.settling);
            resumed
        }
        None => {
            // A residual also vanishes for controls that drive the process away, so the paper begins with Ritz.
            let first = if matches!(loss, Loss::Relative | Loss::Pinn) { Loss::Ritz } else { loss };
            let (whole, plain) = (training.monitor.clone(), shape::plain(training, blank, &mut free.pool)?);
            training.monitor = whole.part(0.6);
            // Units come once the paths have settled: nothing holds them where the paths have not yet been.
            let Trained { network, level, mut survey } =
                trainer(problem, options, ground_objective(first, rate), None).train(training, &mut stage, plain, 0)?;
            training.monitor = whole;
            (shape::planted(training, &network, level, Clock::Still, &mut survey.pool)?, level)
        }
    };
    let trained = trainer(problem, options, ground_objective(loss, rate), Some(goal))
        .train(training, &mut stage, network, level)?;
    Ok((stage, trained))
}

pub(super) fn correction(
    stages: &Stages,
    training: &mut Training,
    mut stage: Horizon,
    blank: &Network,
    goal: Goal,
) -> Result<Corrected, Error> {
    let (Stages { problem, options, resume }, stage) = (stages, &mut stage);
    let resumed = resumed(resume.correction.as_ref(), blank, stage.longest())?;
    let fixed = (stage.window.is_some() || stage.ground.is_none()).then(|| stage.longest());
    let (network, level) =
        match resumed.filter(|(network, _)| fixed.is_none_or(|fixed| fixed == courses::window(network))) {
            Some(resumed) => resumed,
            None => {
                let length = fixed.unwrap_or((2.0 * courses::window(blank)).min(stage.longest()));
                // A step is seldom longer than ten of the problem's fastest times.
                schedule::refuse_long_paths(0.1 * length / training.dynamics.time_scale(false), problem.dim())?;
                let mut pool = courses::visited(stage, training, blank, length);
                let clock = blank.design.clock.finer().finer().stretched(length);
                let planted = shape::planted(training, blank, 0, clock, &mut pool)?;
                (courses::faded(stage, training, blank, 0.0, &planted, &mut pool), 0)
            }
        };
    let times = (courses::window(&network), training.dynamics.time_scale(true));
    let objective = path_objective(problem, options.correction.unwrap_or_default(), times)?;
    trainer(problem, options, objective, Some(goal)).train(training, stage, network, level)
}
