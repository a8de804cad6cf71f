//! Places behind barriers, to which exploring paths are sent.

use crate::solve::neural::network::Row;

#[derive(Default)]
pub struct Basins {
    pub states: Vec<Vec<f64>>,
    /// A factor on the noise that leads to them.
    pub noise: f64,
}

impl Basins {
    /// Moves the first `count` paths to the basins, if there are any.
    pub fn seed(&self, state: &mut [Row], count: usize) {
        for lane in (0..count).filter(|_| !self.states.is_empty()) {
            let basin = &self.states[lane * self.states.len() / count];
            state.iter_mut().zip(basin).for_each(|(x, place)| x[lane] = *place);
        }
    }
}
