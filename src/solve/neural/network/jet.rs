//! Evaluates a network with its derivatives, and differentiates that by the weights.

use std::sync::Arc;

use super::clock::Times;
use super::design::Design;
use super::layer::{Activations, Layer, Site};
use super::rows::{LANES, Matrix, Row, ZERO, add_product, add_scaled, matrix, product, row};
use super::wiring::{Blueprint, Function, Wiring};
use crate::diagnostic::Error;
use crate::numeric::simd::vectorized;

#[derive(Clone)]
pub struct Points {
    pub state: Vec<Row>,
    /// The time left.
    pub left: Row,
}

/// What a network reads at some points. It does not depend on the weights.
pub struct Inputs {
    pub(super) rows: Vec<Row>,
    pub(super) times: Times,
}

/// A function's value, its slope in the time left, its Laplacian and its gradient.
#[derive(Clone)]
pub struct Jet(pub Vec<Row>);

impl Jet {
    pub const VALUE: usize = 0;
    pub const RATE: usize = 1;
    pub const LAPLACIAN: usize = 2;
    pub const GRADIENT: usize = 3;

    pub fn zeros(dim: usize) -> Self {
        Jet(vec![ZERO; Self::GRADIENT + dim])
    }

    pub fn value(&self) -> &Row {
        &self.0[Self::VALUE]
    }

    pub fn rate(&self) -> &Row {
        &self.0[Self::RATE]
    }

    pub fn laplacian(&self) -> &Row {
        &self.0[Self::LAPLACIAN]
    }

    pub fn gradient(&self) -> &[Row] {
        &self.0[Self::GRADIENT..]
    }

    /// Adds `weight` times the Laplacian and the gradient of a function.
    #[inline(always)]
    fn add_derivatives(&mut self, function: &Function, rows: &[Row], weight: &Row) {
        if let Some(laplacian) = function.laplacian {
            add_product(&mut self.0[Self::LAPLACIAN], 1.0, weight, &rows[laplacian]);
        }
        for &(index, factor, at) in &function.gradient {
            add_product(&mut self.0[Self::GRADIENT + index], factor, weight, &rows[at]);
        }
    }

    /// The inner product with the Laplacian and the gradient of a function.
    #[inline(always)]
    fn on_derivatives(&self, function: &Function, rows: &[Row]) -> Row {
        let mut sum = ZERO;
        if let Some(laplacian) = function.laplacian {
            add_product(&mut sum, 1.0, self.laplacian(), &rows[laplacian]);
        }
        for &(index, factor, at) in &function.gradient {
            add_product(&mut sum, factor, &self.0[Self::GRADIENT + index], &rows[at]);
        }
        sum
    }
}

/// A design made ready to run. Clones share everything.
#[derive(Clone)]
pub struct Network {
    pub design: Arc<Design>,
    pub blueprint: Arc<Blueprint>,
    pub base: Option<Arc<Network>>,
    wiring: Arc<Wiring>,
    layers: Arc<Vec<Layer>>,
    outer: Matrix,
}

/// What a forward pass leaves for the backward one.
#[derive(Default)]
pub(super) struct Trace {
    outer: Vec<Row>,
    activations: Vec<Vec<Activations>>,
}

impl Network {
    pub fn new(blueprint: Arc<Blueprint>, base: Option<Arc<Network>>, design: Design) -> Result<Self, Error> {
        let wiring = Arc::new(Wiring::new(&blueprint, &design)?);
        Ok(Self::wired(blueprint, base, wiring, design))
    }

    fn wired(blueprint: Arc<Blueprint>, base: Option<Arc<Network>>, wiring: Arc<Wiring>, design: Design) -> Self {
        let layers =
            design.families.iter().zip(&wiring.ports).map(|(family, ports)| Layer::new(family, ports)).collect();
        let outer =
            matrix(design.outer().count(), design.clock.functions(), design.outer().flatten().copied().collect());
        Network { design: Arc::new(design), blueprint, base, wiring, layers: Arc::new(layers), outer }
    }

    /// A network of another design on the same formulas. It is compiled again only if it reads other things.
    pub fn with_design(&self, design: Design) -> Result<Self, Error> {
        let clusters =
            |design: &Design| design.families.iter().map(|family| family.clusters.clone()).collect::<Vec<_>>();
        if design.terms == self.design.terms && clusters(&design) == clusters(&self.design) {
            return Ok(Self::wired(self.blueprint.clone(), self.base.clone(), self.wiring.clone(), design));
        }
        Self::new(self.blueprint.clone(), self.base.clone(), design)
    }

    /// See [`Design::with_clock`].
    pub fn with_clock(&self, clock: super::Clock) -> Self {
        Self::wired(self.blueprint.clone(), self.base.clone(), self.wiring.clone(), self.design.with_clock(clock))
    }

    /// Adds `step` to the first weights. The result reads the same [`Inputs`].
    pub fn stepped(&self, step: &[f64]) -> Self {
        Self::wired(self.blueprint.clone(), self.base.clone(), self.wiring.clone(), self.design.stepped(step))
    }

    pub(super) fn outer_weights(&self) -> &Matrix {
        &self.outer
    }

    /// About how many multiplications the jet at one point costs.
    pub fn work(&self) -> f64 {
        let unit = |family: &super::design::Family| {
            family.clusters.len() * family.inner.len() * (60 + 3 * family.scales.len())
        };
        let own = self.design.families.iter().map(unit).sum::<usize>()
            + 30 * (self.wiring.kernel.outputs() + self.blueprint.dim);
        own as f64 + self.base.as_ref().map_or(0.0, |base| base.work())
    }

    pub fn inputs(&self, points: &Points) -> Inputs {
        let mut rows = vec![ZERO; self.wiring.kernel.outputs()];
        self.wiring.kernel.eval_into(points.state.as_flattened(), rows.as_flattened_mut(), LANES);
        rows.extend(self.base.iter().flat_map(|base| base.at(points).0));
        let times = vectorized(
            #[inline(always)]
            || self.design.clock.at(&points.left),
        );
        Inputs { rows, times }
    }

    pub fn at(&self, points: &Points) -> Jet {
        self.jet(&self.inputs(points))
    }

    /// For a network that does not depend on time.
    pub fn at_states(&self, state: Vec<Row>) -> Jet {
        self.at(&Points { state, left: ZERO })
    }

    pub fn jet(&self, inputs: &Inputs) -> Jet {
        self.forward(inputs, None)
    }

    fn sites<'a>(&'a self, inputs: &'a Inputs, outer: &'a [Row]) -> impl Iterator<Item = Site<'a>> {
        let mut rest = &outer.as_chunks::<2>().0[self.design.terms.len()..];
        let parts = self.design.families.iter().zip(self.layers.iter()).zip(&self.wiring.ports);
        parts.map(move |((family, layer), ports)| {
            let outer;
            (outer, rest) = rest.split_at(family.inner.len());
            Site { family, layer, ports, features: &self.wiring.features, inputs, outer }
        })
    }

    pub(super) fn forward(&self, inputs: &Inputs, mut trace: Option<&mut Trace>) -> Jet {
        let (design, wiring, rows) = (&self.design, &self.wiring, &inputs.rows);
        let (mut jet, mut outer) = (Jet::zeros(self.blueprint.dim), Vec::new());
        product(&self.outer, inputs.times.basis[..design.clock.functions()].as_flattened().to_vec(), &mut outer);
        vectorized(
            #[inline(always)]
            || {
                jet.0[Jet::VALUE] = rows[wiring.fixed.value];
                jet.add_derivatives(&wiring.fixed, rows, &[1.0; LANES]);
                for (&weight, [value, slope]) in design.offset.iter().zip(design.clock.offset_basis(&inputs.times)) {
                    add_scaled(&mut jet.0[Jet::VALUE], weight, value);
                    add_scaled(&mut jet.0[Jet::RATE], weight, slope);
                }
                for (term, [weight, slope]) in wiring.terms.iter().zip(outer.as_chunks::<2>().0) {
                    add_product(&mut jet.0[Jet::VALUE], 1.0, weight, &rows[term.value]);
                    add_product(&mut jet.0[Jet::RATE], 1.0, slope, &rows[term.value]);
                    jet.add_derivatives(term, rows, weight);
                }
                let mut slopes = vec![ZERO; wiring.features.len()];
                for site in self.sites(inputs, &outer) {
                    site.forward(
                        &mut jet,
                        &mut slopes,
                        trace.as_mut().map(|trace| trace.activations.push_mut(Vec::new())),
                    );
                }
                for (feature, slope) in wiring.features.iter().zip(&slopes) {
                    jet.add_derivatives(feature, rows, slope);
                }
            },
        );
        trace.into_iter().for_each(|trace| trace.outer = std::mem::take(&mut outer));
        jet
    }

    /// For each weight and point, the derivative of the jet's inner product with `pull`.
    pub(super) fn backward(&self, inputs: &Inputs, trace: &Trace, pull: &Jet) -> Vec<Row> {
        let (design, rows) = (&self.design, &inputs.rows);
        let mut derivatives = vec![ZERO; design.size()];
        let (linear, mut inner) = derivatives.split_at_mut(design.linear_size());
        vectorized(
            #[inline(always)]
            || {
                let mut sums = Vec::new();
                for term in &self.wiring.terms {
                    sums.push([rows[term.value], pull.on_derivatives(term, rows)]);
                }
                let mut pulled = Vec::new();
                for feature in &self.wiring.features {
                    pulled.push(pull.on_derivatives(feature, rows));
                }
                for (site, kept) in self.sites(inputs, &trace.outer).zip(&trace.activations) {
                    let own = inner.split_off_mut(..site.family.inner.iter().map(Vec::len).sum()).unwrap_or_default();
                    sums.extend(site.backward(kept, pull, &pulled, own));
                }
                let on_time = |[value, slope]: &[Row; 2]| {
                    row(|lane| pull.value()[lane] * value[lane] + pull.rate()[lane] * slope[lane])
                };
                let basis = &inputs.times.basis[..design.clock.functions()];
                let on_basis: Vec<Row> = basis.iter().map(on_time).collect();
                let (outer, offset) = linear.split_at_mut(sums.len() * basis.len());
                for (outer, [value, pulled]) in outer.chunks_mut(basis.len()).zip(&sums) {
                    for ((outer, [function, _]), on_function) in outer.iter_mut().zip(basis).zip(&on_basis) {
                        *outer = row(|lane| on_function[lane] * value[lane] + function[lane] * pulled[lane]);
                    }
                }
                for (offset, function) in offset.iter_mut().zip(design.clock.offset_basis(&inputs.times)) {
                    *offset = on_time(function);
                }
            },
        );
        derivatives
    }
}
