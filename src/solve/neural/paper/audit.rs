//! What the tests need to hold each loss to its definition. It is no part of the library's interface.

pub use super::adjoint::{AdjointMatching, Fbsde, RelativeEntropy, Slopes};
pub use super::eigen::{Pinn, Relative, Ritz, Variational};
pub use super::log_variance::LogVariance;
pub use super::objective::{Gradient, Objective};
pub use super::socm::Socm;
pub use super::trail::{Trail, plus};
pub use crate::solve::neural::network::{LANES, Network, Points, Row, dot_rows, row};
pub use crate::solve::neural::paths::{Dynamics, Step};

use crate::diagnostic::Error;
use crate::model::Problem;
use crate::solve::Monitor;
use crate::solve::neural::paths::{Pool, Role};
use crate::solve::neural::training::{Size, Training};
use crate::solve::neural::{ground, horizon};

/// A network with units whose value is the terminal cost at all times: a correction if there is a horizon.
pub fn network(problem: &Problem, dynamics: &Dynamics) -> Result<Network, Error> {
    let blank = match problem.horizon {
        Some(length) => horizon::blank(problem, None, length)?,
        None => ground::blank(problem, problem.terminal_cost)?,
    };
    let mut training = Training::new(dynamics, 0, &Monitor::new());
    let mut crowds = [training.starting(Role::Measured)];
    training.advance(&mut crowds, &blank, problem.horizon.unwrap_or(1.0), Some(Size::new(4096, 1)));
    let mut pool = Pool::new(&crowds, &mut training.stream());
    super::shape::planted(&mut training, &blank, 0, blank.design.clock.finer(), &mut pool)
}

/// Paths from the start, with steps `fineness` times the usual ones.
pub fn trail<'a>(
    dynamics: &'a Dynamics,
    network: &'a Network,
    duration: f64,
    fineness: f64,
    seed: u64,
) -> Option<Trail<'a>> {
    let mut training = Training::new(dynamics, seed, &Monitor::new());
    training.fineness = fineness;
    let crowd = training.starting(Role::Measured);
    Trail::follow(&training, crowd, network, duration, false)
}
