//! Where each stage's paths begin, and how long they are.

use super::batch::Batch;
use super::schedule::Course;
use super::shape;
use super::trail::plus;
use crate::diagnostic::Error;
use crate::solve::neural::ground::Ground;
use crate::solve::neural::horizon::{Details, Horizon};
use crate::solve::neural::network::{Clock, LANES, Network, Points};
use crate::solve::neural::paths::{Crowd, Pool, Role};
use crate::solve::neural::refine::Survey;
use crate::solve::neural::training::{Size, Training, batch_size};

/// The ground state's paths are not lengthened beyond this many steps.
const MOST_SETTLING_STEPS: usize = 1000;

/// Runs the crowds under `network`, and sends new ones of the given roles on from where they end.
fn after(training: &mut Training, mut crowds: Vec<Crowd>, network: &Network, lead: f64, roles: &[Role]) -> Vec<Crowd> {
    training.advance(&mut crowds, network, lead, None);
    crowds.into_iter().zip(roles).map(|(crowd, &role)| Crowd::new(role, crowd.state, training.stream())).collect()
}

impl Course for Ground {
    fn launch(&mut self, training: &mut Training, network: &Network, roles: &[Role]) -> Batch {
        let crowd = |(index, &role): (usize, &Role)| match self.settled.len() {
            count if count > 0 && role == Role::Measured => {
                Crowd::new(role, self.settled[index % count].clone(), training.stream())
            }
            _ => training.starting(role),
        };
        let crowds = roles.iter().enumerate().map(crowd).collect();
        let crowds = after(training, crowds, network, 0.5 * self.duration, roles);
        self.settled =
            crowds.iter().filter(|crowd| crowd.role == Role::Measured).map(|crowd| crowd.state.clone()).collect();
        Batch { crowds, duration: self.duration }
    }

    fn is_conclusive(&self, survey: &Survey<()>) -> bool {
        self.mixed() || survey.steps >= MOST_SETTLING_STEPS
    }

    fn lengthen(&mut self, _: &mut Training, network: &Network, survey: &Survey<()>) -> Result<Option<Network>, Error> {
        let short = !self.is_conclusive(survey);
        self.duration *= if short { 2.0 } else { 1.0 };
        Ok(short.then(|| network.clone()))
    }
}

pub fn window(network: &Network) -> f64 {
    let Clock::Window { length, .. } = network.design.clock else { unreachable!("a correction is timed") };
    length
}

impl Course for Horizon<'_> {
    fn launch(&mut self, training: &mut Training, network: &Network, roles: &[Role]) -> Batch {
        let (mut crowds, duration) = (roles.iter().map(|&role| training.starting(role)).collect(), window(network));
        if let Some((ground, settling)) = self.ground.filter(|_| duration < self.horizon) {
            crowds = after(training, crowds, &ground.network, settling.min(self.horizon - duration), roles);
        }
        Batch { crowds, duration }
    }

    fn lengthen(
        &mut self,
        training: &mut Training,
        network: &Network,
        survey: &Survey<Details>,
    ) -> Result<Option<Network>, Error> {
        let Some(length) = self.longer(survey, training.dynamics.beta) else { return Ok(None) };
        let mut pool = visited(self, training, network, length);
        let stretched = network.with_design(network.design.with_clock(network.design.clock.stretched(length)))?;
        Ok(Some(faded(self, training, network, window(network), &stretched, &mut pool)))
    }
}

/// The points of paths under `network` in a window of this length.
pub fn visited(stage: &mut Horizon, training: &mut Training, network: &Network, length: f64) -> Pool {
    stage.paths(training, network, length, Size::new(3 * batch_size(network.design.size()), 4), &Pool::default()).pool
}

/// `new` with the control of `old` while the time left is below `kept`, which then fades into the long-run control.
pub fn faded(
    stage: &Horizon,
    training: &mut Training,
    old: &Network,
    kept: f64,
    new: &Network,
    pool: &mut Pool,
) -> Network {
    let Some((ground, _)) = stage.ground else { return new.clone() };
    let fading = (window(new) - kept).min(kept + 4.0 * training.dynamics.time_scale(true));
    shape::copying(training, new, pool, |points: &Points| {
        let (far, near) = (ground.network.at(points), old.at(points));
        let share = points.left.map(|left| (-3.0 * (left - kept).max(0.0) / fading).exp());
        plus(far.gradient(), &share, &plus(near.gradient(), &[-1.0; LANES], far.gradient()))
    })
}
