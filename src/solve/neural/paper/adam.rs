//! dfdx's Adam, as the paper trains: many short steps on small batches.

use dfdx::prelude::{AdamConfig, Cpu, Storage, ZerosTensor};

use super::batch::Reading;
use super::schedule::{Descent, Wants};
use crate::solve::neural::network::Network;

const FIRST_RATE: f64 = 0.02;

#[derive(Default)]
pub struct Adam {
    slowdowns: i32,
    steps: i32,
    moments: Option<[Buffer; 2]>,
}

type Buffer = <Cpu as Storage<f64>>::Vec;

impl Descent for Adam {
    fn wants(&self, _: &Network) -> Wants {
        Wants { crowds: 2, probes: 0, steps: 60 }
    }

    fn step(&mut self, network: &Network, readings: &[Reading]) -> Network {
        let width = network.design.size();
        let device = Cpu::default();
        let zeros = || -> Buffer { device.try_alloc_len(width).expect("a few weights fit in memory") };
        if self.moments.take_if(|[first, _]| first.len() != width).is_some() {
            self.steps = 0;
        }
        self.steps += 1;
        let mean =
            |weight| readings.iter().map(|reading| reading.gradient[weight]).sum::<f64>() / readings.len() as f64;
        // The first steps have the same length for every weight, whatever it does to the control, so they are short.
        let lr = FIRST_RATE * 0.6_f64.powi(self.slowdowns) * (f64::from(self.steps) / 20.0).min(1.0);
        let config = AdamConfig { lr, betas: [0.9, 0.99], ..AdamConfig::default() };
        let (mut step, [first, second]) =
            (device.zeros_like(&(width,)), self.moments.get_or_insert_with(|| [zeros(), zeros()]));
        let mut gradient = zeros();
        gradient.iter_mut().enumerate().for_each(|(weight, slope)| *slope = mean(weight));
        match config.try_update::<_, f64, _>(self.steps, &mut step, first, second, &gradient) {
            Ok(()) => network.stepped(&step.as_vec()),
            Err(_) => network.clone(),
        }
    }

    fn slow_down(&mut self) {
        self.slowdowns += 1;
    }
}
