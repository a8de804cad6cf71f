//! V at every node of the box: from χ where the grid resolves it, and continued along its slope elsewhere.

use crate::diagnostic::Error;
use crate::numeric::Batch;
use crate::solve::grid::effort::beyond_grids;
use crate::solve::grid::formulas::Formulas;
use crate::solve::grid::scheme::{Grid, Profile};

/// The change of log χ over one step that the differences follow well.
const GENTLE: f64 = 1.5;
/// Beyond that, V counts only if the steepness is E's, and the fourth difference of βV is below this.
const SMOOTH: f64 = 0.01;
/// Above this depth lie the middles of the paths and of the wells.
const CORE: f64 = 3.0;
/// The neighbour of a node at the side of the box.
const NONE: u32 = u32::MAX;

pub struct Extender<'a> {
    grid: &'a Grid,
    beta: f64,
    /// For each node of the box and each axis, the node before and the node after.
    neighbours: Vec<[[u32; 2]; 3]>,
    gauge: Vec<f64>,
    is_trusted: Vec<bool>,
    /// The drift at each node of the box, if the control must outweigh it.
    drift: Option<Batch>,
}

impl<'a> Extender<'a> {
    pub fn new(formulas: &Formulas, grid: &'a Grid, held: bool) -> Self {
        let lattice = &grid.lattice;
        let mut neighbours = vec![[[NONE; 2]; 3]; lattice.size()];
        for (node, neighbours) in neighbours.iter_mut().enumerate() {
            for (axis, sides) in neighbours[..lattice.dim()].iter_mut().enumerate() {
                *sides = [-1, 1].map(|way| lattice.shifted(node, axis, way).map_or(NONE, |next| next as u32));
            }
        }
        let (gauge, drift) =
            (grid.spread(grid.gauge.iter().copied(), f64::NAN), held.then(|| formulas.drift(&lattice.points())));
        let is_trusted =
            grid.spread(grid.depth.iter().copied(), f64::INFINITY).iter().map(|&depth| depth < grid.trusted).collect();
        Self { grid, is_trusted, beta: formulas.problem.beta, neighbours, gauge, drift }
    }

    /// V, and whether each node has it from χ.
    pub fn values(&self, profile: &Profile) -> Result<(Vec<f64>, Vec<bool>), Error> {
        let grid = self.grid;
        let logs = grid
            .spread(profile.values.iter().map(|&value| if value > 1e-300 { value.ln() } else { f64::NAN }), f64::NAN);
        let is_sound = |node: usize| (0..grid.lattice.dim()).all(|axis| self.is_resolved(&logs, node, axis));
        // Beyond a stretch that is too steep, χ can look smooth again and be only error. So this spreads from the paths.
        let (mut values, mut is_open) = (vec![f64::NAN; logs.len()], self.is_trusted.clone());
        let mut front: Vec<usize> =
            grid.nodes.iter().zip(&grid.depth).filter(|(_, depth)| **depth < CORE).map(|(&node, _)| node).collect();
        while let Some(node) = front.pop() {
            if std::mem::take(&mut is_open[node]) && is_sound(node) {
                values[node] = -(logs[node] + profile.log_scale + self.gauge[node]) / self.beta;
                let around = self.neighbours[node].as_flattened().iter().filter(|&&next| next != NONE);
                front.extend(around.map(|&next| next as usize).filter(|&next| is_open[next]));
            }
        }
        let resolved: Vec<bool> = values.iter().map(|value| value.is_finite()).collect();
        self.fill(&mut values, resolved.clone());
        match values[0].is_finite() {
            true => Ok((values, resolved)),
            false => Err(beyond_grids("exp(−βV) is too steep for it")),
        }
    }

    fn beside(&self, node: usize, axis: usize, side: usize) -> Option<usize> {
        Some(self.neighbours[node][axis][side]).filter(|&next| next != NONE).map(|next| next as usize)
    }

    fn is_resolved(&self, logs: &[f64], node: usize, axis: usize) -> bool {
        let row = || {
            let (before, after) = (self.beside(node, axis, 0)?, self.beside(node, axis, 1)?);
            Some([self.beside(before, axis, 0)?, before, node, after, self.beside(after, axis, 1)?])
        };
        row().is_some_and(|row| {
            let [a, b, c, d, e] = row.map(|node| logs[node] + self.gauge[node]);
            let roughness = (a - 4.0 * b + 6.0 * c - 4.0 * d + e).abs();
            let slope = (logs[row[1]] - logs[node]).abs().max((logs[row[3]] - logs[node]).abs());
            (roughness < SMOOTH && (d - b).abs() < 1.0) || (slope < GENTLE && roughness < 30.0 * SMOOTH)
        })
    }

    /// Fills the gaps layer by layer. Each new node takes the mean of what its neighbours' tangents predict.
    fn fill(&self, values: &mut [f64], mut is_met: Vec<bool>) {
        let lines = &self.grid.lattice.lines;
        let sides = || (0..lines.len()).flat_map(|axis| [(axis, 0), (axis, 1)]);
        let around = |node: usize| sides().filter_map(move |(axis, side)| self.beside(node, axis, side));
        let is_rim = |&node: &usize| is_met[node] && around(node).any(|next| !is_met[next]);
        let mut layer: Vec<usize> = self.grid.nodes.iter().copied().filter(is_rim).collect();
        // The change of V over one step.
        let mut slopes = vec![[0.0; 3]; values.len()];
        for &node in &layer {
            for (axis, slope) in slopes[node][..lines.len()].iter_mut().enumerate() {
                let known = |side| self.beside(node, axis, side).filter(|&next| is_met[next]).map(|next| values[next]);
                *slope = match (known(0), known(1)) {
                    (Some(before), Some(after)) => (after - before) / 2.0,
                    (before, after) => after.unwrap_or(values[node]) - before.unwrap_or(values[node]),
                };
            }
        }
        while !layer.is_empty() {
            let is_new = |&next: &usize| !std::mem::replace(&mut is_met[next], true);
            layer = layer.iter().flat_map(|&node| around(node)).filter(is_new).collect();
            let predict = |&node: &usize| {
                let (mut count, mut value, mut slope) = (0.0, 0.0, [0.0; 3]);
                for (axis, side) in sides() {
                    let Some(from) = self.beside(node, axis, side).filter(|&from| values[from].is_finite()) else {
                        continue;
                    };
                    let (way, mut tangent) = (if side == 0 { 1.0 } else { -1.0 }, slopes[from]);
                    if let Some(drift) = self.drift.as_ref().map(|drift| drift.coordinate(axis)) {
                        // A drift that leads away from the grid is met by more control. The mean below dilutes it.
                        let gain = 3.0 * ((way * drift[node]).max(0.0) - (way * drift[from]).max(0.0));
                        tangent[axis] +=
                            if gain > 0.0 && gain.is_finite() { way * gain * lines[axis].step } else { 0.0 };
                    }
                    (count, value) = (count + 1.0, value + values[from] + way * tangent[axis]);
                    slope = std::array::from_fn(|axis| slope[axis] + tangent[axis]);
                }
                (value / count, slope.map(|slope| slope / count))
            };
            let predictions: Vec<_> = layer.iter().map(predict).collect();
            layer.iter().zip(predictions).for_each(|(&node, found)| (values[node], slopes[node]) = found);
        }
    }
}
