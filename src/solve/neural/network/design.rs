//! A network's shape and weights as plain data, and how it grows.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Clock, Samples};
use crate::numeric::random::Stream;
use crate::solve::neural::structure::{Cluster, Plan, Product};

/// A known function of the state that gets a weight.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Term {
    Sum(Vec<Product>),

    RunningCost,
    TerminalCost,
    /// The network below this one: the ground state under a correction.
    Base,
}

/// Units whose weights serve each of several clusters.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Family {
    pub clusters: Arc<Vec<Cluster>>,
    /// The centre and the reciprocal spread of each input.
    pub scales: Vec<(f64, f64)>,
    /// For each unit, the weights of the inputs, the traits, the log time if there is one, and 1.
    pub inner: Vec<Vec<f64>>,
    /// For each unit, a weight for each function of time.
    pub outer: Vec<Vec<f64>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Design {
    pub clock: Clock,
    pub terms: Arc<Vec<Term>>,
    pub term_weights: Vec<Vec<f64>>,
    pub families: Vec<Family>,
    pub offset: Vec<f64>,
}

impl Design {
    /// All its weights are zero.
    pub fn new(clock: Clock, terms: Vec<Term>) -> Self {
        let term_weights = vec![vec![0.0; clock.functions()]; terms.len()];
        Design { clock, terms: Arc::new(terms), term_weights, families: Vec::new(), offset: vec![0.0; clock.offsets()] }
    }

    /// The rows of weights that functions of time multiply: the terms', then the units'.
    pub fn outer(&self) -> impl Iterator<Item = &Vec<f64>> {
        self.term_weights.iter().chain(self.families.iter().flat_map(|family| &family.outer))
    }

    /// Every weight. Those in which the network is linear come first.
    pub fn weights(&self) -> Vec<f64> {
        let inner = self.families.iter().flat_map(|family| &family.inner);
        self.outer().chain([&self.offset]).chain(inner).flatten().copied().collect()
    }

    /// Adds `step` to the first weights.
    pub fn stepped(&self, step: &[f64]) -> Self {
        let mut moved = self.clone();
        let (outer, inner): (Vec<_>, Vec<_>) =
            moved.families.iter_mut().map(|family| (&mut family.outer, &mut family.inner)).unzip();
        let linear = moved.term_weights.iter_mut().chain(outer.into_iter().flatten()).chain([&mut moved.offset]);
        linear.chain(inner.into_iter().flatten()).flatten().zip(step).for_each(|(weight, step)| *weight += step);
        moved
    }

    pub fn linear_size(&self) -> usize {
        self.outer().count() * self.clock.functions() + self.offset.len()
    }

    pub fn size(&self) -> usize {
        self.linear_size() + self.families.iter().flat_map(|family| &family.inner).map(Vec::len).sum::<usize>()
    }

    /// Runs of weights that have one natural size: each term's, the units' outer ones, the offset's, the inner ones.
    pub fn groups(&self) -> Vec<Range<usize>> {
        let (functions, linear) = (self.clock.functions(), self.linear_size());
        let starts = (0..=self.terms.len()).map(|term| term * functions);
        let edges: Vec<usize> = starts.chain([linear - self.offset.len(), linear, self.size()]).collect();
        edges.windows(2).map(|pair| pair[0]..pair[1]).filter(|group| !group.is_empty()).collect()
    }

    /// The same function with all that `plan` holds. New units bend at some of `samples`, up to `sharpest` times as
    /// sharply as those spread.
    pub fn grown(&self, plan: &Plan, samples: &Samples, sharpest: f64, random: &mut Stream) -> Self {
        let (mut grown, clock) = (self.clone(), self.clock);
        let new_terms = plan.sums.iter().map(|sum| Term::Sum(sum.clone())).filter(|term| !self.terms.contains(term));
        grown.terms = Arc::new(self.terms.iter().cloned().chain(new_terms).collect());
        grown.term_weights.resize(grown.terms.len(), Vec::new());
        for (clusters, units) in &plan.families {
            let index = grown.families.iter().position(|family| *family.clusters == *clusters).unwrap_or_else(|| {
                grown.families.push(Family::new(clusters, samples));
                grown.families.len() - 1
            });
            grown.families[index].fill(*units, clock.is_timed(), samples, sharpest, random);
        }
        grown.with_clock(clock)
    }

    /// Adds, with outer weights of zero, the units of a design that has the same families as this one or any earlier.
    pub fn take_units(&mut self, other: &Design) {
        for (index, family) in other.families.iter().enumerate() {
            match self.families.get_mut(index) {
                Some(own) => own.inner.extend(family.inner.iter().cloned()),
                None => self.families.push(family.clone()),
            }
            let own = &mut self.families[index];
            own.outer = vec![vec![0.0; self.clock.functions()]; own.inner.len()];
        }
    }

    /// The same function if only the degree rises. Otherwise the units stay nearly the same, but their outer
    /// weights need a new fit.
    pub fn with_clock(&self, clock: Clock) -> Self {
        let mut design = Design { clock, ..self.clone() };
        if let Clock::Window { length, .. } = self.clock {
            let [old, new] = [self.clock, clock].map(|clock| [0.1, 0.7].map(|share| clock.phase(share * length)));
            let ratio = (old[1] - old[0]) / (new[1] - new[0]);
            for unit in design.families.iter_mut().flat_map(|family| &mut family.inner) {
                if let [.., time, bias] = &mut unit[..] {
                    (*time, *bias) = (*time * ratio, *bias + *time * (old[0] - ratio * new[0]));
                }
            }
        }
        let outer = design.families.iter_mut().flat_map(|family| &mut family.outer);
        outer.chain(&mut design.term_weights).for_each(|weights| weights.resize(clock.functions(), 0.0));
        design.offset.resize(clock.offsets(), 0.0);
        design
    }

    /// Whether data from a file describes a network on `features` features.
    pub fn is_sound(&self, features: usize) -> bool {
        let known = |term: &Term| !matches!(term, Term::Sum(sum) if sum.iter().flatten().any(|&i| i >= features));
        let fits = |family: &Family| {
            let Some(traits) = family.clusters.first().map(|cluster| cluster.traits.len()) else { return false };
            let inputs = family.scales.len();
            let alike = |cluster: &Cluster| (cluster.inputs.len(), cluster.traits.len()) == (inputs, traits);
            family.clusters.iter().all(|cluster| alike(cluster) && cluster.inputs.iter().all(|(i, _)| *i < features))
                && family
                    .inner
                    .iter()
                    .all(|unit| unit.len() == inputs + traits + usize::from(self.clock.is_timed()) + 1)
                && family.inner.len() == family.outer.len()
                && inputs * family.inner.len() > 0
        };
        self.terms.len() == self.term_weights.len()
            && self.clock.functions() > 0
            && self.offset.len() == self.clock.offsets()
            && self.outer().all(|weights| weights.len() == self.clock.functions())
            && self.terms.iter().all(known)
            && self.families.iter().all(fits)
    }
}
