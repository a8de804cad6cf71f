//! The linear equation ∂χ/∂τ = −Hχ on one grid: H, its flow, and its lowest modes.
//!
//! For a gradient drift H = −Δ + 𝒱. For any other, H = −Δ − 2βb·∇ + 2β²f. No matrix is stored or factorised:
//! everything is a Chebyshev series in H, which is local, and so keeps small values of χ apart from large ones.

mod flow;
mod ground;
mod krylov;
mod modes;
mod operator;
mod stencil;

pub use flow::{Flow, Profile};
pub use ground::Ground;
pub use modes::Modes;
pub use operator::Operator;

use super::effort::beyond_grids;
use super::formulas::Formulas;
use super::lattice::Lattice;
use super::region::Region;
use crate::diagnostic::Error;
use crate::numeric::Batch;

const MOST_NODES: f64 = 6e6;
/// The outermost nodes, over this much depth, feel the wall.
const WALL_LAYER: f64 = 9.0;

/// The nodes of a lattice that lie above a cut. χ is zero at the others.
pub struct Grid {
    pub lattice: Lattice,
    /// Rising. Whatever is given for each node of the grid goes in this order.
    pub nodes: Vec<usize>,
    pub points: Batch,
    pub depth: Vec<f64>,
    pub gauge: Vec<f64>,
    /// Above this depth χ does not feel the wall.
    pub trusted: f64,
    /// How much larger a relative error may be at a node than on the paths.
    leeway: Vec<f64>,
}

impl Grid {
    pub fn new(formulas: &Formulas, region: &Region, cut: f64, steps: &[f64]) -> Result<Self, Error> {
        let spans = region.spans(cut);
        let size: f64 = spans.iter().zip(steps).map(|(span, step)| span.width() / step).product();
        if !(1.0..MOST_NODES).contains(&size) {
            return Err(beyond_grids(&format!("it would need {size:.1e} nodes")));
        }
        let lattice = Lattice::spaced(&spans, steps);
        let all = lattice.points();
        let (depth, gauge, potential) = (region.depth(&lattice), formulas.gauge(&all), formulas.potential(&all));
        let is_inside = |&node: &usize| depth[node] < cut && (gauge[node] + potential[node]).is_finite();
        let nodes: Vec<usize> = (0..lattice.size()).filter(is_inside).collect();
        if nodes.is_empty() {
            return Err(beyond_grids("its formulas are not finite where the paths go"));
        }
        let [depth, gauge]: [Vec<f64>; 2] =
            [depth, gauge].map(|values| nodes.iter().map(|&node| values[node]).collect());
        let trusted = cut - WALL_LAYER;
        let leeway =
            depth.iter().map(|&depth| if depth < trusted { (0.4 * depth).exp() } else { f64::INFINITY }).collect();
        Ok(Self { points: all.select(&nodes), lattice, nodes, depth, gauge, trusted, leeway })
    }

    pub fn size(&self) -> usize {
        self.nodes.len()
    }

    /// Values for the whole lattice, from those on the grid.
    pub fn spread(&self, values: impl IntoIterator<Item = f64>, elsewhere: f64) -> Vec<f64> {
        let mut all = vec![elsewhere; self.lattice.size()];
        self.nodes.iter().zip(values).for_each(|(&node, value)| all[node] = value);
        all
    }

    /// Each magnitude, raised by as much as the depth of its node makes it matter less.
    pub fn discounted(&self, values: &[f64]) -> impl Iterator<Item = f64> {
        values.iter().zip(&self.leeway).map(|(value, leeway)| value.abs() * leeway)
    }

    /// The largest relative difference of `other` from `values`, each discounted by the depth of its node.
    pub fn mismatch(&self, values: &[f64], other: impl IntoIterator<Item = f64>) -> f64 {
        let relative =
            |(value, other): (&f64, f64)| if *value == other { 0.0 } else { (other / value - 1.0).abs().min(1.0) };
        values.iter().zip(other).map(relative).zip(&self.leeway).map(|(miss, leeway)| miss / leeway).fold(0.0, f64::max)
    }
}
