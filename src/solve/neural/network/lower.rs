//! Writes a network as a policy's array program.

use super::design::Term;
use super::{Clock, Network};
use crate::policy::{Builder, Matrix, Program, Value};
use crate::symbolic::{Func, Node};

/// Features, each with the range in which the network was trained.
pub type Region = Vec<(usize, f64, f64)>;

/// The log time, and the clock's functions.
fn times(builder: &mut Builder, clock: Clock, horizon: f64) -> (Value, Value) {
    let one = builder.scalar(1.0);
    let Clock::Window { length, layer, pinned, .. } = clock else { return (one, one) };
    let (end, zero, edge) = (builder.scalar(horizon), builder.scalar(0.0), builder.scalar(length));
    let left = builder.sub(end, builder.time());
    let left = builder.max(left, zero);
    let left = builder.min(left, edge);
    let stretched = builder.affine(Matrix::from_fn(1, 1, |_, _| 1.0 / layer), &[1.0], left);
    let log = builder.apply(Func::Log, stretched);
    let phase = builder.affine(Matrix::from_fn(1, 1, |_, _| 2.0 / (length / layer).ln_1p()), &[-1.0], log);
    let (twice, mut chebyshev) = (builder.scale(phase, 2.0), vec![one, phase]);
    while let [.., older, old] = chebyshev[..]
        && chebyshev.len() < clock.offsets() + usize::from(pinned)
    {
        let raised = builder.mul(twice, old);
        chebyshev.push(builder.sub(raised, older));
    }
    let basis = builder.concat(&chebyshev[usize::from(pinned)..]);
    let at_horizon: Vec<f64> =
        (1..=clock.offsets()).map(|degree| if pinned { (-1.0_f64).powi(degree as i32) } else { 0.0 }).collect();
    let at_horizon = builder.constant(&at_horizon);
    (phase, builder.sub(basis, at_horizon))
}

impl Network {
    pub fn program(&self, horizon: f64, region: &Region) -> Program {
        let mut builder = Builder::new(self.blueprint.dim);
        let value = self.write(&mut builder, horizon);
        self.finish(builder, value, region)
    }

    /// Ends a program, which flags points outside `region`.
    pub fn finish(&self, mut builder: Builder, value: Value, region: &Region) -> Program {
        let structure = &self.blueprint.structure;
        let outside = (!region.is_empty()).then(|| {
            let nodes: Vec<Node> = region.iter().map(|&(feature, ..)| structure.features()[feature]).collect();
            let features = builder.formula(structure.graph(), &nodes, builder.state());
            let sides = (0..2 * region.len()).map(|row| (row, row / 2, if row % 2 == 0 { -1.0 } else { 1.0 }));
            let bounds: Vec<f64> = region.iter().flat_map(|&(_, low, high)| [low, -high]).collect();
            builder.affine(Matrix::sparse(bounds.len(), region.len(), sides), &bounds, features)
        });
        builder.finish(value, outside)
    }

    /// The network's value. A still one has no offset.
    pub fn write(&self, builder: &mut Builder, horizon: f64) -> Value {
        let (design, blueprint, state) = (&self.design, &self.blueprint, builder.state());
        let (phase, basis) = times(builder, design.clock, horizon);
        let weighted = |builder: &mut Builder, weights: &[&Vec<f64>], functions: Value| {
            let entry = |row: usize, column: usize| weights[row].get(column).copied().unwrap_or(0.0);
            let weights = builder.linear(Matrix::from_fn(weights.len(), builder.width(basis), entry), basis);
            builder.dot(weights, functions)
        };
        let mut graph = blueprint.structure.graph().clone();
        let mut parts = vec![builder.formula(&graph, &[blueprint.fixed], state)];
        if design.clock.is_timed() {
            let one = builder.scalar(1.0);
            parts.push(weighted(builder, &[&design.offset], one));
        }
        let terms = design.terms.iter().zip(&design.term_weights);
        let (nodes, weights): (Vec<Node>, Vec<_>) =
            terms.clone().filter_map(|(term, weights)| Some((blueprint.formula(&mut graph, term)?, weights))).unzip();
        if !nodes.is_empty() {
            let formulas = builder.formula(&graph, &nodes, state);
            parts.push(weighted(builder, &weights, formulas));
        }
        for (base, (_, weights)) in self.base.iter().zip(terms.filter(|(term, _)| **term == Term::Base)) {
            let value = base.write(builder, horizon);
            parts.push(weighted(builder, &[weights], value));
        }
        if !design.families.is_empty() {
            let units = self.write_units(builder, phase);
            parts.push(weighted(builder, &design.outer().skip(design.terms.len()).collect::<Vec<_>>(), units));
        }
        let parts = builder.concat(&parts);
        builder.sum(parts)
    }

    /// Each unit's softplus, summed over its clusters.
    fn write_units(&self, builder: &mut Builder, phase: Value) -> Value {
        let structure = &self.blueprint.structure;
        let (time_column, timed) = (structure.features().len(), self.design.clock.is_timed());
        let (mut entries, mut biases, mut owners) = (Vec::new(), Vec::new(), Vec::new());
        let units = self.design.families.iter().flat_map(|family| family.inner.iter().map(move |unit| (family, unit)));
        for (index, (family, unit)) in units.enumerate() {
            for cluster in family.clusters.iter() {
                let (row, mut bias) = (biases.len(), unit[unit.len() - 1]);
                for ((&(feature, sign), &(centre, gain)), weight) in cluster.inputs.iter().zip(&family.scales).zip(unit)
                {
                    entries.push((row, feature, sign * gain * weight));
                    bias -= centre * gain * weight;
                }
                bias += cluster.traits.iter().zip(&unit[family.scales.len()..]).map(|(a, b)| a * b).sum::<f64>();
                entries.extend(timed.then(|| (row, time_column, unit[unit.len() - 2])));
                biases.push(bias);
                owners.push((index, row, 1.0));
            }
        }
        let features = builder.formula(structure.graph(), structure.features(), builder.state());
        let seen = builder.concat(&[features, phase]);
        let arguments = builder.affine(Matrix::sparse(biases.len(), time_column + 1, entries), &biases, seen);
        let values = builder.apply(Func::Softplus, arguments);
        builder.linear(Matrix::sparse(owners.last().map_or(0, |owner| owner.0 + 1), biases.len(), owners), values)
    }
}
